"""Saving a PayPal account. The shopper approves a set-up token, which we then swap for a payment token."""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from app.providers.facts import Method, PaymentFact, Reported, method_of
from app.providers.paypal.fields import Id, Linked, Word
from app.providers.paypal.orders import redirect_to


class SetupToken(Linked):
    id: Id
    status: Word = "CREATED"

    def fact(self) -> PaymentFact:
        """Once it is swapped, only the reply to the swap names the payment token."""
        fact = PaymentFact(payment_reference=self.id, page_reference=self.id, status=Reported.PROCESSING)
        if self.status == "APPROVED":
            return replace(fact, status=Reported.AGREED)
        if self.status in ("CREATED", "PAYER_ACTION_REQUIRED") and self.approval_url:
            return replace(fact, status=Reported.REQUIRES_ACTION, next_action=redirect_to(self.approval_url))
        return fact


class _Customer(BaseModel):
    id: str | None = None


class PaymentToken(BaseModel):
    id: Id
    customer: _Customer = _Customer()
    payment_source: dict[Word, Any] = {}

    @property
    def shown(self) -> Method:
        """The account's e-mail address is a personal detail, so only the type is kept."""
        return method_of(next(iter(self.payment_source), "paypal"))

    def fact(self, setup_token: str) -> PaymentFact:
        return PaymentFact(
            payment_reference=setup_token,
            page_reference=setup_token,
            status=Reported.AUTHORISED,
            saved_payment_method=self.id,
            method=self.shown,
        )
