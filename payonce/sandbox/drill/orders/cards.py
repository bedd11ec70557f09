"""Orders with a card's token, where only the merchant acts."""

from functools import partial

from payonce.sandbox.drill.orders.order import Order, at_once
from payonce.sandbox.drill.plan import UNREACHABLE


def buy(order: Order) -> None:
    order.pay()


def be_declined(order: Order) -> None:
    order.pay(payment_method="pm_card_chargeDeclined")


def capture(order: Order) -> None:
    if order.pay(capture="manual") == "authorised":
        order.capture(**order.dice.choice([{}, {"amount": order.part()}]))


def cancel(order: Order) -> None:
    if order.pay(capture="manual") == "authorised":
        order.cancel()


def race_capture_and_cancel(order: Order) -> None:
    if order.pay(capture="manual") == "authorised":
        at_once(order.capture, partial(order.cancel, rival=1))
        order.outcome("authorised")


def cancel_at_once(order: Order) -> None:
    """Races the worker's first call."""
    if order.create(capture=order.dice.choice(["automatic", "manual"])):
        order.cancel()
        order.outcome()


def refund(order: Order) -> None:
    if order.pay() == "captured":
        order.refund(order.dice.choice([order.amount, order.part()]))


def race_refunds(order: Order) -> None:
    """Either fits, and both do not."""
    if order.pay() == "captured":
        at_once(*(partial(order.refund, order.amount * 2 // 3 + rival, rival) for rival in (0, 1)))


def fall_back(order: Order) -> None:
    _pay_with_a_fallback(order, UNREACHABLE, order.provider)


def name_a_fallback(order: Order) -> None:
    """Its first account only loses replies, so it must stay there."""
    _pay_with_a_fallback(order, *order.dice.sample(list(order.world.plan.weather), 2))


def _pay_with_a_fallback(order: Order, first: str, second: str) -> None:
    fallback = {"provider": second, "payment_method": "pm_card_visa", "customer": order.terms["customer"]}
    how = order.dice.choice(["automatic", "automatic", "manual"])
    if order.pay(provider=first, fallbacks=[fallback], capture=how) == "authorised":
        order.capture()
