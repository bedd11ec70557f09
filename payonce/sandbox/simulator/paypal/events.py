"""Webhook events. Each holds its resource as it was at the time."""

import json
from functools import partial

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.paypal import objects, signing, views
from payonce.sandbox.simulator.records import Json

RESOURCES = {
    "order": ("checkout-order", "2.0"),
    "authorization": ("authorization", "2.0"),
    "capture": ("capture", "2.0"),
    "refund": ("refund", "2.0"),
    "dispute": ("dispute", None),
    "payment_token": ("payment_token", "3.0"),
}


def announce(account: Account, event_type: str, record: Json, resource: Json | None = None) -> None:
    if account.webhooks.endpoint is None:
        return
    resource_type, version = RESOURCES[record["kind"]]
    event = {
        "id": f"WH-{objects.new_id()}-{objects.new_id()}",
        "event_version": "1.0",
        "create_time": views.time(account.now()).replace("Z", ".000Z"),
        "resource_type": resource_type,
        "resource_version": version,
        "event_type": event_type,
        "summary": event_type.replace(".", " ").capitalize(),
        "resource": resource or views.show(account, record),
    }
    body = json.dumps(views.present(event), separators=(",", ":")).encode()
    key, url = signing.identity(account)["key"], signing.certificate_url(account)
    account.emit(partial(signing.sign, key, url, event_type, body))
