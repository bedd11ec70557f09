"""Orders, and the holds, captures and refunds in them, as facts."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from app.providers.facts import (
    NextAction,
    PaymentFact,
    Puzzle,
    RefundFact,
    Rejection,
    Reported,
    Tag,
    failure,
    method_of,
)
from app.providers.paypal.fields import Id, Linked, Money, Word, read_tag
from app.providers.paypal.refusals import declined
from app.providers.storable import Time

_TAKEN = ("COMPLETED", "PARTIALLY_REFUNDED", "REFUNDED")
_NOT_TAKEN = ("DECLINED", "DENIED", "FAILED")
_HOLDS = {
    "CREATED": Reported.AUTHORISED,
    "PENDING": Reported.PROCESSING,
    "DENIED": Reported.FAILED,
    "VOIDED": Reported.CANCELLED,
    "EXPIRED": Reported.EXPIRED,
}
_UNPAID = ("CREATED", "SAVED", "PAYER_ACTION_REQUIRED", "APPROVED")
_REFUNDS: dict[str, Literal["pending", "succeeded", "failed"]] = {
    "PENDING": "pending",
    "COMPLETED": "succeeded",
    "FAILED": "failed",
    "CANCELLED": "failed",
}


class _RelatedIds(BaseModel):
    order_id: Id | None = None


class _Supplement(BaseModel):
    related_ids: _RelatedIds = _RelatedIds()


class Transaction(Linked):
    """A hold, a capture or a refund."""

    id: Id
    status: Word
    amount: Money
    invoice_id: str | None = None
    custom_id: str | None = None
    update_time: Time | None = None
    expiration_time: Time | None = None
    supplementary_data: _Supplement = _Supplement()

    @property
    def order_id(self) -> str | None:
        return self.supplementary_data.related_ids.order_id or self.parent_in("orders")


class Payments(BaseModel):
    authorizations: list[Transaction] = []
    captures: list[Transaction] = []
    refunds: list[Transaction] = []


class Unit(BaseModel):
    amount: Money | None = None
    custom_id: str | None = None
    payments: Payments = Payments()


class _Vault(BaseModel):
    id: Id | None = None


class _Attributes(BaseModel):
    vault: _Vault = _Vault()


class _Source(BaseModel):
    attributes: _Attributes = _Attributes()


class OrderObject(Linked):
    id: Id | None
    status: Word
    purchase_units: list[Unit] = Field(default=[Unit()], min_length=1)
    payment_source: dict[Word, _Source] = Field(default={})

    @property
    def payments(self) -> Payments:
        return self.purchase_units[0].payments

    @property
    def tag(self) -> Tag | None:
        """The reply to a capture has it on the capture alone."""
        of_parts = [each.custom_id for each in (*self.payments.captures, *self.payments.authorizations)]
        return next(filter(None, map(read_tag, (self.purchase_units[0].custom_id, *of_parts))), None)

    def including(self, collection: str, newer: Transaction) -> "OrderObject":
        """An order can lag behind its own hold or capture."""
        known = {each.id: each for each in (*getattr(self.payments, collection), newer)}
        payments = self.payments.model_copy(update={collection: list(known.values())})
        unit = self.purchase_units[0].model_copy(update={"payments": payments})
        return self.model_copy(update={"purchase_units": [unit]})


def order_around(order_id: str | None, collection: str, only: Transaction) -> OrderObject:
    """For when the order itself is not at hand."""
    return OrderObject(id=order_id, status="COMPLETED").including(collection, only)


def order_fact(order: OrderObject, *, hosted: bool) -> PaymentFact | Puzzle:
    """A completed order proves nothing. Its capture decides, or else its hold."""
    amount, holds = order.purchase_units[0].amount, order.payments.authorizations
    source = next(iter(order.payment_source), None)
    fact = PaymentFact(
        payment_reference=order.id,
        page_reference=order.id,
        tag=order.tag,
        status=Reported.PREPARED,
        amount=amount.minor if amount else None,
        currency=amount.currency_code if amount else None,
        hold_reference=holds[-1].id if holds else None,
        method=method_of(source) if source else None,
        saved_payment_method=order.payment_source[source].attributes.vault.id if source else None,
    )
    if live := [each for each in order.payments.captures if each.status not in _NOT_TAKEN]:
        return _captured(fact, live)
    if holds and holds[-1].status in _HOLDS and not (order.status in _UNPAID and holds[-1].status == "DENIED"):
        return _held(fact, holds[-1])
    if order.status in _UNPAID:
        return _unpaid(fact, order) if hosted else fact
    if order.payments.captures:
        why = declined(f"CAPTURE_{order.payments.captures[-1].status}", "PayPal did not take the money.")
        return replace(fact, status=Reported.FAILED, failure=why)
    if order.status == "VOIDED":
        return replace(fact, status=Reported.CANCELLED)
    return _puzzle(fact, f"an order as {order.status}, with no capture or hold that says what became of it")


def rejection(order: OrderObject, capture: Transaction) -> Rejection | None:
    """If this capture of a hold was declined, and the hold can still be captured or cancelled."""
    if capture.status not in _NOT_TAKEN or not any(each.status == "CREATED" for each in order.payments.authorizations):
        return None
    tag = order.tag and replace(order.tag, operation_id=capture.invoice_id or capture.id)
    why = declined(f"CAPTURE_{capture.status}", "PayPal declined the capture.")
    return Rejection(payment_reference=order.id, tag=tag, of="capture", failure=why)


def refund_fact(refund: Transaction, order_id: str | None, order_tag: Tag | None = None) -> RefundFact | Puzzle:
    """One that was made in the dashboard can inherit the order's tag, and then names no operation of its own."""
    tag = read_tag(refund.custom_id) or order_tag
    if tag and tag.operation_id != refund.invoice_id:
        tag = replace(tag, operation_id=None)
    if refund.status not in _REFUNDS or refund.amount.minor <= 0:
        detail = f"PayPal reports the refund {refund.id} as {refund.status}, for {refund.amount.value}."
        return Puzzle(payment_reference=order_id, tag=tag, detail=detail)
    status = _REFUNDS[refund.status]
    return RefundFact(
        payment_reference=order_id,
        tag=tag,
        reference=refund.id,
        status=status,
        amount=refund.amount.minor,
        currency=refund.amount.currency_code,
        failure=failure("refund_failed", f"PayPal reports it as {refund.status}.") if status == "failed" else None,
    )


def redirect_to(url: str) -> NextAction:
    return {"type": "redirect", "url": url, "client_secret": None}


def _captured(fact: PaymentFact, captures: list[Transaction]) -> PaymentFact | Puzzle:
    """Only the dashboard can capture a hold twice. The sum then differs from ours, which opens a case."""
    if taken := [each for each in captures if each.status in _TAKEN]:
        fact = replace(fact, status=Reported.CAPTURED, amount_captured=sum(each.amount.minor for each in taken))
    elif all(each.status == "PENDING" for each in captures):
        fact = replace(fact, status=Reported.PROCESSING)
    else:
        return _puzzle(fact, f"a capture as {' and '.join(each.status for each in captures)}")
    first = (taken or captures)[0]
    return replace(fact, charge_reference=first.id, currency=first.amount.currency_code)


def _held(fact: PaymentFact, hold: Transaction) -> PaymentFact:
    status, lapses_at = _HOLDS[hold.status], hold.expiration_time
    # PayPal voids a hold that lapses.
    if status is Reported.CANCELLED and lapses_at and lapses_at <= (hold.update_time or datetime.now(UTC)):
        status = Reported.EXPIRED
    return replace(
        fact,
        status=status,
        amount=hold.amount.minor,
        currency=hold.amount.currency_code,
        capture_before=lapses_at,
        failure=declined("AUTHORIZATION_DENIED", "PayPal denied the hold.") if status is Reported.FAILED else None,
    )


def _unpaid(fact: PaymentFact, order: OrderObject) -> PaymentFact:
    if order.status == "APPROVED":
        return replace(fact, status=Reported.AGREED)
    if url := order.approval_url:
        return replace(fact, status=Reported.REQUIRES_ACTION, next_action=redirect_to(url))
    return fact


def _puzzle(fact: PaymentFact, what: str) -> Puzzle:
    return Puzzle(payment_reference=fact.payment_reference, tag=fact.tag, detail=f"PayPal reports {what}.")
