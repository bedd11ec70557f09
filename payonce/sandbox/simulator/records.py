"""What the simulator tells a test, in the same words for every provider."""

from dataclasses import dataclass
from typing import Any, Literal

Json = dict[str, Any]
Action = Literal[
    "create",
    "confirm",
    "capture",
    "cancel",
    "refund",
    "lookup",
    "customer",
    "setup",
    "detach",
    "token",
    "certificate",
    "transfer",
]
MovementKind = Literal[
    "capture",
    "capture_failure",
    "refund",
    "refund_failure",
    "dispute",
    "dispute_reversal",
    "transfer",
    "transfer_reversal",
]


@dataclass(frozen=True)
class Movement:
    """Money that really moved. The amount is in the provider's units, and positive when it came in."""

    kind: MovementKind
    reference: str
    payment_reference: str
    amount: int
    currency: str
    metadata: dict[str, str]
    created: int  # Unix seconds on the account's clock


@dataclass(frozen=True)
class Hold:
    """Money that was set aside on a card. It is open until it is captured, released or lapses."""

    payment_reference: str
    metadata: dict[str, str]
    is_open: bool


@dataclass(frozen=True)
class Payout:
    """Money on its way to the merchant's bank, which is told only the sender and the text."""

    id: str
    amount: int
    currency: str
    sender: str
    text: str


@dataclass(frozen=True)
class Call:
    """An API request that arrived, whatever became of it."""

    api_key: str
    action: Action
    path: str
    idempotency_key: str | None
    body: str
    at: float  # Unix seconds on the real clock


@dataclass(frozen=True)
class Webhook:
    """A signed request, ready to post."""

    type: str
    body: bytes
    headers: dict[str, str]


class ControlError(Exception):
    """The simulator refused a control command."""
