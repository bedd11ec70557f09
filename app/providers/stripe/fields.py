"""What Stripe's objects have in common: units, ids, our tag, errors and payment methods."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, StrictInt

from app import money
from app.errors import Invalid
from app.providers.facts import Failure, Method, Tag, failure, method_of
from app.providers.storable import Text
from app.providers.stripe.declines import advice_for
from app.providers.units import Units

UNITS = Units(
    "Stripe",
    exponents={"ISK": 2, "MGA": 0},
    unsupported=frozenset({"UGX", "IQD", "LYD", "CLF", "UYI", "UYW"}),
    steps=dict.fromkeys(("BHD", "JOD", "KWD", "OMR", "TND"), 10),
)

Id = Annotated[str, Field(pattern=r"^[!-~]{1,255}$")]
Currency = Annotated[str, AfterValidator(str.upper)]
Amount = Annotated[StrictInt, Field(gt=-(2**63), lt=2**63)]


def tag_metadata(tag: Tag) -> dict[str, str | None]:
    return {
        "payonce_installation": tag.installation,
        "payonce_payment": tag.payment_id,
        "payonce_operation": tag.operation_id,
    }


def read_tag(metadata: dict[str, str] | None) -> Tag | None:
    found = {name: value for name, value in (metadata or {}).items() if value.isprintable()}
    if "payonce_installation" not in found or "payonce_payment" not in found:
        return None
    return Tag(found["payonce_installation"], found["payonce_payment"], found.get("payonce_operation"))


def in_iso_units(amount: int, currency: str) -> int:
    if (ours := UNITS.from_provider(amount, currency)) > money.MAX_AMOUNT:
        raise Invalid("unsupported_amount", f"{amount} is more than any payment can be.")
    return ours


class _Shown(BaseModel):
    brand: Text | None = None
    last4: Text | None = None
    exp_month: int | None = None
    exp_year: int | None = None


class PaymentMethod(BaseModel):
    id: Text | None = None
    type: Text | None = None
    card: _Shown | None = None
    sepa_debit: _Shown | None = None
    us_bank_account: _Shown | None = None

    @property
    def shown(self) -> Method | None:
        details = self.card or self.sepa_debit or self.us_bank_account or _Shown()
        return method_of(self.type, **details.model_dump()) if self.type else None


class Error(BaseModel):
    type: Text | None = None
    code: Text | None = None
    decline_code: Text | None = None
    advice_code: Text | None = None
    message: Text | None = None
    param: Text | None = None
    payment_method: PaymentMethod | Text | None = None
    payment_intent: Any = None
    setup_intent: Any = None

    def as_failure(self) -> Failure:
        advice = advice_for(self.decline_code or self.code, self.advice_code)
        if self.type == "invalid_request_error" and self.param in ("payment_method", "confirmation_token"):
            advice = "update_method"
        return failure(self.code or self.type or "refused", self.message or "Refused.", self.decline_code, advice)
