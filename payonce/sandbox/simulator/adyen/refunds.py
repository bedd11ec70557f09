"""Refunds. A successful REFUND means only "valid and forwarded", and the money can still come back."""

from functools import partial

from payonce.sandbox.simulator import books
from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.adyen import notifications, objects, settlement
from payonce.sandbox.simulator.adyen.objects import PAYMENT, REFUND
from payonce.sandbox.simulator.cards import CARDS, REFUND_FAILS_AFTER_SECONDS
from payonce.sandbox.simulator.records import ControlError, Json

ROW_TYPES = {"REFUND_FAILED": "RefundFailed", "REFUNDED_REVERSED": "RefundedReversed"}


def why_not(payment: Json, refund: Json) -> str | None:
    if payment["status"] != "captured":
        return "Transaction hasn't been captured, refund not possible"
    if refund["currency"] != payment["currency"]:
        return "The currency is not the payment's"
    if refund["amount"] > payment["amount_captured"] - payment["amount_refunded"] - payment["amount_disputed"]:
        return "Insufficient balance on payment"
    return None


def issue(account: Account, payment: Json, part: Json) -> Json:
    refund = objects.new(account, REFUND, **part, payment=payment["id"], status="pending")
    if refund["reference"]:
        objects.name(account, REFUND, refund["reference"], refund)
    objects.update(account, payment, amount_refunded=payment["amount_refunded"] + refund["amount"])
    if not account.settings.rows.get("hold_refunds"):
        finish_refund(account, refund["id"])
    return refund


def dashboard_refund(account: Account, intent_id: str, amount: int) -> str:
    books.check_amount(amount)
    payment = objects.find(account, PAYMENT, intent_id)
    part = {"reference": None, "amount": amount, "currency": payment["currency"]}
    if reason := why_not(payment, part):
        raise ControlError(reason)
    return str(issue(account, payment, part)["id"])


def finish_refund(account: Account, refund_id: str) -> None:
    refund = objects.find(account, REFUND, refund_id, "pending")
    payment = objects.payment_of(account, refund)
    objects.update(account, refund, status="succeeded")
    settlement.move(account, "Refunded", payment, refund, refund["id"])
    notifications.announce(account, "REFUND", payment, refund)
    schedule_failure(account, refund)


def fail_refund(account: Account, refund_id: str) -> None:
    _fail(account, objects.find(account, REFUND, refund_id, "pending", "succeeded"), "REFUND_FAILED")


def reverse_refund(account: Account, refund_id: str) -> None:
    _fail(account, objects.find(account, REFUND, refund_id, "succeeded"), "REFUNDED_REVERSED")


def schedule_failure(account: Account, refund: Json) -> None:
    """Arrange for a paid refund to bounce, if its card is the kind that does."""
    if refund["status"] == "succeeded" and CARDS[objects.payment_of(account, refund)["card"]].refunds_fail:
        account.later(REFUND_FAILS_AFTER_SECONDS, partial(_fail, account, refund, "REFUND_FAILED"))


def _fail(account: Account, refund: Json, code: str) -> None:
    if refund["status"] == "failed":
        return
    payment = objects.payment_of(account, refund)
    if refund["status"] == "pending":
        notifications.announce(account, "REFUND", payment, refund, success=False, reason="Refund declined")
    else:
        settlement.move(account, ROW_TYPES[code], payment, refund, refund["id"])
        # A late failure is sent with success "true".
        notifications.announce(account, code, payment, refund, reason="Refund Failed")
    objects.update(account, refund, status="failed")
    objects.update(account, payment, amount_refunded=payment["amount_refunded"] - refund["amount"])
