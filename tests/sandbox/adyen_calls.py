"""Calls to the simulator's Adyen side. Every webhook that a test reads is verified by Adyen's own SDK."""

import csv
import json
import uuid
from decimal import Decimal

import requests
from Adyen.util import is_valid_hmac_notification

from payonce.sandbox.simulator import Control

SECRET = "0123456789ABCDEF" * 4
DAY = 86_400
MANUAL = {"additionalData": {"manualCapture": "true"}}
OFF_SESSION = {"shopperInteraction": "ContAuth", "recurringProcessingModel": "UnscheduledCardOnFile"}
CHALLENGED = "pm_card_authenticationRequired"


def new_account(simulator):
    control = Control(simulator.url, f"adyen_test_{uuid.uuid4().hex}")
    control.webhooks(None, SECRET, hold=True)
    return control


def post(control, path, body, key=None):
    headers = {"X-API-Key": control.api_key, "Idempotency-Key": key}
    return requests.post(f"{control.url}/v72/{path}", json=body, headers=headers)


def euros(value):
    return {"amount": {"value": value, "currency": "EUR"}}


def pay(control, token="pm_card_visa", key=None, **fields):
    body = {
        "merchantAccount": "Shop",
        "reference": "pay_1",
        "returnUrl": "https://shop.test/done?order=1",
        "paymentMethod": {"type": "scheme", "storedPaymentMethodId": token},
        "shopperReference": "ada",
        "shopperInteraction": "ContAuth",
        "recurringProcessingModel": "CardOnFile",
    }
    return post(control, "payments", body | euros(2000) | fields, key)


def paid(control, token="pm_card_visa", **fields):
    pay(control, token, **fields).raise_for_status()
    items(control)
    return control.intent("pay_1")["id"]


def modify(control, psp, what, **fields):
    reply = post(control, f"payments/{psp}/{what}" if psp else what, {"merchantAccount": "Shop"} | fields)
    assert (reply.status_code, reply.json()["status"]) == (201, "received")
    return reply.json()["pspReference"]


def items(control):
    standard = [each for each in control.held_webhooks() if not each.type.startswith("recurring.token.")]
    found = [json.loads(each.body)["notificationItems"][0]["NotificationRequestItem"] for each in standard]
    for item in found:
        assert is_valid_hmac_notification(item | {"additionalData": dict(item["additionalData"])}, SECRET)
    return found


def events(control):
    return [(item["eventCode"], item["success"]) for item in items(control)]


def told(control, *names):
    """Each event's code, and these fields of it or of its additional data."""
    flat = [item | item["additionalData"] for item in items(control)]
    return [tuple(item.get(name) for name in ("eventCode", *names)) for item in flat]


def reported(control):
    """The type and modification of each row about a payment."""
    control.payout()
    return [(row["Type"], row["Modification Reference"]) for row in rows(control.report()) if row["Psp Reference"]]


def moved(control):
    return [(movement.kind, movement.amount) for movement in control.movements()]


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def net(row):
    return Decimal(row["Net Credit (NC)"] or 0) - Decimal(row["Net Debit (NC)"] or 0)
