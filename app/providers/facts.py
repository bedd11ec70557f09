"""What a provider tells us, in our words and in ISO 4217 minor units.

A reply, a webhook and a report all describe the same event with the same fact.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum, auto
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

Advice = Literal["retry_later", "authenticate", "update_method", "do_not_retry", "unexplained"]


class Failure(TypedDict):
    code: str
    decline_code: str | None
    message: str
    advice: NotRequired[Advice]


def failure(code: str, message: str, decline_code: str | None = None, advice: Advice | None = None) -> Failure:
    plain: Failure = {"code": code, "decline_code": decline_code, "message": message}
    return plain | {"advice": advice} if advice else plain


class Method(TypedDict):
    """What may be shown of a way to pay."""

    type: str  # `card`, `ideal`, `sepa_debit`, or else the provider's own word.
    brand: str | None
    last4: str | None
    exp_month: int | None
    exp_year: int | None


def method_of(
    type: str,
    brand: str | None = None,
    last4: str | None = None,
    exp_month: int | None = None,
    exp_year: int | None = None,
) -> Method:
    return {"type": type, "brand": brand, "last4": last4, "exp_month": exp_month, "exp_year": exp_year}


class NextAction(TypedDict):
    type: Literal["redirect", "sdk"]
    url: str | None
    client_secret: str | None
    data: NotRequired[dict[str, Any]]  # The provider's own description, for its SDK.


@dataclass(frozen=True)
class Tag:
    """Travels with every request and comes back in webhooks, often before the reply does.

    A provider may bring back only a part of it. A set-up's id goes in the place of a payment's.
    """

    installation: str | None
    payment_id: str | None
    operation_id: str | None


class Reported(StrEnum):
    PREPARED = auto()  # It exists at the provider, and nothing has been tried.
    REQUIRES_ACTION = auto()
    AGREED = auto()  # The shopper has agreed on the page, and nothing moves until we send the charge.
    PROCESSING = auto()
    AUTHORISED = auto()
    CAPTURED = auto()
    APPROVED = auto()  # Authorised, and so also captured unless we asked for a manual capture.
    DECLINED = auto()  # Refused, but it could be tried again until it is cancelled.
    FAILED = auto()  # Refused for good.
    CANCELLED = auto()
    EXPIRED = auto()
    CAPTURE_FAILED = auto()  # A capture that had succeeded was taken back.


@dataclass(frozen=True, kw_only=True)
class _AboutPayment:
    payment_reference: str | None
    tag: Tag | None = None

    @property
    def references(self) -> list[str]:
        """The provider's names for whatever this could book, which must not be another payment's."""
        return []

    @property
    def may_mean_money(self) -> bool:
        """Whether a person must hear of it if it has our tag and we do not know its payment."""
        return True


def movement_name(reference: str, try_number: int) -> str:
    """A provider that fails to move money may try again, and each try is a movement of its own."""
    return reference if try_number == 1 else f"{reference}#{try_number}"


@dataclass(frozen=True, kw_only=True)
class _OfATry(_AboutPayment):
    try_number: int = 1
    may_be_retried: bool = False  # For a late failure: the provider may yet move the money, unasked.


@dataclass(frozen=True, kw_only=True)
class PaymentFact(_OfATry):
    """A set-up has these too, as a payment of nothing that is authorised once its method is saved."""

    status: Reported
    currency: str | None = None
    amount: int | None = None
    amount_captured: int = 0
    charge_reference: str | None = None
    hold_reference: str | None = None  # Where a hold has an id of its own, by which it is captured or cancelled.
    saved_payment_method: str | None = None
    failure: Failure | None = None
    next_action: NextAction | None = None
    capture_before: datetime | None = None
    rest_only: bool = False  # For an ending: it frees what was still held, and says nothing of a capture.
    # Given when a hosted page itself was read. An ending then says that the page can take no more tries.
    page_reference: str | None = None
    payment_method: str | None = None  # The provider's token.
    method: Method | None = None

    @property
    def references(self) -> list[str]:
        return [self.payment_reference] if self.payment_reference else []

    @property
    def may_mean_money(self) -> bool:
        no_money = (Reported.PREPARED, Reported.DECLINED, Reported.FAILED, Reported.CANCELLED, Reported.EXPIRED)
        return self.status not in (*no_money, Reported.AGREED)


@dataclass(frozen=True, kw_only=True)
class RefundFact(_OfATry):
    reference: str
    status: Literal["pending", "succeeded", "failed"]
    amount: int
    currency: str
    failure: Failure | None = None
    # For a failure: the money had left, and has come back.
    returned: bool = False
    # For a failure: the provider stopped it because a dispute pays the customer.
    overtaken_by_dispute: bool = False
    # The provider calls the release of a hold a refund too, and nothing here says which this is.
    may_be_release: bool = False

    @property
    def references(self) -> list[str]:
        return [self.reference]


@dataclass(frozen=True)
class DisputeMovement:
    kind: Literal["dispute", "dispute_reversal"]
    reference: str
    amount: int
    currency: str | None = None  # If it is not the dispute's.


DisputeStatus = Literal["inquiry", "open", "won", "lost", "closed"]


@dataclass(frozen=True, kw_only=True)
class DisputeFact(_AboutPayment):
    reference: str | None  # None from a report, which shows the money and not the dispute.
    status: DisputeStatus
    amount: int
    currency: str
    reason: str | None
    sequence: int  # Of two reports on one dispute, the later has the higher.
    step: int = 0  # Ranks reports with the same sequence.
    movements: tuple[DisputeMovement, ...] = ()
    # The provider did not say which dispute. The movements' references lack the dispute's, which goes in front.
    unnamed: bool = False
    respond_by: datetime | None = None
    answered: bool = False  # The merchant has sent its evidence.

    @property
    def references(self) -> list[str]:
        return [each.reference for each in self.movements]


@dataclass(frozen=True, kw_only=True)
class Puzzle(_AboutPayment):
    """Something about a payment that we have no words for, such as a status new to us."""

    detail: str
    guess: PaymentFact | RefundFact | None = None  # What it most likely means, for a person to accept.


@dataclass(frozen=True, kw_only=True)
class Rejection(_AboutPayment):
    """The provider had accepted a capture or a cancel, and now says that it did not carry it out."""

    of: Literal["capture", "cancel"]
    failure: Failure

    @property
    def may_mean_money(self) -> bool:
        return False


@dataclass(frozen=True, kw_only=True)
class Remark(_AboutPayment):
    """A webhook that we do not act on. It only says whose it is."""


@dataclass(frozen=True, kw_only=True)
class Transfer:
    """Money that the provider has moved from our balance to a seller's. Its tag names a disbursement."""

    reference: str
    amount: int
    currency: str
    destination: str | None  # None from a report.
    tag: Tag | None = None
    amount_reversed: int = 0
    reversals: Mapping[str, int] = field(default_factory=dict)  # The amounts of the latest, by the provider's id.


@dataclass(frozen=True)
class ReportReady:
    url: str


@dataclass(frozen=True)
class MethodNews:
    """A saved method has changed. Such news has no order, so only a removal is believed without a read."""

    token: str
    removed: bool = False


ProviderFact = PaymentFact | RefundFact | DisputeFact | Rejection | Puzzle


@dataclass(frozen=True)
class Prompt:
    """A webhook that is only a reason to read an object: it is thin, in another API version, or leaves a doubt."""

    kind: str
    reference: str
    reported_at: datetime | None = None
    # What the webhook seems to say. It tells whose it is, and stands if the provider will not show the object.
    hint: ProviderFact | None = None
    only_for_holds: bool = False  # The hint is sure, unless its payment was captured by hand.


@dataclass(frozen=True, kw_only=True)
class PastPayment:
    """A payment that was taken without Payonce, and all that has happened to it."""

    paid: PaymentFact
    later: tuple[ProviderFact, ...]  # Its refunds and disputes, oldest first.
    dates: Mapping[str, datetime]  # Of those and of each movement, by the provider's reference.
    created_at: datetime
    customer: str | None
    description: str | None
    metadata: dict[str, str]


@dataclass(frozen=True)
class Unfit:
    """A past payment that is left out."""

    reference: str
    why: Literal["not_paid", "made_by_payonce", "unreadable"]
