"""What a merchant may ask for."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from app.fields import Amount, CurrencyCode, Label, Request, ShortText

# What each type of destination needs, and what it may also have.
_FIELDS = {"stripe_connect": (["connected_account"], ["provider"]), "sepa": (["bank", "iban", "name"], [])}


class DestinationRequest(Request):
    account: Label = Field(description="The wallet.", examples=["seller:7"])
    currency: CurrencyCode
    type: Literal["stripe_connect", "sepa"]
    provider: Label | None = Field(default=None, description="For `stripe_connect`: a provider account's id or name.")
    connected_account: Label | None = Field(default=None, description="For `stripe_connect`.")
    bank: Label | None = Field(default=None, description="For `sepa`: the id or name of your bank that pays.")
    iban: Label | None = Field(default=None, description="For `sepa`: the seller's.")
    name: Annotated[ShortText, Field(max_length=140)] | None = Field(
        default=None, description="For `sepa`: the holder's, as the seller's bank has it."
    )

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        needed, optional = _FIELDS[self.type]
        given = self.model_dump(exclude_none=True, exclude={"account", "currency", "type", *optional})
        if missing := [name for name in needed if name not in given]:
            raise ValueError(f"a {self.type} destination needs {' and '.join(missing)}")
        if others := [name for name in given if name not in needed]:
            raise ValueError(f"a {self.type} destination takes no {' or '.join(others)}")
        return self


class DisbursementRequest(Request):
    destination: Label
    amount: Amount | None = Field(default=None, description="By default, all that the wallet holds.")
    reference: ShortText | None = Field(default=None, description="Your own name for it, which the seller may see.")
