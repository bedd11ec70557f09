"""A request that succeeds for every route under /v1, and the objects that those requests name."""

MONEY = {"amount": 5, "currency": "USD"}
ENTRIES = [{"account": "bank", "direction": "debit", **MONEY}, {"account": "equity", "direction": "credit", **MONEY}]
SELLER = {"currency": "USD", "type": "stripe_connect", "connected_account": "acct_7"}
HOOK = {"url": "https://shop.example/payonce"}

# For each route: which of the owner's objects its path names, and a body that the owner could send.
REQUESTS = {
    "GET /v1/payments": (None, None),
    "POST /v1/payments": (None, {**MONEY, "payment_method": "pm_card_visa"}),
    "GET /v1/payments/<id>": ("paid", None),
    "GET /v1/payments/<id>/timeline": ("paid", None),
    "POST /v1/payments/<id>/capture": ("held", {}),
    "POST /v1/payments/<id>/cancel": ("unwanted", {}),
    "POST /v1/payments/<id>/refresh": ("challenged", {}),
    "POST /v1/payments/<id>/refunds": ("paid", {"amount": 1}),
    "POST /v1/payments/<id>/redact": ("finished", {}),
    "GET /v1/customers": (None, None),
    "POST /v1/customers": (None, {"name": "A shopper"}),
    "GET /v1/customers/<id>": ("customer", None),
    "PATCH /v1/customers/<id>": ("customer", {"email": "shopper@example.com"}),
    "DELETE /v1/customers/<id>": ("spare_customer", None),
    "GET /v1/customers/<id>/payment_methods": ("customer", None),
    "POST /v1/customers/<id>/payment_methods": ("customer", {"token": "pm_card_visa", "provider_customer": "cus_1"}),
    "GET /v1/payment_methods": (None, None),
    "GET /v1/payment_methods/<id>": ("method", None),
    "DELETE /v1/payment_methods/<id>": ("method", None),
    "GET /v1/setups": (None, None),
    "POST /v1/setups": (None, {"customer_id": "<customer>", "payment_method": "pm_card_visa"}),
    "GET /v1/setups/<id>": ("setup", None),
    "POST /v1/setups/<id>/refresh": ("setup", {}),
    "GET /v1/destinations": (None, None),
    "POST /v1/destinations": (None, {"account": "seller:new", **SELLER}),
    "GET /v1/destinations/<id>": ("destination", None),
    "DELETE /v1/destinations/<id>": ("spare_destination", None),
    "GET /v1/disbursements": (None, None),
    "POST /v1/disbursements": (None, {"destination": "<destination>", "amount": 1}),
    "GET /v1/disbursements/<id>": ("disbursement", None),
    "POST /v1/disbursements/<id>/cancel": ("disbursement", {}),
    "GET /v1/refunds": (None, None),
    "GET /v1/refunds/<id>": ("refund", None),
    "GET /v1/disputes": (None, None),
    "GET /v1/cases": (None, None),
    "GET /v1/accounts": (None, None),
    "GET /v1/accounts/<code>/balance": (None, None),
    "GET /v1/accounts/<code>/entries": (None, None),
    "POST /v1/transfers": (None, {"from": "bank", "to": "equity", **MONEY}),
    "POST /v1/journals": (None, {"reason": "Capital", "entries": ENTRIES}),
    "GET /v1/journals/<id>": ("journal", None),
    "POST /v1/journals/<id>/reverse": ("journal", {"reason": "A mistake"}),
    "GET /v1/months": (None, None),
    "GET /v1/months/<month>/report": (None, None),
    "GET /v1/events": (None, None),
    "GET /v1/webhook_endpoints": (None, None),
    "POST /v1/webhook_endpoints": (None, HOOK),
    "GET /v1/webhook_endpoints/<id>": ("endpoint", None),
    "PATCH /v1/webhook_endpoints/<id>": ("spare_endpoint", {"description": "Mine"}),
    "DELETE /v1/webhook_endpoints/<id>": ("spare_endpoint", None),
    "POST /v1/webhook_endpoints/<id>/rotate_secret": ("endpoint", None),
    "GET /v1/webhook_deliveries": (None, None),
    "POST /v1/webhook_deliveries/<id>/resend": ("delivery", None),
}


def with_ids(body, ids):
    """The body with the owner's objects in place of `<names>`."""
    return body and {field: ids[value[1:-1]] if str(value)[0] == "<" else value for field, value in body.items()}


def fill(shop):
    """Put something in every list, and return ids by name. No worker runs once there is an endpoint."""
    found = {
        "paid": shop.pay(),
        "held": shop.pay(capture="manual"),
        "unwanted": shop.pay(capture="manual"),
        "challenged": shop.pay(payment_method="pm_card_authenticationRequired"),
        "journal": shop.ok("/v1/journals", REQUESTS["POST /v1/journals"][1]),
    }
    in_clearing = [ENTRIES[0] | {"account": "psp_clearing:former"}, ENTRIES[1]]
    shop.ok("/v1/journals", {"reason": "Opening", "entries": in_clearing, "effective_at": "2026-01-01T00:00:00Z"})
    found |= {name: shop.ok("/v1/customers") for name in ("spare_customer", "customer")}
    found |= {"finished": shop.pay(), "setup": shop.set_up(found["customer"]["id"])}
    found["method"] = {"id": found["setup"]["payment_method_id"]}
    found["refund"] = shop.refund(shop.pay()["id"])
    shop.provider.fail_refund(found["refund"]["provider_reference"])
    shop.pay(payment_method="pm_card_createDispute")
    shop.hear_webhooks()
    found |= {name: shop.ok("/v1/webhook_endpoints", HOOK) for name in ("spare_endpoint", "endpoint")}
    shop.ok(f"/v1/payments/{shop.start_payment()}/cancel")
    shop.ok("/v1/transfers", {"from": "bank", "to": "seller:destination", **MONEY, "amount": 500})
    for name in ("spare_destination", "destination"):
        found[name] = shop.ok("/v1/destinations", {"account": f"seller:{name}", **SELLER})
    found["disbursement"] = shop.ok("/v1/disbursements", {"destination": found["destination"]["id"], "amount": 1})
    found["delivery"] = shop.get("/v1/webhook_deliveries", endpoint_id=found["endpoint"]["id"]).json["data"][0]
    return {name: each["id"] for name, each in found.items()}
