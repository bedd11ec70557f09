"""The request that each operation makes.

Besides `method`, `path` and `body`, it holds what is needed to read the reply: `kind`, `hosted`, `is_setup` and
`reference`, which is the id of the order or of the set-up token.
"""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from app.providers.contract import Kind, Order
from app.providers.paypal.fields import to_provider, write_tag

ORDERS = "/v2/checkout/orders"
HOLDS = "/v2/payments/authorizations"
CAPTURES = "/v2/payments/captures"
REFUNDS = "/v2/payments/refunds"
DISPUTES = "/v1/customer/disputes"
SETUP_TOKENS = "/v3/vault/setup-tokens"
PAYMENT_TOKENS = "/v3/vault/payment-tokens"
# In a path, for a hold or a capture whose id we lack because a person vouched for the payment.
MISSING_ID = "{id}"

_MAX_DESCRIPTION = 127
# By default a PayPal account has one token, so removing it from one customer would take it from every other.
_SAVING = {"usage_type": "MERCHANT", "permit_multiple_payment_tokens": True}
_ADDRESS = {
    "line1": "address_line_1",
    "line2": "address_line_2",
    "city": "admin_area_2",
    "state": "admin_area_1",
    "postal_code": "postal_code",
    "country": "country_code",
}
_Body = dict[str, Any]


def path_of(collection: str, reference: str | None) -> str:
    return f"{collection}/{quote(reference, safe='') if reference else MISSING_ID}"


def build_request(order: Order) -> dict[str, Any]:
    path, body = _call(order)
    method = "DELETE" if order.kind is Kind.REMOVE_METHOD else "POST"
    about = {"kind": order.kind, "hosted": order.hosted, "is_setup": order.is_setup}
    return {"method": method, "path": path, "body": body, "reference": order.payment_reference, **about}


def _call(order: Order) -> tuple[str, _Body | None]:
    match order.kind:
        case Kind.PAGE if order.is_setup:
            wallet = {**_SAVING, "experience_context": _experience(order)}
            return SETUP_TOKENS, {"payment_source": {"paypal": wallet}, **_customer(order)}
        case Kind.PAGE:
            return ORDERS, _order(order) | {"payment_source": {"paypal": _wallet(order)}}
        case Kind.PREPARE:
            # With the token in it, this call would take the money before we knew the order's id.
            return ORDERS, _order(order)
        case Kind.CHARGE:
            saved = {} if order.hosted else {"payment_source": {"paypal": {"vault_id": order.payment_method}}}
            action = "authorize" if order.manual_capture else "capture"
            return f"{path_of(ORDERS, order.payment_reference)}/{action}", saved
        case Kind.CAPTURE:
            return f"{path_of(HOLDS, order.hold_reference)}/capture", _part(order) | {"final_capture": True}
        case Kind.CANCEL:
            return f"{path_of(HOLDS, order.hold_reference)}/void", None
        case Kind.REFUND:
            tagged = _part(order) | {"custom_id": write_tag(order.tag)}
            return f"{path_of(CAPTURES, order.charge_reference)}/refund", tagged
        case Kind.SETUP:
            return PAYMENT_TOKENS, {"payment_source": {"token": {"id": order.page_reference, "type": "SETUP_TOKEN"}}}
        case Kind.REMOVE_METHOD:
            return path_of(PAYMENT_TOKENS, order.payment_method), None
        case Kind.REFRESH | Kind.READ_METHOD | Kind.CUSTOMER | Kind.TRANSFER:
            raise ValueError(f"nothing is sent to PayPal for a {order.kind}")


def _order(order: Order) -> _Body:
    """The invoice id is the payment's, so that PayPal refuses to take money for a second order of it."""
    unit: _Body = {
        "amount": to_provider(order.amount, order.currency),
        "invoice_id": order.tag.payment_id,
        "custom_id": write_tag(order.tag),
        "description": (order.description or "").strip()[:_MAX_DESCRIPTION],
        "soft_descriptor": order.statement_descriptor,
    }
    if order.shipping:
        name, address = order.shipping["name"], order.shipping["address"]
        unit["shipping"] = {"name": {"full_name": name}, "address": _address(address)}
    return {"intent": "AUTHORIZE" if order.manual_capture else "CAPTURE", "purchase_units": [_given(unit)]}


def _part(order: Order) -> _Body:
    """Without an amount, PayPal would move all that is left."""
    return {"amount": to_provider(order.amount, order.currency), "invoice_id": order.tag.operation_id}


def _wallet(order: Order) -> _Body:
    saving = {"vault": {"store_in_vault": "ON_SUCCESS", **_SAVING}, **_customer(order)}
    wallet = {
        "experience_context": _experience(order) | {"user_action": "PAY_NOW"},
        "email_address": (order.shopper or {}).get("email"),
        "address": _address(order.billing_address or {}),
        "attributes": saving if order.save_payment_method else None,
    }
    return _given(wallet)


def _experience(order: Order) -> _Body:
    return {
        "return_url": order.return_url,
        "cancel_url": order.cancel_url or order.return_url,
        "shipping_preference": "SET_PROVIDED_ADDRESS" if order.shipping else "NO_SHIPPING",
    }


def _customer(order: Order) -> _Body:
    return {"customer": {"id": order.customer}} if order.customer else {}


def _address(address: Mapping[str, Any]) -> _Body:
    return {theirs: address[ours] for ours, theirs in _ADDRESS.items() if ours in address}


def _given(body: Mapping[str, Any]) -> _Body:
    return {name: value for name, value in body.items() if value}
