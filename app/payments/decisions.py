"""What goes into the guard besides the provider's facts, and what its rules hand back."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from app.cases import CaseKind, Problem
from app.db import Json
from app.ledger import Journal
from app.payments.operations import Operation
from app.payments.states import State
from app.payments.store import Payment
from app.providers.contract import Kind
from app.providers.facts import Failure, ProviderFact


@dataclass(frozen=True)
class Move:
    """We know the new state at first hand. Unlike a provider's fact, this raises if it is not declared."""

    to: State
    failure: Failure | None = None


@dataclass(frozen=True)
class Close:
    """End the payment, but only once the provider has cancelled it and so can never take the money."""

    as_state: State
    failure: Failure | None = None


@dataclass(frozen=True)
class Requested:
    """The merchant asked for a capture or a refresh."""

    kind: Kind
    amount: int | None = None
    details: Json | None = None


@dataclass(frozen=True)
class RefundRequested:
    refund_id: str
    amount: int
    reason: str | None
    funded_by: str | None = None


@dataclass(frozen=True)
class NoEffect:
    """An operation certainly did nothing and never will: it was refused, or never sent."""

    operation: Operation
    failure: Failure
    ends_as: State = State.FAILED


Fact = ProviderFact | Move | Close | Requested | RefundRequested | NoEffect


@dataclass(frozen=True)
class Decision:
    payment: Payment  # As it should be now.
    journals: list[Journal] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    events: list[tuple[str, BaseModel]] = field(default_factory=list)
    payment_event: str | None = None  # For news that is not a new state.
    touched: bool = False  # The payment reads differently, though its own row is the same.
    late_failure: bool = False
    early: bool = False  # The fact depends on one that has not arrived.


def unexpected(payment: Payment, operation: Operation | None, fact: ProviderFact, summary: str) -> Decision:
    """Move nothing, and ask a person. The case closes by itself if the operation is settled after all."""
    evidence = {"fact_type": type(fact).__name__, "fact": fact, "state": payment.state}
    subject = operation.id if operation else payment.id
    return Decision(payment, problems=[Problem(CaseKind.UNEXPECTED_ANSWER, subject, summary, evidence)])
