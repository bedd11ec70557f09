"""A payment and what belongs to it, as rules see them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from typing_extensions import TypedDict

from app.customers.rules.model import Presented
from app.ledger.entries import Journal
from app.operations.model import Operation
from app.payments.states import PAID, State
from app.providers.contract import Adapter, Kind
from app.providers.facts import DisputeStatus, Failure, Method, failure

# The operations that get a payment its first answer.
CHARGING = (Kind.CUSTOMER, Kind.PREPARE, Kind.CHARGE, Kind.PAGE)
BY_OPERATOR = failure("resolved_by_operator", "An operator confirmed with the provider that it did not happen.")


@dataclass(frozen=True)
class Cause:
    """Who or what brought an input. `reference` is the request, operation, webhook, report or case."""

    source: Literal["api", "console", "worker", "webhook", "sweep", "settlement", "operator", "import"]
    reference: str | None = None
    actor: str = "payonce"
    reason: str | None = None
    provider_id: str | None = None  # The account that a webhook or a report came from.

    @property
    def is_request(self) -> bool:
        """Somebody asks for something, which limits may refuse. An `operator` instead vouches for what has happened."""
        return self.source in ("api", "console")


class Route(TypedDict):
    """A provider account that a payment may be taken at, and what it is charged to there."""

    provider_id: str
    name: str
    kind: str
    clearing_account: str
    payment_method: str
    payment_method_id: str | None
    customer: str | None
    method: Method | None


@dataclass(frozen=True, kw_only=True)
class Payment(Presented):
    """Merchants are shown its `failure` only once it has ended."""

    state: State = State.CREATED
    amount: int
    save_payment_method: bool
    capture: Literal["automatic", "manual"]
    off_session: bool
    reference: str | None
    unique_reference: str | None
    reference_is_unique: bool
    description: str | None
    statement_descriptor: str | None = None
    provider_metadata: dict[str, str] | None = None
    splits: list[dict[str, Any]] | None
    platform_fee: dict[str, Any] | None
    disputes_borne_by: Literal["platform", "recipients"] = "platform"
    routes: list[Route] | None = None  # If it has fallbacks: its first account, and then those.
    charge_reference: str | None = None
    hold_reference: str | None = None
    saved_payment_method: str | None = None
    amount_captured: int = 0
    amount_refunded: int = 0
    amount_reserved: int = 0  # Refunds that the provider may still make.
    amount_asked_back: int = 0  # Our own refunds, made or reserved.
    amount_disputed: int = 0
    closing_as: State | None = None  # What the payment becomes once the provider confirms its cancellation.
    # What rests on a person's word alone: that it succeeded, or also the provider's id for it.
    vouched_for: Literal["outcome", "reference"] | None = None
    capture_before: datetime | None = None
    redacted: bool = False

    def terms(self) -> dict[str, Any]:
        same = ("amount", "save_payment_method", "off_session", "description")
        passed_on = {name: getattr(self, name) for name in (*same, "statement_descriptor", "provider_metadata")}
        return super().terms() | passed_on | {"manual_capture": self.capture == "manual"}

    @property
    def amount_left(self) -> int:
        """What has not gone back and is not on its way back. Facts can take it below zero."""
        return self.amount_captured - self.amount_refunded - self.amount_reserved - self.amount_disputed

    @property
    def amount_refundable(self) -> int:
        return max(self.amount_left, 0) if self.state in PAID and not self.failure else 0

    @property
    def awaits_second_try(self) -> bool:
        """Its capture failed, and the provider may make it again."""
        return self.state is State.PROCESSING and self.failure is not None and self.closing_as is None

    def route_at(self, provider_id: str | None) -> Route | None:
        return next((each for each in self.routes or () if each["provider_id"] == provider_id), None)

    def is_not(self, reference: str | None) -> bool:
        """Whether the provider speaks of a second object of its own that carries this payment's tag."""
        return reference is not None and self.provider_reference not in (None, reference)


@dataclass(frozen=True, kw_only=True)
class Refund:
    id: str
    merchant_id: str
    payment_id: str
    status: Literal["pending", "succeeded", "failed"] = "pending"
    version: int = 1
    origin: Literal["api", "provider"]
    amount: int
    currency: str
    reason: str | None = None
    funded_by: str | None = None
    shares: dict[str, int]
    metadata: dict[str, str] = field(default_factory=dict)
    provider_metadata: dict[str, str] | None = None
    provider_reference: str | None = None
    failure: Failure | None = None
    reserved: bool = False  # It failed, and the provider may still make it.
    vouched_for: bool = False  # The provider's id for it rests on a person's word alone.
    created_at: datetime

    @property
    def may_be_made(self) -> bool:
        return self.status == "pending" or self.reserved


@dataclass(frozen=True, kw_only=True)
class Dispute:
    id: str
    merchant_id: str
    payment_id: str
    status: DisputeStatus
    version: int = 1
    amount: int
    currency: str
    reason: str | None
    provider_reference: str
    sequence: int
    step: int
    respond_by: datetime | None = None
    needs_warning: bool = False
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class Record:
    """All that a rule may know. Everything in it is oldest first."""

    payment: Payment
    adapter: type[Adapter]
    clearing_account: str
    now: datetime  # By the database's clock.
    adapters: Mapping[str, type[Adapter]] = field(default_factory=dict, compare=False, repr=False)  # By kind.
    operations: tuple[Operation, ...] = ()
    refunds: tuple[Refund, ...] = ()
    disputes: tuple[Dispute, ...] = ()
    journals: tuple[Journal, ...] = ()
    open_cases: frozenset[tuple[str, str]] = frozenset()  # Their kinds and subjects.
    # A movement that the input names and that is booked for another payment: its reference, and that payment.
    booked_elsewhere: tuple[str, str] | None = None
    # Named movements that were booked for another payment on a person's wrong word, and corrected since.
    corrected_elsewhere: frozenset[str] = frozenset()
