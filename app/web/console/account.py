"""An operator's own login: the password, the second factor, and a link for another browser."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import segno
from flask import Blueprint, flash, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup
from sqlalchemy import Connection

from app.crypto import WrongSecretKey
from app.errors import Invalid, Refusal
from app.merchants import guessing, logins, operator_log, operators, second_factor
from app.merchants.operators import Operator
from app.web.console import access, links, login, pages
from app.web.console.access import needs
from app.web.context import services

blueprint = Blueprint("account", __name__)

ENROLMENT_SECONDS = 900


@blueprint.get("/account")
def show(error: str | None = None) -> str:
    key, link = _enrolling_key(), session.pop("link", None)
    context = {"error": error, "link": link, "key": key, "qr_code": key and _qr_code(key)}
    if access.must_enrol():
        return render_template("account.html", must_enrol=True, **context)
    with pages.reading() as conn:
        return pages.render(conn, "account.html", must_enrol=False, **context)


@blueprint.post("/account/password")
@needs("viewer")
def change_password() -> ResponseReturnValue:
    new = request.form.get("new_password", "")
    if new != request.form.get("new_password_again"):
        raise Invalid("passwords_differ", "The two new passwords differ, so nothing was changed.")
    try:
        _require_password()
    except Invalid:
        # The first click of two may have changed it already.
        with services().engine.begin() as conn:
            is_repeat = _was_sent_before(conn)
        if not (is_repeat and logins.is_own_password(services().engine, g.operator, new)):
            raise
    with _changing() as (conn, operator):
        if not (_was_sent_before(conn) and operators.has_password(conn, operator.name, new)):
            operators.set_password(conn, operator, new)
            _record(conn, "change_password", "Changed their password.")
        _shut_others_out(conn, operator)
    return _done("Your password is changed, and your other sessions have ended.")


@blueprint.post("/account/second-factor")
@needs("viewer")
def start_enrolment() -> ResponseReturnValue:
    if not g.operator.has_second_factor:
        _require_password()
        with services().engine.begin() as conn:
            guessing.forget_tries(conn, guessing.ACCOUNT, g.operator.name)
        # In the cookie, so that only the browser that gave the password sees the key.
        enrolling = {"key": _enrolling_key() or second_factor.new_key(), "until": time.time() + ENROLMENT_SECONDS}
        session["enrolling"] = services().keyring.vault.encrypt(enrolling)
    return redirect(url_for("account.show", next=request.args.get("next")), 303)


@blueprint.post("/account/second-factor/confirm")
@needs("viewer")
def finish_enrolment() -> ResponseReturnValue:
    with _changing() as (conn, operator):
        if not operator.has_second_factor:
            if not (key := _enrolling_key()):
                raise Invalid("enrolment_lapsed", "That key has lapsed. Delete it from your app, and start again.")
            if not second_factor.add(conn, services().keyring.vault, operator, key, request.form.get("code", "")):
                raise Invalid("wrong_code", "The code is wrong. Check the key, and that your phone's clock is right.")
            logins.note_code_given(conn, session["token"])
            _shut_others_out(conn, operator)
            _record(conn, "add_second_factor", "Set up a second factor.")
    session.pop("enrolling", None)
    return _done("Your second factor is on, and your other sessions have ended.")


@blueprint.post("/account/second-factor/remove")
@needs("viewer")
def remove_second_factor() -> ResponseReturnValue:
    _require_password()
    with _changing() as (conn, operator):
        if operator.has_second_factor:
            if not second_factor.spend_code(conn, services().keyring.vault, operator, request.form.get("code", "")):
                raise Invalid("wrong_code", logins.WRONG_CODE)
            second_factor.remove(conn, operator)
            _shut_others_out(conn, operator)
            _record(conn, "remove_second_factor", "Turned their second factor off.")
    return _done("Your second factor is off, and your other sessions have ended.")


@blueprint.post("/account/login-link")
@needs("viewer")
def make_login_link() -> ResponseReturnValue:
    # Each link brings tries of its own, so a stolen session must not be able to make them.
    _require_password()
    with _changing() as (conn, operator):
        guessing.forget_tries(conn, guessing.ACCOUNT, operator.name)
        session["link"] = guessing.invite_browser(conn, operator.id)
        _record(conn, "make_login_link", "Made a login link for another browser.")
    return redirect(url_for("account.show"), 303)


@blueprint.errorhandler(Invalid)
@blueprint.errorhandler(guessing.TooManyTries)
def _refused(refusal: Refusal) -> ResponseReturnValue:
    if not g.get("operator"):
        return login.page(refusal.detail), refusal.status
    return show(refusal.detail), refusal.status


def _require_password() -> None:
    if not logins.is_own_password(services().engine, g.operator, request.form.get("password", "")):
        raise Invalid("wrong_password", "That is not your present password, so nothing was changed.")


@contextmanager
def _changing() -> Iterator[tuple[Connection, Operator]]:
    """The session is checked again under the lock, so that a change in flight cannot undo a reset."""
    with services().engine.begin() as conn:
        operator = operators.lock_operator(conn, g.operator.name)
        if not logins.of_session(conn, session["token"]):
            g.operator = None
            raise access.NotSent
        yield conn, operator


def _shut_others_out(conn: Connection, operator: Operator) -> None:
    logins.shut_out(conn, operator, but_session=session["token"], but_browser=login.browser_token(operator.name))


def _was_sent_before(conn: Connection) -> bool:
    digest = login.form_digest(g.operator.name)
    return bool(digest and operator_log.of_form(conn, digest))


def _record(conn: Connection, action: str, summary: str) -> None:
    """A form that changes something twice is logged twice, or its key could be used again to hide a change."""
    digest = None if _was_sent_before(conn) else login.form_digest(g.operator.name)
    operator_log.record(conn, g.operator.name, action, summary, form_digest=digest)


def _done(message: str) -> ResponseReturnValue:
    flash(message)
    return redirect(links.ours(request.args.get("next", "")) or url_for("account.show"), 303)


def _enrolling_key() -> str | None:
    if "enrolling" in session and not g.operator.has_second_factor:
        with suppress(WrongSecretKey):  # The cookie has outlived a rotation of the key.
            enrolling = services().keyring.vault.decrypt(session["enrolling"])
            return str(enrolling["key"]) if enrolling["until"] > time.time() else None
    return None


def _qr_code(key: str) -> Markup:
    """Dark on white in either theme, since not every app reads the reverse."""
    code = segno.make_qr(second_factor.address(key, g.operator.name))
    return Markup(code.svg_inline(scale=4, dark="#000", light="#fff", title="QR code of the key"))
