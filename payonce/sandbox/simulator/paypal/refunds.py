"""Refunds. Money leaves when one completes, and PayPal keeps the payment's fee."""

from payonce.sandbox.simulator import books
from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.cards import CARDS, REFUND_FAILS_AFTER_SECONDS
from payonce.sandbox.simulator.paypal import activity, events, fields, money, objects, settings
from payonce.sandbox.simulator.paypal.errors import Refused
from payonce.sandbox.simulator.records import ControlError, Json

LIMIT_SECONDS = 180 * 86_400


def create(account: Account, body: Json, capture_id: str) -> Json:
    capture = objects.find(account, "capture", capture_id)
    amount, currency = money.read(body, "/amount") if "amount" in body else (None, capture["currency"])
    if currency != capture["currency"]:
        raise Refused("REFUND_CAPTURE_CURRENCY_MISMATCH")
    named = {name: fields.text(body, f"/{name}") for name in ("invoice_id", "custom_id")}
    return start(account, capture, amount, **named, note=fields.text(body, "/note_to_payer", 255))


def start(account: Account, capture: Json, amount: int | None, **named: str | None) -> Json:
    """With no amount, all that is left. With no ids of its own, a refund shows those of the payment."""
    order, left = objects.order_of(account, capture), capture["amount"] - returned(account, capture)
    amount = left if amount is None else amount
    _check(account, capture, amount, left)
    objects.check_invoice(account, "refund", named.get("invoice_id"))

    objects.use_invoice(account, "refund", named.get("invoice_id"))
    fails = CARDS[order["funding"]].refunds_fail
    refund = add(account, capture, amount, status="PENDING", reason="ECHECK", fails=fails, **named)
    if fails or account.settings.rows.get("hold_refunds"):
        events.announce(account, "PAYMENT.REFUND.PENDING", refund)
        schedule_failure(account, refund)
    else:
        finish_refund(account, refund["id"])
    return refund


def add(account: Account, capture: Json, amount: int, **fields: object) -> Json:
    order, total = objects.order_of(account, capture), returned(account, capture) + amount
    fields["invoice_id"] = fields.get("invoice_id") or capture["invoice_id"]
    refund = objects.add_part(account, order, "refund", capture=capture["id"], amount=amount, total=total, **fields)
    restate_capture(account, refund)
    return refund


def returned(account: Account, capture: Json) -> int:
    """What has gone back to the buyer or is on its way, chargebacks included."""
    refunds = _of_capture(account, capture, "refund")
    return sum(refund["amount"] for refund in refunds if refund["status"] in ("PENDING", "COMPLETED"))


def restate_capture(account: Account, refund: Json) -> None:
    capture = objects.find(account, "capture", refund["capture"])
    statuses = {0: "COMPLETED", capture["amount"]: "REFUNDED"}
    objects.save(account, capture, status=statuses.get(returned(account, capture), "PARTIALLY_REFUNDED"))


def finish_refund(account: Account, refund_id: str) -> None:
    refund = objects.find(account, "refund", refund_id)
    if refund["status"] != "PENDING":
        raise ControlError(f"{refund_id} is {refund['status']}, not PENDING")
    objects.save(account, refund, status="COMPLETED")
    row = activity.add_for(account, refund, "T1107", -refund["amount"], reference=refund["capture"])
    activity.convert(account, row)
    activity.record(account, "refund", refund, -refund["amount"])
    events.announce(account, "PAYMENT.CAPTURE.REFUNDED", refund)


def fail_refund(account: Account, refund_id: str) -> None:
    refund = objects.find(account, "refund", refund_id)
    if refund["status"] == "FAILED" or refund.get("dispute"):
        raise ControlError(f"{refund_id} has failed already, or is a chargeback")
    if refund["status"] == "COMPLETED":
        row = activity.add_for(account, refund, "T1107", refund["amount"], id=objects.new_id(), reference=refund_id)
        activity.convert(account, row)
        activity.record(account, "refund_failure", refund, refund["amount"])
    objects.save(account, refund, status="FAILED")
    restate_capture(account, refund)
    events.announce(account, "PAYMENT.REFUND.FAILED", refund)


def schedule_failure(account: Account, refund: Json) -> None:
    def fail() -> None:
        if refund["status"] == "PENDING":
            fail_refund(account, refund["id"])

    if refund.get("fails") and refund["status"] == "PENDING":
        account.later(REFUND_FAILS_AFTER_SECONDS, fail)


def _check(account: Account, capture: Json, amount: int, left: int) -> None:
    outcomes = [dispute["outcome"] for dispute in _of_capture(account, capture, "dispute")]
    cost = money.UNITS.settle(account, amount, capture["currency"])
    if capture["status"] == "PENDING":
        raise Refused("PENDING_CAPTURE")
    if capture["status"] == "DECLINED":
        raise Refused("REFUND_NOT_ALLOWED")
    if None in outcomes:
        raise Refused("TRANSACTION_DISPUTED")
    if "RESOLVED_BUYER_FAVOUR" in outcomes:
        raise Refused("REFUND_NOT_PERMITTED_DUE_TO_CHARGEBACK")
    if left == 0:
        raise Refused("CAPTURE_FULLY_REFUNDED")
    if amount > left:
        raise Refused("REFUND_AMOUNT_EXCEEDED")
    if account.now() > capture["created"] + LIMIT_SECONDS:
        raise Refused("REFUND_TIME_LIMIT_EXCEEDED")
    if cost.amount > books.balance(account).get(cost.currency, 0) and not settings.is_on(account, "refunds_from_bank"):
        raise Refused("REFUND_FAILED_INSUFFICIENT_FUNDS")


def _of_capture(account: Account, capture: Json, kind: objects.Kind) -> list[Json]:
    parts = objects.parts(account, objects.order_of(account, capture), kind)
    return [part for part in parts if part["capture"] == capture["id"]]
