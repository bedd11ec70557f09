"""The feed. An event gets its place only after it has committed, so a reader's cursor never passes one by."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Engine, text

from app import db
from app.db import paging, sequencing

TYPES = {
    "payment": (
        *("requires_action", "processing", "authorised", "captured", "partially_refunded", "refunded"),
        *("failed", "cancelled", "expired", "operation_failed", "capture_failed", "refund_failed"),
    ),
    "refund": ("pending", "succeeded", "failed"),
    "dispute": ("inquiry", "opened", "won", "lost", "closed", "due_soon"),
    "customer": ("created", "updated", "erased"),
    "payment_method": ("active", "updated", "removed"),
    "setup": ("requires_action", "succeeded", "failed", "expired"),
    "destination": ("active", "removed"),
    "disbursement": ("pending", "in_transit", "paid", "failed", "returned", "cancelled", "partially_returned"),
    "case": ("opened", "closed"),
}

QUEUE = "unsequenced_events"
_BATCH = 2000


class Event(BaseModel):
    id: str
    type: str = Field(examples=["payment.captured"])
    timestamp: datetime
    data: dict[str, Any] = Field(description="The object as it was then, with its `version`.")


_COLUMNS = "e.id, e.type, e.created_at AS timestamp, e.data"
_EACH = db.Bulk.select(f"SELECT {_COLUMNS} FROM events e WHERE id = :id")
_PLACE = text("""
    INSERT INTO event_feed (event_id, merchant_id)
    SELECT id, merchant_id FROM events WHERE id = ANY(:ids) ORDER BY created_at, id ON CONFLICT DO NOTHING
""")
_POSITION = text("SELECT position FROM event_feed WHERE event_id = :id AND merchant_id = :merchant_id")
_AFTER = text(f"""
    SELECT {_COLUMNS} FROM event_feed f JOIN events e ON e.id = f.event_id
    WHERE f.merchant_id = :merchant_id AND f.position > :position ORDER BY f.position LIMIT :limit
""")


def sequence(engine: Engine) -> None:
    while db.transact(engine, sequence_batch) == _BATCH:
        pass


def sequence_batch(conn: Connection, only: Sequence[str] | None = None) -> int:
    if ids := sequencing.drain(conn, QUEUE, _BATCH, only):
        conn.execute(_PLACE, {"ids": ids})
    return len(ids)


def read(conn: Connection, merchant_id: str, window: paging.Window) -> paging.Page[Event]:
    """Oldest first. The cursor is the id of the last event seen, and is None only for an empty page."""
    scope = {"merchant_id": merchant_id}
    position = conn.scalar(_POSITION, scope | {"id": window.cursor}) if window.cursor else 0
    if position is None:
        raise paging.invalid_cursor()
    rows = conn.execute(_AFTER, scope | {"position": position, "limit": window.limit})
    events = [Event(**row._asdict()) for row in rows]
    return paging.Page(events, events[-1].id if events else None)


def get_each(conn: Connection, ids: Sequence[str]) -> list[Event]:
    rows = _EACH.first_of_each(conn, [{"id": each} for each in ids])
    return [Event(**dict(zip(Event.model_fields, row, strict=True))) for row in rows]
