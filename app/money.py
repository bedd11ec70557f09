"""Amounts are integers in ISO 4217 minor units. Everything that scales or rounds one is here."""

from decimal import Decimal

from iso4217 import Currency

from app.errors import Invalid

# Twelve digits is the most that any card network takes.
MAX_AMOUNT = 999_999_999_999

_EXPONENTS: dict[str, int] = {c.code: c.exponent for c in Currency if c.exponent is not None}


def exponent(currency: str) -> int:
    """The number of decimal places of a currency that is in use today."""
    if currency not in _EXPONENTS:
        raise Invalid("unknown_currency", f"currency {currency!r} is not an ISO 4217 currency.")
    return _EXPONENTS[currency]


def rescale(amount: int, *, from_exponent: int, to_exponent: int) -> int | None:
    """The same sum in other minor units, or None if it would have to be rounded."""
    whole, fraction = divmod(amount * 10**to_exponent, 10**from_exponent)
    return None if fraction else int(whole)


def major_units(amount_minor: int, places: int) -> str:
    """1999 with two places is `19.99`."""
    return f"{Decimal(f'{amount_minor}e-{places}'):f}"


def display(amount_minor: int, currency: str) -> str:
    """`19.99 USD`, for people."""
    if currency not in _EXPONENTS:
        return f"{amount_minor} minor units of {currency}"
    return f"{major_units(amount_minor, _EXPONENTS[currency])} {currency}"
