"""A rule's working copy of a record, and the decision that it comes to."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal, cast

from app.cases.kinds import CaseKind, Problem
from app.frozen import replace
from app.ledger.entries import Journal
from app.operations.model import Operation, Status
from app.operations.planning import Next
from app.payments.rules.model import Cause, Dispute, Payment, Record, Refund, Route
from app.payments.states import ENDED, PAID, State
from app.providers.contract import Kind
from app.providers.facts import Failure, ProviderFact

Verdict = Literal["applied", "no_change", "early", "unexpected"]


class Mark(Enum):
    """What a rule tells `steps`, where the changes themselves do not show it."""

    EARLY = auto()  # The fact depends on one that has not arrived, and nothing was changed.
    UNEXPECTED = auto()  # A person is asked, and nothing was changed.
    TAKEN_BACK = auto()  # A success was undone, which allows the transitions that go backwards.
    OPERATION_ADDED = auto()
    OPERATION_FAILED = auto()


@dataclass(frozen=True)
class Transition:
    version: int
    from_state: State
    to_state: State


@dataclass(frozen=True)
class Event:
    type: str
    about: tuple[Payment, Operation] | Refund | Dispute  # A payment comes with its last operation.


@dataclass(frozen=True)
class Closing:
    kind: str
    subject: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Decision:
    """`after` is the new record. The writer stores what differs from `before`, and the rest."""

    before: Record
    after: Record
    cause: Cause
    verdict: Verdict
    transitions: list[Transition]
    due: list[Operation]
    cases: list[Problem | Closing]
    events: list[Event]
    next: Next | None  # What a worker does after its turn.

    @property
    def payment(self) -> Payment:
        return self.after.payment

    @property
    def journals(self) -> tuple[Journal, ...]:
        return self.after.journals[len(self.before.journals) :]


class Draft:
    def __init__(self, record: Record, cause: Cause, new_id: Callable[[str], str]) -> None:
        self.record, self.cause, self.new_id = record, cause, new_id
        self.payment = record.payment
        self.operations = {each.id: each for each in record.operations}
        self.refunds = {each.id: each for each in record.refunds}
        self.disputes = {each.id: each for each in record.disputes}
        self.journals = list(record.journals)
        self.open_cases = set(record.open_cases)
        self.transitions: list[Transition] = []
        self.due: list[Operation] = []
        self.cases: list[Problem | Closing] = []
        self.events: list[Event] = []
        # The account that the input came from, if the payment names it and is not at it.
        is_here = cause.provider_id == record.payment.provider_id
        self.elsewhere = None if is_here else record.payment.route_at(cause.provider_id)

    def decision(self, verdict: Verdict, next_step: Next | None = None) -> Decision:
        after = replace(
            self.record,
            payment=self.payment,
            operations=tuple(self.operations.values()),
            refunds=tuple(self.refunds.values()),
            disputes=tuple(self.disputes.values()),
            journals=tuple(self.journals),
            open_cases=frozenset(self.open_cases),
        )
        if self.payment.provider_id != self.record.payment.provider_id:
            route = cast(Route, self.payment.route_at(self.payment.provider_id))
            after = replace(after, adapter=after.adapters[route["kind"]], clearing_account=route["clearing_account"])
        consequences = {name: getattr(self, name) for name in ("cause", "transitions", "due", "cases", "events")}
        return Decision(before=self.record, after=after, verdict=verdict, next=next_step, **consequences)

    # The payment

    @property
    def clearing_account(self) -> str:
        """Where the input's money moved."""
        return self.elsewhere["clearing_account"] if self.elsewhere else self.record.clearing_account

    def change(self, **fields: Any) -> None:
        if any(getattr(self.payment, name) != value for name, value in fields.items()):
            self.payment = replace(self.payment, **fields)

    def enter(self, state: State, why: Failure | None = None) -> None:
        """Change the state, and drop what only belonged to the one before."""
        if state is self.payment.state:
            return
        self.change(state=state, next_action=None)
        if state not in (State.SUBMITTED, State.UNKNOWN):
            # The provider has answered, so the card data will never be sent again.
            self.change(encrypted_secrets=None)
        if state in PAID | ENDED:
            self.change(closing_as=None, failure=why, vouched_for=None)

    # Its operations

    def open_operations(self, kinds: Collection[Kind] = tuple(Kind)) -> list[Operation]:
        return [each for each in self.operations.values() if each.is_open and each.kind in kinds]

    def operation_of(self, refund: Refund) -> Operation | None:
        return next((each for each in self.operations.values() if each.part_id == refund.id), None)

    def add_operation(self, kind: Kind, *, due: bool = True, amount: int | None = None, **fields: Any) -> Operation:
        after = self.operations.get(self.cause.reference or "")
        inherited = after.request_id if after else None
        operation = Operation(
            id=self.new_id("op"),
            provider_id=self.payment.provider_id,
            subject_id=self.payment.id,
            kind=kind,
            internal=kind in (Kind.CANCEL, Kind.REFUND) and not self.cause.is_request,
            actor=self.cause.actor,
            request_id=self.cause.reference if self.cause.is_request else inherited,
            created_at=self.record.now,
            amount=amount or self.payment.amount,
            **fields,
        )
        self.operations[operation.id] = operation
        if due:
            self.due.append(operation)
        return operation

    def set_status(self, operation_id: str, status: Status, failure: Failure | None = None) -> None:
        """A closed operation stays as it ended. Its cases close with it."""
        if not (operation := self.operations[operation_id]).is_open:
            return
        operation = replace(operation, status=status, failure=failure if status is Status.FAILED else None)
        self.operations[operation_id] = operation
        if not operation.is_open:
            self.close_case(None, operation_id, f"The {operation.kind} {status}.")

    # Its cases

    def open_case(self, kind: CaseKind, subject: str, summary: str, **evidence: Any) -> None:
        self.cases.append(Problem(kind, subject, summary, evidence))
        self.open_cases.add((kind, subject))

    def close_case(self, kind: CaseKind | None, subject: str, reason: str) -> None:
        for case in sorted(self.open_cases):
            if case[1] == subject and kind in (None, case[0]):
                self.cases.append(Closing(*case, reason))
                self.open_cases.remove(case)

    def unexpected(self, fact: ProviderFact, summary: str, operation: Operation | None = None) -> Mark:
        """Move nothing, and ask a person. The case closes by itself if the operation is settled after all."""
        subject = operation.id if operation and operation.is_open else self.payment.id
        evidence = {"fact_type": type(fact).__name__, "fact": fact, "state": self.payment.state}
        self.open_case(CaseKind.UNEXPECTED_ANSWER, subject, summary, **evidence)
        return Mark.UNEXPECTED


def last_operation(operations: Collection[Operation]) -> Operation:
    """The one that the merchant is shown."""
    return [each for each in operations if not each.internal][-1]
