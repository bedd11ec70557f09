"""The one function that writes to the ledger."""

from collections import Counter

from sqlalchemy import Connection, text

from app import money
from app.errors import Invalid
from app.ledger import accounts
from app.ledger.journals import Journal

INSERT_JOURNAL = text("""
    WITH journal AS (
        INSERT INTO journals (id, merchant_id, kind, reason, actor, reference, provider_id, payment_id, reverses,
                              entry_count, effective_at)
        VALUES (:id, :merchant_id, :kind, :reason, :actor, :reference, :provider_id, :payment_id, :reverses,
                :entry_count, coalesce(:effective_at, now()))
        ON CONFLICT DO NOTHING RETURNING id, effective_at
    )
    INSERT INTO entries (journal_id, effective_at, account_id, amount, currency, line)
    SELECT journal.*, entry.*
    FROM journal,
         unnest(CAST(:account_ids AS bigint[]), CAST(:amounts AS bigint[]), CAST(:currencies AS text[]))
             WITH ORDINALITY entry
""")


def post(conn: Connection, merchant_id: str, journal: Journal, *, actor: str) -> bool:
    """Post a journal. Return False if its movement, or another reversal of its original, is there already.

    No account row is updated, so the accounts that every payment touches make nobody wait.
    """
    entries = [entry for entry in journal.entries if entry.amount]
    _require_balance(journal)
    ids = accounts.find_or_create(conn, merchant_id, {(entry.account, entry.currency) for entry in entries})
    values = {
        **vars(journal),
        "merchant_id": merchant_id,
        "actor": actor,
        "entry_count": len(entries),
        "account_ids": [ids[entry.account, entry.currency] for entry in entries],
        "amounts": [entry.amount for entry in entries],
        "currencies": [entry.currency for entry in entries],
    }
    return conn.execute(INSERT_JOURNAL, values).rowcount > 0


def _require_balance(journal: Journal) -> None:
    """PostgreSQL checks this again at commit. Checking here names the currency and the difference."""
    totals: Counter[str] = Counter()
    for entry in journal.entries:
        totals[entry.currency] += entry.amount
    for currency, total in totals.items():
        if total:
            heavier = "debits exceed credits" if total > 0 else "credits exceed debits"
            difference = money.display(abs(total), currency)
            raise Invalid("unbalanced_journal", f"The entries do not balance: {heavier} by {difference}.")
