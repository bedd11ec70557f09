"""Errors as pages."""

import re
from contextlib import suppress
from http import HTTPStatus

import structlog
from flask import Flask, g, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, NotFound, RequestEntityTooLarge

from app import db
from app.errors import Refusal
from app.sensitive import redact
from app.web.console import access, login, unsent

log = structlog.get_logger()

_LOG_IN_FIRST = "Your session has ended, so nothing was changed. Log in here to get your form back."
_UNAVAILABLE = "The database is unavailable, or too busy to answer in time. Try again."
_RETRY = {"Retry-After": "2"}


def install(console: Flask) -> None:
    console.register_error_handler(Refusal, _refused)
    console.register_error_handler(access.NotSent, _not_sent)
    console.register_error_handler(NotFound, lambda _: _page(404, "There is no such page."))
    console.register_error_handler(RequestEntityTooLarge, _too_large)
    console.register_error_handler(HTTPException, lambda error: _page(error.code, error.description))
    for unavailable in db.UNAVAILABLE:
        console.register_error_handler(unavailable, _database_unavailable)
    console.register_error_handler(Exception, _bug)


def _page(status: int, detail: str) -> tuple[str, int]:
    return render_template("error.html", status=HTTPStatus(status), detail=redact(detail)), status


def _refused(error: Refusal) -> ResponseReturnValue:
    # The id that was not found is in the address already.
    return _page(error.status, re.sub(r": .*", ".", error.detail) if error.code == "not_found" else error.detail)


def _not_sent(_error: Exception) -> ResponseReturnValue:
    if access.is_from_another_site():
        return _page(400, "This form came from another site, so nothing was changed.")
    if not access.is_from_our_page():
        # It may be forged, so it is shown to be copied and cannot be sent.
        return render_template("stale.html", form=unsent.of_request()), 400
    if not g.operator:
        return login.page(_LOG_IN_FIRST, kept=unsent.sealed(unsent.of_request())), 401
    try:
        return unsent.hand_back(g.operator, unsent.of_request())
    except db.UNAVAILABLE as error:  # Flask gives no handler an error that another handler raised.
        return _database_unavailable(error)


def _too_large(_error: Exception) -> ResponseReturnValue:
    if request.endpoint not in access.UPLOAD_ENDPOINTS:
        return _page(413, f"The form is over the limit of {(request.max_content_length or 0) // 1024} KiB.")
    if not g.operator:
        again = "You are logged out, so nothing was imported. Log in, then fill in the form and choose the file again."
        return login.page(again, wanted=request.path), 401
    limit = f"{access.MAX_UPLOAD_BYTES // 1024**2} MiB"
    return _page(413, f"The file is over the console's limit of {limit}. Whoever runs Payonce can import it for you.")


def _database_unavailable(error: Exception) -> ResponseReturnValue:
    log.error("database_unavailable", error=db.describe(error))
    if access.is_form():
        with suppress(RequestEntityTooLarge):  # The form may not have been read yet.
            return _form_to_send_again(error)
    return *_page(503, _UNAVAILABLE), _RETRY


def _form_to_send_again(error: Exception) -> ResponseReturnValue:
    """The form travels in the page, since nothing can be stored."""
    if not access.is_from_our_page():
        return _not_sent(error)
    if request.endpoint in ("login.log_in", "login.give_code"):
        return login.page(_UNAVAILABLE, wants_code=request.endpoint == "login.give_code"), 503, _RETRY
    if not (form := unsent.of_request()).action:
        return *_page(503, _UNAVAILABLE), _RETRY
    return render_template("unavailable.html", form=form), 503, _RETRY


def _bug(error: Exception) -> ResponseReturnValue:
    log.error("request_crashed", exc_info=error)
    return _page(500, "Something went wrong on our side. The log has the cause, under this request's id.")
