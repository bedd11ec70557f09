"""Open lines of transfers to sellers. Each is the provider's word on a disbursement, if it says which."""

from sqlalchemy import Connection, text

from app import db
from app.disbursements import guard
from app.merchants.provider_accounts import ProviderAccount
from app.providers.facts import Tag, Transfer
from app.reconciliation.settlements import explaining, sql

_UNBOOKED = f"provider_id = :provider_id AND status = 'open' AND NOT {sql.HAS_JOURNAL}"

_TRANSFERS = text(f"""
    SELECT * FROM settlement_lines l WHERE {_UNBOOKED} AND kind = 'disbursement' AND amount < 0
      AND reference IS NOT NULL AND tagged_payment_id IS NOT NULL ORDER BY occurred_at, key
""")

# A reversal's line may have only the tag, which says which transfer it undoes unless there were two.
_REVERSALS = text(f"""
    SELECT l.*, undone.reference AS transfer, undone.amount AS transferred FROM settlement_lines l, LATERAL (
        SELECT min(j.reference) AS reference, -min(e.amount) AS amount FROM {sql.BOOKED}
        WHERE j.kind = 'disbursement' AND e.currency = l.currency AND j.reference = ANY(CASE
            WHEN l.payment_reference IS NOT NULL THEN ARRAY[l.payment_reference]
            ELSE ARRAY(SELECT jsonb_array_elements_text(movements) FROM disbursements WHERE id = l.tagged_payment_id)
        END) HAVING count(*) = 1
    ) undone
    WHERE {_UNBOOKED} AND kind = 'disbursement_return' AND l.amount > 0 ORDER BY occurred_at, key
""")

# Reversals of one transfer for one amount are interchangeable, so a line that names none may take any that is free.
_NAME_BY_AMOUNT = text(f"""
    UPDATE settlement_lines l SET reference = (
        SELECT j.reference FROM {sql.BOOKED}
        WHERE j.kind = l.kind AND (e.amount, e.currency) = (l.amount, l.currency) AND j.reference = ANY(ARRAY(
            SELECT jsonb_array_elements_text(movements) FROM disbursements
            WHERE provider_reference = :transfer AND provider_id = :provider_id OR id = l.tagged_payment_id
        )) AND NOT EXISTS (
            SELECT FROM settlement_lines WHERE reference = j.reference AND kind = j.kind AND provider_id = :provider_id
        )
        ORDER BY j.posted_at, j.id LIMIT 1
    )
    WHERE key = :key AND provider_id = :provider_id
""")


def explain_transfers(conn: Connection, account: ProviderAccount, *, actor: str) -> None:
    for line in db.stream(conn, _TRANSFERS, provider_id=account.id):
        tag = Tag(None, line.tagged_payment_id, None)
        made = Transfer(
            reference=line.reference, amount=-line.amount, currency=line.currency, destination=None, tag=tag
        )
        with explaining.by_itself(conn, line):
            guard.hear_of_transfer(conn, account, made, actor=actor)


def explain_reversals(conn: Connection, account: ProviderAccount, *, actor: str) -> None:
    """One that lacks its own id is never booked from its line, since its webhook would then book it again."""
    for line in db.stream(conn, _REVERSALS, **sql.scope(account)):
        if line.reference is None:
            conn.execute(_NAME_BY_AMOUNT, sql.scope(account) | {"key": line.key, "transfer": line.transfer})
            continue
        undone = Transfer(
            reference=line.transfer,
            amount=line.transferred,
            currency=line.currency,
            destination=None,
            tag=Tag(None, line.tagged_payment_id, None) if line.tagged_payment_id else None,
            reversals={line.reference: line.amount},
        )
        with explaining.by_itself(conn, line):
            guard.hear_of_transfer(conn, account, undone, actor=actor)
