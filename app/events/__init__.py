"""Events for merchants, each written in the transaction that made it true."""

from pydantic import BaseModel
from sqlalchemy import Connection, text

from app.ids import new_id

_INSERT = text("""
    INSERT INTO events (id, merchant_id, type, data) VALUES (:id, :merchant_id, :type, CAST(:data AS jsonb))
""")


def emit(conn: Connection, merchant_id: str, event_type: str, data: BaseModel) -> None:
    event = {"id": new_id("evt"), "merchant_id": merchant_id, "type": event_type, "data": data.model_dump_json()}
    conn.execute(_INSERT, event)
