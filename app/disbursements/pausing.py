"""Stopping a merchant's disbursements while its wallets cannot be trusted. Evidence is still recorded."""

from sqlalchemy import Connection, text

from app.errors import Conflict
from app.merchants import require_merchant

_SET = text("UPDATE merchants SET disbursements_paused_reason = :reason WHERE id = :id")
_REASON = text("SELECT disbursements_paused_reason FROM merchants WHERE id = :id")
_REASONS = text("""
    SELECT id, disbursements_paused_reason AS reason FROM merchants
    WHERE disbursements_paused_reason IS NOT NULL ORDER BY id
""")


def pause(conn: Connection, merchant_id: str, reason: str) -> None:
    require_merchant(conn, merchant_id)
    conn.execute(_SET, {"id": merchant_id, "reason": reason})


def resume(conn: Connection, merchant_id: str) -> None:
    """The next sweep sends the transfers that waited."""
    require_merchant(conn, merchant_id)
    conn.execute(_SET, {"id": merchant_id, "reason": None})


def paused_reason(conn: Connection, merchant_id: str) -> str | None:
    reason: str | None = conn.scalar(_REASON, {"id": merchant_id})
    return reason


def reasons(conn: Connection) -> dict[str, str]:
    """By merchant, for those that are paused."""
    return {row.id: row.reason for row in conn.execute(_REASONS)}


def require_running(conn: Connection, merchant_id: str) -> None:
    if (reason := paused_reason(conn, merchant_id)) is not None:
        raise Conflict("disbursements_paused", f"Disbursements are paused. {reason}")
