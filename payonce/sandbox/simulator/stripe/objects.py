"""Objects are kept in the shape they have on the wire. This file makes, finds, changes and announces them."""

import hmac
import json
import secrets
import time
from datetime import UTC, datetime

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.records import Json, Webhook
from payonce.sandbox.simulator.stripe import versions
from payonce.sandbox.simulator.stripe.errors import InvalidParameter
from payonce.sandbox.simulator.wire import JSON

PREFIXES = {
    "balance_transaction": "txn",
    "charge": "ch",
    "checkout.session": "cs_test",
    "confirmation_token": "ctoken",
    "customer": "cus",
    "dispute": "dp",
    "event": "evt",
    "payment_intent": "pi",
    "payment_method": "pm",
    "payout": "po",
    "refund": "re",
    "setup_attempt": "setatt",
    "setup_intent": "seti",
    "transfer": "tr",
    "transfer_reversal": "trr",
}
EVENT_TYPES = frozenset(
    f"{prefix}.{name}"
    for prefix, names in {
        "charge": "refunded updated",
        "charge.dispute": "closed created funds_reinstated funds_withdrawn updated",
        "checkout.session": "async_payment_failed async_payment_succeeded completed expired",
        "customer": "created",
        "payment_intent": "amount_capturable_updated canceled payment_failed processing requires_action succeeded",
        "payment_method": "attached automatically_updated detached",
        "payout": "paid",
        "refund": "created failed updated",
        "setup_intent": "canceled created requires_action setup_failed succeeded",
        "transfer": "created reversed",
    }.items()
    for name in names.split()
)
DEBIT_PREFIX = "py"  # a charge that is not a card's


def new(account: Account, kind: str, /, **fields: object) -> Json:
    item: Json = _stamp(account, kind) | fields
    account.objects.put(item["id"], item)
    return item


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def update(account: Account, item: Json, /, **fields: object) -> None:
    item.update(fields)
    account.objects.put(item["id"], item)


def find(account: Account, kind: str, object_id: str, param: str | None = None) -> Json:
    """A missing object is a 404 when the path names it, and a 400 when a parameter does."""
    item: Json | None = account.objects.rows.get(object_id)
    if item is None or item["object"] != kind:
        status = 400 if param else 404
        raise InvalidParameter(f"No such {kind}: '{object_id}'", status, code="resource_missing", param=param or "id")
    return item


def find_intent(account: Account, intent_id: str) -> Json:
    return find(account, "setup_intent" if str(intent_id).startswith("seti_") else "payment_intent", intent_id)


def every(account: Account, kind: str) -> list[Json]:
    """Oldest first. This reads the whole account, so nothing that a payment waits for may use it."""
    return [item for item in account.objects.rows.values() if item["object"] == kind]


def is_debit(charge: Json) -> bool:
    return str(charge.get("id")).startswith(f"{DEBIT_PREFIX}_")


def attach(account: Account, item: Json) -> None:
    """Make a refund or a dispute one of its intent's `children`."""
    index, key = account.tables["children"], f"{item['payment_intent']}/{item['object']}"
    index.put(key, [*index.rows.get(key, []), item["id"]])


def children(account: Account, intent_id: str, kind: str) -> list[Json]:
    ids = account.tables["children"].rows.get(f"{intent_id}/{kind}", [])
    return [account.objects.rows[each] for each in ids]


def announce(account: Account, event_type: str, item: Json) -> None:
    """Send an event that shows the object as it is now, however late the event arrives."""
    if event_type not in EVENT_TYPES:
        raise LookupError(f"add {event_type} to EVENT_TYPES, which the tests compare with Stripe's")
    endpoint = account.webhooks.endpoint
    if endpoint is None or event_type not in (endpoint.only or EVENT_TYPES):
        return
    event = (_thin_event if versions.sends_thin_events(account) else _snapshot_event)(account, event_type, item)
    body = json.dumps(event).encode()
    account.emit(lambda secret: Webhook(event["type"], body, JSON | {"Stripe-Signature": _sign(body, secret)}))


def _snapshot_event(account: Account, event_type: str, item: Json) -> Json:
    return _stamp(account, "event") | {
        "type": event_type,
        "api_version": versions.pinned(account),
        "data": {"object": versions.payload(account, item)},
        "livemode": False,
        "pending_webhooks": 1,
        "request": {"id": None, "idempotency_key": account.current_key},
    }


def _thin_event(account: Account, event_type: str, item: Json) -> Json:
    url = f"/v1/{item['object'].replace('.', '/')}s/{item['id']}"
    return {
        "id": new_id("evt_test"),
        "object": "v2.core.event",
        "type": f"v1.{event_type}",
        "created": f"{datetime.fromtimestamp(account.now(), UTC):%Y-%m-%dT%H:%M:%S}.000Z",
        "livemode": False,
        "related_object": {"id": item["id"], "type": item["object"], "url": url},
    }


def _sign(body: bytes, secret: str) -> str:
    # The real clock, because that is what the receiver checks the age against.
    timestamp = int(time.time())
    digest = hmac.new(secret.encode(), b"%d.%b" % (timestamp, body), "sha256").hexdigest()
    return f"t={timestamp},v1={digest}"


def _stamp(account: Account, kind: str) -> Json:
    return {"id": new_id(PREFIXES[kind]), "object": kind, "created": account.now()}
