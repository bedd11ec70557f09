"""Deliveries: one for each event and endpoint, with the log of its attempts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection, text

import outbox
from app import topics
from app.db import Bulk, Json, by_key, columns, paging, tables
from app.errors import NotFound
from app.ids import new_id

Status = Literal["pending", "succeeded", "failed"]


@dataclass(frozen=True)
class Delivery:
    id: str
    merchant_id: str
    endpoint_id: str
    event_id: str
    event_type: str
    url: str
    status: Status
    attempts: list[Json]  # Each has `at`, `status_code` and `error`.
    created_at: datetime
    resent_as: str | None = None  # The delivery that took its place.


_INSERT = Bulk("""
    INSERT INTO webhook_deliveries (id, merchant_id, endpoint_id, event_id, event_type, url)
    SELECT :id, merchant_id, :endpoint_id, :event_id, (SELECT type FROM events WHERE id = :event_id), url
    FROM asked, LATERAL (SELECT merchant_id, url FROM webhook_endpoints WHERE id = :endpoint_id OFFSET 0) endpoint
""")
_BY_ID = text(f"""
    SELECT {columns(Delivery)} FROM webhook_deliveries
    WHERE id = :id AND merchant_id = coalesce(:merchant_id, merchant_id)
""")
_EACH = Bulk.select(f"SELECT {columns(Delivery)} FROM webhook_deliveries WHERE id = :id")
_RECORD = Bulk(
    f"""
    UPDATE webhook_deliveries SET status = :status, url = :url,
        attempts = attempts || jsonb_build_object('at', now(), 'status_code', :status_code, 'error', :error)
    FROM asked WHERE {by_key("id", "id")}
    """,
    status_code="integer",
)


@dataclass(frozen=True)
class Tried:
    id: str
    status: Status
    url: str
    status_code: int | None
    error: str | None


def queue(conn: Connection, pairs: Sequence[tuple[str, str]]) -> list[str]:
    """Start a delivery for each endpoint's and event's id, and return their ids."""
    rows = [{"id": new_id("whd"), "endpoint_id": endpoint_id, "event_id": event_id} for endpoint_id, event_id in pairs]
    _INSERT.write(conn, rows)
    outbox.enqueue_each(conn, [outbox.Row(topics.DELIVERY, row["id"], row["endpoint_id"]) for row in rows])
    return [row["id"] for row in rows]


def record(conn: Connection, tried: Sequence[Tried]) -> None:
    _RECORD.write(conn, [vars(each) for each in tried])


def get_each(conn: Connection, ids: Sequence[str]) -> list[Delivery]:
    return [Delivery(*row) for row in _EACH.first_of_each(conn, [{"id": each} for each in ids])]


def get(conn: Connection, delivery_id: str, merchant_id: str | None = None) -> Delivery:
    if (row := conn.execute(_BY_ID, {"id": delivery_id, "merchant_id": merchant_id}).first()) is None:
        raise NotFound("webhook delivery")
    return Delivery(*row)


def list_deliveries(conn: Connection, window: paging.Window, **equal: str | None) -> paging.Page[Delivery]:
    return paging.newest_first(conn, tables.webhook_deliveries, Delivery, equal, window)
