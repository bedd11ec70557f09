"""Adyen's amounts."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, StrictInt

from app.providers.units import Units

UNITS = Units(
    "Adyen", exponents={"CLP": 2, "ISK": 2, "CVE": 0, "IDR": 0}, unsupported=frozenset({"BIF", "CLF", "UYI", "UYW"})
)


class Amount(BaseModel):
    value: Annotated[StrictInt, Field(ge=0, lt=10**16)]
    currency: Annotated[str, Field(pattern="^[A-Z]{3}$")]

    @classmethod
    def of(cls, amount: int, currency: str) -> Self:
        return cls(value=UNITS.to_provider(amount, currency), currency=currency)

    def in_iso_units(self) -> int:
        return UNITS.from_provider(self.value, self.currency)
