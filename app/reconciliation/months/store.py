"""Which months are closed. A row of `closed_months` closes its own month, and every earlier one that was open."""

from datetime import datetime

from sqlalchemy import Connection, text

from app.db import AnyRow
from app.merchants import require_merchant
from app.reconciliation.months.month import Month, newest_first
from app.reconciliation.months.views import MonthView

# For `accounts a`. It is one range of their index.
IS_CLEARING = "a.merchant_id = :merchant_id AND a.code >= 'psp_clearing' AND a.code < 'psp_clearing;'"

_CLOSINGS = text("SELECT * FROM closed_months WHERE merchant_id = :merchant_id ORDER BY ends_at")
_OPEN_FROM = text("SELECT max(ends_at) FROM closed_months WHERE merchant_id = :merchant_id")
_NOW = text("SELECT clock_timestamp()")
_BEGAN_AT = text(f"""
    SELECT greatest(timestamptz '1970-01-01Z', least(
        (SELECT created_at FROM merchants WHERE id = :merchant_id),
        (SELECT min(ends_at) - interval '1 day' FROM closed_months WHERE merchant_id = :merchant_id),
        (SELECT min((SELECT min(effective_at) FROM entries WHERE account_id = a.id))
         FROM accounts a WHERE {IS_CLEARING})
    ))
""")


def now(conn: Connection) -> datetime:
    found: datetime = conn.execute(_NOW).scalar_one()
    return found


def first_open(conn: Connection, merchant_id: str) -> Month | None:
    """None until a month has been closed."""
    open_from = conn.scalar(_OPEN_FROM, {"merchant_id": merchant_id})
    return Month.of(open_from) if open_from else None


def first_month(conn: Connection, merchant_id: str) -> Month:
    """That in which the merchant was made, unless money at a provider or a closing goes further back."""
    return Month.of(conn.execute(_BEGAN_AT, {"merchant_id": merchant_id}).scalar_one())


def get(conn: Connection, merchant_id: str, month: Month) -> MonthView:
    return _view(merchant_id, month, _closings(conn, merchant_id))


def ended(conn: Connection, merchant_id: str) -> list[MonthView]:
    """The months that are over, newest first."""
    closings = _closings(conn, merchant_id)
    months = newest_first(Month.of(now(conn)).plus(-1), first_month(conn, merchant_id))
    return [_view(merchant_id, month, closings) for month in months]


def _closings(conn: Connection, merchant_id: str) -> list[AnyRow]:
    require_merchant(conn, merchant_id)
    return list(conn.execute(_CLOSINGS, {"merchant_id": merchant_id}))


def _view(merchant_id: str, month: Month, closings: list[AnyRow]) -> MonthView:
    if (row := next((each for each in closings if each.ends_at >= month.ends_at), None)) is None:
        return MonthView(merchant_id=merchant_id, month=str(month), status="open")
    is_its_own = row.ends_at == month.ends_at
    return MonthView(
        merchant_id=merchant_id,
        month=str(month),
        status="closed",
        closed_at=row.closed_at,
        closed_by=row.actor,
        closed_with=None if is_its_own else str(Month.of(row.ends_at).plus(-1)),
        left_open=row.left_open if is_its_own else [],
    )
