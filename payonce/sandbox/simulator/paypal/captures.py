"""Captures. Only a completed one has moved money."""

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.books import Settled
from payonce.sandbox.simulator.cards import CARDS
from payonce.sandbox.simulator.paypal import activity, disputes, events, objects
from payonce.sandbox.simulator.paypal.money import UNITS
from payonce.sandbox.simulator.records import Json


def start(account: Account, order: Json, status: str, **fields: object) -> Json:
    capture = objects.add_part(account, order, "capture", status=status, reason="ECHECK", **fields)
    if status != "DECLINED":
        objects.use_invoice(account, "capture", capture["invoice_id"])
    if status == "COMPLETED":
        complete(account, capture)
        return capture
    if status == "PENDING":
        activity.add_for(account, capture, _code(order), capture["amount"], status="P", memo=True)
    events.announce(account, f"PAYMENT.CAPTURE.{status}", capture)
    return capture


def complete(account: Account, capture: Json) -> None:
    order, amount = objects.order_of(account, capture), capture["amount"]
    fee = min(amount, UNITS.fee("capture", Settled(amount, capture["currency"])))
    row = activity.add_for(account, capture, _code(order), amount, fee=fee, reference=capture.get("authorization"))
    objects.save(account, capture, status="COMPLETED", fee=fee, converted=activity.convert(account, row))
    activity.record(account, "capture", capture, amount)
    events.announce(account, "PAYMENT.CAPTURE.COMPLETED", capture)
    if CARDS[order["funding"]].disputes:
        disputes.start(account, capture, amount, inquiry=False)


def deny(account: Account, capture: Json) -> None:
    """The event's name and the capture's status differ."""
    objects.save(account, capture, status="DECLINED")
    events.announce(account, "PAYMENT.CAPTURE.DENIED", capture)


def _code(order: Json) -> str:
    return "T0003" if order.get("vault_id") else "T0006"
