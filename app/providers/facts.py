"""What a provider tells us, in our words and in ISO 4217 minor units.

A reply, a webhook and a report all describe the same event with the same fact.
"""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto
from typing import Literal

from typing_extensions import TypedDict


class Failure(TypedDict):
    code: str
    decline_code: str | None
    message: str


def failure(code: str, message: str, decline_code: str | None = None) -> Failure:
    return {"code": code, "decline_code": decline_code, "message": message}


class NextAction(TypedDict):
    type: Literal["redirect", "sdk"]
    url: str | None
    client_secret: str | None


@dataclass(frozen=True)
class Tag:
    """Travels with every request and comes back in webhooks, often before the reply does."""

    installation: str
    payment_id: str
    operation_id: str | None


class Reported(StrEnum):
    PREPARED = auto()  # It exists at the provider, and nothing has been tried.
    REQUIRES_ACTION = auto()
    PROCESSING = auto()
    AUTHORISED = auto()
    CAPTURED = auto()
    DECLINED = auto()  # Refused, but it could be tried again until it is cancelled.
    FAILED = auto()  # Refused for good.
    CANCELLED = auto()
    EXPIRED = auto()
    CAPTURE_FAILED = auto()  # A capture that had succeeded was taken back.


@dataclass(frozen=True, kw_only=True)
class _AboutPayment:
    payment_reference: str | None
    tag: Tag | None = None


@dataclass(frozen=True, kw_only=True)
class PaymentFact(_AboutPayment):
    status: Reported
    currency: str | None = None
    amount: int | None = None
    amount_captured: int = 0
    charge_reference: str | None = None
    saved_payment_method: str | None = None
    failure: Failure | None = None
    next_action: NextAction | None = None
    capture_before: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class RefundFact(_AboutPayment):
    reference: str
    status: Literal["pending", "succeeded", "failed"]
    amount: int
    currency: str
    failure: Failure | None = None
    # For a failure: the money had left, and has come back.
    returned: bool = False


@dataclass(frozen=True)
class DisputeMovement:
    kind: Literal["dispute", "dispute_reversal"]
    reference: str
    amount: int


DisputeStatus = Literal["inquiry", "open", "won", "lost", "closed"]


@dataclass(frozen=True, kw_only=True)
class DisputeFact(_AboutPayment):
    reference: str | None  # None from a report, which shows the money and not the dispute.
    status: DisputeStatus
    amount: int
    currency: str
    reason: str | None
    reported_at: datetime
    movements: tuple[DisputeMovement, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Puzzle(_AboutPayment):
    """Something about a payment that we have no words for, such as a status new to us."""

    detail: str


ProviderFact = PaymentFact | RefundFact | DisputeFact | Puzzle
