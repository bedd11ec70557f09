"""Events for merchants, each written in the transaction that made it true, then read as a feed or sent as webhooks."""

from pydantic import BaseModel
from sqlalchemy import Connection

from app.db import Bulk
from app.events import deliveries
from app.ids import new_id

_EMIT = Bulk("""
    WITH stored AS (
        INSERT INTO events (id, merchant_id, type, data)
        SELECT :id, :merchant_id, :type, CAST(:data AS jsonb) FROM asked
    ), queued AS (
        INSERT INTO unsequenced_events (id) SELECT :id FROM asked
    )
    SELECT asked.caller, endpoint.id FROM asked, LATERAL (
        SELECT id FROM webhook_endpoints
        WHERE merchant_id = :merchant_id AND enabled AND events && ARRAY['*', split_part(:type, '.', 1) || '.*', :type]
        OFFSET 0
    ) endpoint
""")


def emit(conn: Connection, merchant_id: str, event_type: str, data: BaseModel) -> None:
    event = {"id": new_id("evt"), "merchant_id": merchant_id, "type": event_type, "data": data.model_dump_json()}
    for (endpoint_id,) in _EMIT.all(conn, event):
        deliveries.queue(conn, endpoint_id, event["id"])
