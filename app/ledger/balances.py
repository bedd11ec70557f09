"""Balances: a snapshot plus the entries that are not sealed into it yet.

Both are read in one statement, so a sealer can never move an entry between the two reads.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, TextClause, text

from app import db, paging
from app.ledger.accounts import type_of


@dataclass(frozen=True)
class Balance:
    account: str
    currency: str
    exponent: int
    debits_less_credits: int

    @property
    def balance(self) -> int:
        """Positive on the account's normal side."""
        return type_of(self.account).balance_of(self.debits_less_credits)


_HOUR = "date_trunc('hour', CAST(:at AS timestamptz), 'UTC')"
_NOW = "coalesce((SELECT amount FROM snapshots WHERE account_id = a.id), 0)"
_THEN = f"""
    coalesce((SELECT sum(amount) FROM hourly_snapshots WHERE account_id = a.id AND hour < {_HOUR}), 0)
    + coalesce((SELECT sum(amount) FROM entries WHERE account_id = a.id AND effective_at BETWEEN {_HOUR} AND :at), 0)
"""


def _queries(accounts: str) -> dict[bool, TextClause]:
    """The query for the present under False, and for a given time under True."""
    # OFFSET 0 keeps the planner walking from the short queue to the entries, and never the other way.
    return {
        dated: text(f"""
            WITH unsealed AS (
                SELECT e.account_id, sum(e.amount) AS amount
                FROM unsealed_journals u, LATERAL (SELECT * FROM entries WHERE journal_id = u.id OFFSET 0) e
                WHERE {f"e.effective_at < {_HOUR}" if dated else "true"} GROUP BY 1
            )
            SELECT a.code, a.currency, a.exponent, {_THEN if dated else _NOW} + coalesce(unsealed.amount, 0)
            FROM (SELECT * FROM accounts WHERE merchant_id = :merchant_id AND {accounts}) a
            LEFT JOIN unsealed ON unsealed.account_id = a.id
            ORDER BY a.code, a.currency
        """)
        for dated in (False, True)
    }


_ONE = _queries("code = :code AND currency = :currency")
_ALL = _queries("true")
_PAGE = _queries("""
    (code, currency) > (:after_code, :after_currency) AND code >= :prefix AND code < :prefix || '~'
    AND currency = coalesce(:currency, currency) ORDER BY code, currency LIMIT :limit
""")


def balance(conn: Connection, merchant_id: str, code: str, currency: str, at: datetime | None = None) -> int:
    """Positive on the account's normal side, and 0 for an account that was never used.

    With `at`, the journals that were effective at or before that time.
    """
    account_type = type_of(code)
    values = {"merchant_id": merchant_id, "code": code, "currency": currency, "at": at}
    row = conn.execute(_ONE[at is not None], values).first()
    return account_type.balance_of(int(row[-1])) if row else 0


def all_balances(conn: Connection, merchant_id: str, at: datetime | None = None) -> Iterator[Balance]:
    return map(_as_balance, db.stream(conn, _ALL[at is not None], merchant_id=merchant_id, at=at))


def list_balances(
    conn: Connection,
    merchant_id: str,
    window: paging.Window,
    *,
    prefix: str = "",
    currency: str | None = None,
    at: datetime | None = None,
) -> paging.Page[Balance]:
    """By code. The cursor is the last account's currency and code."""
    after_currency, separator, after_code = (window.cursor or ":").partition(":")
    if not separator:
        raise paging.invalid_cursor()
    values = {
        **{"merchant_id": merchant_id, "prefix": prefix, "currency": currency, "at": at},
        **{"after_code": after_code, "after_currency": after_currency, "limit": window.limit + 1},
    }
    found = [_as_balance(row) for row in conn.execute(_PAGE[at is not None], values)]
    return paging.cut(found, window.limit, lambda last: f"{last.currency}:{last.account}")


def _as_balance(row: db.AnyRow) -> Balance:
    return Balance(row.code, row.currency, row.exponent, int(row[-1]))
