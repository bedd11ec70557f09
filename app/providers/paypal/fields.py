"""What PayPal's objects have in common: amounts, ids, links and our tag."""

import re
from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from app import money
from app.errors import Invalid
from app.providers.facts import Tag
from app.providers.storable import Text

# fmt: off
CURRENCIES = frozenset({
    "AUD", "BRL", "CAD", "CHF", "CNY", "CZK", "DKK", "EUR", "GBP", "HKD", "HUF", "ILS",
    "JPY", "MXN", "MYR", "NOK", "NZD", "PHP", "PLN", "SEK", "SGD", "THB", "TWD", "USD",
})
# fmt: on
WITHOUT_DECIMALS = ("HUF", "JPY", "TWD")
_TAG = re.compile(r"([\w-]{1,40}):([\w-]{1,40}):([\w-]{1,40})", re.ASCII)

Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,255}$")]
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,255}$")]


def write_tag(tag: Tag) -> str:
    return f"{tag.installation}:{tag.payment_id}:{tag.operation_id}"


def read_tag(custom_id: str | None) -> Tag | None:
    """Other systems put their own text in the same field, so only one with an operation's id is a tag."""
    found = _TAG.fullmatch(custom_id or "")
    return Tag(*found.groups()) if found and found[3].startswith("op_") else None


def to_provider(amount: int, currency: str) -> dict[str, str]:
    if currency not in CURRENCIES:
        raise Invalid("unsupported_currency", f"currency {currency} is not supported with PayPal.")
    places = 0 if currency in WITHOUT_DECIMALS else 2
    theirs = money.rescale(amount, from_exponent=money.exponent(currency), to_exponent=places)
    if theirs is None:
        detail = f"amount {money.display(amount, currency)} is finer than PayPal can represent."
        raise Invalid("unsupported_amount", detail)
    return {"currency_code": currency, "value": money.major_units(theirs, places)}


def from_provider(value: str, currency: str) -> int:
    """Signed ISO minor units, or `ValueError`."""
    try:
        amount = money.minor_units(value, money.exponent(currency))
    except Invalid:
        amount = None
    if amount is None or abs(amount) > money.MAX_AMOUNT:
        raise ValueError("not an amount of this currency")
    return amount


class Money(BaseModel):
    currency_code: str
    value: Annotated[str, Field(max_length=32)]

    @property
    def minor(self) -> int:
        return from_provider(self.value, self.currency_code)

    @model_validator(mode="after")
    def _is_exact(self) -> Self:
        from_provider(self.value, self.currency_code)
        return self


class Link(BaseModel):
    rel: str
    href: Text


class Linked(BaseModel):
    links: list[Link] = []

    @property
    def approval_url(self) -> str | None:
        return next((each.href for each in self.links if each.rel in ("payer-action", "approve")), None)

    def parent_in(self, collection: str) -> str | None:
        """Only the id is taken from a link. No link is ever followed."""
        ups = (re.search(rf"/{collection}/([A-Z0-9]{{1,64}})$", each.href) for each in self.links if each.rel == "up")
        return next((found[1] for found in ups if found), None)
