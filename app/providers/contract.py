"""What Payonce needs from a provider."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum, auto
from typing import Any, BinaryIO, ClassVar

from app.errors import Refusal, UsageError
from app.providers.certifying import CertifyPlan
from app.providers.facts import (
    Failure,
    Method,
    MethodNews,
    PastPayment,
    Prompt,
    ProviderFact,
    Remark,
    ReportReady,
    Tag,
    Transfer,
    Unfit,
)
from app.providers.lines import Line


class Kind(StrEnum):
    PREPARE = auto()  # Make the provider's object without moving money, to learn its id first.
    CHARGE = auto()
    REFRESH = auto()
    CAPTURE = auto()
    CANCEL = auto()
    REFUND = auto()
    # An adapter is given these only if they are in its `also_does`. Only the first moves money.
    TRANSFER = auto()  # Pay a seller who has an account at the provider.
    CUSTOMER = auto()  # Make the provider's customer for one of ours.
    PAGE = auto()  # Make a hosted page, on which the shopper pays or saves a method.
    SETUP = auto()  # Save a method without paying.
    READ_METHOD = auto()
    REMOVE_METHOD = auto()


@dataclass(frozen=True)
class Traits:
    """How one kind of operation behaves at a provider."""

    key_lifetime: timedelta  # How long its key is surely remembered. It is never sent after that.
    harmless_to_repeat: bool = False  # Doing it twice moves no money, so it may get a new key.
    can_look_up: bool = False
    only_reads: bool = False  # A look-up does its whole job.


@dataclass(frozen=True)
class IdShape:
    """One kind of the provider's ids, as a person would find and type it."""

    description: str
    pattern: str


@dataclass(frozen=True)
class Credentials:
    api_key: str = field(repr=False)
    base_url: str | None
    timeout_seconds: float
    merchant_account: str | None = None
    report_host: str | None = None  # With its scheme.
    report_api_key: str | None = field(default=None, repr=False)
    client_id: str | None = None  # Where the API key is one half of a login.


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What the merchant asked for. A set-up has the amount 0."""

    amount: int
    currency: str
    payment_method: str
    customer: str | None
    save_payment_method: bool
    manual_capture: bool
    off_session: bool
    return_url: str | None
    description: str | None
    confirmation_token: str | None = None
    hosted: bool = False
    cancel_url: str | None = None
    method_type: str | None = None  # Of a saved method, as in `Method`.
    statement_descriptor: str | None = None
    provider_metadata: Mapping[str, str] | None = None
    # Personal details. In an `Order` each value is a stand-in, to be copied into the request and never looked into.
    shopper: Mapping[str, Any] | None = field(default=None, repr=False)
    receipt_email: Any = field(default=None, repr=False)
    shipping: Mapping[str, Any] | None = field(default=None, repr=False)
    billing_address: Mapping[str, Any] | None = field(default=None, repr=False)
    contact: Mapping[str, Any] | None = field(default=None, repr=False)  # A new customer's `name` and `email`.
    form: Mapping[str, Any] | None = field(default=None, repr=False)  # As `read_form` left it.

    @property
    def is_setup(self) -> bool:
        return self.amount == 0


@dataclass(frozen=True, kw_only=True)
class Order(Terms):
    """All that an adapter may know about one operation. `amount` is the operation's."""

    kind: Kind
    tag: Tag
    payment_reference: str | None
    refund_reference: str | None
    details: Mapping[str, Any] | None
    page_reference: str | None = None
    hold_reference: str | None = None
    charge_reference: str | None = None
    customer_id: str | None = None
    destination: str | None = None  # The seller's account, for a transfer.


@dataclass(frozen=True)
class NotSent:
    """This attempt did nothing. That says nothing about an earlier one."""

    detail: str
    bad_credentials: bool = False
    unreachable: bool = False  # No connection opened.


@dataclass(frozen=True)
class Unknown:
    """This attempt may have taken effect. Once the key is spent, a replay can only say the same."""

    detail: str
    key_spent: bool = False
    # The provider may be replaying an old error, and does not say. We replay on, without calling it an outage.
    may_be_stored: bool = False


@dataclass(frozen=True)
class Refused:
    """The provider said no.

    A `definite` refusal is the stored result of the key. Any other might have been made before the
    key was looked at, and so covers this attempt only. `fact` is the payment's state, if it was given.
    """

    failure: Failure
    definite: bool = False
    fact: ProviderFact | None = None
    reopens_page: bool = False  # For the charge of an `AGREED` page: the shopper may go back and choose again.
    # For a charge that can take effect only once: no earlier attempt has done so, though one still could.
    covers_arrived: bool = False


@dataclass(frozen=True)
class Answered:
    fact: ProviderFact


@dataclass(frozen=True)
class Accepted:
    """The provider has the request, and will tell its result by webhook."""

    reference: str


@dataclass(frozen=True)
class Done:
    """The call did its job, and says nothing of money. A page that it closed is read next."""

    reference: str | None = None  # Of a new customer.
    method: Method | None = None  # Of a saved method that was read.


@dataclass(frozen=True)
class NotFound:
    """A look-up found nothing, which never proves that there will be nothing."""


Outcome = NotSent | Unknown | Refused | Answered | Accepted | Done | Transfer | NotFound


@dataclass(frozen=True)
class Notice:
    """One webhook event. A provider that sends it again sends the same `key`.

    The body is stored, so it should hold no personal details.
    """

    key: str
    type: str
    body: bytes
    # Checking it takes a call, so a worker does that. Anyone can send one, so it must be small, with a key of its own.
    unverified: bool = False


class BadWebhook(Refusal):
    """Forged, stale or malformed."""


class ProviderUnavailable(Exception):
    """A report or a certificate could not be had from the provider. The message is one line, with no secret in it."""


_MOVE_MONEY = (Kind.CHARGE, Kind.REFRESH, Kind.CAPTURE, Kind.REFUND, Kind.TRANSFER)


class Adapter(ABC):
    title: ClassVar[str | None] = None  # The provider's name, if that is not its kind with a capital.
    first_operation: ClassVar[Kind]
    # How long the provider surely remembers an idempotency key, less a margin.
    key_lifetime: ClassVar[timedelta]
    default_rate_limit: ClassVar[int]
    can_look_up: ClassVar[bool] = False
    can_pull: ClassVar[bool] = False
    # A line can appear this long after the time that it bears, so each pull goes back over it.
    pull_overlap: ClassVar[timedelta] = timedelta(days=1)
    # Its disputes come with no movements, so their money is booked from the report's lines.
    disputes_from_report: ClassVar[bool] = False
    can_cancel_challenge: ClassVar[bool] = True
    # If not, only our own charge can take the money, so a page or a prepared payment is ended by never sending one.
    can_cancel_unpaid: ClassVar[bool] = True
    # It may make a failed refund again by itself, under another id.
    retries_refunds: ClassVar[bool] = False
    also_does: ClassVar[frozenset[Kind]] = frozenset()
    form_field: ClassVar[str | None] = None  # The API's field for what the provider's own form gives a shop.
    page_lifetime: ClassVar[timedelta] = timedelta.max
    payment_id: ClassVar[IdShape] = IdShape("the provider's id for the payment", "[!-~]+")
    token_shape: ClassVar[IdShape] = IdShape("the provider's token for a saved method", r"[\w-]{1,64}")
    seller_id: ClassVar[IdShape] = IdShape("the provider's id for the seller's account", "[!-~]+")
    refund_id: ClassVar[IdShape] = IdShape("the provider's id for the refund", "[!-~]+")

    @abstractmethod
    def __init__(self, credentials: Credentials) -> None: ...

    @staticmethod
    @abstractmethod
    def check_account(credentials: Credentials, webhook_secret: str | None) -> None:
        """Raise `Invalid` if these cannot be the settings of an account here. Calls nobody."""

    @staticmethod
    @abstractmethod
    def check_amount(amount: int, currency: str) -> None:
        """Raise `Invalid` if the provider cannot represent this sum exactly."""

    @classmethod
    def traits(cls, kind: Kind) -> Traits:
        return Traits(
            key_lifetime=timedelta.max if kind in (Kind.CANCEL, Kind.REMOVE_METHOD) else cls.key_lifetime,
            harmless_to_repeat=kind not in _MOVE_MONEY,
            can_look_up=(cls.can_look_up and kind is not Kind.REMOVE_METHOD) or kind is Kind.READ_METHOD,
            only_reads=kind in (Kind.REFRESH, Kind.READ_METHOD),
        )

    @staticmethod
    def name_for_customer(customer_id: str) -> str | None:
        """What the provider calls a customer of ours, if that takes no call."""
        return None

    @staticmethod
    def read_form(data: Mapping[str, Any]) -> dict[str, Any]:
        """If `form_field` holds an object: the named fields that are passed on, or `Invalid`."""
        raise NotImplementedError

    @staticmethod
    def method_in(form: Mapping[str, Any]) -> Method | None:
        """What a form that `read_form` took already says of the method."""
        return None

    @classmethod
    def check_payment(cls, terms: Terms) -> None:
        """Raise `Invalid`, naming the field, for a payment or set-up that the provider is sure to refuse."""
        cls.check_amount(terms.amount, terms.currency)

    @classmethod
    def check_refund(cls, amount: int, currency: str, provider_metadata: Mapping[str, str] | None = None) -> None:
        """The same for a refund."""
        cls.check_amount(amount, currency)

    @classmethod
    def rate_limit_for(cls, credentials: Credentials) -> int:
        """Calls a second for a new account that names no limit."""
        return cls.default_rate_limit

    @staticmethod
    def certify_plan(credentials: Credentials) -> CertifyPlan | None:
        """For `providers certify`. Raise `Invalid` unless the account is surely in test mode. Calls nobody."""
        return None

    @abstractmethod
    def build_request(self, order: Order) -> dict[str, Any]:
        """The request as JSON, without secrets. It is stored, and every attempt sends the stored copy."""

    @abstractmethod
    def send(self, request: Mapping[str, Any], key: str) -> Outcome:
        """Send it at most once. Trouble at the provider or on the way is an outcome, not an exception."""

    @abstractmethod
    def check_credentials(self) -> str | None:
        """What is wrong, if anything."""

    @abstractmethod
    def verify_webhook(self, body: bytes, headers: Mapping[str, str], secrets: Sequence[str]) -> list[Notice]:
        """Raise `BadWebhook` unless one of the secrets signed it, or its notices are `unverified`. Calls nobody."""

    @abstractmethod
    def read_notice(self, body: bytes) -> ProviderFact | Prompt | Remark | ReportReady | MethodNews | None:
        """What a stored notice says, or None if it says nothing that we act on."""

    def verify_notice(self, body: bytes, secrets: Sequence[str]) -> Notice:
        """For an `unverified` notice: the verified one, `BadWebhook`, or `ProviderUnavailable` to be asked again."""
        raise NotImplementedError

    def look_up(self, order: Order) -> Outcome:
        """If `can_look_up`: read the present state of what the order concerns."""
        raise NotImplementedError

    def read_object(self, prompt: Prompt) -> Outcome | MethodNews | None:
        """If `read_notice` gives a `Prompt`: read what it names. None if that is nothing that we act on."""
        raise NotImplementedError

    def settled_until(self) -> datetime | None:
        """If the report that is pulled runs late: how far it goes now, or `ProviderUnavailable`."""
        return None

    def settled_lines(self, first: datetime, last: datetime | None) -> Iterator[Line]:
        """If `can_pull`: the report for a period, ends included, or `ProviderUnavailable`."""
        raise NotImplementedError

    def past_payments(
        self, first: datetime, last: datetime | None, pace: Callable[[], None]
    ) -> Iterator[list[PastPayment | Unfit]]:
        """Pages of the payments made in a period, newest first. It only reads, and calls `pace` before each call."""
        raise UsageError("This provider has no list of past payments, so they cannot be imported.")

    def download_report(self, url: str, into: BinaryIO, max_bytes: int) -> None:
        """If `read_notice` gives `ReportReady`: fetch it. `ProviderUnavailable` is retried, and `UsageError` is not."""
        raise NotImplementedError
