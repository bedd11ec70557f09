"""The control commands that play the shopper, the bank and the merchant's staff."""

import re
from typing import Any

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.adyen import (
    component,
    dashboard,
    disputes,
    notifications,
    objects,
    payments,
    refunds,
    refusals,
    settings,
    settlement,
    stored,
)
from payonce.sandbox.simulator.adyen.objects import PAYMENT, REFUND
from payonce.sandbox.simulator.provider import Command
from payonce.sandbox.simulator.records import ControlError, Hold, Json
from payonce.sandbox.simulator.webhooks import Endpoint

HEX = re.compile(r"([0-9a-fA-F]{2})+")


def webhooks(account: Account, **options: Any) -> None:
    endpoint = Endpoint(**options)
    if not HEX.fullmatch(endpoint.secret):
        raise ControlError("Adyen's HMAC key is written in hexadecimal")
    account.register(endpoint)


def read_payment(account: Account, intent_id: str) -> Json:
    return objects.find(account, PAYMENT, intent_id)


def finish_processing(account: Account, intent_id: str, succeed: bool = True) -> None:
    payment = objects.find(account, PAYMENT, intent_id, "received")
    payments.decide(account, payment, None if succeed else refusals.REFUSED)


def approve_late(account: Account, intent_id: str) -> None:
    payment = objects.find(account, PAYMENT, intent_id, "refused", "expired")
    if payment.get("lapsed_by") == "EXPIRE":
        raise ControlError(f"{intent_id} is a hold that lapsed, not an offer")
    payments.decide(account, payment, None)


def lapse_hold(account: Account, intent_id: str) -> None:
    payment = objects.find(account, PAYMENT, intent_id)
    if 0 < payment["amount_captured"] < payment["amount"]:
        # Only the rest lapses, and yet the event has the whole amount.
        notifications.announce(account, "EXPIRE", payment)
    else:
        payments.lapse(account, objects.find(account, PAYMENT, intent_id, *payments.LAPSES))


def fail_capture(account: Account, intent_id: str, reason: str = "Capture Failed") -> None:
    payment = objects.find(account, PAYMENT, intent_id, "captured")
    payments.enter(account, payment, "capture_failed", amount_captured=0)
    settlement.move(account, "CaptureFailed", payment, payment["capture"], payment["id"])
    notifications.announce(account, "CAPTURE_FAILED", payment, payment["capture"], reason=reason)


def recapture(account: Account, intent_id: str, same_reference: bool = True) -> None:
    payment = objects.find(account, PAYMENT, intent_id, "capture_failed")
    capture = payment["capture"] | ({} if same_reference else {"id": objects.new_reference()})
    payments.take(account, payment, capture)
    notifications.announce(account, "CAPTURE", payment, capture, reason="Transaction Recaptured")


def holds(account: Account) -> list[Json]:
    return [
        vars(Hold(each["id"], {"payonce_payment": each["reference"]}, each["status"] == "authorised"))
        for each in objects.every(account, PAYMENT)
        if each["manual_capture"] and each.get("result", {}).get("resultCode") == "Authorised"
    ]


def catch_up(account: Account) -> None:
    for payment in objects.every(account, PAYMENT):
        payments.lapse_if_due(account, payment)
        payments.debit_if_due(account, payment)
    for refund in objects.every(account, REFUND):
        refunds.schedule_failure(account, refund)


COMMANDS: dict[str, Command] = {
    "webhooks": webhooks,
    "intent": read_payment,
    "authenticate": payments.authenticate,
    "component_data": component.component_data,
    "saved_methods": stored.saved_methods,
    "update_card": stored.update_card,
    "dashboard_remove_method": stored.dashboard_remove_method,
    "finish_processing": finish_processing,
    "holds": holds,
    "lapse_hold": lapse_hold,
    "fail_capture": fail_capture,
    "recapture": recapture,
    "approve_late": approve_late,
    "pay_again": payments.pay_again,
    "configure": settings.configure,
    "dashboard_capture": dashboard.capture,
    "dashboard_cancel": dashboard.cancel,
    "dashboard_refund": dashboard.refund,
    "dashboard_reversal": dashboard.reversal,
    "repair_refund": refunds.repair_refund,
    "finish_refund": refunds.finish_refund,
    "fail_refund": refunds.fail_refund,
    "reverse_refund": refunds.reverse_refund,
    "open_dispute": disputes.open_dispute,
    "close_dispute": disputes.close_dispute,
    "reverse_chargeback": disputes.reverse_chargeback,
    "dispute_event": disputes.dispute_event,
    "second_chargeback": disputes.second_chargeback,
    "payout": settlement.payout,
    "account_fee": settlement.account_fee,
    "balance_line": settlement.balance_line,
    "report": settlement.report,
}
