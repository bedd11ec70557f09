"""What goes into reading a statement, and what comes out. Amounts are signed, and positive is money in."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NamedTuple

from app import money
from app.disbursements import sepa
from app.errors import Invalid, UsageError

MAX_BYTES = 512 * 1024**2
MAX_STATEMENTS = 10_000
MAX_FIELD_CHARACTERS = 100_000
MAX_AMOUNT = money.MAX_AMOUNT * 1000

_RETURN_REASON = re.compile(r"(?<![A-Z0-9])(?:AC|AG|AM|BE|MD|MS|RC|RR)[01][0-9](?![A-Z0-9])")


class BadStatement(UsageError):
    """The file cannot be taken as statements of this bank account."""


@dataclass(frozen=True)
class Layout:
    """How one bank writes its CSV files."""

    columns: Mapping[str, str] = field(default_factory=dict)  # Each field's header. An empty one turns the field off.
    date_order: Literal["dmy", "mdy"] | None = None
    decimal_mark: Literal["point", "comma"] | None = None


class Claim(NamedTuple):
    """An entry, or a part of a batch, that names disbursements or their file."""

    amount: int
    ids: list[str]
    return_reason: str | None


class Entry(NamedTuple):
    day: date  # On which the bank booked it.
    amount: int
    text: str  # It holds personal details, and is never stored or logged.
    claims: list[Claim]


class Heading(NamedTuple):
    """Comes before a statement's entries."""

    account: str | None
    currency: str
    # Texts of two entries can be compared only if this is the same.
    dialect: str


class Ending(NamedTuple):
    """Comes after them, with what the file itself says."""

    opening: int | None
    closing: int | None
    days: tuple[date, ...]  # That it covers, besides those of its entries.


Items = Iterator[Heading | Entry | Ending]


@dataclass(frozen=True)
class Statement:
    currency: str
    entries: int
    credits: int
    debits: int  # Positive.
    opening: int | None
    closing: int | None
    first_day: date
    last_day: date


def claims_in(text: str, amount: int) -> list[Claim]:
    ids = sepa.ids_in(text)
    return [Claim(amount, ids, return_reason(text))] if ids else []


def return_reason(text: str) -> str | None:
    """ISO 20022's code, such as AC04 for a closed account."""
    found = _RETURN_REASON.search(text)
    return found and found[0]


def known_currency(code: str, where: str) -> str:
    try:
        money.exponent(code)
    except Invalid:
        raise BadStatement(f"{where} names no ISO 4217 currency.") from None
    return code


def minor_units(text: str, currency: str, where: str) -> int:
    """Of an amount with no sign and a decimal point."""
    if re.fullmatch(r"[0-9]{1,18}(\.[0-9]{0,8})?|\.[0-9]{1,8}", text):
        amount = money.minor_units(text, money.exponent(currency))
        if amount is not None and amount <= MAX_AMOUNT:
            return amount
    raise BadStatement(
        f"{where} has no amount, or one that is too large or has too many decimal places for {currency}."
    )
