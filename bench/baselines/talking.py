"""HTTP in and out, through the same server, client and calls of Stripe's SDK as Payonce's."""

import json
import os
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import stripe
from flask import Flask, request
from standardwebhooks.webhooks import Webhook

from app.events import posting
from app.providers.stripe.http import PooledClient
from app.settings import load_settings
from app.web import server

stripe.enable_telemetry = False
_sdk = stripe.StripeClient(
    os.environ["STRIPE_API_KEY"],
    base_addresses={"api": os.environ["STRIPE_URL"]},
    http_client=PooledClient(os.environ["STRIPE_URL"], 25),
)


def serve(load: Callable[[], Flask]) -> None:
    def with_health() -> Flask:
        app = load()
        app.add_url_rule("/readyz", "ready", lambda: "ready")
        return app

    server.serve(with_health, load_settings(), os.environ["BIND"])


def create_intent(payment_id: str, amount: int, currency: str, payment_method: str) -> str:
    intent = _sdk.raw_request(
        "post",
        "/v1/payment_intents",
        amount=amount,
        currency=currency.lower(),
        payment_method=payment_method,
        automatic_payment_methods={"enabled": True, "allow_redirects": "never"},
        metadata={"payment": payment_id},
        idempotency_key=f"{payment_id}-create",
    )
    return str(intent.data["id"])


def confirm_intent(payment_id: str, intent_id: str) -> bool:
    path = f"/v1/payment_intents/{intent_id}/confirm"
    return bool(_sdk.raw_request("post", path, idempotency_key=f"{payment_id}-confirm").data["status"] == "succeeded")


def verified_event() -> dict[str, Any]:
    """The provider's webhook in this request."""
    signature = request.headers["Stripe-Signature"]
    stripe.WebhookSignature.verify_header(request.data, signature, os.environ["WEBHOOK_SECRET"], 300)
    event: dict[str, Any] = json.loads(request.data)
    return event


def tell_shop(event_id: str, payment: dict[str, Any]) -> None:
    now, body = datetime.now(UTC), json.dumps({"id": event_id, "type": "payment.captured", "data": payment})
    headers = {
        "Content-Type": "application/json",
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(os.environ["WEBHOOK_SECRET"]).sign(event_id, now, body),
    }
    if not posting.post(os.environ["SHOP_URL"], body.encode(), headers, "loopback").accepted:
        raise ConnectionError("the shop did not accept the webhook")
