"""What every API route shares: the key, idempotency, lists and replies."""

import re
import time
from collections.abc import Callable
from functools import cache
from typing import Any, Generic, TypeVar

from flask import Response, g, request
from flask_openapi import APIBlueprint
from flask_openapi.models import Parameter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app import db, idempotency
from app.db import paging
from app.errors import Forbidden, Refusal, Unauthorised
from app.fields import Label, Time
from app.idempotency import Reply
from app.merchants.keys import ApiKey
from app.payments.rules.model import Cause
from app.web import problems
from app.web.context import services

T = TypeVar("T")
V = TypeVar("V", bound=BaseModel)
View = Callable[..., Response]

MAX_WAIT_SECONDS = 25

_ERRORS = {
    400: "The request is malformed, or lacks its Idempotency-Key.",
    401: "The API key is missing, wrong or revoked.",
    403: "The API key is read-only.",
    404: "This merchant has no such object.",
    409: "Not allowed in the present state, or the first request with this key is still running.",
    413: "The body is over 64 KiB.",
    422: "The request is invalid, or its key was used for another one.",
    429: "The merchant is past the rate limit, if one is set. Nothing was done: retry after `Retry-After` seconds.",
    503: "The database is unavailable, or what the request needs is locked.",
}
_KEY_HEADER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Yours to make, one for each thing that should happen once. Bare or quoted.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 255},
}
_PROBLEM = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}


class Parameters(BaseModel, extra="forbid"):
    @classmethod
    @cache
    def model_json_schema(cls, *args: Any, **options: Any) -> dict[str, Any]:  # type: ignore[override]
        """flask-openapi asks for this on every request."""
        return super().model_json_schema(*args, **options)


class ById(Parameters):
    id: str


class WaitQuery(Parameters):
    wait: float = Field(
        default=0, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to hold the reply while it is pending."
    )


class PageQuery(Parameters):
    limit: int = Field(default=50, ge=1, le=100)
    cursor: Label | None = None


class ListQuery(PageQuery):
    created_from: Time | None = Field(default=None, description="Inclusive.")
    created_to: Time | None = Field(default=None, description="Exclusive.")

    @property
    def window(self) -> paging.Window:
        return paging.Window(self.limit, self.cursor, self.created_from, self.created_to)

    @property
    def filters(self) -> dict[str, Any]:
        """The fields that a subclass adds, which are named after columns."""
        return self.model_dump(exclude=set(ListQuery.model_fields)) | {"merchant_id": merchant_id()}


class Listing(BaseModel, Generic[T]):
    data: list[T]
    next_cursor: str | None


def blueprint(name: str) -> APIBlueprint:
    api = APIBlueprint(
        name,
        __name__,
        url_prefix="/v1",
        abp_tags=[{"name": name}],
        abp_security=[{"api_key": []}],
        abp_responses={status: {"description": why, "content": _PROBLEM} for status, why in _ERRORS.items()},
        operation_id_callback=lambda *, name, **_: name,
    )
    api.before_request(_authenticate)
    return api


def keyed_post(
    api: APIBlueprint, rule: str, responses: dict[Any, Any], *, key_required: bool = True
) -> Callable[[View], View]:
    """A POST whose view answers through `respond_once`, with the header in its documentation."""

    def register(view: View) -> View:
        api.post(rule, responses=responses)(view)
        operation = api.paths[f"{api.url_prefix}{rule}".replace("<", "{").replace(">", "}")].post
        header = Parameter.model_validate({**_KEY_HEADER, "required": key_required})
        operation.parameters = [*(operation.parameters or []), header]
        return view

    return register


def merchant_id() -> str:
    key: ApiKey = g.api_key
    return key.merchant_id


def cause() -> Cause:
    return Cause("api", g.request_id, actor=g.api_key.id)


def respond(view: BaseModel, status: int = 200) -> Response:
    return Response(view.model_dump_json(by_alias=True), status, mimetype="application/json")


def reading() -> Connection:
    """One snapshot, or a finished capture could be shown beside the state that came before it."""
    return services().engine.connect().execution_options(isolation_level="REPEATABLE READ")


def read(query: Callable[[Connection], BaseModel]) -> Response:
    with reading() as conn:
        return respond(query(conn))


def read_when_decided(
    seconds: float,
    query: Callable[[Connection], tuple[V, bool]],
    progress: Callable[[Connection], object] | None = None,
) -> Response:
    """`query` also says whether the object is pending. `progress` is a cheaper read that shows any change."""

    def look() -> tuple[V, bool]:
        with reading() as conn:
            return query(conn)

    view, is_pending = look()
    if not (is_pending and seconds):
        return respond(view)
    with services().waiters.seat(merchant_id()) as must_leave:
        seen, pause_seconds, deadline = None, 0.02, time.monotonic() + seconds
        while is_pending and (left_seconds := deadline - time.monotonic()) > 0:
            if must_leave.wait(min(pause_seconds, left_seconds)):
                break
            pause_seconds = min(pause_seconds * 1.3, 0.5)
            with db.autocommit(services().engine) as conn:
                now = progress(conn) if progress else object()
            if now != seen:
                seen, (view, is_pending) = now, look()
    return respond(view)


def listing(view: type[BaseModel], page: paging.Page[Any]) -> Listing[BaseModel]:
    return Listing[Any](data=[view.model_validate(row) for row in page.rows], next_cursor=page.next_cursor)


def write(work: Callable[[Connection], T], key: str | None = None) -> T:
    """One transaction, within the merchant's share of those that may wait for a lock."""
    turns, object_id = services().turns, (request.view_args or {}).get("id")
    if key and not object_id:
        turn = turns.take(merchant_id(), key, idempotency.RequestInFlight)
    else:
        turn = turns.take(merchant_id(), object_id or request.path)
    with turn:
        return db.transact(services().engine, work)


def respond_once(status: int, work: Callable[[Connection], BaseModel], *, key_required: bool = True) -> Response:
    """Do the work and store its response under the request's key, or else replay the stored one."""
    if not key_required and "Idempotency-Key" not in request.headers:
        return respond(write(work), status)
    key = request_key()

    def once(conn: Connection) -> Reply:
        return idempotency.once(conn, key, lambda: Reply.of(status, work(conn)))

    return respond_with(write(once, key.key))


def respond_with(reply: Reply) -> Response:
    headers = {"Idempotent-Replayed": "true"} if reply.replayed else {}
    return Response(reply.body, reply.status, headers, mimetype="application/json")


def request_key() -> idempotency.Key:
    key = _idempotency_key()
    return idempotency.Key(
        merchant_id(), key, idempotency.fingerprint_of(request.method, request.path, request.get_json())
    )


def _idempotency_key() -> str:
    key = request.headers.get("Idempotency-Key")
    if key is None:
        raise Refusal("missing_idempotency_key", "This request needs an Idempotency-Key header.")
    if quoted := re.fullmatch(r'"((?:[^"\\]|\\["\\])*)"', key):
        key = re.sub(r"\\(.)", r"\1", quoted[1])
    if not 1 <= len(key) <= 255 or "\0" in key:
        raise Refusal("invalid_idempotency_key", "An Idempotency-Key is 1 to 255 characters long.")
    return key


def _authenticate() -> None:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthorised("unauthorised", "Send your API key as: Authorization: Bearer API_KEY")
    if (key := services().authenticate(secret.strip())) is None:
        raise Unauthorised("unauthorised", "The API key is wrong or has been revoked.")
    if rate_limit := services().rate_limit:
        rate_limit.count(key.merchant_id)
    if key.read_only and request.method not in ("GET", "HEAD", "OPTIONS"):
        raise Forbidden("read_only_key", "This API key can only read.")
    g.api_key = key
