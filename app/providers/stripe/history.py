"""Reading the payments that an account took before it had Payonce."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, ValidationError

from app.providers import storable
from app.providers.facts import PastPayment, PaymentFact, Puzzle, Reported, Unfit
from app.providers.storable import Text, Time
from app.providers.stripe import listing
from app.providers.stripe.client import Client
from app.providers.stripe.fields import Id
from app.providers.stripe.objects import is_release, read_fact

_EXPANDED = ["data.payment_method", "data.latest_charge.balance_transaction", "data.latest_charge.refunds"]

_Lister = Callable[[str, dict[str, Any]], list[dict[str, Any]]]


class _Dated(BaseModel):
    id: Id
    created: Time
    balance_transactions: list["_Dated"] = []


class _Charge(_Dated):
    balance_transaction: _Dated | None = None
    disputed: bool
    refunds: listing.Page


class _Intent(_Dated):
    customer: Id | None = None
    description: Text | None = None
    metadata: dict[Text, Text] = {}
    latest_charge: _Charge


def past_payments(
    client: Client, first: datetime, last: datetime | None, pace: Callable[[], None]
) -> Iterator[list[PastPayment | Unfit]]:
    def whole_list(collection: str, query: dict[str, Any]) -> list[dict[str, Any]]:
        return [each for page in listing.pages(client, collection, query, pace) for each in page]

    query = {"created": listing.created_between(first, last), "expand": _EXPANDED}
    for page in listing.pages(client, "payment_intents", query, pace):
        yield [_past_payment(each, whole_list) for each in page]


def _past_payment(listed: dict[str, Any], whole_list: _Lister) -> PastPayment | Unfit:
    read_at, reference = datetime.now(UTC), storable.text(str(listed.get("id")))
    if not isinstance(paid := read_fact(listed), PaymentFact):
        return Unfit(reference, "unreadable")
    if paid.tag:
        return Unfit(reference, "made_by_payonce")
    if paid.status is not Reported.CAPTURED:
        return Unfit(reference, "not_paid")
    try:
        intent = _Intent.model_validate(listed)
        later = _refunds_and_disputes(intent, whole_list, in_part=paid.amount_captured != paid.amount)
        dated = [_Dated.model_validate(each) for each in later]
    except ValidationError:
        return Unfit(reference, "unreadable")
    facts = [fact for each in later if (fact := read_fact(each, read_at)) and not isinstance(fact, Puzzle)]
    if len(facts) < len(later):
        return Unfit(reference, "unreadable")

    charge = intent.latest_charge
    dates = {each.id: each.created for one in dated for each in (one, *one.balance_transactions)}
    return PastPayment(
        # An overcapture takes more than was asked for.
        paid=replace(paid, amount=max(paid.amount or 0, paid.amount_captured)),
        later=tuple(facts),
        dates=dates | {intent.id: (charge.balance_transaction or charge).created},
        created_at=intent.created,
        customer=intent.customer,
        description=intent.description,
        metadata=intent.metadata,
    )


def _refunds_and_disputes(intent: _Intent, whole_list: _Lister, *, in_part: bool) -> list[dict[str, Any]]:
    """Oldest first. Most payments need no further call."""
    charge, its = intent.latest_charge, {"payment_intent": intent.id}
    refunds = [dict(each) for each in charge.refunds.data]
    if charge.refunds.has_more or (refunds and in_part):
        listed = whole_list("refunds", its | {"expand": ["data.balance_transaction"]})
        refunds = [each for each in listed if not is_release(each)]
    return [*refunds[::-1], *(whole_list("disputes", its)[::-1] if charge.disputed else ())]
