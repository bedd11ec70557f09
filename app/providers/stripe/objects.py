"""Reading Stripe's objects as facts."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from app.errors import Invalid
from app.providers.facts import DisputeFact, DisputeMovement, DisputeStatus, ProviderFact, Puzzle, RefundFact, failure
from app.providers.storable import Text, Time
from app.providers.stripe.fields import Amount, Currency, Id, in_iso_units, read_tag
from app.providers.stripe.intents import Intent, Page, SetupIntent

_REFUND_STATUSES: dict[str, Literal["pending", "succeeded", "failed"]] = {
    "pending": "pending",
    "requires_action": "pending",
    "succeeded": "succeeded",
    "failed": "failed",
    "canceled": "failed",
}
_DISPUTE_STATUSES: dict[str, DisputeStatus] = {
    "warning_needs_response": "inquiry",
    "warning_under_review": "inquiry",
    "warning_closed": "closed",
    "prevented": "closed",
    "needs_response": "open",
    "under_review": "open",
    "appeal_needs_response": "open",
    "appeal_under_review": "open",
    "won": "won",
    "lost": "lost",
}
# Breaks the tie between two events of the same second.
_DISPUTE_ORDER = ("inquiry", "open", "closed", "lost", "won")


class _Object(BaseModel):
    id: Id
    status: str
    amount: Annotated[Amount, Field(gt=0)]
    currency: Currency
    metadata: dict[str, Text] | None = None
    payment_intent: Id | None = None


class _Refund(_Object):
    object: Literal["refund"]
    failure_reason: Text | None = None
    failure_balance_transaction: Any = None

    def fact(self, reported_at: datetime) -> RefundFact | None:
        if (status := _REFUND_STATUSES.get(self.status)) is None:
            return None
        disputed = self.failure_reason == "charge_for_pending_refund_disputed"
        message = "A dispute pays the customer instead." if disputed else "Stripe could not complete the refund."
        why = failure(self.failure_reason or self.status, message)
        return RefundFact(
            payment_reference=self.payment_intent,
            tag=read_tag(self.metadata),
            reference=self.id,
            status=status,
            amount=in_iso_units(self.amount, self.currency),
            currency=self.currency,
            failure=why if status == "failed" else None,
            returned=self.failure_balance_transaction is not None,
            overtaken_by_dispute=disputed,
        )


class _BalanceTransaction(BaseModel):
    id: Id
    amount: Amount
    currency: Currency


class _Evidence(BaseModel):
    due_by: Time | None = None  # 0 if no reply is allowed.


class _Dispute(_Object):
    object: Literal["dispute"]
    reason: Text | None = None
    evidence_details: _Evidence | None = None
    balance_transactions: list[_BalanceTransaction] = []

    def fact(self, reported_at: datetime) -> DisputeFact | None:
        if (status := _DISPUTE_STATUSES.get(self.status)) is None:
            return None
        due_by = self.evidence_details.due_by if self.evidence_details else None
        return DisputeFact(
            payment_reference=self.payment_intent,
            reference=self.id,
            status=status,
            amount=in_iso_units(self.amount, self.currency),
            currency=self.currency,
            reason=self.reason,
            sequence=int(reported_at.timestamp()) * len(_DISPUTE_ORDER) + _DISPUTE_ORDER.index(status),
            movements=tuple(self._movement(moved) for moved in self.balance_transactions if moved.amount),
            respond_by=due_by if due_by and due_by.timestamp() else None,
            answered=self.status.endswith("under_review"),
        )

    def _movement(self, moved: _BalanceTransaction) -> DisputeMovement:
        # A converted one is booked as it moved. Its rate is its own, and it can be a part of the dispute.
        kind: Literal["dispute", "dispute_reversal"] = "dispute" if moved.amount < 0 else "dispute_reversal"
        return DisputeMovement(kind, moved.id, in_iso_units(abs(moved.amount), moved.currency), moved.currency)


_Known = Intent | SetupIntent | Page | _Refund | _Dispute
_KNOWN: TypeAdapter[_Known] = TypeAdapter(Annotated[_Known, Field(discriminator="object")])


def is_release(data: dict[str, Any]) -> bool:
    """Older API versions call the release of a hold a refund. Its charge and balance transaction must be expanded."""
    match data:
        case {"object": "refund", "charge": {"captured": False, "status": "succeeded"}}:
            return True
        case {"object": "refund", "balance_transaction": {"reporting_category": "partial_capture_reversal"}}:
            return True
    return False


def read_fact(data: object, reported_at: datetime | None = None) -> ProviderFact | None:
    """None if `data` is not a well-formed intent, page, refund or dispute."""
    try:
        found = _KNOWN.validate_python(data)
    except ValidationError:
        return None
    detail = f"Stripe reports {found.id} with the unknown status {found.status!r}."
    try:
        if fact := found.fact(reported_at or datetime.now(UTC)):
            return fact
    except Invalid as error:
        detail = f"Stripe reports {found.id} with an amount that we cannot read: {error}"
    about = found.payment_intent if isinstance(found, _Object) else None if isinstance(found, Page) else found.id
    return Puzzle(payment_reference=about, tag=read_tag(found.metadata), detail=detail)
