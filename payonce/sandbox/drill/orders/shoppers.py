"""Orders that wait for a shopper: on a hosted page, in a challenge, or for a bank debit."""

from datetime import UTC, datetime, timedelta
from functools import partial

from payonce.sandbox.drill.orders.order import Order, at_once
from payonce.sandbox.drill.plan import ADYEN, PAYPAL, STRIPE

RETURN_URL = "https://shop.example/back"
PAGE_SECONDS = 6


def pay_on_page(order: Order) -> None:
    """At Stripe a first card may be declined. Some shoppers never come back, and some pay in a second tab too."""
    if page := _open_page(order):
        if order.provider == STRIPE and order.dice.random() < 0.3:
            order.stage("pay_on_page", page, "pm_card_chargeDeclined")
        for _ in range(order.dice.choice([1, 1, 2])):
            order.stage("pay_on_page", page)
        if order.dice.random() < 0.7:
            order.refresh()
        order.outcome("requires_action")


def dawdle_past_cancel(order: Order) -> None:
    """The shopper pays just as the merchant cancels, or once the merchant has been told that it is over."""
    if page := _open_page(order):
        if order.dice.random() < 0.5:
            at_once(order.cancel, partial(_pay_after, order, page, order.dice.uniform(0, 1)))
        else:
            order.cancel()
            order.outcome("requires_action")
            _pay_after(order, page, 0)


def dawdle_past_expiry(order: Order) -> None:
    """Until some time between just before its expiry and the sweep after that."""
    expires_at = datetime.now(UTC) + timedelta(seconds=PAGE_SECONDS)
    if page := _open_page(order, expires_at=expires_at):
        _pay_after(order, page, (expires_at - datetime.now(UTC)).total_seconds() + order.dice.uniform(-2, 5))
    elif not order.is_made:
        # Its time was up before its request got through, so the shopper starts again.
        order.key = order.terms["reference"] = f"{order.key}-again"
        order.pay()


def meet_a_challenge(order: Order) -> None:
    order.only_at(STRIPE, ADYEN)
    challenged = order.create(payment_method="pm_card_authenticationRequired", return_url=RETURN_URL)
    if challenged and order.shopper_finds("requires_action"):
        brought_back = order.stage("authenticate", order.name_at_provider, order.dice.random() < 0.8)
        if order.dice.random() < 0.8:
            order.refresh(**{"details": {"redirectResult": brought_back}} if brought_back else {})
        order.outcome("requires_action")


def pay_by_debit(order: Order) -> None:
    """It arrives or fails later. PayPal's is an eCheck."""
    way_in: dict[str, object] = {"payment_method": "pm_sandbox_processing"}
    if order.provider == STRIPE:
        way_in = {"confirmation_token": order.control.confirmation_token("pm_sandbox_sepaDebit")}
    elif order.provider == ADYEN:
        way_in = {"adyen_component_data": order.control.component_data("pm_sandbox_sepaDebit")}
    terms = {"payment_method": None, "currency": "EUR", "return_url": RETURN_URL} | way_in
    if not order.create(**terms):
        return
    arrives = order.dice.random() < 0.75
    if order.shopper_finds("processing"):
        order.stage("finish_processing", order.name_at_provider, arrives)
    elif order.provider == ADYEN:
        # A debit that the provider took on runs its course, whether or not Payonce has heard of it.
        order.stage_unless_late("finish_processing", order.name_at_provider, arrives)


def _open_page(order: Order, **terms: object) -> str | None:
    order.only_at(STRIPE, PAYPAL)
    made = order.create(checkout="hosted", return_url=RETURN_URL, payment_method=None, customer=None, **terms)
    action = order.payment.next_action if made and order.shopper_finds("requires_action") else None
    return action.url if action else None


def _pay_after(order: Order, page: str, seconds: float) -> None:
    order.world.callers.pause(max(seconds, 0))
    order.stage("pay_on_page", page)
    order.refresh()
