"""Stripe's balance transactions, read as the lines of a settlement report."""

import itertools
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BaseModel, Field, StrictInt, ValidationError

from app.errors import Invalid
from app.providers.contract import ProviderUnavailable
from app.providers.lines import MOVEMENT_KINDS, Line, LineKind
from app.providers.stripe import listing
from app.providers.stripe.categories import line_kind
from app.providers.stripe.client import Client
from app.providers.stripe.fields import UNITS, Amount, Currency, Id, read_tag

_OF_CHARGE = (LineKind.CAPTURE, LineKind.CAPTURE_FAILURE)
_OF_REFUND = (LineKind.REFUND, LineKind.REFUND_FAILURE)
_OF_DISPUTE = (LineKind.DISPUTE, LineKind.DISPUTE_REVERSAL)
_YEAR_10000_SECONDS = 253_402_300_800


class _Reversal(BaseModel):
    id: Id
    balance_transaction: Id | None = None


class _Reversals(BaseModel):
    data: list[_Reversal] = []


class _Source(BaseModel):
    """A charge, refund, dispute, transfer or payout, or one of many other objects, of which only the id is certain."""

    id: Id | None = None
    amount: Amount | None = None
    amount_captured: Amount | None = None
    currency: Currency | None = None
    charge: Id | None = None
    payment_intent: Id | None = None
    transfer: Id | None = None
    reversals: _Reversals | None = None
    metadata: dict[str, str] | None = None


class _Transaction(BaseModel):
    id: Id
    created: Annotated[StrictInt, Field(ge=0, lt=_YEAR_10000_SECONDS)]
    reporting_category: Id
    amount: Amount
    fee: Amount
    currency: Currency
    exchange_rate: float | None = None
    source: _Source | Id | None = None


def settled_lines(client: Client, first: datetime, last: datetime | None) -> Iterator[Line]:
    query = {"created": listing.created_between(first, last), "expand": ["data.source"]}
    listed = itertools.chain.from_iterable(listing.pages(client, "balance_transactions", query))
    for number, each in enumerate(listed, start=1):
        try:
            yield _line(number, _Transaction.model_validate(each))
        except (Invalid, ValidationError) as error:
            why = error if isinstance(error, Invalid) else "unreadable reply"
            raise ProviderUnavailable(f"Stripe's {each['id']} cannot be read: {why}") from error


def _line(number: int, transaction: _Transaction) -> Line:
    kind = line_kind(transaction.reporting_category)
    source = transaction.source if isinstance(transaction.source, _Source) else _Source(id=transaction.source)
    amount, currency = _customer_facing(kind, transaction, source)
    tag = read_tag(source.metadata)
    return Line(
        number=number,
        key=transaction.id,
        kind=kind,
        provider_type=transaction.reporting_category,
        occurred_at=datetime.fromtimestamp(transaction.created, UTC),
        amount=UNITS.from_provider(amount, currency),
        currency=currency,
        gross=UNITS.from_provider(transaction.amount, transaction.currency),
        fee=UNITS.from_provider(transaction.fee, transaction.currency),
        settled_currency=transaction.currency,
        reference=_reference(kind, transaction, source),
        payment_reference=_transfer(source) if kind is LineKind.DISBURSEMENT_RETURN else source.payment_intent,
        # The source of a charge's failure, or of its uncaptured part, is a refund.
        charge_reference=source.charge or (source.id if kind in _OF_CHARGE else None),
        installation=tag.installation if tag else None,
        payment_id=tag.payment_id if tag else None,
        # A charge's tag names the operation that made its intent, not the one that moved this money.
        operation_id=tag.operation_id if tag and kind in _OF_REFUND else None,
    )


def _customer_facing(kind: LineKind, transaction: _Transaction, source: _Source) -> tuple[int, str]:
    amount = source.amount_captured or source.amount
    if kind not in MOVEMENT_KINDS or amount is None or source.currency is None:
        return transaction.amount, transaction.currency
    if source.currency == transaction.currency:
        return transaction.amount, transaction.currency
    if source.amount and (rate := transaction.exchange_rate):
        # An old API version shows a partial capture as the whole amount, and takes the rest back in another line.
        amount = min(amount, source.amount, key=lambda each: abs(each * rate - abs(transaction.amount)))
    return -amount if transaction.amount < 0 else amount, source.currency


def _reference(kind: LineKind, transaction: _Transaction, source: _Source) -> str | None:
    if kind in _OF_CHARGE:
        return source.payment_intent
    if kind is LineKind.DISBURSEMENT_RETURN and source.id == _transfer(source):
        listed = source.reversals.data if source.reversals else []
        return next((each.id for each in listed if each.balance_transaction == transaction.id), None)
    return transaction.id if kind in _OF_DISPUTE else source.id


def _transfer(source: _Source) -> str | None:
    """The source of a reversal's line is either the reversal or its transfer."""
    return source.id if (source.id or "").startswith("tr_") else source.transfer
