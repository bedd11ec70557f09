"""A disbursement and its destination, as rules see them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from app.cases.kinds import CaseKind, Problem
from app.ledger.codes import HELD_FOR_DISBURSEMENTS
from app.ledger.entries import Journal, credit, debit
from app.operations.model import Operation
from app.providers.facts import Failure

Status = Literal["pending", "in_transit", "paid", "failed", "returned", "cancelled"]


@dataclass(frozen=True, kw_only=True)
class Destination:
    """Ties one wallet to one place. It is never edited, so a disbursement goes where it was first sent."""

    id: str
    merchant_id: str
    status: Literal["active", "removed"] = "active"
    account: str
    currency: str
    type: Literal["stripe_connect", "sepa"]
    provider_id: str | None = None
    connected_account: str | None = None
    bank_id: str | None = None
    iban: str | None = field(default=None, repr=False)
    name: str | None = field(default=None, repr=False)
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class Disbursement:
    id: str
    merchant_id: str
    destination_id: str
    account: str
    provider_id: str | None
    bank_id: str | None
    status: Status = "pending"
    version: int = 1
    amount: int
    amount_returned: int = 0
    currency: str
    reference: str | None
    provider_reference: str | None = None
    movements: list[str] = field(default_factory=list)  # The provider's ids of all that is booked for it.
    file_id: str | None = None
    failure: Failure | None = None
    vouched_for: bool = False  # Its status rests on a person's word alone.
    created_at: datetime


@dataclass
class Record:
    """All that a rule may know. A rule changes it, and the guard stores the differences and the consequences."""

    disbursement: Disbursement
    destination: Destination
    source: str  # The account that pays it: clearing, or the bank.
    operation: Operation | None  # One for ever, or none if it goes by bank.
    open_cases: set[str]  # Their kinds.
    is_paused: bool
    now: datetime
    new_id: Callable[[str], str]
    journals: list[Journal] = field(default_factory=list)
    events: list[tuple[str, Disbursement]] = field(default_factory=list)
    cases: list[Problem | tuple[CaseKind, str]] = field(default_factory=list)  # To open, or to close with a reason.

    def change(self, event: str | None = None, **fields: Any) -> None:
        old = self.disbursement
        if (new := replace(old, **fields)) != old:
            self.disbursement = replace(new, version=old.version + 1)
        if event := event or (new.status if new.status != old.status else None):
            self.events.append((f"disbursement.{event}", self.disbursement))

    def place(self, status: Status) -> str:
        """The account that has its money in that status."""
        if status in ("pending", "in_transit"):
            return HELD_FOR_DISBURSEMENTS
        return self.source if status == "paid" else self.disbursement.account

    def post(
        self,
        kind: str,
        debited: str,
        credited: str,
        reason: str,
        *,
        money: tuple[int, str] | None = None,
        movement: str | None = None,
        at: datetime | None = None,
    ) -> None:
        """By default its whole amount, now. `movement` is the provider's id for what moved."""
        ours = self.disbursement
        amount, currency = money or (ours.amount, ours.currency)
        if movement:
            self.disbursement = replace(ours, movements=[*ours.movements, movement])
        journal = Journal(
            id=self.new_id("jnl"),
            kind=kind,
            entries=(debit(debited, amount, currency), credit(credited, amount, currency)),
            reason=reason,
            reference=movement or ours.id,
            provider_id=ours.provider_id if movement else None,
            # A statement gives a day, which may have begun before the disbursement was made.
            effective_at=at and min(max(at, ours.created_at), self.now),
        )
        self.journals.append(journal)

    def open_case(self, kind: CaseKind, summary: str, subject: str | None = None, **evidence: Any) -> None:
        ours = self.disbursement
        self.cases.append(Problem(kind, subject or ours.id, summary, {"account": ours.account, **evidence}))
        self.open_cases.add(kind)

    def close_case(self, kind: CaseKind, reason: str) -> None:
        if kind in self.open_cases:
            self.cases.append((kind, reason))
            self.open_cases.remove(kind)
