"""Orders whose money is someone else's: splits, wallets and sellers. And a bookkeeper's journal."""

from datetime import UTC, datetime, timedelta
from functools import partial

from payonce.sandbox.drill.evidence import Deed
from payonce.sandbox.drill.orders.order import Order, at_once
from payonce.sandbox.drill.plan import STRIPE
from payonce.sandbox.drill.world import HOME_CURRENCY

# Few, so that orders meet at them.
WALLETS = [f"user:{number}:available" for number in range(12)]
PLATFORM_FEE = {"basis_points": 275}
REGRETS = 0.1


def split_and_refund(order: Order) -> None:
    if _sell(order, order.dice.choice(WALLETS)):
        first = order.part()
        order.refund(first)
        order.refund(order.amount - first, rival=1)


def top_up_and_spend(order: Order) -> None:
    """Spends more than it brings, so that wallets stay near zero."""
    if _sell(order, wallet := order.dice.choice(WALLETS)):
        at_once(*(partial(_transfer, order, wallet, rival) for rival in (0, 1)))


def let_a_share_wait(order: Order) -> None:
    """A refund may race its release."""
    available_at = datetime.now(UTC) + timedelta(seconds=order.dice.uniform(2, 10))
    if _sell(order, order.dice.choice(WALLETS), available_at=available_at) and order.dice.random() < 0.5:
        order.refund(order.dice.choice([order.amount, order.part()]))


def pay_by_connect(order: Order) -> None:
    _pay_seller(order, "stripe_connect")


def pay_by_bank(order: Order) -> None:
    _pay_seller(order, "sepa")


def back_date(order: Order) -> None:
    """Into the month that is closed during the drill."""
    order.pay()
    money = {"amount": order.amount, "currency": HOME_CURRENCY}
    entries = [
        {"account": "expense:rent", "direction": "debit", **money},
        {"account": "equity:owner", "direction": "credit", **money},
    ]
    key = f"{order.key}-journal"
    request = {"entries": entries, "reason": "Rent", "reference": key, "effective_at": order.world.long_ago}
    order.post(lambda payonce: payonce.journals.create, key, 0, **request)


def _sell(order: Order, wallet: str, **split: object) -> bool:
    return order.pay(platform_fee=PLATFORM_FEE, splits=[{"account": wallet, **split}]) == "captured"


def _transfer(order: Order, wallet: str, rival: int) -> None:
    key = f"{order.key}-transfer-{rival}"
    ends = {"from_": wallet, "to": f"seller:{rival}", "currency": order.terms["currency"]}
    order.post(
        lambda payonce: payonce.transfers.create, key, rival, amount=order.amount * 3 // 4, reference=key, **ends
    )


def _pay_seller(order: Order, type: str) -> None:
    """Two disbursements race, and sometimes a refund too. The sale covers any one of them."""
    wallet, destination = order.dice.choice(order.world.sellers[type])
    order.terms["currency"] = HOME_CURRENCY
    if _sell(order, wallet):
        amounts = [order.amount * 2 // 3, order.dice.choice([None, order.amount // 2])]
        rivals = [partial(_disburse, order, destination, amount, rival) for rival, amount in enumerate(amounts)]
        at_once(*rivals, *order.dice.choice([[], [], [partial(order.refund, order.amount // 2)]]))


def _disburse(order: Order, destination: str, amount: int | None, rival: int) -> None:
    """Without an amount it takes all that the wallet holds. A few are cancelled, or else reversed at Stripe."""
    key = f"{order.key}-disbursement-{rival}"
    request = {"destination": destination, "amount": amount, "reference": key}
    made = order.post(lambda payonce: payonce.disbursements.create, key, rival, **request)
    if made is None or order.world.plan.dice(f"regrets:{key}").random() > REGRETS:
        return
    order.post(lambda payonce: partial(payonce.disbursements.cancel, made.id), f"{key}-cancel", rival)
    if "stripe_connect" in made.account:
        ended = order.poll(lambda payonce: payonce.disbursements.get(made.id), lambda each: each.status != "pending")
        if ended and ended.provider_reference:
            order.world.controls[STRIPE].reverse_transfer(ended.provider_reference)
            order.world.deeds.append(Deed("reverse_transfer", made.id))
