"""Doing what a form asks: once, however often it is sent, and on record with who and why."""

import hashlib
import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from flask import Flask, flash, redirect, request
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection, text

from app import db
from app.errors import Conflict, Invalid
from app.merchants import operator_log
from app.merchants.operator_log import Action
from app.sensitive import has_card_number
from app.web.console import naming, pages
from app.web.console.access import operator_name
from app.web.context import services

MAX_REASON_LENGTH = 1000

_LOCK_TIMEOUT = text("SELECT current_setting('lock_timeout')")
_SET_LOCK_TIMEOUT = text("SELECT set_config('lock_timeout', :timeout, true)")


@dataclass(frozen=True)
class Offer:
    """What an action would do as things stand, or else why it cannot be done."""

    title: str
    effects: Sequence[str]
    obstacle: str | None = None
    seen: str = ""  # Comes back with the form, for an action that must not meet another state than it showed.
    shown: Mapping[str, object] = field(default_factory=dict)  # For a template of its own.


def install(console: Flask) -> None:
    console.add_template_global(secrets.token_urlsafe, "form_key")


def reason() -> str:
    """A browser counts a line break as one character, and sends two."""
    given = request.form.get("reason", "").replace("\r\n", "\n").strip()
    if not 0 < len(given) <= MAX_REASON_LENGTH or has_card_number(given):
        detail = f"A reason is needed, of at most {MAX_REASON_LENGTH} characters and with no card number."
        raise Invalid("invalid_reason", detail)
    return given


def once(
    action: str,
    subject: str | None,
    work: Callable[[Connection], str],
    *,
    why: str | None = None,
    is_long: bool = False,
) -> Action:
    """`work` makes the change and says what it did. The same form sent again is told the same, and changes nothing."""
    # Each showing of a form has a key of its own. One that was edited and sent again is another request.
    fields = sorted((name, value) for name, value in request.form.items() if name != "csrf_token")
    key = request.form.get("form_key") or secrets.token_urlsafe()
    digest = hashlib.sha256(json.dumps([operator_name(), request.path, key, fields]).encode()).digest()

    def unless_done(conn: Connection) -> Action:
        earlier = _after_its_long_twin(conn, digest) if is_long else operator_log.of_form(conn, digest)
        return earlier or operator_log.record(
            conn, operator_name(), action, work(conn), subject=subject, reason=why, form_digest=digest
        )

    done = db.transact(services().engine, unless_done)
    services().bell.ring()
    flash(done.summary)
    return done


def confirmed(
    action: str,
    subject: str | None,
    offer: Callable[[Connection], Offer],
    work: Callable[[Connection, str], str],
    then: str,
    *,
    template: str = "confirm.html",
    is_long: bool = False,
) -> ResponseReturnValue:
    """Show the offer, and do the work once it comes back with a reason. A refusal keeps what was typed."""
    error, status = None, 200
    if request.method == "POST":
        try:
            why = reason()
            once(action, subject, lambda conn: work(conn, why), why=why, is_long=is_long)
            return redirect(then, 303)
        except (Conflict, Invalid) as refusal:
            error, status = refusal.detail, refusal.status
    with pages.reading() as conn:
        return naming.render(conn, template, offer=offer(conn), then=then, error=error), status


def _after_its_long_twin(conn: Connection, digest: bytes) -> Action | None:
    """A second click waits for as long as the first takes. The work itself waits no longer for a lock than usual."""
    db.lift_timeouts(conn)
    usual = conn.scalar(_LOCK_TIMEOUT)
    conn.execute(_SET_LOCK_TIMEOUT, {"timeout": "0"})
    earlier = operator_log.of_form(conn, digest)
    conn.execute(_SET_LOCK_TIMEOUT, {"timeout": usual})
    return earlier
