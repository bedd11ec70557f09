"""What Payonce needs from a provider."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum, auto
from typing import Any, ClassVar, Protocol

from app.errors import Refusal
from app.providers.facts import Failure, ProviderFact, Tag
from app.providers.lines import Line


class Kind(StrEnum):
    PREPARE = auto()  # Make the provider's object without moving money, to learn its id first.
    CHARGE = auto()
    REFRESH = auto()
    CAPTURE = auto()
    CANCEL = auto()
    REFUND = auto()


@dataclass(frozen=True)
class Credentials:
    api_key: str = field(repr=False)
    base_url: str | None
    timeout_seconds: float


@dataclass(frozen=True, kw_only=True)
class Order:
    """All that an adapter may know about one operation."""

    kind: Kind
    tag: Tag
    amount: int
    currency: str
    payment_method: str
    customer: str | None
    save_payment_method: bool
    manual_capture: bool
    off_session: bool
    return_url: str | None
    description: str | None
    payment_reference: str | None
    refund_reference: str | None
    details: Mapping[str, Any] | None


@dataclass(frozen=True)
class NotSent:
    """This attempt did nothing. That says nothing about an earlier one."""

    detail: str
    bad_credentials: bool = False


@dataclass(frozen=True)
class Unknown:
    """This attempt may have taken effect. Once the key is spent, a replay can only say the same."""

    detail: str
    key_spent: bool = False


@dataclass(frozen=True)
class Refused:
    """The provider said no.

    A `definite` refusal is the stored result of the key. Any other might have been made before the
    key was looked at, and so covers this attempt only. `fact` is the payment's state, if it was given.
    """

    failure: Failure
    definite: bool = False
    fact: ProviderFact | None = None


@dataclass(frozen=True)
class Answered:
    fact: ProviderFact


@dataclass(frozen=True)
class NotFound:
    """A look-up found nothing, which never proves that there will be nothing."""


Outcome = NotSent | Unknown | Refused | Answered | NotFound


@dataclass(frozen=True)
class Notice:
    """One verified webhook event. A provider that sends it again sends the same `key`."""

    key: str
    type: str
    body: bytes


class BadWebhook(Refusal):
    """Forged, stale or malformed."""


class ProviderUnavailable(Exception):
    """A report could not be had from the provider. The message is one line, with no secret in it."""


class Adapter(Protocol):
    first_operation: ClassVar[Kind]
    # How long the provider surely remembers an idempotency key, less a margin.
    key_lifetime: ClassVar[timedelta]
    default_rate_limit: ClassVar[int]
    can_look_up: ClassVar[bool]
    can_pull: ClassVar[bool]

    def __init__(self, credentials: Credentials) -> None: ...

    @staticmethod
    def check_amount(amount: int, currency: str) -> None:
        """Raise `Invalid` if the provider cannot represent this sum exactly."""

    def build_request(self, order: Order) -> dict[str, Any]:
        """The request as JSON, without secrets. It is stored, and every attempt sends the stored copy."""

    def send(self, request: Mapping[str, Any], key: str) -> Outcome:
        """Make exactly one call. Trouble at the provider or on the way is an outcome, not an exception."""

    def look_up(self, order: Order) -> Outcome:
        """Read the present state of what the order concerns. Only called if `can_look_up`."""

    def settled_lines(self, first: datetime, last: datetime | None) -> Iterator[Line]:
        """The report for a period, ends included, or `ProviderUnavailable`. Only called if `can_pull`."""

    def check_credentials(self) -> str | None:
        """What is wrong, if anything."""

    def verify_webhook(self, body: bytes, headers: Mapping[str, str], secrets: Sequence[str]) -> list[Notice]:
        """Raise `BadWebhook` unless one of the secrets signed it."""

    def read_notice(self, body: bytes) -> ProviderFact | None:
        """The fact in a stored notice, or None if it holds none that we understand."""
