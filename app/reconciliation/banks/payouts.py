"""The payouts that providers' reports have booked, and which of them have reached the bank."""

from datetime import UTC, date, datetime, time

from sqlalchemy import Connection, text

from app.reconciliation.banks.rules.arrivals import Payout, cancelling_out

_OF_MERCHANT = text("""
    WITH watched AS MATERIALIZED (
        SELECT currency, min((SELECT min(first_day) FROM bank_statements WHERE bank_id = b.id)) AS first_day
        FROM banks b WHERE merchant_id = :merchant_id GROUP BY currency
    )
    SELECT l.provider_id, l.key, l.reference, -l.gross, l.settled_currency, sent.day, l.occurred_at,
           coalesce(sent.day >= watched.first_day, false), a.day, a.entry_id,
           (SELECT bank_id FROM bank_entries WHERE id = a.entry_id)
    FROM settlement_lines l
    CROSS JOIN LATERAL (SELECT CAST(l.occurred_at AT TIME ZONE 'UTC' AS date) AS day) sent
    LEFT JOIN watched ON watched.currency = l.settled_currency
    LEFT JOIN payout_arrivals a ON a.provider_id = l.provider_id AND a.line_key = l.key
    WHERE l.provider_id = ANY(ARRAY(SELECT id FROM provider_accounts WHERE merchant_id = :merchant_id))
      AND l.kind = 'payout' AND l.status <> 'external' AND l.gross <> 0
    ORDER BY l.occurred_at, l.key
""")
_ARRIVED = text("""
    WITH entry AS (UPDATE bank_entries SET status = 'matched' WHERE id = :entry_id)
    INSERT INTO payout_arrivals (provider_id, line_key, day, entry_id) VALUES (:provider_id, :line_key, :day, :entry_id)
    ON CONFLICT (provider_id, line_key) DO UPDATE SET day = excluded.day, entry_id = excluded.entry_id
""")


def of_merchant(conn: Connection, merchant_id: str) -> list[Payout]:
    """Oldest first. There is about one a day for each provider account and currency."""
    return [Payout(*row) for row in conn.execute(_OF_MERCHANT, {"merchant_id": merchant_id})]


def in_transit(conn: Connection, merchant_id: str, at: datetime) -> list[Payout]:
    """Those sent before `at` that had by then neither arrived nor come back to the provider.

    One that no statement can be expected to show is listed too, with `is_watched` false.
    """
    unseen = [
        each
        for each in of_merchant(conn, merchant_id)
        if each.occurred_at < at and not (each.arrived_on and datetime.combine(each.arrived_on, time.min, UTC) < at)
    ]
    undone = cancelling_out(unseen)
    return [each for each in unseen if each not in undone]


def record_arrival(conn: Connection, payout: Payout, day: date, entry_id: str | None) -> None:
    """It books nothing, since the provider's report has debited `bank` already."""
    values = {"provider_id": payout.provider_id, "line_key": payout.line_key, "day": day, "entry_id": entry_id}
    conn.execute(_ARRIVED, values)
