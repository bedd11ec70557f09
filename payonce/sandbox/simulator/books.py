"""What every provider's bookkeeping has in common: units, exchange rates, the balance and CSV."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from decimal import Decimal, InvalidOperation
from fractions import Fraction

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.records import ControlError, Json

FEE_BASIS_POINTS = 290
FEE_FIXED = 30
DISPUTE_FEE = 1_500  # kept even when the dispute is won


@dataclass(frozen=True)
class Settled:
    amount: int
    currency: str
    rate: Decimal | None = None  # between major units, if it was converted


@dataclass(frozen=True)
class Units:
    """A provider's decimal places. The tables are not the adapters', so that a slip in either shows."""

    exponents: Mapping[str, int]
    whole: frozenset[str] = frozenset()  # written with decimals that are always zero

    def exponent(self, currency: str) -> int:
        return self.exponents.get(currency.upper(), 2)

    def major(self, amount: int, currency: str) -> str:
        return f"{Decimal(amount).scaleb(-self.exponent(currency)):f}"

    def round(self, amount: Fraction, currency: str) -> int:
        """Half away from zero, so that a movement and its reversal cancel."""
        step: int = 10 ** self.exponent(currency) if currency.upper() in self.whole else 1
        size = math.floor(abs(amount) / step + Fraction(1, 2)) * step
        return -size if amount < 0 else size

    def settle(self, account: Account, amount: int, currency: str) -> Settled:
        conversion = account.tables["conversions"].rows.get(currency.upper())
        if conversion is None:
            return Settled(amount, currency.upper())
        into, rate = conversion["into"], Decimal(conversion["rate"])
        scale = Fraction(10) ** (self.exponent(into) - self.exponent(currency))
        return Settled(self.round(amount * Fraction(rate) * scale, into), into, rate)

    def fee(self, kind: str, settled: Settled) -> int:
        if kind == "capture":
            return self.round(Fraction(settled.amount * FEE_BASIS_POINTS, 10_000) + FEE_FIXED, settled.currency)
        return DISPUTE_FEE if kind == "dispute" else 0


def settle_in(account: Account, currency: str, rates: dict[str, str]) -> None:
    into = currency_code(currency)
    checked = {currency_code(each): _rate(rate) for each, rate in dict(rates).items()}
    if into in checked:
        raise ControlError(f"{into} needs no rate to settle in {into}")
    for each, rate in checked.items():
        account.tables["conversions"].put(each, {"into": into, "rate": str(rate)})


def balance(account: Account) -> dict[str, int]:
    return {currency.upper(): amount for currency, amount in account.tables["balance"].rows.items()}


def add_to_balance(account: Account, amount: int, currency: str) -> None:
    totals = account.tables["balance"]
    totals.put(currency, totals.rows.get(currency, 0) + amount)


def is_currency(text: object) -> bool:
    return isinstance(text, str) and len(text) == 3 and text.isascii() and text.isalpha()


def currency_code(text: str) -> str:
    if not is_currency(text):
        raise ControlError(f"{text!r} is not a currency code")
    return text.upper()


def check_amount(amount: object, *, signed: bool = False) -> None:
    if type(amount) is not int or (amount < 1 and not signed):
        raise ControlError(f"amount must be {'an' if signed else 'a positive'} integer")


def within(seconds: int, first: float | None, last: float | None) -> bool:
    return (first is None or first <= seconds) and (last is None or seconds <= last)


def timestamp(seconds: int, zone: tzinfo = UTC) -> str:
    return f"{datetime.fromtimestamp(seconds, zone):%Y-%m-%d %H:%M:%S}"


def as_csv(columns: Sequence[str], rows: Iterable[Json]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _rate(text: str) -> Decimal:
    try:
        if isinstance(text, str) and (rate := Decimal(text)).is_finite() and rate > 0:
            return rate
    except InvalidOperation:
        pass
    raise ControlError(f'a rate is a positive decimal in a string, such as "1.08", not {text!r}')
