"""Payments, refunds and disputes as merchants see them, in replies and in events alike."""

from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from app.customers.requests import Address, Shopper
from app.customers.views import AdvisedFailure, advised
from app.operations import model as operations
from app.operations.model import Operation
from app.payments.requests import Shipping
from app.payments.rules.model import CHARGING, Dispute, Payment, Refund
from app.payments.rules.splits import PlatformFee, Split
from app.payments.states import ENDED, PENDING, State
from app.providers.contract import Kind
from app.providers.facts import DisputeStatus, Failure, Method, NextAction

Status = Literal[
    "pending", "requires_action", "authorised", "captured", "partially_refunded", "refunded",
    "failed", "cancelled", "expired",
]  # fmt: skip

PERSONAL_BLANKS: dict[str, Any] = dict.fromkeys(("receipt_email", "shipping", "billing_address", "shopper"))


class ProviderFee(BaseModel):
    amount: int
    currency: str


class FallbackView(BaseModel, title="Fallback"):
    provider: str
    payment_method: str = Field(description="Empty for a hosted payment.")
    payment_method_id: str | None
    customer: str | None


class OperationView(BaseModel, title="Operation"):
    kind: Literal["charge", "refresh", "capture", "cancel", "refund"]
    status: Literal["pending", "requires_action", "succeeded", "failed"]
    failure: AdvisedFailure | None


class PaymentView(BaseModel, title="Payment"):
    id: str
    state: State
    status: Status = Field(description="What a customer may be shown.")
    version: int = Field(description="Grows with every change, so an older copy can be told from a newer one.")
    amount: int
    currency: str
    amount_captured: int
    amount_refunded: int
    amount_refundable: int
    amount_disputed: int
    provider: str = Field(description="The account that it is at now, which may be one of its fallbacks.")
    provider_reference: str | None
    method: Method | None
    provider_fee: ProviderFee | None = Field(description="Null until a settlement report has it, and in events.")
    failure: AdvisedFailure | None
    next_action: NextAction | None
    last_operation: OperationView
    capture_before: datetime | None
    created_at: datetime
    payment_method: str = Field(description="The provider's token. Empty until the provider names one.")
    payment_method_id: str | None
    confirmation_token: str | None
    checkout: Literal["hosted"] | None
    customer_id: str | None
    customer: str | None
    save_payment_method: bool
    saved_payment_method: str | None = Field(description="The token to charge next time, if it was saved.")
    capture: Literal["automatic", "manual"]
    off_session: bool
    return_url: str | None
    cancel_url: str | None
    expires_at: datetime | None
    reference: str | None
    unique_reference: str | bool | None
    description: str | None
    metadata: dict[str, str]
    fallbacks: list[FallbackView] | None
    splits: list[Split] | None
    platform_fee: PlatformFee | None
    disputes_borne_by: Literal["platform", "recipients"] = "platform"
    statement_descriptor: str | None
    provider_metadata: dict[str, str] | None
    receipt_email: str | None = Field(description="This and the next three are null in events, and once redacted.")
    shipping: Shipping | None
    billing_address: Address | None
    shopper: Shopper | None
    redacted: bool

    @property
    def details_of(self) -> str | None:
        return self.id if any(getattr(self, name) for name in PERSONAL_BLANKS) else None

    @property
    def is_pending(self) -> bool:
        return "pending" in (self.status, self.last_operation.status)


class RefundView(BaseModel, title="Refund", from_attributes=True):
    id: str
    payment_id: str
    status: Literal["pending", "succeeded", "failed"] = Field(description="A succeeded refund can still fail.")
    version: int
    origin: Literal["api", "provider"] = Field(description="`provider` if it was not made through Payonce.")
    amount: int
    currency: str
    reason: str | None
    funded_by: str | None
    metadata: dict[str, str]
    provider_metadata: dict[str, str] | None
    shares: dict[str, int] = Field(description="What each account gives back.")
    provider_reference: str | None
    failure: Failure | None
    reserved: bool = Field(description="It failed, and the provider may still make it. Do not refund it again.")
    created_at: datetime


class DisputeView(BaseModel, title="Dispute", from_attributes=True):
    id: str
    payment_id: str
    status: DisputeStatus
    version: int
    amount: int
    currency: str
    reason: str | None
    provider_reference: str
    respond_by: datetime | None = Field(description="The deadline for answering it in the provider's dashboard.")
    created_at: datetime


def of(about: tuple[Payment, Operation] | Refund | Dispute) -> BaseModel:
    """For an event, which is kept for ever and so holds no personal details."""
    if isinstance(about, tuple):
        found, last = about
        return payment(replace(found, personal=None) if found.personal else found, last.kind, last.status, last.failure)
    return (RefundView if isinstance(about, Refund) else DisputeView).model_validate(about)


def payment(found: Payment, kind: str, status: str, failure: Failure | None, fee: Any = None) -> PaymentView:
    """`kind`, `status` and `failure` are its last operation's."""
    kind = Kind.CHARGE if kind in CHARGING else kind
    derived = {
        **PERSONAL_BLANKS | (found.personal or {}),
        "provider_fee": fee,
        "status": "pending" if found.state in PENDING else found.state.value,
        "amount_refundable": found.amount_refundable,
        "provider": found.provider_id,
        "fallbacks": [dict(each, provider=each["provider_id"]) for each in (found.routes or [])[1:]] or None,
        "unique_reference": found.reference_is_unique or found.unique_reference,
        # Until the provider has cancelled it, a declined payment could still succeed.
        "failure": advised(found.failure) if found.state in ENDED else None,
        "next_action": None if found.closing_as else found.next_action,
        "last_operation": {
            "kind": str(kind),
            "status": _shown_status(found, kind, status),
            "failure": advised(failure),
        },
    }
    return PaymentView.model_validate(vars(found) | derived)


def _shown_status(found: Payment, kind: str, status: str) -> str:
    if kind == Kind.REFRESH and found.closing_as:
        # The challenge is over, and whoever waits for its result must wait for the payment to end.
        return "pending"
    if status in (operations.Status.SUCCEEDED, operations.Status.FAILED):
        return str(status)
    is_challenged = kind == Kind.CHARGE and found.state is State.REQUIRES_ACTION and not found.closing_as
    return "requires_action" if is_challenged else "pending"
