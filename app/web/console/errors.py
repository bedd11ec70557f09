"""Errors as pages. None of them needs the database."""

from http import HTTPStatus

import structlog
from flask import Flask, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException, NotFound, RequestEntityTooLarge

from app import db
from app.errors import Refusal
from app.sensitive import redact
from app.web.console import access

log = structlog.get_logger()

_STALE_FORM = (
    "This form is out of date, so nothing was changed. Load the page again and repeat it. "
    "The console needs cookies, and HTTPS anywhere but on localhost."
)


def install(console: Flask) -> None:
    console.register_error_handler(Refusal, lambda error: _page(error.status, error.detail))
    console.register_error_handler(CSRFError, lambda _: _page(400, _STALE_FORM))
    console.register_error_handler(NotFound, lambda _: _page(404, "There is no such page."))
    console.register_error_handler(RequestEntityTooLarge, _too_large)
    console.register_error_handler(HTTPException, lambda error: _page(error.code, error.description))
    for unavailable in db.UNAVAILABLE:
        console.register_error_handler(unavailable, _database_unavailable)
    console.register_error_handler(Exception, _bug)


def _page(status: int, detail: str) -> tuple[str, int]:
    return render_template("error.html", status=HTTPStatus(status), detail=redact(detail)), status


def _too_large(_error: Exception) -> ResponseReturnValue:
    if request.endpoint != access.UPLOAD_ENDPOINT:
        return _page(413, f"The form is over the limit of {access.MAX_FORM_BYTES // 1024} KiB.")
    limit = f"{access.MAX_UPLOAD_BYTES // 1024**2} MiB"
    return _page(413, f"The file is over the console's limit of {limit}. Import it with: payonce settlements import")


def _database_unavailable(error: Exception) -> ResponseReturnValue:
    log.error("database_unavailable", error=db.describe(error))
    return *_page(503, "The database is unavailable, or too busy to answer in time. Try again."), {"Retry-After": "2"}


def _bug(error: Exception) -> ResponseReturnValue:
    log.error("request_crashed", exc_info=error)
    return _page(500, "Something went wrong on our side. The log has the cause, under this request's id.")
