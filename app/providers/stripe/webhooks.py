"""Verifying and reading Stripe's events."""

import re
import time
from collections.abc import Sequence
from typing import Any

import stripe
from pydantic import BaseModel, ValidationError

from app.providers.contract import BadWebhook, Notice
from app.providers.facts import ProviderFact
from app.providers.stripe.objects import Id, Time, read_fact

TOLERANCE_SECONDS = 300
# The whole header, with exactly one time, so that the time we check is the time that was signed.
_HEADER = re.compile(r"(?:(?!t=)[^,]*,)*t=([0-9]{1,12})(?:,(?!t=)[^,]*)*")


class _Envelope(BaseModel):
    id: Id
    type: Id


class _Data(BaseModel):
    object: dict[str, Any]


class _Event(BaseModel):
    created: Time | None = None
    livemode: bool | None = None
    data: _Data


def verify(body: bytes, signature: str, secrets: Sequence[str]) -> Notice:
    signed_at = _HEADER.fullmatch(signature) if signature.isascii() else None
    if signed_at is None or not any(_signed_with(secret, body, signature) for secret in secrets):
        raise BadWebhook("invalid_signature", "The Stripe-Signature header does not match the body.")
    # The SDK would let a timestamp from the future through.
    if abs(time.time() - int(signed_at[1])) > TOLERANCE_SECONDS:
        raise BadWebhook("stale_signature", f"The signature's time is over {TOLERANCE_SECONDS} s from ours.")
    try:
        envelope = _Envelope.model_validate_json(body)
    except ValidationError:
        raise BadWebhook("malformed_webhook", "The body is not a Stripe event with an id and a type.") from None
    return Notice(envelope.id, envelope.type, body)


def read(body: bytes, *, live: bool) -> ProviderFact | None:
    """An event's type does not matter: the object inside is its state at that moment."""
    try:
        event = _Event.model_validate_json(body)
    except ValidationError:
        return None
    if event.livemode not in (None, live):
        return None
    return read_fact(event.data.object, event.created)


def _signed_with(secret: str, body: bytes, signature: str) -> bool:
    try:
        stripe.WebhookSignature.verify_header(body, signature, secret)
    except (stripe.SignatureVerificationError, UnicodeError):
        return False
    return True
