"""Our ids in a sentence, as a person would say them."""

import re
from typing import Any

from flask import Flask, g, url_for
from markupsafe import Markup, escape
from sqlalchemy import Connection, text

from app.web.console import pages

# A noun for each prefix, and the page of those that have one.
_NOUNS = {
    "pay": "payment",
    "ref": "refund",
    "case": "case",
    "dsp": "dispute",
    "op": "call",
    "inb": "webhook",
    "imp": "import",
    "dsb": "disbursement",
    "dsf": "file",
    "dst": "destination",
}
_PAGES = {
    "pay": ("payments.show", "payment_id"),
    "case": ("cases.show", "case_id"),
    "imp": ("settlements.show", "import_id"),
    "dsb": ("disbursements.show", "disbursement_id"),
    "dsf": ("files.show", "file_id"),
    "dst": ("destinations.show", "destination_id"),
}
_ID = re.compile(rf"(?P<noun>\b(?i:{'|'.join(_NOUNS.values())}) )?\b(?P<id>(?P<prefix>[a-z]+)_[0-7][0-9a-z]{{25}})\b")
_NAMES = text("""
    SELECT id, name FROM merchants UNION ALL SELECT id, name FROM provider_accounts
    UNION ALL SELECT id, name FROM banks UNION ALL SELECT id, 'API key ' || hint FROM api_keys
""")


def install(console: Flask) -> None:
    console.add_template_filter(named)
    console.add_template_filter(name_of)


def render(conn: Connection, template: str, **context: Any) -> str:
    """For a page whose sentences may hold the id of a merchant, a provider account, a bank or an API key."""
    g.names = {row.id: row.name for row in conn.execute(_NAMES)}
    return pages.render(conn, template, **context)


def named(sentence: str) -> Markup:
    """`pay_01h455vb4pex5vsknk084sn02q` is a link that reads `payment …n02q`."""
    return Markup(_ID.sub(_name, str(escape(sentence))))


def name_of(object_id: str) -> str:
    name: str = g.names[object_id]
    return name


def _name(found: re.Match[str]) -> str:
    whole, prefix = found["id"], found["prefix"]
    if name := g.get("names", {}).get(whole):
        return escape(f"{found['noun'] or ''}{name}")
    if prefix not in _NOUNS:
        return found[0]
    noun = found["noun"] or (f"{_NOUNS[prefix]} " if found.start() else f"{_NOUNS[prefix].capitalize()} ")
    if prefix not in _PAGES:
        return f'<span title="{whole}">{noun}…{whole[-4:]}</span>'
    endpoint, variable = _PAGES[prefix]
    values: dict[str, Any] = {variable: whole}
    return f'<a href="{escape(url_for(endpoint, **values))}">{noun}…{whole[-4:]}</a>'
