"""Reading PayPal's objects. One answer can take several calls, which share a deadline."""

from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from app.providers.contract import Answered, Done, Kind, NotFound, NotSent, Order, Refused, Unknown
from app.providers.facts import MethodNews, PaymentFact, Prompt, ProviderFact, Reported
from app.providers.paypal import calls
from app.providers.paypal.client import Client
from app.providers.paypal.disputes import Dispute
from app.providers.paypal.fields import read_tag
from app.providers.paypal.orders import OrderObject, Transaction, order_around, order_fact, refund_fact, rejection
from app.providers.paypal.vault import PaymentToken, SetupToken

Model = TypeVar("Model", bound=BaseModel)

_PATHS = {"captures": calls.CAPTURES, "authorizations": calls.HOLDS}
# Such a hold does not say what became of its capture.
_USED_HOLD = ("CAPTURED", "PARTIALLY_CAPTURED")


class Unread(Exception):
    def __init__(self, outcome: NotSent | Unknown | NotFound) -> None:
        self.outcome = outcome


class Missing(Unread):
    def __init__(self) -> None:
        super().__init__(NotFound())


def parsed(model: type[Model], reply: object) -> Model:
    try:
        return model.model_validate(reply)
    except ValidationError:
        raise Unread(Unknown("unreadable reply")) from None


class Reader:
    """Each method raises `Unread` if it cannot give its answer."""

    def __init__(self, client: Client) -> None:
        self._client, self.deadline = client, client.deadline()

    def order(self, order_id: str | None) -> OrderObject:
        return self._get(OrderObject, calls.ORDERS, order_id)

    def look_up(self, order: Order) -> Answered | Done:
        if order.kind is Kind.READ_METHOD:
            token = self._get(PaymentToken, calls.PAYMENT_TOKENS, order.payment_method)
            if order.customer not in (None, token.customer.id):
                raise Missing
            return Done(method=token.shown)
        if order.is_setup:
            return Answered(self._get(SetupToken, calls.SETUP_TOKENS, order.page_reference).fact())
        return Answered(self._our_refund(order) if order.kind is Kind.REFUND else self._our_payment(order))

    def prompted(self, prompt: Prompt) -> ProviderFact | MethodNews | None:
        match prompt.kind:
            case "order":
                return self._approved(prompt.reference)
            case "refund":
                return self._refund(prompt.reference)
            case "dispute":
                return self._dispute(prompt.reference)
            case "token":
                return self._removal(prompt.reference)
        return self._transaction(prompt.kind, prompt.reference)

    def _our_payment(self, order: Order) -> ProviderFact:
        try:
            found = self.order(order.payment_reference)
        except Missing:
            # PayPal does not say how long a paid order can be read.
            collection = "captures" if order.charge_reference else "authorizations"
            only = self._get(Transaction, _PATHS[collection], order.charge_reference or order.hold_reference)
            if only.status in _USED_HOLD:
                raise
            found = order_around(order.payment_reference, collection, only)
        ours = [each for each in found.payments.captures if each.invoice_id == order.tag.operation_id]
        rejected = rejection(found, ours[-1]) if ours and order.kind is Kind.CAPTURE else None
        return rejected or order_fact(found, hosted=order.hosted)

    def _our_refund(self, order: Order) -> ProviderFact:
        """Refunds cannot be searched, but the order lists them."""
        if order.refund_reference:
            return refund_fact(self._get(Transaction, calls.REFUNDS, order.refund_reference), order.payment_reference)
        for refund in self.order(order.payment_reference).payments.refunds:
            if refund.invoice_id == order.tag.operation_id:
                return refund_fact(refund, order.payment_reference)
        raise Missing

    def _approved(self, order_id: str) -> ProviderFact | None:
        """An order that has lapsed is never coming back, and one that waits for its shopper is no news."""
        try:
            fact = order_fact(self.order(order_id), hosted=True)
        except Missing:
            return None
        return None if isinstance(fact, PaymentFact) and fact.status is Reported.REQUIRES_ACTION else fact

    def _transaction(self, collection: str, reference: str) -> ProviderFact | None:
        """It never reads as agreed, or the news of one declined charge would start the next."""
        newest = self._get(Transaction, _PATHS[collection], reference)
        if newest.status in _USED_HOLD:
            return None
        order = order_around(newest.order_id, collection, newest)
        with suppress(Missing):
            order = self.order(newest.order_id).including(collection, newest)
        return (rejection(order, newest) if collection == "captures" else None) or order_fact(order, hosted=False)

    def _refund(self, reference: str) -> ProviderFact:
        refund = self._get(Transaction, calls.REFUNDS, reference)
        with suppress(Missing):
            capture = self._get(Transaction, calls.CAPTURES, refund.parent_in("captures"))
            return refund_fact(refund, capture.order_id, read_tag(capture.custom_id))
        return refund_fact(refund, None)

    def _dispute(self, reference: str) -> ProviderFact:
        dispute = self._get(Dispute, calls.DISPUTES, reference)
        disputed = dispute.disputed_transactions[0]
        with suppress(Missing):
            capture = self._get(Transaction, calls.CAPTURES, disputed.seller_transaction_id)
            return dispute.fact(capture.order_id, read_tag(capture.custom_id))
        return dispute.fact(None, read_tag(disputed.custom))

    def _removal(self, token: str) -> MethodNews | None:
        try:
            self._get(PaymentToken, calls.PAYMENT_TOKENS, token)
        except Missing:
            return MethodNews(token, removed=True)
        return None

    def _get(self, model: type[Model], collection: str, reference: str | None) -> Model:
        if reference is None:
            raise Missing
        match reply := self._client.call("GET", calls.path_of(collection, reference), deadline=self.deadline):
            case dict():
                return parsed(model, reply)
            case NotFound():
                raise Missing
            case Refused() if model is PaymentToken:
                raise Missing  # PayPal answers 403 to a token that is not this account's.
            case Refused(failure=why):
                is_forbidden = why["code"] in ("permission_denied", "not_authorized")
                raise Unread(NotSent(f"the read was refused: {why['code']}", bad_credentials=is_forbidden))
            case _:
                raise Unread(reply)
