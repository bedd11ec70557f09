"""Standard webhooks. They have no event id, and only eight fields of each item are signed."""

import base64
import hmac
import json
from datetime import datetime, timedelta, timezone
from functools import partial

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.cards import CARDS
from payonce.sandbox.simulator.records import Json, Webhook
from payonce.sandbox.simulator.wire import JSON

ZONE = timezone(timedelta(hours=1), "CET")


def method(payment: Json) -> str:
    return "mc" if CARDS[payment["card"]].brand == "mastercard" else "visa"


def announce(
    account: Account, code: str, payment: Json, part: Json | None = None, *, success: bool = True, **fields: object
) -> None:
    """Tell of the payment itself, or of a part of it: a modification or a dispute."""
    subject = part or payment
    item = {
        "amount": {"currency": subject["currency"], "value": subject["amount"]},
        "merchantAccountCode": payment["merchant_account"],
        "merchantReference": subject.get("reference") or payment["reference"],
        "paymentMethod": method(payment),
        "pspReference": subject["id"],
    }
    if part:
        item["originalReference"] = payment["id"]
    send(account, code, item | fields, success=success)


def send(account: Account, code: str, fields: Json, *, success: bool = True) -> None:
    if account.webhooks.endpoint is not None:
        date = datetime.fromtimestamp(account.now(), ZONE).isoformat()
        item = {"eventCode": code, "eventDate": date, "reason": "", "success": str(success).lower()} | fields
        account.emit(partial(_signed, item))


def _signed(item: Json, secret: str) -> Webhook:
    references = ("pspReference", "originalReference", "merchantAccountCode", "merchantReference")
    parts = [item.get(name, "") for name in references]
    parts += [str(item["amount"]["value"]), item["amount"]["currency"], item["eventCode"], item["success"]]
    signature = base64.b64encode(hmac.digest(bytes.fromhex(secret), ":".join(parts).encode(), "sha256")).decode()
    signed = item | {"additionalData": item.get("additionalData", {}) | {"hmacSignature": signature}}
    body = {"live": "false", "notificationItems": [{"NotificationRequestItem": signed}]}
    return Webhook(item["eventCode"], json.dumps(body).encode(), JSON.copy())
