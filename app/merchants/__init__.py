"""Merchants, the keys that act for them, and their accounts at providers."""

from sqlalchemy import Connection, text

from app.errors import Invalid, NotFound
from app.ids import new_id


def create_merchant(conn: Connection, name: str) -> str:
    if not (name.strip() and name.isprintable() and len(name) <= 200):
        raise Invalid("invalid_name", "A merchant's name is 1 to 200 printable characters.")
    merchant_id = new_id("mer")
    conn.execute(text("INSERT INTO merchants (id, name) VALUES (:id, :name)"), {"id": merchant_id, "name": name})
    return merchant_id


def list_merchants(conn: Connection) -> dict[str, str]:
    """Names by id, oldest first."""
    return {row.id: row.name for row in conn.execute(text("SELECT id, name FROM merchants ORDER BY id"))}


def require_merchant(conn: Connection, merchant_id: str) -> None:
    if not conn.scalar(text("SELECT true FROM merchants WHERE id = :id"), {"id": merchant_id}):
        raise NotFound(f"merchant: {merchant_id}")
