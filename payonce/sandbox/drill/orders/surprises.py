"""Orders that something happens to at the provider: a dispute, a late failure, or a click in the dashboard."""

from functools import partial

from payonce.sandbox.drill.orders.order import Order, at_once
from payonce.sandbox.drill.plan import ADYEN, STRIPE
from payonce.sandbox.drill.world import HOME_CURRENCY


def dispute(order: Order) -> None:
    """Borne by the platform or a seller, and won, lost or left open. A converted one is booked in another currency."""
    seller = {"splits": [{"account": f"seller:{order.key}"}], "disputes_borne_by": "recipients"}
    if order.pay(currency=HOME_CURRENCY, **order.dice.choice([{}, seller])) == "captured":
        opened = order.stage("open_dispute", order.name_at_provider)
        if (won := order.dice.choice([True, False, None])) is not None:
            order.stage("close_dispute", opened, won)


def fail_capture(order: Order) -> None:
    order.only_at(ADYEN)
    if order.pay() == "captured":
        order.stage("fail_capture", order.name_at_provider, "Shopper cancelled")


def fail_capture_and_retry(order: Order) -> None:
    """Adyen tries again, at once or when the merchant has heard of the failure."""
    order.only_at(ADYEN)
    if order.pay() == "captured":
        order.stage("fail_capture", order.name_at_provider)
        if order.dice.random() < 0.7:
            order.watch(lambda payment: payment.status != "captured")
        order.stage("recapture", order.name_at_provider, order.dice.random() < 0.5)


def fail_refund(order: Order) -> None:
    """It fails after it succeeded. Adyen then pays it after all, and says so in one of three ways."""
    order.only_at(STRIPE, ADYEN)
    if order.pay() != "captured" or not (asked := order.refund(order.part())):
        return
    refund = order.poll(lambda payonce: payonce.refunds.get(asked.id), lambda refund: refund.status != "pending")
    if refund and refund.status == "succeeded":
        order.stage("fail_refund", refund.provider_reference)
        if order.provider == ADYEN:
            announce = order.dice.choice(["same_reference", "new_reference", "report_only"])
            order.stage("repair_refund", refund.provider_reference, announce, amount=refund.amount)


def end_hold_in_dashboard(order: Order) -> None:
    """Just as the merchant's application captures it."""
    if order.pay(capture="manual") == "authorised":
        command = order.dice.choice(["dashboard_capture", "dashboard_cancel"])
        at_once(order.capture, partial(order.stage_unless_late, command, order.name_at_provider))


def refund_in_dashboard(order: Order) -> None:
    """Beside a refund through the API for the same amount, which it must not be taken for."""
    if order.pay() == "captured":
        amount = order.amount // 3
        click = partial(order.stage, "dashboard_refund", order.name_at_provider, amount, amount=amount)
        at_once(partial(order.refund, amount), click)
