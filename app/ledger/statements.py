"""An account's entries, and its balance after each."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, text

from app import db
from app.db import paging
from app.ledger.balances import balance
from app.ledger.codes import type_of


@dataclass(frozen=True)
class StatementLine:
    journal_id: str
    line: int
    account: str
    amount: int
    currency: str
    effective_at: datetime
    kind: str
    reason: str
    reference: str | None
    payment_id: str | None
    reverses: str | None = None
    reversed_by: str | None = None
    occurred_at: datetime | None = None


@dataclass(frozen=True)
class Statement:
    """One account, from `first` up to but not including `until`. Balances are positive on its normal side.

    Read it in one snapshot, or a journal that is posted meanwhile will be in some of its figures and not in others.
    """

    merchant_id: str
    code: str
    currency: str
    first: datetime | None = None
    until: datetime | None = None


_EFFECTIVE_AT = text("SELECT effective_at FROM journals WHERE id = :id AND merchant_id = :merchant_id")
_COLUMNS = """
    e.journal_id, e.line, a.code, e.amount, e.currency, e.effective_at, j.kind, j.reason, j.reference, j.payment_id,
    j.reverses, (SELECT id FROM journals WHERE reverses = j.id), j.occurred_at
"""
_PAGE = text(f"""
    SELECT {_COLUMNS}
    FROM accounts a, LATERAL (
        SELECT * FROM entries
        WHERE account_id = a.id
          AND effective_at >= coalesce(CAST(:created_from AS timestamptz), '-infinity')
          AND effective_at < coalesce(CAST(:created_to AS timestamptz), 'infinity')
          AND (effective_at, journal_id, line)
              < (coalesce(CAST(:last_at AS timestamptz), 'infinity'), :last_journal_id, :last_line)
        ORDER BY effective_at DESC, journal_id DESC, line DESC LIMIT :limit + 1
    ) e, journals j
    WHERE a.merchant_id = :merchant_id AND a.code = :code AND a.currency = coalesce(:currency, a.currency)
      AND j.id = e.journal_id
    ORDER BY e.effective_at DESC, e.journal_id DESC, e.line DESC LIMIT :limit + 1
""")
_ACCOUNT_ID = "(SELECT id FROM accounts WHERE merchant_id = :merchant_id AND code = :code AND currency = :currency)"
_OLDEST_FIRST = text(f"""
    SELECT {_COLUMNS} FROM entries e JOIN accounts a ON a.id = e.account_id JOIN journals j ON j.id = e.journal_id
    WHERE e.account_id = {_ACCOUNT_ID}
      AND e.effective_at >= coalesce(CAST(:first AS timestamptz), '-infinity')
      AND e.effective_at < coalesce(CAST(:until AS timestamptz), 'infinity')
    ORDER BY e.effective_at, e.journal_id, e.line
""")
_MOVED_SINCE = text(f"""
    SELECT coalesce(sum(amount), 0) FROM entries
    WHERE account_id = {_ACCOUNT_ID}
      AND (effective_at, journal_id, line) > (:effective_at, :journal_id, :line) AND effective_at <= :last
""")


def statement(
    conn: Connection, merchant_id: str, code: str, currency: str | None, window: paging.Window
) -> paging.Page[StatementLine]:
    """Newest first. The window's range is of effective time. The cursor is the last entry's journal and line."""
    type_of(code)
    journal_id, _, line = (window.cursor or ".0").partition(".")
    last_at = conn.scalar(_EFFECTIVE_AT, {"id": journal_id, "merchant_id": merchant_id}) if window.cursor else None
    if window.cursor and not (last_at and line.isdecimal() and len(line) <= 4):
        raise paging.invalid_cursor()
    values = {"merchant_id": merchant_id, "code": code, "currency": currency}
    last = {"last_at": last_at, "last_journal_id": journal_id, "last_line": int(line)}
    lines = [StatementLine(*row) for row in conn.execute(_PAGE, vars(window) | values | last)]
    return paging.cut(lines, window.limit, lambda entry: f"{entry.journal_id}.{entry.line}")


def opening_balance(conn: Connection, of: Statement) -> int:
    return balance(conn, of.merchant_id, of.code, of.currency, of.first - timedelta.resolution) if of.first else 0


def closing_balance(conn: Connection, of: Statement) -> int:
    return balance(conn, of.merchant_id, of.code, of.currency, of.until - timedelta.resolution if of.until else None)


def running_page(conn: Connection, of: Statement, cursor: str | None) -> paging.Page[tuple[StatementLine, int]]:
    """Newest first, each line with the balance after it."""
    window = paging.Window(cursor=cursor, created_from=of.first, created_to=of.until)
    page = statement(conn, of.merchant_id, of.code, of.currency, window)
    after = _balance_after(conn, of, page.rows[0]) if page.rows else 0
    account_type, rows = type_of(of.code), []
    for line in page.rows:
        rows.append((line, after))
        after -= account_type.balance_of(line.amount)
    return paging.Page(rows, page.next_cursor)


def running_lines(conn: Connection, of: Statement) -> Iterator[tuple[StatementLine, int]]:
    """All of them, oldest first, each with the balance after it."""
    account_type, after = type_of(of.code), opening_balance(conn, of)
    for row in db.stream(conn, _OLDEST_FIRST, **vars(of)):
        after += account_type.balance_of(row.amount)
        yield StatementLine(*row), after


def _balance_after(conn: Connection, of: Statement, line: StatementLine) -> int:
    """Back from the end of the line's hour, so the only entries that are added up are those of earlier pages."""
    last = line.effective_at.replace(minute=59, second=59, microsecond=999_999)
    since = conn.execute(_MOVED_SINCE, vars(of) | vars(line) | {"last": last}).scalar_one()
    return balance(conn, of.merchant_id, of.code, of.currency, last) - type_of(of.code).balance_of(int(since))
