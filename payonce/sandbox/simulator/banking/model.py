"""What a bank books, and shows on a statement. Amounts are in hundredths, and positive when they come in."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal


@dataclass(frozen=True, kw_only=True)
class Payment:
    amount: int
    name: str  # of the other party
    text: str
    iban: str | None = None
    end_to_end_id: str | None = None
    batch_id: str | None = None
    return_reason: str | None = None


@dataclass(frozen=True)
class Entry:
    day: date
    reference: str  # the bank's own
    payments: tuple[Payment, ...]
    is_batch: bool = False  # then a statement shows the batch's id, and none of its payments

    @property
    def amount(self) -> int:
        return sum(payment.amount for payment in self.payments)


@dataclass(frozen=True)
class Statement:
    iban: str
    currency: str
    number: int
    first: date
    last: date
    opening: int
    entries: list[Entry]

    @property
    def closing(self) -> int:
        return self.opening + sum(entry.amount for entry in self.entries)


def decimal(amount: int) -> str:
    return f"{Decimal(amount).scaleb(-2):f}"
