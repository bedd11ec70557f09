"""What is still open in a month. None of it stops a closing: what it brings later is booked in an open month."""

from collections.abc import Iterator

from sqlalchemy import Connection, text

from app import money
from app.db import Json
from app.ledger.codes import SUSPENSE
from app.payments.states import PENDING, State
from app.reconciliation.months import report, store
from app.reconciliation.months.month import Month
from app.reconciliation.months.views import OpenItem

MAX_IDS = 10

# A case counts unless it is known to be about a later time, since an import finds a month's differences after it.
_CASES = text("""
    SELECT id, count(*) OVER () FROM cases c
    WHERE status = 'open' AND merchant_id = :merchant_id AND least(created_at, coalesce(least(
        CAST(evidence ->> 'occurred_at' AS timestamptz),
        (SELECT created_at FROM payments WHERE id = c.payment_id),
        (SELECT created_at FROM disbursements WHERE id = c.subject)
    ), '-infinity')) < :ends_at
    ORDER BY created_at LIMIT :limit
""")
_UNDECIDED = """
    SELECT currency, count(*), sum(amount), (array_agg(id ORDER BY created_at))[1 : :limit] AS ids FROM {table} t
    WHERE merchant_id = :merchant_id AND created_at < :ends_at AND ({is_undecided}) GROUP BY currency ORDER BY currency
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
_UNREPORTED = text("""
    SELECT p.id, p.name, reports.until FROM provider_accounts p, LATERAL (
        SELECT max(least(covers_to, created_at)) AS until FROM settlement_imports
        WHERE provider_id = p.id AND covers_to IS NOT NULL
    ) reports
    WHERE p.merchant_id = :merchant_id AND coalesce(reports.until < :ends_at - interval '1 second', true) AND EXISTS (
        SELECT FROM accounts a, LATERAL (
            SELECT max(effective_at) AS last FROM entries WHERE account_id = a.id AND effective_at < :ends_at
        ) used
        WHERE a.merchant_id = p.merchant_id AND a.code = 'psp_clearing:' || p.name
          AND used.last >= coalesce(CAST(:open_from AS timestamptz), '-infinity')
    )
    ORDER BY p.name
""")


def find(conn: Connection, merchant_id: str, month: Month) -> list[OpenItem]:
    """In the month and in the earlier ones."""
    first_open = store.first_open(conn, merchant_id)
    scope = {"merchant_id": merchant_id, "ends_at": month.ends_at, "limit": MAX_IDS}
    return [
        *_cases(conn, scope),
        *_undecided(conn, scope),
        *_in_suspense(conn, merchant_id, month),
        *_unreported(conn, scope | {"open_from": first_open and first_open.starts_at}),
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


def _unreported(conn: Connection, scope: Json) -> Iterator[OpenItem]:
    for provider_id, name, until in conn.execute(_UNREPORTED, scope):
        reach = f"reach only to {until:%F %H:%M} UTC" if until else "have not been imported"
        yield OpenItem(kind="provider_report", summary=f"The reports of {name} {reach}.", ids=[provider_id])
