"""Doing what a form asks: once, however often it is sent, and on record with who and why."""

import hashlib
import json
import secrets
from collections.abc import Callable

from flask import Flask, flash, request
from sqlalchemy import Connection

from app import db
from app.errors import Invalid
from app.merchants import operator_log
from app.merchants.operator_log import Action
from app.sensitive import has_card_number
from app.web.console.access import operator_name
from app.web.context import services

MAX_REASON_LENGTH = 500


def install(console: Flask) -> None:
    console.add_template_global(secrets.token_urlsafe, "form_key")


def reason() -> str:
    """A browser counts a line break as one character, and sends two."""
    given = request.form.get("reason", "").replace("\r\n", "\n").strip()
    if not 0 < len(given) <= MAX_REASON_LENGTH or has_card_number(given):
        detail = f"A reason is needed, of at most {MAX_REASON_LENGTH} characters and with no card number."
        raise Invalid("invalid_reason", detail)
    return given


def once(action: str, subject: str | None, work: Callable[[Connection], str], *, why: str | None = None) -> Action:
    """`work` makes the change and says what it did. The same form sent again is told the same, and changes nothing."""
    # Each showing of a form has a key of its own. One that was edited and sent again is another request.
    if not request.form.get("form_key"):
        raise Invalid("invalid_form", "This form is out of date, so nothing was changed. Send it again.")
    fields = sorted((name, value) for name, value in request.form.items() if name != "csrf_token")
    digest = hashlib.sha256(json.dumps([operator_name(), request.path, fields]).encode()).digest()

    def unless_done(conn: Connection) -> Action:
        return operator_log.of_form(conn, digest) or operator_log.record(
            conn, operator_name(), action, work(conn), subject=subject, reason=why, form_digest=digest
        )

    done = db.transact(services().engine, unless_done)
    flash(done.summary)
    return done
