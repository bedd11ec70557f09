"""Everything that can happen to a payment. The provider's facts and a worker's turn are declared in lower layers."""

from dataclasses import dataclass
from typing import Any

from app.operations.planning import Turn
from app.payments.requests import CaptureRequest, RefundRequest
from app.payments.states import State
from app.providers.facts import Failure, PastPayment, ProviderFact

# What a merchant asks for. A request that cannot be met raises a `Refusal`.


@dataclass(frozen=True)
class Begin:
    """The payment has just been accepted."""


@dataclass(frozen=True)
class Cancel:
    pass


@dataclass(frozen=True)
class Refresh:
    details: dict[str, Any] | None = None


@dataclass(frozen=True)
class Redact:
    pass


# What we know at first hand.


@dataclass(frozen=True)
class Move:
    """Unlike a provider's fact, this raises if the transition is not declared."""

    to: State
    failure: Failure | None = None


@dataclass(frozen=True)
class Close:
    """End the payment, but only once the provider has cancelled it and so can never take the money."""

    as_state: State
    failure: Failure | None = None


@dataclass(frozen=True)
class Expire:
    """Its time is up: `expires_at`, or else that of its challenge or hold."""


@dataclass(frozen=True)
class Release:
    """A share has waited long enough."""


@dataclass(frozen=True)
class Warn:
    """A dispute's deadline is near."""

    dispute_id: str


@dataclass(frozen=True)
class NoEffect:
    """An operation certainly did nothing and never will: it was refused, or never sent."""

    operation_id: str
    failure: Failure
    ends_as: State = State.FAILED


@dataclass(frozen=True)
class Escalate:
    """An operation has been open for too long."""

    operation_id: str


@dataclass(frozen=True)
class Disown:
    """The provider's id that a person typed for this payment turns out to be another payment's."""

    owner_id: str


@dataclass(frozen=True)
class Resolve:
    """A person's resolution of a case."""

    action: str
    case_kind: str
    subject: str
    reference: str | None = None  # The provider's id, for `mark_succeeded`.
    account: str | None = None  # For `reclassify`.
    fact: ProviderFact | None = None  # For `accept`.


Request = Begin | CaptureRequest | Cancel | Refresh | RefundRequest | Redact
FirstHand = Move | Close | Expire | Release | Warn | NoEffect | Escalate | Disown | Resolve
Input = ProviderFact | PastPayment | Request | Turn | FirstHand
