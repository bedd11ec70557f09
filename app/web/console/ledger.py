"""Accounts, their statements, journals, and the whole ledger as a file."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import partial

from flask import Blueprint, Response
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection

from app import db
from app.errors import Invalid, NotFound
from app.ledger import balances, export, journals, statements
from app.ledger.codes import type_of
from app.ledger.statements import Statement
from app.web.console import downloads, pages
from app.web.console.downloads import Amount, Cell
from app.web.context import services

blueprint = Blueprint("ledger", __name__)

_DAY = timedelta(days=1)
_EXPORTS = {"csv": ("text/csv", export.write_csv), "beancount": ("text/plain", export.write_beancount)}
_STATEMENT_HEADINGS = (
    *("Effective (UTC)", "Kind", "Reason", "Debit", "Credit", "Balance", "Currency"),
    *("Journal", "Payment", "Reference", "Reverses", "Reversed by", "Occurred (UTC)"),
)


@blueprint.get("/accounts")
def accounts() -> ResponseReturnValue:
    with pages.reading() as conn:
        merchant_id = pages.merchant(conn)
        show = partial(pages.render, conn, "accounts.html", merchant_id=merchant_id, type_of=type_of)
        try:
            day = _day("at")
        except Invalid as error:
            return show(page=None, day=None, error=error.detail), error.status
        prefix = pages.parameter("prefix") or ""
        fetch = partial(balances.list_balances, conn, merchant_id, prefix=prefix, at=_last_instant(day))
        if not downloads.is_wanted():
            return show(page=fetch(pages.window()), day=day, error=None)
        rows = (
            (row.account, row.currency, type_of(row.account).normal_side, Amount(row.balance, row.currency))
            for row in downloads.every_row(fetch)
        )
        balance = f"Balance at the end of {day} (UTC)" if day else "Balance"
        return downloads.as_csv(_named("balances", day), ("Account", "Currency", "Normal side", balance), rows)


@blueprint.get("/accounts/<merchant_id>/<code>/<currency>")
def statement(merchant_id: str, code: str, currency: str) -> ResponseReturnValue:
    first_day, last_day, error = _period()
    of = Statement(merchant_id, code, currency, _start(first_day), _start(last_day + _DAY) if last_day else None)
    with db.snapshot(services().engine) if downloads.is_wanted() else pages.reading() as conn:
        if not balances.balances_of(conn, merchant_id, [(code, currency)]):
            raise error or NotFound("account")
        show = partial(pages.render, conn, "statement.html", of=of, side=type_of(code).normal_side)
        if error:
            return show(error=error.detail), error.status
        if downloads.is_wanted():
            name = _named("statement", code.replace(":", "-"), currency, first_day, last_day)
            return downloads.as_csv(name, _STATEMENT_HEADINGS, _statement_rows(conn, of))
        return show(
            error=None,
            first_day=first_day,
            last_day=last_day,
            opening=statements.opening_balance(conn, of),
            closing=statements.closing_balance(conn, of),
            page=statements.running_page(conn, of, pages.parameter("cursor")),
        )


@blueprint.get("/journals/<journal_id>")
def journal(journal_id: str) -> str:
    with pages.reading() as conn:
        if (found := next(journals.with_ids(conn, [journal_id]), None)) is None:
            raise NotFound("journal")
        reversed_by = journals.reversals_of(conn, [found.id]).get(found.id)
        return pages.render(conn, "journal.html", journal=found, reversed_by=reversed_by)


@blueprint.get("/ledger")
def download() -> ResponseReturnValue:
    first_day, last_day, error = _period()
    form = pages.parameter("format", _EXPORTS)
    with pages.reading() as conn:
        merchant_id = pages.merchant(conn)
        if error or not (form and merchant_id):
            page = pages.render(conn, "ledger.html", merchant_id=merchant_id, error=error and error.detail)
            return page, error.status if error else 200
    selection = export.Selection(merchant_id, _start(first_day), _last_instant(last_day))
    return _exported(selection, form, _named("ledger", first_day, last_day))


def _exported(selection: export.Selection, form: str, name: str) -> Response:
    mimetype, write = _EXPORTS[form]
    with db.snapshot(services().engine) as conn:
        return downloads.as_file(
            f"{name}.{form}", mimetype, lambda out: write(conn, selection, out, lambda rows, _total: rows)
        )


def _statement_rows(conn: Connection, of: Statement) -> Iterator[tuple[Cell, ...]]:
    amount = partial(Amount, currency=of.currency)

    def balance_row(at: datetime | None, label: str, balance: int) -> tuple[Cell, ...]:
        row = (at, label, None, None, None, amount(balance), of.currency)
        return row + (None,) * (len(_STATEMENT_HEADINGS) - len(row))

    yield balance_row(of.first, "Opening balance", statements.opening_balance(conn, of))
    for line, after in statements.running_lines(conn, of):
        sides = (amount(line.amount), None) if line.amount > 0 else (None, amount(-line.amount))
        ids = (line.journal_id, line.payment_id, line.reference, line.reverses, line.reversed_by)
        yield line.effective_at, line.kind, line.reason, *sides, amount(after), of.currency, *ids, line.occurred_at
    last = of.until - timedelta.resolution if of.until else None
    yield balance_row(last, "Closing balance", statements.closing_balance(conn, of))


def _period() -> tuple[date | None, date | None, Invalid | None]:
    """The first and last day, or else what is wrong with them, for the form to show."""
    try:
        first_day, last_day = _day("from"), _day("to")
    except Invalid as error:
        return None, None, error
    if first_day and last_day and first_day > last_day:
        return None, None, Invalid("invalid_request", f"The first day, {first_day}, is after the last, {last_day}.")
    return first_day, last_day, None


def _day(name: str) -> date | None:
    if (given := pages.parameter(name)) is None:
        return None
    try:
        day = date.fromisoformat(given)
    except ValueError:
        raise Invalid("invalid_request", f"“{given[:40]}” is not a date. Write it like 2026-01-31.") from None
    # A period needs the day before it and the day after it.
    return min(max(day, date.min + _DAY), date.max - _DAY)


def _start(day: date | None) -> datetime | None:
    return datetime.combine(day, time.min, UTC) if day else None


def _last_instant(day: date | None) -> datetime | None:
    return datetime.combine(day, time.max, UTC) if day else None


def _named(*parts: str | date | None) -> str:
    return "-".join(str(part) for part in parts if part)
