"""Choosing an operation's next step, and reading a call's outcome. This is where a second charge is ruled out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

from app.frozen import replace
from app.operations.details import Details, filled_in, hidden_in
from app.operations.model import Attempt, CallKind, Operation, Result, Status
from app.providers.contract import (
    Accepted,
    Adapter,
    Answered,
    Done,
    NotFound,
    NotSent,
    Order,
    Outcome,
    Refused,
    Traits,
    Unknown,
)
from app.providers.facts import Transfer

Step = CallKind | Literal["wait", "too_late"]


@dataclass(frozen=True)
class Situation:
    operation: Operation
    traits: Traits
    is_named: bool  # We hold the provider's id for the subject, which a look-up needs.
    now: datetime  # By the database's clock, which also dated the operation.
    has_expired: bool = False  # Its subject allows no more sends.
    in_flight: timedelta = timedelta.max  # How long after its attempt's commit a request could reach the provider.

    @property
    def too_old(self) -> bool:
        # From its creation and not its first send, since a restored backup may not show every send.
        return self.has_expired or self.now - self.operation.created_at > self.traits.key_lifetime

    @property
    def may_have_moved_money(self) -> bool:
        return self.operation.is_in_doubt and not self.traits.harmless_to_repeat

    @property
    def can_replay(self) -> bool:
        return self.traits.harmless_to_repeat or not (self.too_old or self.operation.spent_keys)

    @property
    def nothing_is_on_its_way(self) -> bool:
        """The last call was a read, which found no effect when every doubtful send had had its time to arrive."""
        last = self.operation.attempts[-1]
        waits = [last.started_at - each.started_at for each in self.operation.attempts if each.is_in_doubt]
        return (last.kind, last.result) == ("look_up", "answered") and all(wait > self.in_flight for wait in waits)

    @property
    def must_wait_to_replay(self) -> bool:
        """A replay was refused too soon to be final, and another one would be too."""
        return self.operation.was_refused and not self.nothing_is_on_its_way

    @property
    def key(self) -> str:
        """The provider's idempotency key. Only an operation that moves no money ever gets a second one."""
        if self.traits.harmless_to_repeat and (spent := self.operation.spent_keys):
            return f"{self.operation.id}-{spent}"
        return self.operation.id


@dataclass(frozen=True)
class Call:
    """An attempt that is to be made once it is committed, and how things stood before it."""

    situation: Situation
    attempt: Attempt
    order: Order
    request: dict[str, Any] | None = field(repr=False)  # None for a look-up.
    details: Details = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Turn:
    """A worker holds an operation's row, and asks the subject's rules what to do."""

    operation_id: str
    adapter: Adapter  # Rules only build requests with it.
    installation: str
    may_call: bool
    answered: tuple[Call, Outcome] | None = None
    decrypt: Callable[[str], Details] | None = None  # Opens the card data of the operation's subject.
    is_unreachable: bool = False  # This call, or the last that any worker made, found no connection.
    in_flight: timedelta = timedelta.max


@dataclass(frozen=True)
class Next:
    operation_id: str  # The turn's, or that of the operation which follows it.
    # Make a call; finish the row; try again soon; or give the row back until calls are allowed.
    then: Call | Literal["done", "again", "not_now"]


def next_step(situation: Situation) -> Step:
    operation = situation.operation
    can_look_up = situation.traits.can_look_up and situation.is_named

    if operation.status is Status.WAITING or (situation.traits.only_reads and can_look_up):
        return "look_up" if can_look_up else "wait"
    if situation.too_old and not situation.may_have_moved_money:
        return "too_late"
    if not operation.is_in_doubt:
        return "send"

    # Reading and replaying take turns, so that either can settle it while the other is broken.
    may_replay = situation.can_replay and not situation.must_wait_to_replay
    if can_look_up and (operation.attempts[-1].kind == "send" or not may_replay):
        return "look_up"
    return "send" if may_replay else "wait"


def begin(
    situation: Situation, kind: CallKind, order: Order, adapter: Adapter, details: Details
) -> tuple[Operation, Call]:
    """The operation with one more attempt, and the call to make. The first send freezes the request."""
    operation = situation.operation
    if kind == "send" and operation.request is None:
        operation = replace(operation, request=adapter.build_request(order))
    attempt = Attempt(len(operation.attempts) + 1, kind, started_at=situation.now)
    request = filled_in(operation.request, details) if kind == "send" else None
    return operation.with_attempt(attempt), Call(situation, attempt, order, request, details)


def without_details(call: Call, outcome: Outcome) -> Outcome:
    if not isinstance(outcome, Refused):
        return outcome
    return replace(outcome, failure=outcome.failure | {"message": hidden_in(outcome.failure["message"], call.details)})


def result_of(call: Call, outcome: Outcome) -> tuple[Result, str | None]:
    match outcome:
        case NotSent():
            return "not_sent", outcome.detail
        case Unknown(may_be_stored=True) if call.situation.traits.harmless_to_repeat:
            return "key_spent", outcome.detail
        case Unknown():
            return "key_spent" if outcome.key_spent else "unknown", outcome.detail
        case Refused() if call.situation.may_have_moved_money and not (outcome.definite or outcome.covers_arrived):
            return "key_spent", f"{outcome.failure['code']}, which says nothing of the earlier attempt"
        case Refused():
            return "refused", outcome.failure["code"]
        case Answered():
            return "answered", str(outcome.fact.status) if hasattr(outcome.fact, "status") else None
        case Accepted():
            return "answered", f"received as {outcome.reference}"
        case Done() | Transfer():
            return "answered", None
        case NotFound():
            return "not_found", None


def is_final(call: Call, refused: Refused) -> bool:
    """Whether the refusal speaks for every attempt of its operation."""
    situation = call.situation
    if refused.definite or not situation.may_have_moved_money:
        return True
    return refused.covers_arrived and situation.nothing_is_on_its_way
