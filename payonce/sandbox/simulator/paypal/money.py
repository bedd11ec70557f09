"""Amounts are strings of major units on the wire, and ISO minor units inside."""

import re
from decimal import Decimal

from payonce.sandbox.simulator.books import Units
from payonce.sandbox.simulator.paypal import fields
from payonce.sandbox.simulator.paypal.errors import Refused
from payonce.sandbox.simulator.records import Json

CURRENCIES = (
    *("AUD", "BRL", "CAD", "CHF", "CNY", "CZK", "DKK", "EUR", "GBP", "HKD", "HUF", "ILS", "JPY"),
    *("MXN", "MYR", "NOK", "NZD", "PHP", "PLN", "RUB", "SEK", "SGD", "THB", "TWD", "USD"),
)
UNITS = Units({"JPY": 0}, whole=frozenset({"HUF", "TWD"}))
NO_DECIMALS = UNITS.whole | {"JPY"}
VALUE = re.compile(r"-?([0-9]{1,20}|[0-9]{0,20}\.[0-9]{1,10})")
LARGEST = Decimal("999999999999999.99")


def read(body: Json, pointer: str) -> tuple[int, str]:
    currency = fields.read(body, f"{pointer}/currency_code", str, required=True)
    value = fields.read(body, f"{pointer}/value", str, required=True)
    decimals = len(value.partition(".")[2])
    if not VALUE.fullmatch(value):
        raise Refused("INVALID_PARAMETER_SYNTAX", f"{pointer}/value")
    if currency not in CURRENCIES:
        raise Refused("CURRENCY_NOT_SUPPORTED", f"{pointer}/currency_code")
    if decimals and currency in NO_DECIMALS:
        raise Refused("DECIMALS_NOT_SUPPORTED", f"{pointer}/value")
    if decimals > 2:
        raise Refused("DECIMAL_PRECISION", f"{pointer}/value")
    if Decimal(value) <= 0:
        raise Refused("CANNOT_BE_ZERO_OR_NEGATIVE", f"{pointer}/value")
    if Decimal(value) > LARGEST:
        raise Refused("MAX_VALUE_EXCEEDED", f"{pointer}/value")
    return int(Decimal(value).scaleb(UNITS.exponent(currency))), currency


def write(amount: int, currency: str) -> Json:
    value = UNITS.major(amount, currency)
    return {"currency_code": currency, "value": value.removesuffix(".00") if currency in NO_DECIMALS else value}
