"""Verifying and reading Stripe's events."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import stripe
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from app.providers.contract import BadWebhook, Notice
from app.providers.facts import MethodNews, PaymentFact, Prompt, ProviderFact, Puzzle, RefundFact, Reported
from app.providers.scrubbing import scrubbed
from app.providers.storable import Time
from app.providers.stripe import calls
from app.providers.stripe.calls import API_VERSION
from app.providers.stripe.fields import Id
from app.providers.stripe.objects import read_fact

TOLERANCE_SECONDS = 300
# The objects that we act on: where each is read, and what to expand. A refund's tell it from a release.
READS: dict[str, tuple[str, list[str]]] = {
    "payment_intent": ("/v1/payment_intents", calls.OF_INTENT),
    "setup_intent": ("/v1/setup_intents", calls.OF_SETUP),
    "checkout.session": (calls.PAGES, calls.OF_PAGE),
    "refund": ("/v1/refunds", ["charge", "balance_transaction"]),
    "dispute": ("/v1/disputes", []),
    "transfer": ("/v1/transfers", []),
}
_PERSONAL = re.compile(
    r"(\w+_)?(email|name|phone|address|shipping|owner|user_agent)|(billing|customer|shipping)_details"
    r"|evidence|custom_fields|collected_information"
)
_ID = re.compile(r"[!-~]{1,255}")
# The whole header, with exactly one time, so that the time we check is the time that was signed.
_HEADER = re.compile(r"(?:(?!t=)[^,]*,)*t=([0-9]{1,12})(?:,(?!t=)[^,]*)*")


class _Envelope(BaseModel):
    id: Id
    type: Id


class _Data(BaseModel):
    object: dict[str, Any] = {}


class _Related(BaseModel):
    id: Id
    type: str


class _Event(BaseModel):
    type: str = ""
    created: Time | None = None
    livemode: bool | None = None
    api_version: str | None = None
    data: _Data | None = None
    related_object: _Related | None = None  # All that a thin event has.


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
    event = from_json(body)
    kept = scrubbed(event, _PERSONAL)
    return Notice(envelope.id, envelope.type, body if kept == event else to_json(kept))


def read(body: bytes, *, live: bool) -> ProviderFact | Prompt | MethodNews | None:
    """An event's type hardly matters: the object inside is its state at that moment."""
    try:
        event = _Event.model_validate_json(body)
    except ValidationError:
        return None
    if event.livemode not in (None, live):
        return None
    thin, payload = event.related_object, event.data.object if event.data else {}
    kind, reference = (thin.type, thin.id) if thin else (payload.get("object"), payload.get("id"))
    if not (isinstance(kind, str) and isinstance(reference, str) and _ID.fullmatch(reference)):
        return None
    if kind == "payment_method" and event.type.endswith(("updated", "detached")):
        return MethodNews(reference, removed=event.type.endswith("detached"))
    if kind not in READS:
        return None
    if kind in ("checkout.session", "transfer") and not thin:
        # A page's payload does not say whether anything was paid. A transfer is rare enough to be read too.
        is_tagged = isinstance(metadata := payload.get("metadata"), dict) and "payonce_payment" in metadata
        return Prompt(kind, reference, event.created) if is_tagged else None

    fact = read_fact(payload, event.created)
    if isinstance(fact, RefundFact) and fact.tag is None:
        fact = replace(fact, may_be_release=True)
    hint = None if isinstance(fact, Puzzle) else fact
    # Within one release, which follows the dot, versions only add.
    is_our_version = (event.api_version or API_VERSION).partition(".")[2] == API_VERSION.partition(".")[2]
    if thin or not is_our_version or _saves_a_method(fact):
        return Prompt(kind, reference, event.created, hint)
    if isinstance(fact, RefundFact) and fact.may_be_release:
        return Prompt(kind, reference, event.created, hint, only_for_holds=True)
    return fact


def _saves_a_method(fact: ProviderFact | None) -> bool:
    """A payload names the method that paid, which need not be the one that was saved."""
    approved = (Reported.AUTHORISED, Reported.CAPTURED)
    return isinstance(fact, PaymentFact) and fact.status in approved and fact.saved_payment_method is not None


def _signed_with(secret: str, body: bytes, signature: str) -> bool:
    try:
        stripe.WebhookSignature.verify_header(body, signature, secret)
    except (stripe.SignatureVerificationError, UnicodeError):
        return False
    return True
