"""Balances: a snapshot plus the entries that are not sealed into it yet.

Both are read in one statement, so a sealer can never move an entry between the two reads.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, TextClause, text

from app import db
from app.db import paging
from app.ledger.accounts import IS_WANTED, AccountKey, wanted
from app.ledger.codes import type_of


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


@dataclass(frozen=True)
class Totals:
    """The foot of a trial balance in one currency."""

    exponent: int
    debits: int = 0
    credits: int = 0
    longest_code: int = 0


# The last instant of an hour counts as the start of the next, so the end of a day is read from snapshots alone.
_HOUR = "date_trunc('hour', CAST(:at AS timestamptz) + interval '1 microsecond', 'UTC')"
_NOW = "coalesce((SELECT amount FROM snapshots WHERE account_id = a.id), 0)"
# Back from the present, so that a recent time costs the same however old the account is.
_THEN = f"""
    {_NOW} - coalesce((SELECT sum(amount) FROM hourly_snapshots WHERE account_id = a.id AND hour >= {_HOUR}), 0)
    + coalesce((SELECT sum(amount) FROM entries WHERE account_id = a.id AND effective_at BETWEEN {_HOUR} AND :at), 0)
"""


def _queries(accounts: str, order: str = "code, currency") -> dict[bool, TextClause]:
    """The query for the present under False, and for a given time under True."""
    # OFFSET 0 keeps the planner walking from the short queue to the entries, and never the other way.
    # A union and not a join, which it may choose to run as one such walk for each account.
    return {
        dated: text(f"""
            SELECT max(code) AS code, max(currency) AS currency, max(exponent) AS exponent, sum(amount)
            FROM (
                SELECT id, code, currency, exponent, {_THEN if dated else _NOW} AS amount
                FROM (SELECT * FROM accounts WHERE merchant_id = :merchant_id AND {accounts}) a
                UNION ALL
                SELECT e.account_id, NULL, NULL, NULL, sum(e.amount)
                FROM unsealed_journals u, LATERAL (SELECT * FROM entries WHERE journal_id = u.id OFFSET 0) e
                WHERE {f"e.effective_at < {_HOUR}" if dated else "true"} GROUP BY 1
            ) parts
            GROUP BY id HAVING count(code) > 0 ORDER BY {order}
        """)
        for dated in (False, True)
    }


_ONE = _queries("code = :code AND currency = :currency")
_SOME = _queries(IS_WANTED)
_ALL = _queries("true", order="currency, code")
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


def balances_of(conn: Connection, merchant_id: str, keys: Collection[AccountKey]) -> list[Balance]:
    """Now, in one pass over the unsealed entries however many accounts there are."""
    rows = conn.execute(_SOME[False], {"merchant_id": merchant_id, **wanted(keys)}) if keys else ()
    return [_as_balance(row) for row in rows]


def all_balances(conn: Connection, merchant_id: str, at: datetime | None = None) -> Iterator[Balance]:
    """By currency and code."""
    return map(_as_balance, db.stream(conn, _ALL[at is not None], merchant_id=merchant_id, at=at))


def totals_of(accounts: Iterator[Balance]) -> dict[str, Totals]:
    totals: dict[str, Totals] = {}
    for account in accounts:
        so_far = totals.get(account.currency) or Totals(account.exponent)
        totals[account.currency] = Totals(
            so_far.exponent,
            so_far.debits + max(account.debits_less_credits, 0),
            so_far.credits + max(-account.debits_less_credits, 0),
            max(so_far.longest_code, len(account.account)),
        )
    return totals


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
