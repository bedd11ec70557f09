"""Reading a Connect transfer."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from app.errors import Invalid
from app.providers.facts import Transfer
from app.providers.stripe.fields import Amount, Currency, Id, in_iso_units, read_tag

_Positive = Annotated[Amount, Field(gt=0)]


class _Reversal(BaseModel):
    id: Id
    amount: _Positive


class _Reversals(BaseModel):
    data: list[_Reversal]


class _Transfer(BaseModel):
    id: Id
    amount: _Positive
    amount_reversed: Amount = 0
    currency: Currency
    destination: Id
    metadata: dict[str, str] | None = None
    reversals: _Reversals = _Reversals(data=[])


def lacks_reversals(payload: dict[str, Any]) -> bool:
    """A transfer shows only its latest ten."""
    return isinstance(reversals := payload.get("reversals"), dict) and reversals.get("has_more") is True


def read_transfer(payload: Any) -> Transfer | None:
    try:
        found = _Transfer.model_validate(payload)
        return Transfer(
            reference=found.id,
            amount=in_iso_units(found.amount, found.currency),
            currency=found.currency,
            destination=found.destination,
            tag=read_tag(found.metadata),
            amount_reversed=in_iso_units(found.amount_reversed, found.currency),
            reversals={each.id: in_iso_units(each.amount, found.currency) for each in found.reversals.data[::-1]},
        )
    except (ValidationError, Invalid):
        return None
