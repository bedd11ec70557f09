"""A month's report: each clearing account from its opening to its closing balance, and what is still on its way."""

from collections import Counter
from collections.abc import Iterator

from sqlalchemy import Connection, text

from app import ledger, money
from app.db import AnyRow
from app.ledger.codes import HELD_FOR_DISBURSEMENTS
from app.ledger.export import as_cell
from app.reconciliation.months import in_transit, store
from app.reconciliation.months.month import Month
from app.reconciliation.months.views import ClearingRow, OnItsWay, Report

MOVEMENTS = ("captures", "refunds", "disputes", "fees", "payouts", "other")
FIGURES = ("opening", *MOVEMENTS, "closing")

# By the kind of journal. A failure or a correction goes with what it undoes.
_COLUMNS = {
    **dict.fromkeys(("capture", "capture_failure", "capture_correction"), "captures"),
    **dict.fromkeys(("refund", "refund_failure", "refund_correction"), "refunds"),
    **dict.fromkeys(("dispute", "dispute_reversal"), "disputes"),
    "provider_fees": "fees",
    "payout": "payouts",
}

_CLEARING = text(f"SELECT id, code, currency FROM accounts a WHERE {store.IS_CLEARING} ORDER BY code, currency")
_CURRENCIES = text("SELECT currency FROM accounts WHERE merchant_id = :merchant_id AND code = :code ORDER BY currency")
# Whether to look each journal up or to read them all depends on how much of the ledger the month is.
_PLAN_BY_VALUE = text("SET LOCAL plan_cache_mode = force_custom_plan")
_BY_KIND = text("""
    SELECT j.kind, sum(e.amount) FROM entries e JOIN journals j ON j.id = e.journal_id
    WHERE e.account_id = :id AND e.effective_at >= :starts_at AND e.effective_at < :ends_at GROUP BY 1 ORDER BY 1
""")


def build(conn: Connection, merchant_id: str, month: Month) -> Report:
    """Read it in one snapshot, or a journal that is posted meanwhile will be in some figures and not in others."""
    status = store.get(conn, merchant_id, month).status
    conn.execute(_PLAN_BY_VALUE)
    accounts = conn.execute(_CLEARING, {"merchant_id": merchant_id}).all()
    rows = [row for account in accounts if (row := _row(conn, merchant_id, account, month))]
    payouts = in_transit.reported(conn, merchant_id, month)
    held = balances_at_end(conn, merchant_id, HELD_FOR_DISBURSEMENTS, month)
    return Report(
        merchant_id=merchant_id,
        month=str(month),
        status=status,
        ok=all(row.opening + sum(getattr(row, name) for name in MOVEMENTS) == row.closing for row in rows),
        accounts=rows,
        on_its_way=[
            OnItsWay(currency=currency, payouts=payouts.get(currency, 0), disbursements=held.get(currency, 0))
            for currency in sorted(payouts | held)
        ],
    )


def balances_at_end(conn: Connection, merchant_id: str, code: str, month: Month) -> dict[str, int]:
    """Those that are not zero, by currency."""
    currencies = conn.scalars(_CURRENCIES, {"merchant_id": merchant_id, "code": code}).all()
    found = {each: ledger.balance(conn, merchant_id, code, each, month.last_instant) for each in currencies}
    return {currency: amount for currency, amount in found.items() if amount}


def csv_rows(report: Report) -> Iterator[tuple[str, ...]]:
    """With headings, and amounts in major units. What is on its way has only a closing figure."""

    def amount(minor: int, currency: str) -> str:
        return money.major_units(minor, money.exponent(currency))

    yield "month", "account", "currency", *FIGURES
    for row in report.accounts:
        figures = (amount(getattr(row, name), row.currency) for name in FIGURES)
        yield report.month, as_cell(row.account), row.currency, *figures
    for each in report.on_its_way:
        for name, minor in (("payouts in transit", each.payouts), ("disbursements in progress", each.disbursements)):
            if minor:
                yield report.month, name, each.currency, *[""] * (len(FIGURES) - 1), amount(minor, each.currency)


def _row(conn: Connection, merchant_id: str, account: AnyRow, month: Month) -> ClearingRow | None:
    """None if the month knew nothing of the account, so that one which is made later changes no report."""
    opening, closing = (
        ledger.balance(conn, merchant_id, account.code, account.currency, each.last_instant)
        for each in (month.plus(-1), month)
    )
    span = {"id": account.id, "starts_at": month.starts_at, "ends_at": month.ends_at}
    by_kind = {kind: int(total) for kind, total in conn.execute(_BY_KIND, span)}
    if not (opening or closing or by_kind):
        return None
    columns: Counter[str] = Counter()
    for kind, total in by_kind.items():
        columns[_COLUMNS.get(kind, "other")] += total
    other = {kind: total for kind, total in by_kind.items() if kind not in _COLUMNS}
    known = {"account": account.code, "currency": account.currency, "opening": opening, "closing": closing}
    return ClearingRow.model_validate({**known, **columns, "other_by_kind": other})
