"""Reading payment intents, set-up intents, and the hosted pages that make them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from app.frozen import replace
from app.providers.facts import NextAction, PaymentFact, Reported
from app.providers.storable import Text, Time
from app.providers.stripe.fields import Amount, Currency, Error, Id, PaymentMethod, in_iso_units, read_tag

_STATUSES = {
    "requires_payment_method": Reported.PREPARED,
    "requires_confirmation": Reported.PREPARED,
    "requires_action": Reported.REQUIRES_ACTION,
    "processing": Reported.PROCESSING,
    "requires_capture": Reported.AUTHORISED,
    "succeeded": Reported.CAPTURED,
    "canceled": Reported.CANCELLED,
}
_SUBMITTED = (Reported.PROCESSING, Reported.AUTHORISED, Reported.CAPTURED)


class _Card(BaseModel):
    capture_before: Time | None = None


class _Redirected(BaseModel):
    generated_sepa_debit: Id | None = None


class _MethodDetails(BaseModel):
    card: _Card | None = None
    ideal: _Redirected | None = None
    bancontact: _Redirected | None = None


class _Try(BaseModel):
    """A charge, or a set-up's attempt."""

    id: Id
    payment_method_details: _MethodDetails | None = None


class _Redirect(BaseModel):
    url: Text | None = None


class _Action(BaseModel):
    redirect_to_url: _Redirect | None = None


class _AnyIntent(BaseModel):
    id: Id
    status: str
    metadata: dict[str, Text] | None = None
    next_action: _Action | None = None
    client_secret: Text | None = None
    payment_method: PaymentMethod | Text | None = None

    def _fact(self, latest: _Try | str | None, error: Error | None, *, saves: bool) -> PaymentFact | None:
        if (status := _STATUSES.get(self.status)) is None:
            return None
        # Stripe has no failed status: a declined intent goes back to wanting a payment method.
        if self.status == "requires_payment_method" and (error or latest):
            status = Reported.DECLINED
        named = self.payment_method or (error.payment_method if error else None)
        used = named if isinstance(named, PaymentMethod) else PaymentMethod(id=named)
        # A method that redirects works once. What is saved is the debit that Stripe makes from it.
        once = _details(latest).ideal or _details(latest).bancontact
        return PaymentFact(
            payment_reference=self.id,
            tag=read_tag(self.metadata),
            status=status,
            payment_method=used.id,
            method=used.shown,
            saved_payment_method=(once.generated_sepa_debit if once else used.id) if saves else None,
            failure=error.as_failure() if error else None,
            next_action=self._next_action() if status is Reported.REQUIRES_ACTION else None,
        )

    def _next_action(self) -> NextAction:
        redirect = self.next_action.redirect_to_url if self.next_action else None
        if redirect:
            return {"type": "redirect", "url": redirect.url, "client_secret": self.client_secret}
        return {"type": "sdk", "url": None, "client_secret": self.client_secret}


class Intent(_AnyIntent):
    object: Literal["payment_intent"]
    amount: Annotated[Amount, Field(gt=0)]
    currency: Currency
    amount_received: Amount | None = None
    latest_charge: _Try | Id | None = None
    last_payment_error: Error | None = None
    cancellation_reason: str | None = None
    setup_future_usage: str | None = None

    def fact(self, reported_at: datetime) -> PaymentFact | None:
        charge = self.latest_charge
        if (fact := self._fact(charge, self.last_payment_error, saves=bool(self.setup_future_usage))) is None:
            return None
        lapsed = fact.status is Reported.CANCELLED and self.cancellation_reason in ("automatic", "expired")
        received = self.amount if self.amount_received is None else self.amount_received
        return replace(
            fact,
            status=Reported.EXPIRED if lapsed else fact.status,
            currency=self.currency,
            amount=in_iso_units(self.amount, self.currency),
            amount_captured=in_iso_units(received, self.currency) if fact.status is Reported.CAPTURED else 0,
            charge_reference=charge.id if isinstance(charge, _Try) else charge,
            capture_before=(_details(charge).card or _Card()).capture_before,
        )


class SetupIntent(_AnyIntent):
    object: Literal["setup_intent"]
    latest_attempt: _Try | Id | None = None
    last_setup_error: Error | None = None

    def fact(self, reported_at: datetime) -> PaymentFact | None:
        fact = self._fact(self.latest_attempt, self.last_setup_error, saves=True)
        return replace(fact, status=Reported.AUTHORISED) if fact and fact.status is Reported.CAPTURED else fact


class Page(BaseModel):
    """A Checkout Session, with its intent expanded. A payment's has none until the shopper first submits."""

    object: Literal["checkout.session"]
    id: Id
    status: str
    metadata: dict[str, Text] | None = None
    url: Text | None = None
    payment_intent: Intent | None = None
    setup_intent: SetupIntent | Id | None = None  # The reply that makes the page has only its id.

    def fact(self, reported_at: datetime) -> PaymentFact | None:
        intent = self.payment_intent or self.setup_intent
        tried = intent.fact(reported_at) if isinstance(intent, Intent | SetupIntent) else None
        is_new = self.status == "open" and isinstance(intent, str)
        if self.status not in ("open", "complete", "expired") or (intent and not (tried or is_new)):
            return None
        fact = self._with(tried)
        return fact and replace(fact, page_reference=self.id, tag=read_tag(self.metadata))

    def _with(self, tried: PaymentFact | None) -> PaymentFact | None:
        waiting = PaymentFact(payment_reference=None, status=Reported.REQUIRES_ACTION)
        # A try that fails while the page is still open can be followed by another.
        if tried and tried.status in _SUBMITTED and (self.status, tried.status) != ("open", Reported.PROCESSING):
            return tried
        if self.status == "open":
            return replace(waiting, next_action={"type": "redirect", "url": self.url, "client_secret": None})
        if self.status == "complete":
            # Nobody can confirm its intent again, so a debit's failure is final.
            return tried and (replace(tried, status=Reported.FAILED) if tried.status is Reported.DECLINED else tried)
        if tried and tried.status is Reported.REQUIRES_ACTION:
            # The shopper is at their bank, and Stripe does not promise that closing the page stops them.
            return waiting
        return replace(tried or waiting, status=Reported.EXPIRED)


def _details(latest: _Try | str | None) -> _MethodDetails:
    return (latest.payment_method_details if isinstance(latest, _Try) else None) or _MethodDetails()
