"""Destinations and disbursements as merchants see them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from app.disbursements.rules.model import Destination, Disbursement, Status
from app.providers.facts import Failure


class DestinationView(BaseModel, title="Destination"):
    id: str
    status: Literal["active", "removed"]
    version: int
    account: str
    currency: str
    type: Literal["stripe_connect", "sepa"]
    provider: str | None
    connected_account: str | None
    bank: str | None
    iban: str | None = Field(description="This and `name` are null in events.")
    name: str | None
    created_at: datetime


class DisbursementView(BaseModel, title="Disbursement"):
    id: str
    status: Status = Field(description="One that is `paid` can still be `returned`.")
    version: int
    destination: str
    account: str
    amount: int
    amount_returned: int
    currency: str
    reference: str | None
    provider_reference: str | None
    file_id: str | None
    failure: Failure | None
    vouched_for: bool = Field(description="Its status rests on a person's word, which later evidence may correct.")
    created_at: datetime


def of_destination(found: Destination) -> DestinationView:
    derived = {"provider": found.provider_id, "bank": found.bank_id, "version": 1 if found.status == "active" else 2}
    return DestinationView.model_validate(vars(found) | derived)


def of_disbursement(found: Disbursement) -> DisbursementView:
    return DisbursementView.model_validate(vars(found) | {"destination": found.destination_id})
