"""The request that each operation makes."""

from typing import Any
from urllib.parse import quote

from app.providers.contract import Kind, Order
from app.providers.stripe.fields import UNITS, tag_metadata

API_VERSION = "2026-12-16.endive"
PAGES = "/v1/checkout/sessions"
# A hold's deadline, and the debit that saving iDEAL makes, are on the latest try.
OF_INTENT = ["payment_method", "latest_charge"]
OF_SETUP = ["payment_method", "latest_attempt"]
OF_PAGE = [*(f"payment_intent.{each}" for each in OF_INTENT), *(f"setup_intent.{each}" for each in OF_SETUP)]

_MAX_ITEM_NAME = 250
_Params = dict[str, Any]


def path_of(collection: str, reference: str | None) -> str:
    return f"{collection}/{quote(reference or '', safe='')}"


def look_up(order: Order) -> tuple[str, _Params]:
    """Only a page can say that its intent will get no more tries."""
    if order.kind is Kind.READ_METHOD:
        return path_of("/v1/payment_methods", order.payment_method), {}
    if order.page_reference:
        return path_of(PAGES, order.page_reference), {"expand": OF_PAGE}
    return _intent_path(order), _expansion(order)


def build_request(order: Order) -> dict[str, Any]:
    path, params = _call(order)
    return {"path": path, "params": _given(params), "version": API_VERSION}


def _call(order: Order) -> tuple[str, _Params]:
    match order.kind:
        case Kind.CUSTOMER:
            return "/v1/customers", {**(order.contact or {}), "metadata": {"payonce_customer": order.customer_id}}
        case Kind.PAGE:
            return PAGES, _page(order)
        case Kind.PREPARE:
            return "/v1/payment_intents", {**_price(order, "amount"), **_method(order), **_payment(order)}
        case Kind.CHARGE:
            return f"{_intent_path(order)}/confirm", {"off_session": order.off_session or None, **_confirmation(order)}
        case Kind.SETUP:
            ours = {"confirm": True, "usage": "off_session", "metadata": _metadata(order)}
            return "/v1/setup_intents", {**_method(order), **_confirmation(order), **ours}
        case Kind.CAPTURE:
            amount = UNITS.to_provider(order.amount, order.currency)
            return f"{_intent_path(order)}/capture", {"amount_to_capture": amount}
        case Kind.CANCEL if order.page_reference and not order.payment_reference:
            return f"{path_of(PAGES, order.page_reference)}/expire", {}
        case Kind.CANCEL:
            return f"{_intent_path(order)}/cancel", {}
        case Kind.REFUND:
            return "/v1/refunds", {
                "payment_intent": order.payment_reference,
                "amount": UNITS.to_provider(order.amount, order.currency),
                "metadata": _metadata(order),
            }
        case Kind.TRANSFER:
            # With no `source_transaction`, whose own group would replace the one that finds it again.
            ours = {"transfer_group": order.tag.payment_id, "metadata": _metadata(order)}
            to = {"destination": order.destination, "description": order.description or None}
            return "/v1/transfers", _price(order, "amount") | to | ours
        case Kind.REMOVE_METHOD:
            return f"{path_of('/v1/payment_methods', order.payment_method)}/detach", {}
        case Kind.REFRESH | Kind.READ_METHOD:
            raise ValueError(f"a {order.kind} is a look-up at Stripe")


def _page(order: Order) -> _Params:
    """It has no `expires_at`: Stripe refuses one that is near, and a frozen request can arrive late. We close it."""
    page = {
        "success_url": order.return_url,
        "cancel_url": order.cancel_url,
        "customer": order.customer,
        "client_reference_id": order.tag.payment_id,
        "metadata": tag_metadata(order.tag),
    }
    if order.is_setup:
        intent = {"metadata": _metadata(order)}
        return page | {"mode": "setup", "currency": order.currency.lower(), "setup_intent_data": intent}
    name = (order.description or "").strip()[:_MAX_ITEM_NAME] or "Payment"
    price = _price(order, "unit_amount") | {"product_data": {"name": name}}
    return page | {
        "mode": "payment",
        "line_items": [{"quantity": 1, "price_data": price}],
        "customer_email": None if order.customer else (order.shopper or {}).get("email"),
        # Or the account's setting could charge the shopper in another currency.
        "adaptive_pricing": {"enabled": False},
        "payment_intent_data": _given(_payment(order)),
    }


def _price(order: Order, name: str) -> _Params:
    return {name: UNITS.to_provider(order.amount, order.currency), "currency": order.currency.lower()}


def _method(order: Order) -> _Params:
    # Without a return URL, Stripe wants to be told not to use methods that redirect.
    no_redirects = {"enabled": True, "allow_redirects": "never"}
    return {
        "payment_method": order.payment_method or None,
        "customer": order.customer,
        "automatic_payment_methods": None if order.return_url else no_redirects,
    }


def _payment(order: Order) -> _Params:
    return {
        "capture_method": "manual" if order.manual_capture else None,
        "setup_future_usage": "off_session" if order.save_payment_method else None,
        # Stripe reads an empty text as an order to unset the field, and refuses that here.
        "description": order.description or None,
        "receipt_email": order.receipt_email,
        "shipping": order.shipping,
        # A card's statement always starts with the account's own prefix.
        "statement_descriptor_suffix": order.statement_descriptor,
        "metadata": _metadata(order),
    }


def _confirmation(order: Order) -> _Params:
    return {"confirmation_token": order.confirmation_token, "return_url": order.return_url, **_expansion(order)}


def _expansion(order: Order) -> _Params:
    if order.is_setup:
        return {"expand": OF_SETUP}
    return {"expand": OF_INTENT if order.manual_capture or order.save_payment_method else ["payment_method"]}


def _intent_path(order: Order) -> str:
    return path_of("/v1/setup_intents" if order.is_setup else "/v1/payment_intents", order.payment_reference)


def _metadata(order: Order) -> _Params:
    return {**(order.provider_metadata or {}), **tag_metadata(order.tag)}


def _given(params: _Params) -> _Params:
    return {name: value for name, value in params.items() if value is not None}
