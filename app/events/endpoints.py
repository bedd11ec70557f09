"""Where a merchant wants its webhooks, and the secrets that sign them."""

import secrets
import time
from base64 import b64encode
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field
from sqlalchemy import Connection, text

from app.crypto import Vault
from app.db import columns, paging
from app.errors import Conflict, NotFound
from app.events import feed
from app.fields import FreeText, Request, WebAddress
from app.ids import new_id

MAX_PER_MERCHANT = 16
# After a rotation both secrets sign, so that the receiver can change over in its own time.
OLD_SECRET_SECONDS = 24 * 3600

_FILTERS = {"*", *(f"{noun}.{verb}" for noun, verbs in feed.TYPES.items() for verb in ("*", *verbs))}


def _known(pattern: str) -> str:
    if pattern not in _FILTERS:
        raise ValueError("must be an event's type, a group such as payment.*, or *")
    return pattern


Filters = Annotated[list[Annotated[str, AfterValidator(_known)]], Field(min_length=1, max_length=len(_FILTERS))]


class EndpointRequest(Request):
    url: WebAddress = Field(examples=["https://shop.example/payonce"])
    events: Filters = Field(default=["*"], examples=[["payment.*"]])
    description: FreeText | None = None


class EndpointChange(Request):
    url: WebAddress | None = None
    events: Filters | None = None
    description: FreeText | None = None
    enabled: bool | None = None


@dataclass(frozen=True)
class Endpoint:
    id: str
    merchant_id: str
    url: str
    events: list[str]
    description: str | None
    enabled: bool
    silent_since: datetime | None  # Every attempt since then has timed out.
    created_at: datetime
    encrypted_secrets: str = field(repr=False)


_SELECT = f"SELECT {columns(Endpoint)} FROM webhook_endpoints"
_BY_ID = text(f"{_SELECT} WHERE id = :id")
_LIVE = text(f"{_SELECT} WHERE merchant_id = :merchant_id AND deleted_at IS NULL ORDER BY id DESC")
_ALL_LIVE = text(f"{_SELECT} WHERE deleted_at IS NULL ORDER BY id")
_LOCK_LIVE = text(f"{_SELECT} WHERE id = :id AND merchant_id = :merchant_id AND deleted_at IS NULL FOR NO KEY UPDATE")
_ONE_AT_A_TIME = text("SELECT FROM merchants WHERE id = :id FOR NO KEY UPDATE")
_INSERT = text(f"""
    INSERT INTO webhook_endpoints (id, merchant_id, url, events, description, encrypted_secrets)
    VALUES (:id, :merchant_id, :url, :events, :description, :secrets) RETURNING {columns(Endpoint)}
""")
_UPDATE = text("""
    UPDATE webhook_endpoints
    SET url = :url, events = :events, description = :description, enabled = :enabled,
        encrypted_secrets = :encrypted_secrets
    WHERE id = :id
""")
_DELETE = text("UPDATE webhook_endpoints SET deleted_at = now(), enabled = false WHERE id = :id")
_DISABLE = text("UPDATE webhook_endpoints SET enabled = false WHERE id = :id AND url = :url")
_SET_SILENCE = text("UPDATE webhook_endpoints SET silent_since = CASE WHEN :silent THEN now() END WHERE id = :id")


def create(conn: Connection, vault: Vault, merchant_id: str, request: EndpointRequest) -> tuple[Endpoint, str]:
    """Return the endpoint and its secret."""
    conn.execute(_ONE_AT_A_TIME, {"id": merchant_id})
    if len(list_endpoints(conn, merchant_id)) >= MAX_PER_MERCHANT:
        raise Conflict("too_many_endpoints", f"A merchant can have {MAX_PER_MERCHANT} webhook endpoints.")
    secret = _new_secret()
    own = {"id": new_id("whe"), "merchant_id": merchant_id, "secrets": vault.encrypt({"secret": secret})}
    return Endpoint(*conn.execute(_INSERT, request.model_dump() | own).one()), secret


def change(conn: Connection, merchant_id: str, endpoint_id: str, request: EndpointChange) -> Endpoint:
    endpoint = replace(_lock(conn, merchant_id, endpoint_id), **request.model_dump(exclude_none=True))
    conn.execute(_UPDATE, vars(endpoint))
    return endpoint


def rotate_secret(conn: Connection, vault: Vault, merchant_id: str, endpoint_id: str) -> tuple[Endpoint, str]:
    endpoint, secret = _lock(conn, merchant_id, endpoint_id), _new_secret()
    old = {"old_secret": signing_secrets(vault, endpoint)[0], "old_until": time.time() + OLD_SECRET_SECONDS}
    conn.execute(_UPDATE, vars(endpoint) | {"encrypted_secrets": vault.encrypt({"secret": secret, **old})})
    return endpoint, secret


def delete(conn: Connection, merchant_id: str, endpoint_id: str) -> Endpoint:
    """The row stays, for the log of its deliveries."""
    endpoint = _lock(conn, merchant_id, endpoint_id)
    conn.execute(_DELETE, {"id": endpoint.id})
    return replace(endpoint, enabled=False)


def disable(conn: Connection, endpoint: Endpoint) -> bool:
    """Return False, and leave it enabled, if it has got another URL since it was read."""
    return conn.execute(_DISABLE, {"id": endpoint.id, "url": endpoint.url}).rowcount == 1


def note_silence(conn: Connection, endpoint: Endpoint, *, silent: bool) -> None:
    if silent != (endpoint.silent_since is not None):
        conn.execute(_SET_SILENCE, {"id": endpoint.id, "silent": silent})


def get(conn: Connection, endpoint_id: str) -> Endpoint:
    """Even a deleted one."""
    return Endpoint(*conn.execute(_BY_ID, {"id": endpoint_id}).one())


def get_live(conn: Connection, merchant_id: str, endpoint_id: str) -> Endpoint:
    for endpoint in list_endpoints(conn, merchant_id):
        if endpoint.id == endpoint_id:
            return endpoint
    raise NotFound("webhook endpoint")


def list_endpoints(conn: Connection, merchant_id: str) -> list[Endpoint]:
    return [Endpoint(*row) for row in conn.execute(_LIVE, {"merchant_id": merchant_id})]


def of_every_merchant(conn: Connection) -> dict[str, Endpoint]:
    return {row.id: Endpoint(*row) for row in conn.execute(_ALL_LIVE)}


def page_of_endpoints(conn: Connection, merchant_id: str, window: paging.Window) -> paging.Page[Endpoint]:
    found = [each for each in list_endpoints(conn, merchant_id) if window.cursor is None or each.id < window.cursor]
    return paging.cut(found, window.limit, lambda last: last.id)


def signing_secrets(vault: Vault, endpoint: Endpoint) -> list[str]:
    """The present one first."""
    stored = vault.decrypt(endpoint.encrypted_secrets)
    return [stored["secret"], stored["old_secret"]] if time.time() < stored.get("old_until", 0) else [stored["secret"]]


def _lock(conn: Connection, merchant_id: str, endpoint_id: str) -> Endpoint:
    if (row := conn.execute(_LOCK_LIVE, {"id": endpoint_id, "merchant_id": merchant_id}).first()) is None:
        raise NotFound("webhook endpoint")
    return Endpoint(*row)


def _new_secret() -> str:
    return f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"
