"""Reading what people type into a search form."""

import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from urllib.parse import urlencode

from flask import redirect, request
from flask.typing import ResponseReturnValue

from app import money
from app.errors import Invalid
from app.sensitive import has_card_number
from app.web.console import pages

_LONGEST_SEARCH = 255
_CARD_REFUSED = "That looked like a whole card number, so it was not searched for. Type only its last four digits."
# Text that is copied from a page or an e-mail can bring these along, unseen.
_UNSEEN = " \t\r\n\u00a0\u200b\u200e\u200f\u202a\u202c\u202f\u2060\ufeff"
# With a decimal point, and with a decimal comma. Thousands are grouped in threes, or by lakhs.
_AMOUNTS = (
    re.compile(r"(\d{0,15}|[1-9]\d{0,2}(?:[ ',]\d{2,3}){0,4}[ ',]\d{3})(?:\.(\d{0,4}))?", re.ASCII),
    re.compile(r"(\d{0,15}|[1-9]\d{0,2}(?:[ '.]\d{3}){1,4})(?:,(\d{0,4}))?", re.ASCII),
)
_FILTERS = ("amount", "currency", "day", "state", "provider", "merchant")


def without_card_number() -> ResponseReturnValue | None:
    """Leave an address that holds one, since the page's links would repeat it."""
    kept = {name: value for name, value in request.args.items() if not has_card_number(" ".join(value.split()))}
    if len(kept) == len(request.args):
        return None
    query = urlencode({"refused": "card"} | {name: kept[name] for name in _FILTERS if kept.get(name)})
    return redirect(f"{request.path}?{query}", 303)


def words() -> str | None:
    if request.args.get("refused") == "card":
        raise _invalid(_CARD_REFUSED)
    if len(found := request.args.get("q", "").strip(_UNSEEN)) > _LONGEST_SEARCH:
        raise _invalid(f"A search has at most {_LONGEST_SEARCH} characters.")
    return found or None


def one_of(name: str, ids: dict[str, str]) -> str | None:
    if (given := pages.parameter(name)) and given not in ids:
        raise _invalid(f"There is no such {name}. Choose one from the list.")
    return given


def currency() -> str | None:
    if (given := pages.parameter("currency")) is None:
        return None
    try:
        money.exponent(given.upper())
    except Invalid:
        raise _invalid("A currency is its three-letter code, such as USD.") from None
    return given.upper()


def day() -> datetime | None:
    """Its start, in UTC."""
    if (given := pages.parameter("day")) is None:
        return None
    try:
        found = date.fromisoformat(given)
    except ValueError:
        found = date.max
    if found == date.max:
        raise _invalid("A day is written like 2026-01-31.")
    return datetime.combine(found, time(), UTC)


def amount_major(in_currency: str | None) -> Decimal | None:
    """`1,234.50` or `1.234,50`. Where it reads both ways, it must be written as the console writes the currency."""
    if (given := pages.parameter("amount")) is None:
        return None
    given = " ".join(given.replace("\u2019", "'").split())
    matches = (pattern.fullmatch(given) for pattern in _AMOUNTS)
    readings = [Decimal(f"0{re.sub(r'[^0-9]', '', each[1])}.{each[2] or 0}") for each in matches if each]
    if not any(readings):
        raise _invalid("An amount is a number above zero, such as 19.99 or 1,234.50, with no currency sign.")
    places = money.exponent(in_currency) if in_currency else None
    if len(set(readings)) > 1 and (places is None or ("." in given) != (places == 3)):
        small, large = (f"{each.normalize():f}" for each in sorted(readings))
        raise _invalid(f"The amount {given} could mean {large} or {small}. Type {large} or {min(readings):.4f}.")
    if places is not None and money.minor_units(f"{readings[0]:f}", places) is None:
        raise _invalid(f"An amount in {in_currency} has {places or 'no'} decimal places.")
    return readings[0]


def _invalid(detail: str) -> Invalid:
    return Invalid("invalid_request", detail)
