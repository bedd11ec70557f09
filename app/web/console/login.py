"""Logging in and out."""

import threading

import structlog
from flask import Blueprint, flash, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from app.errors import Refusal
from app.merchants import operators
from app.web.console import links
from app.web.console.access import needs
from app.web.context import services

log = structlog.get_logger()
blueprint = Blueprint("login", __name__)

# Anyone can ask for a hash, which takes a core and 32 MiB, in the process that also takes payments.
_hashing = threading.BoundedSemaphore(2)


@blueprint.get("/login")
def form() -> str:
    return render_template("login.html", error=None)


@blueprint.post("/login")
def log_in() -> ResponseReturnValue:
    if not _hashing.acquire(blocking=False):
        return render_template("login.html", error="Too many people are logging in. Try again."), 429
    try:
        token = operators.log_in(services().engine, request.form.get("name", ""), request.form.get("password", ""))
    except Refusal as refusal:
        log.warning("login_refused", code=refusal.code)
        return render_template("login.html", error=refusal.detail), refusal.status
    finally:
        _hashing.release()
    _end_session()
    session["token"] = token
    return redirect(links.ours(request.args.get("next", "")) or url_for("overview.show"), 303)


@blueprint.post("/logout")
@needs("viewer")
def log_out() -> ResponseReturnValue:
    _end_session()
    flash("You are logged out.")
    return redirect(url_for("login.form"), 303)


def _end_session() -> None:
    """In the database too, so that a copy of the cookie is worth nothing."""
    if token := session.get("token"):
        with services().engine.begin() as conn:
            operators.log_out(conn, token)
    session.clear()
