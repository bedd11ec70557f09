"""PayPal's webhooks.

Checking a signature takes a certificate, and the web process calls nobody. So it keeps a small record, and a worker
verifies that. The signature covers only a CRC32 of the body, so even then an event only names an object to read.
"""

import hashlib
import zlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from pydantic import AwareDatetime, Base64Bytes, BaseModel, Field, TypeAdapter, ValidationError

from app.providers.contract import BadWebhook, Notice
from app.providers.facts import Prompt
from app.providers.paypal.certificates import Certificates

# PayPal retries for three days, and does not say that it signs each try anew.
MAX_AGE = timedelta(days=4)
MAX_AHEAD = timedelta(hours=1)

# By the start of an event's type. A reversal looks just like a refund and is none, so the report alone books it.
_READS = {
    "PAYMENT.CAPTURE.REVERSED": None,
    "PAYMENT.CAPTURE.REFUNDED": "refund",
    "PAYMENT.REFUND.": "refund",
    "PAYMENT.CAPTURE.": "captures",
    "PAYMENT.AUTHORIZATION.": "authorizations",
    "CHECKOUT.ORDER.": "order",
    "CUSTOMER.DISPUTE.": "dispute",
    "VAULT.PAYMENT-TOKEN.CREATED": "order",  # Where saving it ended after the payment did.
    "VAULT.PAYMENT-TOKEN.DELETED": "token",
}
_Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$")]
_NAME, _TIME, _BASE64 = TypeAdapter(_Name), TypeAdapter(AwareDatetime), TypeAdapter(Base64Bytes)


class _Event(BaseModel):
    id: _Name
    event_type: _Name
    resource: dict[str, Any] = {}

    def names(self) -> str | None:
        match self.event_type, self.resource:
            case "VAULT.PAYMENT-TOKEN.CREATED", resource:
                metadata = resource.get("metadata")
                found = metadata.get("order_id") if isinstance(metadata, dict) else None
            case _, resource:
                found = resource.get("dispute_id") or resource.get("id")
        try:
            return _NAME.validate_python(found)
        except ValidationError:
            return None


class _Kept(BaseModel):
    event_id: str
    type: str
    reference: str | None


class _Unverified(_Kept):
    transmission_id: _Name
    transmission_time: Annotated[str, Field(pattern=r"^[0-9TZ:.+-]{20,35}$")]
    signature: Annotated[str, Field(pattern=r"^[A-Za-z0-9+/]{100,700}={0,2}$")]
    certificate_url: str
    crc32: int


def admit(body: bytes, headers: Mapping[str, str], certificates: Certificates) -> Notice:
    """The checks that need no call."""
    given = {name.lower(): value for name, value in headers.items()}
    try:
        event = _Event.model_validate_json(body)
        record = _Unverified(
            event_id=event.id,
            type=event.event_type,
            reference=event.names(),
            transmission_id=given.get("paypal-transmission-id", ""),
            transmission_time=given.get("paypal-transmission-time", ""),
            signature=given.get("paypal-transmission-sig", ""),
            certificate_url=given.get("paypal-cert-url", ""),
            crc32=zlib.crc32(body),
        )
        signed_at = _TIME.validate_python(record.transmission_time)
        _BASE64.validate_python(record.signature)
    except ValidationError:
        raise BadWebhook("malformed_webhook", "This is not a PayPal event with its signature's headers.") from None
    certificates.check_url(record.certificate_url)
    if not -MAX_AHEAD <= datetime.now(UTC) - signed_at <= MAX_AGE:
        raise BadWebhook("stale_signature", "PayPal-Transmission-Time is too far from our time.")
    stored = record.model_dump_json().encode()
    return Notice(f"unverified:{hashlib.sha256(stored).hexdigest()}", record.type, stored, unverified=True)


def verify(stored: bytes, webhook_ids: Sequence[str], certificates: Certificates) -> Notice:
    """The key is the transmission's id. That is signed and the event's id is not, so a signature works once."""
    record = _Unverified.model_validate_json(stored)
    certificate = certificates.get(record.certificate_url)
    key, signed_at = certificate.public_key(), _TIME.validate_python(record.transmission_time)
    was_valid = certificate.not_valid_before_utc <= signed_at <= certificate.not_valid_after_utc
    if not (was_valid and isinstance(key, rsa.RSAPublicKey) and any(_signs(key, record, each) for each in webhook_ids)):
        raise BadWebhook("invalid_signature", "The signature does not match. Check the account's webhook id.")
    kept = record.model_dump_json(include=set(_Kept.model_fields))
    return Notice(record.transmission_id, record.type, kept.encode())


def read(stored: bytes) -> Prompt | None:
    try:
        event = _Kept.model_validate_json(stored)
    except ValidationError:
        return None
    kind = next((kind for start, kind in _READS.items() if event.type.startswith(start)), None)
    return Prompt(kind, event.reference) if kind and event.reference else None


def _signs(key: rsa.RSAPublicKey, record: _Unverified, webhook_id: str) -> bool:
    """Always with SHA-256, whatever PayPal-Auth-Algo says."""
    signed = f"{record.transmission_id}|{record.transmission_time}|{webhook_id}|{record.crc32}"
    try:
        key.verify(_BASE64.validate_python(record.signature), signed.encode(), padding.PKCS1v15(), hashes.SHA256())
    except InvalidSignature:
        return False
    return True
