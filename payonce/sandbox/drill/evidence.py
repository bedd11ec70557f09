"""The records that the checker compares. The books are read by plain SQL."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import psycopg
from psycopg.rows import class_row

from payonce.sandbox.simulator import Hold, Movement, Payout

Json = dict[str, Any]


@dataclass(frozen=True)
class Exchange:
    """One try of one request. A GET or a refresh has no key, and a try that got no reply has no status."""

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
    payouts: Sequence[Payout]
    balance: Mapping[str, int]
    holds: Sequence[Hold] = ()


class Deed(NamedTuple):
    """Something that the drill had a shopper, a provider or the bank do, outside Payonce."""

    command: str
    subject: str  # Our id for the payment or disbursement, or the provider's for a payout.
    amount: int | None = None


class BankPayment(NamedTuple):
    """Money to a seller, which is negative, or its return."""

    disbursement_id: str
    iban: str | None
    amount: int


@dataclass(frozen=True)
class BankRecord:
    arrived: Collection[str]  # The payouts, by their ids.
    payments: Sequence[BankPayment]


@dataclass(frozen=True)
class Closing:
    ends_at: datetime
    journal_ids: frozenset[str]  # Those dated before its end, as soon as it was closed.


class Payment(NamedTuple):
    id: str
    reference: str
    state: str
    amount_captured: int
    amount_refunded: int
    operations_open: int
    provider: str  # The name of the account that it is at.
    disputes: int = 0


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
    effective_at: datetime
    entries: tuple[Entry, ...]


class Disbursement(NamedTuple):
    id: str
    reference: str | None  # None if a run made it.
    destination_id: str
    account: str
    status: str
    amount: int


class Case(NamedTuple):
    kind: str
    subject: str
    payment_id: str | None
    status: str
    reference: str | None = None  # The provider's, if the evidence names one.


@dataclass(frozen=True)
class Books:
    payments: Sequence[Payment]
    refunds: Sequence[Refund]
    journals: Sequence[Journal]  # In the order that they were posted.
    cases: Sequence[Case]
    disbursements: Sequence[Disbursement] = ()
    payouts_arrived: Collection[str] = ()  # Those that are matched with an entry of a statement.


@dataclass(frozen=True)
class Evidence:
    told: Sequence[Exchange]
    providers: Mapping[str, ProviderRecord]  # By the account's name.
    books: Books
    # Each journal as it first looked, during the drill.
    seen_earlier: Mapping[str, Journal] = field(default_factory=dict)
    deeds: Sequence[Deed] = ()
    heard: Sequence[Json] = ()  # Each event that the shop took in, with its repeats.
    bank: BankRecord | None = None
    closing: Closing | None = None
    seconds_to_converge: float | None = None


_PAYMENTS = """
    SELECT id, reference, state, amount_captured, amount_refunded,
           (SELECT count(*) FROM operations WHERE payment_id = p.id AND closed_at IS NULL) AS operations_open,
           (SELECT name FROM provider_accounts WHERE id = p.provider_id) AS provider,
           (SELECT count(*) FROM disputes WHERE payment_id = p.id) AS disputes
    FROM payments p
"""
_REFUNDS = """
    SELECT r.id, r.payment_id, r.reason, r.status, r.amount, r.provider_reference,
           o.created_at AS accepted_at, o.closed_at AS ended_at
    FROM refunds r LEFT JOIN operations o ON o.refund_id = r.id AND r.origin = 'api'
"""
_JOURNALS = "SELECT id, kind, reference, payment_id, posted_at, effective_at FROM journals ORDER BY posted_at, id"
_ENTRIES = """
    SELECT e.journal_id, a.code, e.currency, e.amount
    FROM entries e JOIN accounts a ON a.id = e.account_id ORDER BY e.journal_id, e.line
"""
_CASES = "SELECT kind, subject, payment_id, status, evidence ->> 'reference' AS reference FROM cases"
_DISBURSEMENTS = "SELECT id, reference, destination_id, account, status, amount FROM disbursements"
_PAYOUTS_ARRIVED = """
    SELECT l.reference FROM payout_arrivals a
    JOIN settlement_lines l ON (l.provider_id, l.key) = (a.provider_id, a.line_key) WHERE a.entry_id IS NOT NULL
"""
_ONE_MOMENT = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"


def read_books(conn: psycopg.Connection) -> Books:
    with conn.transaction():
        conn.execute(_ONE_MOMENT)
        return Books(
            payments=conn.cursor(row_factory=class_row(Payment)).execute(_PAYMENTS).fetchall(),
            refunds=conn.cursor(row_factory=class_row(Refund)).execute(_REFUNDS).fetchall(),
            journals=read_journals(conn),
            cases=conn.cursor(row_factory=class_row(Case)).execute(_CASES).fetchall(),
            disbursements=conn.cursor(row_factory=class_row(Disbursement)).execute(_DISBURSEMENTS).fetchall(),
            payouts_arrived={reference for (reference,) in conn.execute(_PAYOUTS_ARRIVED)},
        )


def read_journals(conn: psycopg.Connection) -> list[Journal]:
    """A journal commits with its entries, so reading it first finds them all."""
    journals = conn.execute(_JOURNALS).fetchall()
    entries = defaultdict(list)
    for journal_id, *entry in conn.execute(_ENTRIES):
        entries[journal_id].append(Entry(*entry))
    return [Journal._make((*row, tuple(entries[row[0]]))) for row in journals]
