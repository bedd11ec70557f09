"""A line of a provider's settlement report, in our words and in ISO 4217 minor units."""

from datetime import datetime
from enum import StrEnum, auto
from typing import NamedTuple


class LineKind(StrEnum):
    # Movements of a payment's money, named as their journals are. The ledger should have each already.
    CAPTURE = auto()  # Negative for the part that was not taken, where the whole hold is shown as captured.
    CAPTURE_FAILURE = auto()
    REFUND = auto()
    REFUND_FAILURE = auto()
    DISPUTE = auto()
    DISPUTE_REVERSAL = auto()
    # Only a report tells of these, so they are booked from it.
    FEE = auto()
    PAYOUT = auto()  # Negative; positive if it came back.
    TOPUP = auto()  # From our bank.
    RESERVE = auto()
    LOAN = auto()
    PURCHASE = auto()  # Something bought or given out of the balance.
    EXTERNAL = auto()  # Of a product of the provider's that Payonce has no part in.
    ADJUSTMENT = auto()
    CARRY = auto()  # A balance passed from one batch to the next.
    CONVERSION = auto()  # One currency's side of an exchange. The other side has a line of its own.
    UNKNOWN = auto()
    # A transfer to a seller, and its reversal, named as their journals are. One that we did not make is external.
    DISBURSEMENT = auto()
    DISBURSEMENT_RETURN = auto()


MOVEMENT_KINDS = frozenset(list(LineKind)[: list(LineKind).index(LineKind.FEE)])
TRANSFER_KINDS = frozenset({LineKind.DISBURSEMENT, LineKind.DISBURSEMENT_RETURN})

KEY_SEPARATOR = "¦"  # Between the parts of a key that is no id.


def shared_id_key(shared_id: str, currency: str, gross: int, kind: LineKind) -> str:
    """For a provider whose rows can share an id. The kind is last, since one format may know it and another not."""
    return KEY_SEPARATOR.join((shared_id, currency, "out" if gross < 0 else "in", kind))


class Line(NamedTuple):
    """Amounts are signed, and positive is money into the balance at the provider. It holds no personal details."""

    number: int  # In the file, for messages.
    # The same in every report and format that has this line. For a row with no id, all that names it but its amounts.
    key: str
    kind: LineKind
    provider_type: str  # The provider's own word for it.
    occurred_at: datetime
    # What the customer paid or got back. Unless it was converted, this is `gross` in `settled_currency`.
    amount: int
    currency: str
    gross: int
    fee: int  # Positive when charged. The balance changes by `gross - fee`.
    settled_currency: str
    # The provider's name for the movement, as in its journal: of the payment for a capture or its failure,
    # of the refund for a refund or its failure, of the withdrawal or return for a dispute.
    # Else the id of a payout, a transfer or a reversal.
    reference: str | None = None
    payment_reference: str | None = None  # For a transfer's reversal, the transfer's.
    charge_reference: str | None = None
    # Our tag, as far as the report repeats it.
    installation: str | None = None
    payment_id: str | None = None
    operation_id: str | None = None
