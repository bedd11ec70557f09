"""Converting amounts where a provider's minor units are not ISO 4217's."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from app import money
from app.errors import Invalid


@dataclass(frozen=True)
class Units:
    provider: str
    exponents: Mapping[str, int]
    # Currencies whose units at this provider are in doubt. A wrong guess would be a factor of 100.
    unsupported: frozenset[str]
    # Currencies whose amounts, in the provider's units, must be a multiple of something.
    steps: Mapping[str, int] = field(default_factory=dict)

    def to_provider(self, amount: int, currency: str) -> int:
        if currency in self.unsupported:
            raise Invalid("unsupported_currency", f"currency {currency} is not supported with {self.provider}.")
        ours = money.exponent(currency)
        theirs = money.rescale(amount, from_exponent=ours, to_exponent=self.exponents.get(currency, ours))
        if theirs is None or theirs % self.steps.get(currency, 1):
            raise self._inexact(amount, currency)
        return theirs

    def from_provider(self, amount: int, currency: str) -> int:
        places = money.exponent(currency)
        ours = money.rescale(amount, from_exponent=self.exponents.get(currency, places), to_exponent=places)
        if ours is None:
            raise Invalid("unsupported_amount", f"{amount} at {self.provider} is no whole amount of {currency}.")
        return ours

    def _inexact(self, amount: int, currency: str) -> Invalid:
        detail = f"amount {money.display(amount, currency)} is finer than {self.provider} can represent."
        return Invalid("unsupported_amount", detail)
