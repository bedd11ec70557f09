"""A dispute as a fact. Its money movements have no ids, so they are booked from the report alone."""

from typing import Annotated

from pydantic import BaseModel, Field

from app.providers.facts import DisputeFact, DisputeStatus, Puzzle, Tag
from app.providers.paypal.fields import Id, Money, Word
from app.providers.storable import Time

_OUTCOMES: dict[str, DisputeStatus] = {
    "RESOLVED_BUYER_FAVOUR": "lost",
    "ACCEPTED": "lost",
    "RESOLVED_SELLER_FAVOUR": "won",
    "RESOLVED_WITH_PAYOUT": "won",  # PayPal pays the buyer itself.
    "CANCELED_BY_BUYER": "won",
    "DENIED": "won",
    "NONE": "closed",
}


class _Disputed(BaseModel):
    seller_transaction_id: Id
    custom: str | None = None


class _Outcome(BaseModel):
    outcome_code: Word = "NONE"


class Dispute(BaseModel):
    dispute_id: Id
    status: Word
    dispute_life_cycle_stage: Word | None = None
    dispute_amount: Money
    dispute_outcome: _Outcome = _Outcome()
    disputed_transactions: Annotated[list[_Disputed], Field(min_length=1)]
    reason: Word | None = None
    update_time: Time
    seller_response_due_date: Time | None = None

    def fact(self, order_id: str | None, tag: Tag | None) -> DisputeFact | Puzzle:
        if (status := self._our_status()) is None or self.dispute_amount.minor <= 0:
            detail = f"PayPal reports the dispute {self.dispute_id} as {self.dispute_outcome.outcome_code}."
            return Puzzle(payment_reference=order_id, tag=tag, detail=detail)
        is_answered = self.status in ("UNDER_REVIEW", "WAITING_FOR_BUYER_RESPONSE")
        return DisputeFact(
            payment_reference=order_id,
            tag=tag,
            reference=self.dispute_id,
            status=status,
            amount=self.dispute_amount.minor,
            currency=self.dispute_amount.currency_code,
            reason=self.reason and self.reason.lower(),
            sequence=int(self.update_time.timestamp()),
            step={"inquiry": 0, "open": 2}.get(status, 4) + is_answered,
            respond_by=self.seller_response_due_date,
            answered=is_answered,
        )

    def _our_status(self) -> DisputeStatus | None:
        if self.dispute_life_cycle_stage == "INQUIRY":
            # A seller who gives way in an inquiry makes a refund, which must not count twice.
            return "closed" if self.status == "RESOLVED" else "inquiry"
        return _OUTCOMES.get(self.dispute_outcome.outcome_code) if self.status == "RESOLVED" else "open"
