"""Matching open lines with journals, by movement and across all imports."""

from sqlalchemy import Connection, text

from app.merchants.provider_accounts import ProviderAccount
from app.reconciliation.settlements import booking, explaining, sql

_OPEN = "provider_id = :provider_id AND status = 'open'"

# For line `l`: what the reports say of its movement less what the ledger says, in each currency where they differ.
GAP = f"""
    SELECT currency, sum(reported) AS reported, sum(booked) AS booked FROM (
        SELECT currency, amount AS reported, 0 AS booked FROM settlement_lines
        WHERE reference = l.reference AND kind = l.kind AND provider_id = :provider_id AND status <> 'external'
        UNION ALL SELECT l.currency, l.amount, 0 WHERE l.reference IS NULL
        UNION ALL SELECT e.currency, 0, e.amount FROM {sql.BOOKED} WHERE j.reference = l.reference AND j.kind = l.kind
    ) sides GROUP BY currency HAVING sum(reported) <> sum(booked)
"""

_IDENTIFY = text(f"""
    UPDATE settlement_lines l SET payment_id = {sql.PAYMENT_ID}, reference = {sql.REFERENCE}
    WHERE {_OPEN} AND {sql.IS_MOVEMENT} AND (payment_id IS NULL OR reference IS NULL) AND {sql.PAYMENT_ID} IS NOT NULL
""")

# The account may have been given a start date, or marked as shared, since these lines were imported.
_DISOWN = text(f"""
    CREATE TEMPORARY TABLE disowned ON COMMIT DROP AS
    WITH changed AS (
        UPDATE settlement_lines l SET status = 'external'
        WHERE {_OPEN} AND payment_id IS NULL AND {sql.IS_EXTERNAL} RETURNING *
    )
    SELECT * FROM changed
""")

_MATCH = text(f"""
    UPDATE settlement_lines l SET status = 'matched' WHERE {_OPEN} AND {sql.IS_MOVEMENT} AND NOT EXISTS ({GAP} OFFSET 0)
""")


def match_open_lines(conn: Connection, account: ProviderAccount, *, reference: str, actor: str) -> None:
    scope = sql.scope(account)
    conn.execute(_IDENTIFY, scope)
    if conn.execute(_DISOWN, scope).rowcount:
        booking.book(conn, account, "disowned", reference=reference, actor=actor)
        conn.execute(text("UPDATE disowned SET status = 'open'"))
        booking.book(conn, account, "disowned", reference=reference, actor=actor, undo=True)
    conn.execute(text("DROP TABLE disowned"))
    explaining.explain_open_lines(conn, account, actor=actor)
    conn.execute(_MATCH, scope)
