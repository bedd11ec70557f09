"""What is still open in a month. None of it stops a closing: what it brings later is booked in an open month."""

from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import Connection, text

from app import money
from app.db import Json
from app.ledger.codes import BANK, SUSPENSE
from app.merchants import banks, provider_accounts
from app.payments.states import PENDING, State
from app.reconciliation.banks import coverage
from app.reconciliation.months import in_transit, report, store
from app.reconciliation.months.month import Month
from app.reconciliation.months.views import OpenItem

MAX_IDS = 10

# A case counts unless it is known to be about a later time, since an import finds a month's differences after it.
_CASES = text("""
    SELECT id, count(*) OVER () FROM cases c
    WHERE status = 'open' AND merchant_id = :merchant_id AND least(created_at, coalesce(least(
        CAST(coalesce(evidence ->> 'occurred_at', evidence ->> 'day') AS timestamptz),
        (SELECT created_at FROM payments WHERE id = c.payment_id),
        (SELECT created_at FROM disbursements WHERE id = c.subject)
    ), '-infinity')) < :ends_at
    ORDER BY created_at LIMIT :limit
""")
_UNDECIDED = """
    SELECT currency, count(*), sum(amount), (array_agg(CAST(id AS text) ORDER BY created_at))[1 : :limit] AS ids
    FROM {table} t WHERE merchant_id = :merchant_id AND created_at < :ends_at AND ({is_undecided})
    GROUP BY currency ORDER BY currency
"""
_STATES = ", ".join(repr(state.value) for state in sorted(PENDING | {State.REQUIRES_ACTION}))
_IS_UNDECIDED = {
    "payments": f"""
        state IN ({_STATES}) OR state = 'authorised' AND EXISTS (
            SELECT FROM operations
            WHERE payment_id = t.id AND kind = 'capture' AND closed_at IS NULL AND created_at < :ends_at
        )
    """,
    "refunds": "status = 'pending' OR status = 'failed' AND reserved",
    "disbursements": "status IN ('pending', 'in_transit')",
}
# Whatever its dates, a report cannot show what happened after it was imported.
_REPORTED_UNTIL = text("""
    SELECT max(least(covers_to, created_at)) FROM settlement_imports WHERE provider_id = :id AND covers_to IS NOT NULL
""")
_IN_USE = text("""
    SELECT currency FROM accounts a WHERE merchant_id = :merchant_id AND code = :code AND (
        SELECT max(effective_at) FROM entries WHERE account_id = a.id AND effective_at < :ends_at
    ) >= :starts_at
""")


def find(conn: Connection, merchant_id: str, month: Month) -> list[OpenItem]:
    """In the month and in the earlier ones."""
    first = store.first_open(conn, merchant_id) or Month(1, 1)
    scope = {"merchant_id": merchant_id, "starts_at": first.starts_at, "ends_at": month.ends_at, "limit": MAX_IDS}
    return [
        *_cases(conn, scope),
        *_undecided(conn, scope),
        *_in_suspense(conn, merchant_id, month),
        *_without_a_report(conn, scope, month),
        *_without_a_statement(conn, scope, month),
        *_payouts(conn, merchant_id, month),
    ]


def _cases(conn: Connection, scope: Json) -> Iterator[OpenItem]:
    if rows := conn.execute(_CASES, scope).all():
        yield OpenItem(kind="cases", summary=f"Open cases: {rows[0][1]:,}.", ids=[row.id for row in rows])


def _undecided(conn: Connection, scope: Json) -> Iterator[OpenItem]:
    for table, is_undecided in _IS_UNDECIDED.items():
        query = text(_UNDECIDED.format(table=table, is_undecided=is_undecided))
        for currency, count, total, ids in conn.execute(query, scope):
            summary = f"Undecided {table}: {count:,}, for {money.display(int(total), currency)}."
            yield OpenItem.model_validate({"kind": table, "summary": summary, "ids": ids})


def _in_suspense(conn: Connection, merchant_id: str, month: Month) -> Iterator[OpenItem]:
    for currency, amount in report.balances_at_end(conn, merchant_id, SUSPENSE, month).items():
        summary = f"In suspense at the month's end: {money.display(amount, currency)}."
        yield OpenItem(kind="suspense", summary=summary)


def _without_a_report(conn: Connection, scope: Json, month: Month) -> Iterator[OpenItem]:
    for account in provider_accounts.list_accounts(conn, scope["merchant_id"]):
        until = conn.scalar(_REPORTED_UNTIL, {"id": account.id})
        is_covered = until and until >= month.ends_at - timedelta(seconds=1)
        if not is_covered and conn.execute(_IN_USE, scope | {"code": account.clearing_account}).first():
            reach = f"reach only to {until:%F %H:%M} UTC" if until else "have not been imported"
            yield OpenItem(kind="provider_report", summary=f"The reports of {account.name} {reach}.", ids=[account.id])


def _without_a_statement(conn: Connection, scope: Json, month: Month) -> Iterator[OpenItem]:
    last_day, in_use = month.last_instant.date(), set(conn.scalars(_IN_USE, scope | {"code": BANK}))
    for bank in banks.list_banks(conn, scope["merchant_id"]):
        covered, lacks = coverage.of_bank(conn, bank.id), []
        if covered and covered.last_day < last_day:
            lacks.append(f"Its statements reach only to {covered.last_day}.")
        elif bank.currency in in_use and not (covered and covered.first_day <= last_day):
            lacks.append("No statement of this month has been imported.")
        gaps = coverage.gaps(conn, bank.id)
        lacks += [gap.summary for gap in gaps if gap.after < last_day and gap.before >= scope["starts_at"].date()]
        for summary in lacks:
            yield OpenItem(kind="bank_statement", summary=f"Bank {bank.name}: {summary}", ids=[bank.id])


def _payouts(conn: Connection, merchant_id: str, month: Month) -> Iterator[OpenItem]:
    """One that a statement shows after the month's end was in transit, and is not open."""
    unseen = [each for each in in_transit.at_end(conn, merchant_id, month) if not each.arrived_on]
    for currency, total in in_transit.totals(unseen).items():
        ids = [each.reference or each.line_key for each in unseen if each.currency == currency]
        summary = f"Payouts that no statement shows: {len(ids):,}, for {money.display(total, currency)}."
        yield OpenItem(kind="payouts", summary=summary, ids=ids[:MAX_IDS])
