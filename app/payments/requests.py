"""What a merchant may ask for."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from app.customers.requests import Address, ProviderCustomer, Token, WayIn
from app.fields import Amount, CurrencyCode, Email, FreeText, Label, Metadata, Request, ShortText
from app.payments.rules.splits import Division


def _not_our_tag(metadata: dict[str, str]) -> dict[str, str]:
    if any(key.lower().startswith("payonce") or not value for key, value in metadata.items()):
        raise ValueError("cannot have an empty value, or a key that starts with payonce")
    return metadata


ProviderMetadata = Annotated[Metadata, AfterValidator(_not_our_tag)]


class Shipping(Request):
    name: ShortText
    address: Address
    phone: ShortText | None = None
    carrier: ShortText | None = None
    tracking_number: Label | None = None


class Fallback(Request):
    """Another provider account, and what to charge there. For a hosted payment, the account alone."""

    provider: Label | None = Field(default=None, description="A provider account's id or name.")
    payment_method: Token | None = Field(default=None, description="That provider's token.")
    customer: ProviderCustomer | None = Field(default=None, description="That provider's id for the customer.")
    payment_method_id: Label | None = Field(default=None, description="A saved method of the same customer.")


class PaymentRequest(Division, WayIn):
    amount: Amount
    currency: CurrencyCode
    save_payment_method: bool = Field(default=False, description="Keep the method for later. Needs a customer.")
    capture: Literal["automatic", "manual"] = "automatic"
    off_session: bool = Field(default=False, description="The customer is away. Waiting shoppers go first.")
    reference: Label | None = Field(default=None, description="Your own name for the payment, such as an order.")
    unique_reference: Label | bool | None = Field(
        default=None, description="Text that at most one live or paid payment may have, or `true` to mean `reference`."
    )
    description: FreeText | None = None
    statement_descriptor: ShortText | None = Field(default=None, description="For the shopper's bank statement.")
    receipt_email: Email | None = None
    shipping: Shipping | None = None
    provider_metadata: ProviderMetadata | None = Field(default=None, description="Shown in the provider's dashboard.")
    disputes_borne_by: Literal["platform", "recipients"] = Field(
        default="platform", description="`recipients` give back their shares of a dispute, as they do of a refund."
    )
    fallbacks: list[Fallback] | None = Field(
        default=None, max_length=3, description="Tried in order, each only if the account before cannot be reached."
    )

    def as_asked_of(self, fallback: Fallback, customer_id: str | None) -> Self:
        spent = dict.fromkeys(set(self.ways_in) - {"checkout"})
        return self.model_copy(update=spent | dict(fallback) | {"customer_id": customer_id})

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.unique_reference is True and self.reference is None:
            raise ValueError("unique_reference: true needs a reference")
        if self.save_payment_method and not (self.customer or self.customer_id):
            raise ValueError("save_payment_method needs a customer_id or a customer to save it for")
        if self.off_session and (self.checkout or self.confirmation_token or self.form_data):
            raise ValueError(f"off_session cannot go with {self.ways_in[0]}, which needs the shopper")
        for number, each in enumerate(self.fallbacks or ()):
            ways_in = [way for way in (self.checkout, each.payment_method, each.payment_method_id) if way]
            if len(ways_in) != 1 or not (each.provider or each.payment_method_id):
                needs = (
                    "a provider alone" if self.checkout else "a provider and its payment_method, or a payment_method_id"
                )
                raise ValueError(f"fallbacks.{number} needs {needs}")
        return self


class CaptureRequest(Division):
    amount: Amount | None = Field(default=None, description="Less than was authorised releases the rest.")


class CancelRequest(Request):
    pass


class RedactRequest(Request):
    pass


class RefreshRequest(Request):
    details: dict[Label, Annotated[str, Field(max_length=20_000)]] | None = Field(
        default=None, max_length=20, description="What the provider gave the returning shopper, if anything."
    )


class RefundRequest(Request):
    amount: Amount | None = Field(default=None, description="By default, all that is left.")
    reason: FreeText | None = None
    funded_by: Label | None = Field(
        default=None, description="An account that pays for it all, in place of the recipients."
    )
    metadata: Metadata = Field(default={})
    provider_metadata: ProviderMetadata | None = None
