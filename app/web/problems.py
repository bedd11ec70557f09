"""Every error is an RFC 9457 problem document with a stable `code`."""

from http import HTTPStatus
from typing import Any

import structlog
from flask import Flask, Response, g
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import ErrorDetails
from werkzeug.exceptions import HTTPException

from app import db
from app.errors import DuplicateReference, Refusal, RetryLater, Unauthorised
from app.idempotency import RequestInFlight
from app.sensitive import redact

log = structlog.get_logger()

MEDIA_TYPE = "application/problem+json"
_MAX_FIELD_ERRORS = 20
_OWN_CODES = ("card_number", "unknown_currency")
_HTTP_CODES = {404: "not_found", 405: "method_not_allowed", 413: "body_too_large"}


class FieldError(BaseModel):
    field: str
    message: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable. Branch on this, not on `detail`.")
    detail: str
    request_id: str
    errors: list[FieldError] = []
    payment_id: str | None = Field(default=None, description="For `duplicate_reference`: the payment in the way.")
    customer_id: str | None = Field(default=None, description="The same for a customer's `reference`.")
    destination_id: str | None = Field(default=None, description="The same for a wallet's destination.")


def problem(status: int, code: str, detail: str, errors: list[FieldError] | None = None, **ids: Any) -> Response:
    document = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        code=code,
        detail=redact(detail),
        request_id=g.request_id,
        errors=errors or [],
        **ids,
    )
    g.problem_code = code
    return Response(document.model_dump_json(exclude_none=True), status, mimetype=MEDIA_TYPE)


def database_unavailable(detail: str) -> Response:
    response = problem(503, "database_unavailable", detail)
    response.headers["Retry-After"] = "2"
    return response


def invalid_fields(invalid: ValidationError) -> Response:
    found = invalid.errors(include_input=False, include_url=False)[:_MAX_FIELD_ERRORS]
    errors = [_field_error(error) for error in found]
    code = next((error["type"] for error in found if error["type"] in _OWN_CODES), "invalid_request")
    detail = "; ".join(f"{error.field}: {error.message}" if error.field else error.message for error in errors)
    return problem(422, code, f"{detail}.", errors)


def install(app: Flask) -> None:
    app.register_error_handler(Refusal, _refused)
    app.register_error_handler(HTTPException, _http_error)
    for unavailable in db.UNAVAILABLE:
        app.register_error_handler(unavailable, _database_unavailable)
    app.register_error_handler(Exception, _bug)


def _field_error(error: ErrorDetails) -> FieldError:
    message = "unknown field" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
    return FieldError(field=redact(".".join(str(part)[:100] for part in error["loc"])), message=message)


def _refused(error: Refusal) -> Response:
    ids = error.in_the_way if isinstance(error, DuplicateReference) else {}
    response = problem(error.status, error.code, error.detail, None, **ids)
    if isinstance(error, Unauthorised):
        response.headers["WWW-Authenticate"] = "Bearer"
    if isinstance(error, RequestInFlight):
        response.headers["Retry-After"] = "1"
    if isinstance(error, RetryLater):
        response.headers["Retry-After"] = str(error.retry_after_seconds)
    return response


def _http_error(error: HTTPException) -> Response:
    status = error.code or 500
    response = problem(status, _HTTP_CODES.get(status, "bad_request"), error.description or error.name)
    response.headers.extend((name, value) for name, value in error.get_headers() if name == "Allow")
    return response


def _database_unavailable(error: Exception) -> Response:
    log.error("database_unavailable", error=db.describe(error))
    return database_unavailable("The database is unavailable. Retry with the same key.")


def _bug(error: Exception) -> Response:
    log.error("request_crashed", exc_info=error)
    return problem(500, "internal_error", "Something went wrong on our side. Retry with the same key.")
