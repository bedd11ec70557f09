"""Choosing an operation's next step. This is where a second charge is ruled out."""

from dataclasses import dataclass
from typing import Literal

from app.payments.attempts import History
from app.payments.decisions import NoEffect
from app.payments.operations import HARMLESS, Operation, Status
from app.payments.states import State
from app.payments.store import Payment
from app.providers.contract import Adapter, Kind
from app.providers.facts import failure

_TOO_LATE = failure("not_sent", "The provider could not be reached in time, and nothing was sent.")
_NOTHING_LEFT = failure("amount_exceeds_refundable", "A dispute or another refund took the amount first.")

Step = Literal["send", "look_up", "wait"] | NoEffect


@dataclass(frozen=True)
class Situation:
    payment: Payment
    operation: Operation
    history: History
    adapter: type[Adapter]

    @property
    def too_old(self) -> bool:
        # From its creation and not its first send, since a restored backup may not show every send.
        return self.history.now - self.operation.created_at > self.adapter.key_lifetime

    @property
    def may_have_moved_money(self) -> bool:
        return self.history.doubtful_sends > 0 and self.operation.kind not in HARMLESS

    @property
    def can_replay(self) -> bool:
        return self.operation.kind in HARMLESS or not (self.too_old or self.history.spent_keys)

    @property
    def key(self) -> str:
        """The provider's idempotency key. Only an operation that moves no money ever gets a second one."""
        if self.operation.kind in HARMLESS and self.history.spent_keys:
            return f"{self.operation.id}-{self.history.spent_keys}"
        return self.operation.id


def next_step(situation: Situation) -> Step:
    payment, operation, history = situation.payment, situation.operation, situation.history
    can_look_up = situation.adapter.can_look_up and payment.provider_reference is not None

    if operation.status is Status.WAITING or (operation.kind is Kind.REFRESH and can_look_up):
        return "look_up" if can_look_up else "wait"

    if not situation.may_have_moved_money:
        if situation.too_old and operation.kind is not Kind.CANCEL:
            return NoEffect(operation, _TOO_LATE, ends_as=State.EXPIRED)
        if operation.kind is Kind.REFUND and payment.amount_left < 0:
            return NoEffect(operation, _NOTHING_LEFT)
    if not history.doubtful_sends:
        return "send"

    # Reading and replaying take turns, so that either can settle it while the other is broken.
    if can_look_up and (history.last_kind == "send" or not situation.can_replay):
        return "look_up"
    return "send" if situation.can_replay else "wait"
