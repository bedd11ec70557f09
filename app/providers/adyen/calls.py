"""The request that each operation makes.

Our tag travels in the references, which webhooks sign and reports repeat: a payment's is its id, and a
modification's is its operation's id.
"""

from typing import Any
from urllib.parse import quote

from app.providers.adyen.amounts import Amount
from app.providers.contract import Kind, Order

_INSTALLATION_KEY = "payonce_install"  # Adyen allows 20 characters.
# Adyen wants one even for a payment that cannot redirect.
_NO_RETURN_URL = "https://payonce.invalid/"


def build_request(order: Order, merchant_account: str) -> dict[str, Any]:
    if order.kind is Kind.REFRESH:
        body: dict[str, Any] = {"details": order.details}
        return {"kind": order.kind, "path": "/payments/details", "body": body, "payment_id": order.tag.payment_id}
    path, body = _payment(order) if order.kind is Kind.CHARGE else _modification(order)
    given = {name: value for name, value in body.items() if value is not None}
    return {"kind": order.kind, "path": path, "body": given | {"merchantAccount": merchant_account}}


def _payment(order: Order) -> tuple[str, dict[str, Any]]:
    model = "UnscheduledCardOnFile" if order.off_session or order.save_payment_method else "CardOnFile"
    first_use = order.save_payment_method or not (order.customer or order.off_session)
    return "/payments", {
        "amount": Amount.of(order.amount, order.currency).model_dump(),
        "reference": order.tag.payment_id,
        "paymentMethod": {"type": "scheme", "storedPaymentMethodId": order.payment_method},
        "returnUrl": order.return_url or _NO_RETURN_URL,
        "shopperReference": order.customer,
        "shopperInteraction": "Ecommerce" if first_use and not order.off_session else "ContAuth",
        "recurringProcessingModel": model if order.customer or order.off_session else None,
        "storePaymentMethod": order.save_payment_method or None,
        # Said either way, or the account's own setting would decide whether an authorisation takes the money.
        "additionalData": {"manualCapture": "true"} if order.manual_capture else None,
        "captureDelayHours": None if order.manual_capture else 0,
        "metadata": {_INSTALLATION_KEY: order.tag.installation},
    }


def _modification(order: Order) -> tuple[str, dict[str, Any]]:
    body: dict[str, Any] = {"reference": order.tag.operation_id}
    if order.kind is Kind.CANCEL and order.payment_reference is None:
        # A payment that waits on a challenge has no name at Adyen yet, and can only be cancelled by ours.
        return "/cancels", body | {"paymentReference": order.tag.payment_id}
    if order.kind is not Kind.CANCEL:
        body["amount"] = Amount.of(order.amount, order.currency).model_dump()
    action = {Kind.CAPTURE: "captures", Kind.CANCEL: "cancels", Kind.REFUND: "refunds"}[order.kind]
    return f"/payments/{quote(order.payment_reference or '', safe='')}/{action}", body
