"""The three records that the checker compares. The books are read by plain SQL."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import psycopg
from psycopg.rows import class_row

from payonce.sandbox.simulator import Movement

Json = dict[str, Any]


@dataclass(frozen=True)
class Exchange:
    """One try of one request. A GET has no key, and a try that got no reply has no status."""

    path: str
    key: str | None
    request: Json | None
    status: int | None
    body: bytes
    replayed: bool
    sent_at: float
    ended_at: float

    @property
    def accepted(self) -> bool:
        return self.status is not None and self.status < 300

    @property
    def in_doubt(self) -> bool:
        """The request may have taken effect, or may yet."""
        return self.status is None or self.status >= 500 or b"request_in_flight" in self.body

    @cached_property
    def reply(self) -> Json:
        return dict(json.loads(self.body))


@dataclass(frozen=True)
class ProviderRecord:
    movements: Sequence[Movement]
    paid_out: Mapping[str, int]
    balance: Mapping[str, int]


class Payment(NamedTuple):
    id: str
    reference: str
    state: str
    amount_captured: int
    amount_refunded: int
    operations_open: int


class Refund(NamedTuple):
    id: str
    payment_id: str
    reason: str | None
    status: str
    amount: int
    provider_reference: str | None
    accepted_at: datetime | None  # None if it did not come through the API.
    ended_at: datetime | None


class Entry(NamedTuple):
    account: str
    currency: str
    amount: int  # A debit is positive.


class Journal(NamedTuple):
    id: str
    kind: str
    reference: str | None
    payment_id: str | None
    posted_at: datetime
    entries: tuple[Entry, ...]


class Case(NamedTuple):
    kind: str
    subject: str
    payment_id: str | None
    status: str


@dataclass(frozen=True)
class Books:
    payments: Sequence[Payment]
    refunds: Sequence[Refund]
    journals: Sequence[Journal]  # In the order that they were posted.
    cases: Sequence[Case]


@dataclass(frozen=True)
class Evidence:
    told: Sequence[Exchange]
    providers: Mapping[str, ProviderRecord]  # By the account's name.
    books: Books
    # Each journal as it first looked, during the drill.
    seen_earlier: Mapping[str, Journal] = field(default_factory=dict)


_PAYMENTS = """
    SELECT id, reference, state, amount_captured, amount_refunded,
           (SELECT count(*) FROM operations WHERE payment_id = p.id AND closed_at IS NULL) AS operations_open
    FROM payments p
"""
_REFUNDS = """
    SELECT r.id, r.payment_id, r.reason, r.status, r.amount, r.provider_reference,
           o.created_at AS accepted_at, o.closed_at AS ended_at
    FROM refunds r LEFT JOIN operations o ON o.refund_id = r.id AND r.origin = 'api'
"""
_JOURNALS = "SELECT id, kind, reference, payment_id, posted_at FROM journals ORDER BY posted_at, id"
_ENTRIES = """
    SELECT e.journal_id, a.code, e.currency, e.amount
    FROM entries e JOIN accounts a ON a.id = e.account_id ORDER BY e.journal_id, e.line
"""
_CASES = "SELECT kind, subject, payment_id, status FROM cases"
_ONE_MOMENT = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"


def read_books(conn: psycopg.Connection) -> Books:
    with conn.transaction():
        conn.execute(_ONE_MOMENT)
        return Books(
            payments=conn.cursor(row_factory=class_row(Payment)).execute(_PAYMENTS).fetchall(),
            refunds=conn.cursor(row_factory=class_row(Refund)).execute(_REFUNDS).fetchall(),
            journals=read_journals(conn),
            cases=conn.cursor(row_factory=class_row(Case)).execute(_CASES).fetchall(),
        )


def read_journals(conn: psycopg.Connection) -> list[Journal]:
    """A journal commits with its entries, so reading it first finds them all."""
    journals = conn.execute(_JOURNALS).fetchall()
    entries = defaultdict(list)
    for journal_id, *entry in conn.execute(_ENTRIES):
        entries[journal_id].append(Entry(*entry))
    return [Journal._make((*row, tuple(entries[row[0]]))) for row in journals]
