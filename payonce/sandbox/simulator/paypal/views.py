"""Each record as PayPal's API shows it."""

from collections.abc import Callable
from datetime import UTC, datetime

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.paypal import money, objects, settings
from payonce.sandbox.simulator.records import Json

PAGE_PREFIX = "/paypal/"
PATHS = {
    "order": "/v2/checkout/orders",
    "authorization": "/v2/payments/authorizations",
    "capture": "/v2/payments/captures",
    "refund": "/v2/payments/refunds",
    "dispute": "/v1/customer/disputes",
    "setup_token": "/v3/vault/setup-tokens",
    "payment_token": "/v3/vault/payment-tokens",
}
PAYER_ID = "SANDBXBUYER22"
BUYER = {"email_address": "buyer@example.com", "name": {"given_name": "Sam", "surname": "Shopper"}}
PAYEE = {"email_address": "seller@example.com", "merchant_id": "SANDBXSELLER2"}
RESPOND_WITHIN_SECONDS = 10 * 86_400


def show(account: Account, record: Json) -> Json:
    return present(_VIEWS[record["kind"]](account, record))


def minimal(account: Account, record: Json) -> Json:
    return {name: value for name, value in show(account, record).items() if name in ("id", "status", "links")}


def present(fields: Json) -> Json:
    """PayPal leaves a field out, and never sends a null."""
    return {name: value for name, value in fields.items() if value is not None}


def time(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def page_url(account: Account, record: Json) -> str:
    page = "checkoutnow?token" if record["kind"] == "order" else "agreements/approve?approval_session_id"
    return f"{account.site.url}{PAGE_PREFIX}{account.id}/{page}={record['id']}"


def page_link(account: Account, record: Json, rel: str) -> Json:
    return {"href": page_url(account, record), "rel": rel, "method": "GET"}


def link(account: Account, kind: str, record_id: str, rel: str = "self") -> Json:
    href = f"{account.site.url}{PATHS[kind]}/{record_id}"
    if rel in ("self", "up"):
        return {"href": href, "rel": rel, "method": "GET"}
    return {"href": f"{href}/{rel}", "rel": rel, "method": "POST"}


def _times(record: Json) -> Json:
    return {"create_time": time(record["created"]), "update_time": time(record["updated"])}


def _order(account: Account, order: Json) -> Json:
    links = [link(account, "order", order["id"])]
    if order["status"] == "PAYER_ACTION_REQUIRED":
        links.append(page_link(account, order, "payer-action"))
    if order["status"] == "CREATED":
        links.append(page_link(account, order, "approve"))
    if order["status"] in ("CREATED", "APPROVED"):
        links.append(link(account, "order", order["id"], order["intent"].lower()))
    unit = {
        "reference_id": order["reference_id"] or "default",
        "amount": money.write(order["amount"], order["currency"]),
        "payee": PAYEE,
        **{name: order[name] for name in ("description", "custom_id", "invoice_id", "soft_descriptor")},
        "payments": _payments(account, order) or None,
    }
    has_buyer = order["status"] in ("APPROVED", "COMPLETED")
    wallet = BUYER | {"account_id": PAYER_ID, "account_status": "VERIFIED"} if has_buyer else {}
    if order.get("saved_as"):
        token = objects.find(account, "payment_token", order["saved_as"])
        vault = {"id": token["id"], "status": "VAULTED", "customer": {"id": token["customer"]}}
        wallet["attributes"] = {"vault": vault | {"links": [link(account, "payment_token", token["id"])]}}
    return {
        "id": order["id"],
        "intent": order["intent"],
        "status": order["status"],
        "payment_source": None if order["status"] == "CREATED" else {"paypal": wallet},
        "purchase_units": [present(unit)],
        "payer": BUYER | {"payer_id": PAYER_ID} if has_buyer else None,
        **_times(order),
        "links": links,
    }


def _payments(account: Account, order: Json) -> Json:
    """Inside its order, a part does not say whose it is."""
    payments: Json = {}
    for kind, part_id in order["parts"]:
        part = objects.find(account, kind, part_id)
        if kind != "dispute" and (not part.get("dispute") or settings.is_on(account, "reversals_in_orders")):
            shown = show(account, part) | {"supplementary_data": None, "payee": None}
            payments.setdefault(f"{kind}s", []).append(present(shown))
    return payments


def _part(part: Json) -> Json:
    return {
        "id": part["id"],
        "status": part["status"],
        "status_details": {"reason": part["reason"]} if part["status"] == "PENDING" else None,
        "amount": money.write(part["amount"], part["currency"]),
        "invoice_id": part["invoice_id"],
        "custom_id": part["custom_id"],
        **_times(part),
    }


def _authorization(account: Account, hold: Json) -> Json:
    links = [link(account, "authorization", hold["id"], rel) for rel in ("self", "capture", "void")]
    return _part(hold) | {
        "expiration_time": time(hold["expires_at"]),
        "payee": PAYEE,
        "supplementary_data": {"related_ids": {"order_id": hold["order"]}},
        "links": [*links, link(account, "order", hold["order"], "up")],
    }


def _capture(account: Account, capture: Json) -> Json:
    hold_id = capture.get("authorization")
    up = link(account, "authorization", hold_id, "up") if hold_id else link(account, "order", capture["order"], "up")
    return _part(capture) | {
        "final_capture": capture["final"],
        "seller_receivable_breakdown": _receivable(capture) if "fee" in capture else None,
        "payee": PAYEE,
        "supplementary_data": {"related_ids": present({"order_id": capture["order"], "authorization_id": hold_id})},
        "links": [*(link(account, "capture", capture["id"], rel) for rel in ("self", "refund")), up],
    }


def _breakdown(part: Json, fee: int) -> Json:
    amounts = {"gross_amount": part["amount"], "paypal_fee": fee, "net_amount": part["amount"] - fee}
    return {name: money.write(amount, part["currency"]) for name, amount in amounts.items()}


def _receivable(capture: Json) -> Json:
    breakdown = _breakdown(capture, capture["fee"])
    if converted := capture["converted"]:
        currencies = {"source_currency": capture["currency"], "target_currency": converted["currency"]}
        breakdown["receivable_amount"] = money.write(converted["amount"], converted["currency"])
        breakdown["exchange_rate"] = currencies | {"value": converted["rate"]}
    return breakdown


def _refund(account: Account, refund: Json) -> Json:
    total = {"total_refunded_amount": money.write(refund["total"], refund["currency"])}
    return _part(refund) | {
        "note_to_payer": refund.get("note"),
        "seller_payable_breakdown": _breakdown(refund, 0) | total,
        "links": [link(account, "refund", refund["id"]), link(account, "capture", refund["capture"], "up")],
    }


def _dispute(account: Account, dispute: Json) -> Json:
    capture = objects.find(account, "capture", dispute["capture"])
    amount, is_lost = money.write(dispute["amount"], dispute["currency"]), dispute["outcome"] == "RESOLVED_BUYER_FAVOUR"
    is_open = dispute["outcome"] is None
    transaction = {
        "seller_transaction_id": capture["id"],
        "create_time": time(capture["created"]),
        "transaction_status": "REVERSED" if is_lost else "HELD" if dispute["hold"] and is_open else "COMPLETED",
        "gross_amount": money.write(capture["amount"], capture["currency"]),
        "invoice_number": capture["invoice_id"],
        "custom": capture["custom_id"],
    }
    outcome = {"outcome_code": dispute["outcome"], "amount_refunded": amount if is_lost else None}
    return {
        "dispute_id": dispute["id"],
        **{name: value.replace("Z", ".000Z") for name, value in _times(dispute).items()},
        "disputed_transactions": [present(transaction)],
        "reason": "MERCHANDISE_OR_SERVICE_NOT_RECEIVED" if dispute["stage"] == "INQUIRY" else "UNAUTHORISED",
        "status": "WAITING_FOR_SELLER_RESPONSE" if is_open else "RESOLVED",
        "dispute_amount": amount,
        "dispute_outcome": None if is_open else present(outcome),
        "money_movements": dispute["money_movements"] or None,
        "dispute_life_cycle_stage": dispute["stage"],
        "dispute_channel": "INTERNAL" if dispute["stage"] == "INQUIRY" else "EXTERNAL",
        "seller_response_due_date": time(dispute["created"] + RESPOND_WITHIN_SECONDS) if is_open else None,
        "links": [link(account, "dispute", dispute["id"])],
    }


def _setup_token(account: Account, setup: Json) -> Json:
    is_waiting = setup["status"] == "PAYER_ACTION_REQUIRED"
    links = [link(account, "setup_token", setup["id"])]
    return {
        "id": setup["id"],
        "customer": setup["customer"],
        "status": setup["status"],
        "payment_source": {"paypal": {"usage_type": "MERCHANT"} | ({} if is_waiting else BUYER)},
        "links": [*links, page_link(account, setup, "approve")] if is_waiting else links,
    }


def _payment_token(account: Account, token: Json) -> Json:
    return {
        "id": token["id"],
        "customer": present({"id": token["customer"], "merchant_customer_id": token.get("merchant_customer_id")}),
        "payment_source": {"paypal": BUYER | {"usage_type": "MERCHANT", "payer_id": PAYER_ID}},
        "links": [link(account, "payment_token", token["id"])],
    }


_VIEWS: dict[str, Callable[[Account, Json], Json]] = {
    "order": _order,
    "authorization": _authorization,
    "capture": _capture,
    "refund": _refund,
    "dispute": _dispute,
    "setup_token": _setup_token,
    "payment_token": _payment_token,
}
