"""Deliveries that fail, and sending them again."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection, text

import outbox
from app import topics
from app.db import Bulk, by_key, columns, paging, tables
from app.errors import Conflict
from app.events import deliveries, endpoints
from app.events.deliveries import Delivery

MAX_AT_ONCE = 10_000

# Tried without success, whether given up or not, and not sent again since. An index has exactly these.
_IS_FAILING = "status <> 'succeeded' AND attempts <> '[]' AND resent_as IS NULL"
_COUNT = text(f"SELECT endpoint_id, count(*) FROM webhook_deliveries WHERE {_IS_FAILING} GROUP BY 1")
# Those that were given up go first, since the others are tried again anyway.
_TO_RESEND = text(f"""
    SELECT {columns(Delivery)} FROM webhook_deliveries WHERE {_IS_FAILING} AND endpoint_id = ANY(:endpoint_ids)
    ORDER BY status, created_at LIMIT {MAX_AT_ONCE}
""")
_ONE_AT_A_TIME = text("SELECT pg_advisory_xact_lock(hashtext('payonce.resend'))")
_REPLACE = Bulk(f"UPDATE webhook_deliveries SET resent_as = :resent_as FROM asked WHERE {by_key('id', 'id')}")


def list_failing(conn: Connection, window: paging.Window) -> paging.Page[Delivery]:
    query = paging.matching(conn, tables.webhook_deliveries, Delivery, {}, window)
    return paging.fetch(conn, query.where(text(_IS_FAILING)), Delivery, window)


def count_failing(conn: Connection) -> Counter[str]:
    """By endpoint."""
    return Counter({endpoint_id: count for endpoint_id, count in conn.execute(_COUNT)})  # noqa: C416 (a Result has keys)


def resend(conn: Connection, delivery_id: str, merchant_id: str | None = None) -> Delivery:
    delivery = deliveries.get(conn, delivery_id, merchant_id)
    if not endpoints.get(conn, delivery.endpoint_id).enabled:
        raise Conflict("invalid_state", "This delivery's endpoint is disabled or deleted.")
    return deliveries.get(conn, *_resend_each(conn, [delivery]))


def resend_failing(conn: Connection, endpoint_ids: Sequence[str]) -> int:
    conn.execute(_ONE_AT_A_TIME)
    failing = [Delivery(*row) for row in conn.execute(_TO_RESEND, {"endpoint_ids": list(endpoint_ids)})]
    return len(_resend_each(conn, failing))


def _resend_each(conn: Connection, chosen: Sequence[Delivery]) -> list[str]:
    """Try a pending delivery now. For one that is over, start another, with the same `webhook-id`."""
    pending = [each for each in chosen if each.status == "pending"]
    over = [each for each in chosen if each.status != "pending"]
    outbox.enqueue_each(conn, [outbox.Row(topics.DELIVERY, each.id, each.endpoint_id) for each in pending])
    started = deliveries.queue(conn, [(each.endpoint_id, each.event_id) for each in over])
    _REPLACE.write(conn, [{"id": old.id, "resent_as": new} for old, new in zip(over, started, strict=True)])
    outbox.end_holds(conn, {each.endpoint_id for each in chosen})
    return [*(each.id for each in pending), *started]
