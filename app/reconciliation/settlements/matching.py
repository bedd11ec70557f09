"""Matching open lines with journals, by movement and across all imports."""

from datetime import datetime
from functools import partial

from sqlalchemy import Connection, text

from app.db import Json
from app.merchants.provider_accounts import ProviderAccount
from app.providers.contract import Kind
from app.reconciliation.settlements import booking, explaining, pairing, sql, transfers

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

# A line that was written off, or is for nothing, needed no journal. If one comes after all, they no longer add up.
_REOPEN = text(f"""
    UPDATE settlement_lines SET status = 'open'
    WHERE provider_id = :provider_id AND status = 'matched' AND key = ANY(ARRAY(
        SELECT unnest(ARRAY(
            SELECT key FROM settlement_lines
            WHERE reference = l.reference AND kind = l.kind AND provider_id = :provider_id
              AND provider_type <> 'write_off'
        ))
        FROM settlement_lines l
        WHERE provider_id = :provider_id AND status = 'matched' AND (provider_type = 'write_off' OR amount = 0)
          AND EXISTS ({GAP} OFFSET 0)
    ))
""")

_CHANGE_OWNER = """
    CREATE TEMPORARY TABLE changed ON COMMIT DROP AS
    WITH updated AS (UPDATE settlement_lines l SET status = '{status}' WHERE {condition} RETURNING *)
    SELECT * FROM updated
"""
# The account may have been given a start date, or marked as shared, since these lines were imported.
_NOT_OURS = f"{_OPEN} AND payment_id IS NULL AND {sql.IS_EXTERNAL} AND NOT {sql.HAS_JOURNAL}"
_IS_RECENT = """j.provider_id = :provider_id AND j.posted_at >= coalesce(
    (SELECT clear_until FROM settlement_progress WHERE provider_id = :provider_id), '-infinity'
)"""
# On a shared account, a line with no tag looks like another system's until its journal is posted.
_OURS_AFTER_ALL = f"""
    provider_id = :provider_id AND status = 'external' AND key = ANY(ARRAY(
        SELECT its.key FROM journals j, LATERAL (
            SELECT key FROM settlement_lines
            WHERE reference = j.reference AND kind = j.kind AND provider_id = :provider_id AND status = 'external'
            OFFSET 0
        ) its
        WHERE {_IS_RECENT}
    ))
"""
# On any account, so does a transfer's line with no tag, and that of its reversal.
_OUR_TRANSFERS_AFTER_ALL = f"""
    provider_id = :provider_id AND status = 'external' AND {sql.IS_TRANSFER} AND key = ANY(ARRAY(
        SELECT its.key FROM (
            SELECT reference FROM journals j WHERE {_IS_RECENT} AND kind IN ('disbursement', 'disbursement_return')
            UNION ALL SELECT reference FROM settlement_lines WHERE {_OPEN} AND kind = 'disbursement'
        ) ours, LATERAL (
            SELECT key FROM settlement_lines WHERE reference = ours.reference AND status = 'external'
            UNION ALL SELECT key FROM settlement_lines WHERE payment_reference = ours.reference AND status = 'external'
            OFFSET 0
        ) its
    )) AND ({sql.HAS_JOURNAL} OR NOT {sql.IS_EXTERNAL})
"""
# Each format names a payment in its own way, and some name only the refund or the dispute's movement.
_OF_ADOPTED_PAYMENTS = f"""
    provider_id = :provider_id AND status = 'external' AND {sql.IS_MOVEMENT} AND key = ANY(ARRAY(
        SELECT its.key FROM payments p, LATERAL (
            SELECT key FROM settlement_lines WHERE payment_reference = p.provider_reference AND status = 'external'
            UNION ALL SELECT key FROM settlement_lines
            WHERE charge_reference = p.charge_reference AND status = 'external'
            UNION ALL SELECT named.key FROM journals j, LATERAL (
                SELECT key FROM settlement_lines WHERE reference = j.reference OFFSET 0
            ) named WHERE j.payment_id = p.id
            OFFSET 0
        ) its WHERE p.id = ANY(:ids)
    ))
"""

# A dispute's line was stored with an exchange, and its journal has since come in the currency of the balance.
_UNCONVERT = text(f"""
    CREATE TEMPORARY TABLE changed ON COMMIT DROP AS
    WITH converted AS (
        SELECT key, kind, provider_type, status, reference, occurred_at, amount, currency, gross, 0 AS fee,
               settled_currency
        FROM settlement_lines l WHERE {_OPEN} AND {sql.IS_DISPUTE} AND currency <> settled_currency AND EXISTS (
            SELECT FROM {sql.BOOKED}
            WHERE j.reference = l.reference AND j.kind = l.kind AND e.currency = l.settled_currency OFFSET 0
        )
    ), updated AS (
        UPDATE settlement_lines SET amount = gross, currency = settled_currency
        WHERE provider_id = :provider_id AND key = ANY(ARRAY(SELECT key FROM converted))
    )
    SELECT * FROM converted
""")

_MATCH = text(f"""
    UPDATE settlement_lines l SET status = 'matched'
    WHERE {_OPEN} AND ({sql.IS_MOVEMENT} OR {sql.IS_TRANSFER}) AND NOT EXISTS ({GAP} OFFSET 0)
""")


def match_open_lines(
    conn: Connection, account: ProviderAccount, due_until: datetime, *, reference: str, actor: str
) -> None:
    scope = sql.scope(account)
    rebook = partial(_rebook, conn, account, scope, reference=reference, actor=actor)
    conn.execute(_REOPEN, scope)
    if account.shared:
        rebook(_OURS_AFTER_ALL, "external", "open")
    conn.execute(_IDENTIFY, scope)
    rebook(_NOT_OURS, "open", "external")
    if conn.execute(_UNCONVERT, scope).rowcount:
        booking.book(conn, account, "changed", reference=reference, actor=actor, undo=True)
    conn.execute(text("DROP TABLE changed"))
    pairing.pair_open_lines(conn, account)
    explaining.explain_open_lines(conn, account, due_until, actor=actor)
    if Kind.TRANSFER in account.adapter_type.also_does:
        transfers.explain_transfers(conn, account, actor=actor)
        rebook(_OUR_TRANSFERS_AFTER_ALL, "external", "open")
        transfers.explain_reversals(conn, account, actor=actor)
    conn.execute(_MATCH, scope)


def take_back_external(conn: Connection, account: ProviderAccount, payment_ids: list[str], *, actor: str) -> None:
    """For payments that have just been adopted, whose money would otherwise be in clearing twice."""
    values = sql.scope(account) | {"ids": payment_ids}
    _rebook(conn, account, values, _OF_ADOPTED_PAYMENTS, "external", "open", reference="import", actor=actor)


def _rebook(
    conn: Connection, account: ProviderAccount, values: Json, condition: str, old: str, new: str, **by: str
) -> None:
    if conn.execute(text(_CHANGE_OWNER.format(status=new, condition=condition)), values).rowcount:
        booking.book(conn, account, "changed", **by, undo=False)
        conn.execute(text("UPDATE changed SET status = :old"), {"old": old})
        booking.book(conn, account, "changed", **by, undo=True)
    conn.execute(text("DROP TABLE changed"))
