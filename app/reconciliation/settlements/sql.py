"""The parts of SQL that the steps of settlement share.

An import can multiply a table's size without its statistics knowing. So look-ups are written as correlated
subqueries, which the planner can only run as one index probe a row.
"""

from sqlalchemy import Connection, text

from app import db
from app.db import Json
from app.merchants.provider_accounts import ProviderAccount
from app.payments.owners import NAMES_THE_ACCOUNT
from app.providers.lines import MOVEMENT_KINDS

STORED_COLUMNS = """
    key, kind, provider_type, occurred_at, amount, currency, gross, fee, settled_currency,
    reference, payment_reference, charge_reference, tagged_payment_id, operation_id, payment_id, status
"""

IS_MOVEMENT = f"l.kind IN ({', '.join(repr(kind.value) for kind in sorted(MOVEMENT_KINDS))})"

IS_TRANSFER = "l.kind IN ('disbursement', 'disbursement_return')"

IS_DISPUTE = "l.kind IN ('dispute', 'dispute_reversal')"

HAS_JOURNAL = """EXISTS (
    SELECT FROM journals WHERE reference = l.reference AND kind = l.kind AND provider_id = :provider_id OFFSET 0
)"""

# The payment that line `l` is about. A second object at the provider is known by its journal.
PAYMENT_ID = f"""coalesce(
    (SELECT id FROM payments WHERE provider_reference = l.payment_reference AND provider_id = :provider_id),
    (SELECT payment_id FROM journals
     WHERE reference = l.payment_reference AND kind = 'capture' AND provider_id = :provider_id),
    (SELECT id FROM payments WHERE charge_reference = l.charge_reference AND provider_id = :provider_id LIMIT 1),
    (SELECT id FROM payments WHERE id = l.tagged_payment_id AND {NAMES_THE_ACCOUNT}),
    (SELECT payment_id FROM operations WHERE id = l.operation_id AND provider_id = :provider_id)
)"""

# A capture goes by its payment's reference, which some reports leave out. A second charge is not that one.
# A movement whose name was used up by a person's wrong word has been booked again under another.
REFERENCE = f"""coalesce(
    (SELECT reference FROM journals
     WHERE reference = l.reference || '#again' AND kind = l.kind AND provider_id = :provider_id),
    l.reference,
    CASE WHEN l.kind IN ('capture', 'capture_failure')
        THEN (SELECT provider_reference FROM payments WHERE id = {PAYMENT_ID} AND provider_id = :provider_id
              AND coalesce(charge_reference = l.charge_reference, true)) END
)"""

# Of a transfer's line that has no journal: it has our tag, or it reverses a transfer of ours.
# Two provider accounts can be one account at the provider, and then each has the other's transfers in its reports.
IS_OUR_TRANSFER = """(
    coalesce(starts_with(l.tagged_payment_id, 'dsb_'), false) AND NOT EXISTS (
        SELECT FROM disbursements WHERE id = l.tagged_payment_id AND provider_id <> :provider_id OFFSET 0
    ) OR EXISTS (
        SELECT FROM journals
        WHERE reference = l.payment_reference AND kind = 'disbursement' AND provider_id = :provider_id
        UNION ALL SELECT FROM settlement_lines
        WHERE reference = l.payment_reference AND kind = 'disbursement' AND provider_id = :provider_id
          AND status <> 'external'
    )
)"""

# Of a line that is about no payment of ours. Fees and payouts have no tag, and are the merchant's all the same.
IS_EXTERNAL = f"""(
    l.occurred_at < coalesce(CAST(:books_from AS date), '-infinity')
    OR l.kind = 'external'
    OR :shared AND l.tagged_payment_id IS NULL AND ({IS_MOVEMENT} OR l.kind = 'unknown')
)"""

# What each movement's journal did to the clearing account, as `j` and `e`.
BOOKED = """
    journals j JOIN entries e ON e.journal_id = j.id AND j.provider_id = :provider_id
        AND e.account_id = ANY(ARRAY(SELECT id FROM accounts WHERE merchant_id = :merchant_id AND code = :clearing))
"""

# The amounts that the books have for a line. If a person took a later telling of it, that has a row of its own.
AMOUNTS = ("amount", "currency", "gross", "fee", "settled_currency")
RESTATED = " restated"
AS_BOOKED = f"""
    SELECT {", ".join(AMOUNTS)} FROM settlement_lines
    WHERE key IN ({{key}}, {{key}} || '{RESTATED}') AND provider_id = :provider_id ORDER BY key DESC LIMIT 1
"""

# A slow method is in the report from the start. If it fails, the line that takes it back may be in a later report.
IS_UNDECIDED = """(:can_look_up AND coalesce((
    SELECT p.state = 'processing' OR l.kind = 'capture' AND p.state IN ('failed', 'cancelled', 'expired') AND (
        SELECT bool_or(to_state = 'processing') AND max(created_at) > :due_until
        FROM transitions WHERE payment_id = p.id
    )
    FROM payments p WHERE p.id = l.payment_id
), false))"""

_IF_FREE = text("SELECT pg_try_advisory_xact_lock(hashtext('payonce.settlement'), hashtext(:provider_id))")
_ONE_AT_A_TIME = text("SELECT pg_advisory_xact_lock(hashtext('payonce.settlement'), hashtext(:provider_id))")


def any_try(column: str, reference: str) -> str:
    """Whether `column` is `reference`, or a later try's `reference#n`. It is one range of an index."""
    return f"{column} >= {reference} AND {column} < {reference} || '$' AND split_part({column}, '#', 1) = {reference}"


def scope(account: ProviderAccount) -> Json:
    return {
        "provider_id": account.id,
        "merchant_id": account.merchant_id,
        "clearing": account.clearing_account,
        "books_from": account.books_from,
        "shared": account.shared,
        "can_look_up": account.adapter_type.can_look_up,
    }


def try_turn(conn: Connection, provider_id: str) -> bool:
    """Take the turn, unless that would mean waiting."""
    if free := bool(conn.scalar(_IF_FREE, {"provider_id": provider_id})):
        take_turn(conn, provider_id)
    return free


def take_turn(conn: Connection, provider_id: str) -> None:
    """One import, review or fix at a time for each provider account. This comes before any payment's lock."""
    db.lift_timeouts(conn)
    conn.execute(text("SET LOCAL lock_timeout = 0"))
    conn.execute(_ONE_AT_A_TIME, {"provider_id": provider_id})
    conn.execute(text("SELECT set_config('lock_timeout', '30s', true), set_config('work_mem', '64MB', true)"))
    # A plan kept from when the tables were small would scan them once for each line.
    conn.execute(text("SET LOCAL plan_cache_mode = force_custom_plan"))
