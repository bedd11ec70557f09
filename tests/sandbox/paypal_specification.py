"""Checks a document against PayPal's OpenAPI files, where they are at hand."""

import json
import re
from functools import cache
from pathlib import Path

import jsonschema_rs

SPECS = Path(__file__).parents[3] / "shared" / "data" / "specs"
FILES = {
    "/v2/checkout": "checkout_orders_v2",
    "/v2/payments": "payments_payment_v2",
    "/v3/vault": "vault_payment_tokens_v3",
    "/v1/customer": "customer_disputes_v1",
    "/v1/reporting": "reporting_transactions_v1",
}
RESOURCES = {
    "checkout-order": ("checkout_orders_v2", "order"),
    "authorization": ("payments_payment_v2", "authorization-2"),
    "capture": ("payments_payment_v2", "capture-2"),
    "refund": ("payments_payment_v2", "refund"),
    "dispute": ("customer_disputes_v1", "dispute"),
    "payment_token": ("vault_payment_tokens_v3", "payment_token_response"),
}
# PayPal's guides have these fields, and its files do not.
UNLISTED = {"metadata", "order_id", "merchant_customer_id"}


def at_hand():
    return (SPECS / "paypal_checkout_orders_v2.json").exists()


def reply_faults(method, path, status, body):
    name = next(name for prefix, name in FILES.items() if path.startswith(prefix))
    paths = _document(name)["paths"]
    [operation] = [paths[each][method.lower()] for each in paths if re.fullmatch(re.sub("{.*?}", "[^/]+", each), path)]
    # The files leave out the 200 of some repeats.
    response = operation["responses"].get(str(status)) or operation["responses"]["201"]
    schema = response["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
    # Transaction Search breaks its own file in two ways: its offsets have no colon, and its list can be empty.
    text = json.dumps(body).replace("+0000", "+00:00").replace('"transaction_details": [], ', "")
    return _faults(name, schema, json.loads(text))


def event_faults(event):
    resource = _faults(*RESOURCES[event["resource_type"]], event["resource"])
    return _faults("notifications_webhooks_v1", "event", event) + resource


def _faults(name, schema, value):
    wrong = [f"{error.instance_path}: {error.message}" for error in _validator(name, schema).iter_errors(value)]
    schemas = _document(name)["components"]["schemas"]
    return wrong + [f"unknown field {field}" for field in _unknown(schemas, [schemas[schema]], value)]


def _unknown(schemas, parts, value):
    """The files build objects with allOf, which `additionalProperties` cannot see through."""
    for part in parts:
        parts += [schemas[part["$ref"].split("/")[-1]]] if "$ref" in part else part.get("allOf", [])
    if isinstance(value, list):
        for each in value:
            yield from _unknown(schemas, [part["items"] for part in parts if "items" in part], each)
    elif isinstance(value, dict) and (declared := [part["properties"] for part in parts if part.get("properties")]):
        for field in value.keys() - UNLISTED:
            found = [each[field] for each in declared if field in each]
            yield from _unknown(schemas, found, value[field]) if found else [field]


@cache
def _document(name):
    return json.loads((SPECS / f"paypal_{name}.json").read_text())


@cache
def _validator(name, schema):
    root = {"$ref": f"#/components/schemas/{schema}", "components": _document(name)["components"]}
    return jsonschema_rs.Draft4Validator(root)
