"""Payouts that had not reached the bank at a month's end."""

from collections import Counter
from collections.abc import Iterable

from sqlalchemy import Connection, text

from app.reconciliation.banks import payouts
from app.reconciliation.banks.rules.arrivals import Payout
from app.reconciliation.months import store
from app.reconciliation.months.month import Month, newest_first

_KEPT = text("""
    SELECT coalesce(payouts_in_transit -> :month, '{}') FROM closed_months
    WHERE merchant_id = :merchant_id AND ends_at >= :ends_at ORDER BY ends_at LIMIT 1
""")


def at_end(conn: Connection, merchant_id: str, month: Month) -> list[Payout]:
    """As far as statements show now. One that is older than every statement counts in its own month only."""
    unseen = payouts.in_transit(conn, merchant_id, month.ends_at)
    return [each for each in unseen if each.is_watched or each.occurred_at >= month.starts_at]


def totals(found: Iterable[Payout]) -> dict[str, int]:
    sums: Counter[str] = Counter()
    for payout in found:
        sums[payout.currency] += payout.amount
    return {currency: total for currency, total in sorted(sums.items()) if total}


def to_keep(conn: Connection, merchant_id: str, month: Month) -> dict[str, dict[str, int]]:
    """For each month that closes with this one. A statement that comes later must not change their reports."""
    if not (every := payouts.of_merchant(conn, merchant_id)):
        return {}
    first = store.first_open(conn, merchant_id) or Month.of(every[0].occurred_at)
    return {str(each): totals(at_end(conn, merchant_id, each)) for each in newest_first(month, first)}


def reported(conn: Connection, merchant_id: str, month: Month) -> dict[str, int]:
    """By currency. Of a closed month, what was known when it closed."""
    asked = {"merchant_id": merchant_id, "month": str(month), "ends_at": month.ends_at}
    kept: dict[str, int] | None = conn.scalar(_KEPT, asked)
    return totals(at_end(conn, merchant_id, month)) if kept is None else kept
