"""Sending a delivery, signed to the Standard Webhooks specification, and deciding when to try again."""

import random
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, Engine
from standardwebhooks.webhooks import Webhook

import outbox
from app import db
from app.crypto import Vault
from app.events import deliveries, endpoints, feed, posting
from app.events.deliveries import Delivery
from app.events.endpoints import Endpoint
from app.events.feed import Event
from app.events.posting import Answer
from app.settings import Settings

GIVE_UP_AFTER = timedelta(days=3)
_LONGEST_WAIT_SECONDS = 6 * 3600
_LONGEST_HOLD_SECONDS = 300
_GONE = 410


def send(engine: Engine, settings: Settings, vault: Vault, lease: outbox.Lease) -> None:
    with engine.begin() as conn:
        delivery = deliveries.get(conn, lease.subject)
        if delivery.status != "pending":
            outbox.finish(conn, lease)
            return
        endpoint, event = endpoints.get(conn, delivery.endpoint_id), feed.get(conn, delivery.event_id)
        outbox.renew(conn, lease, seconds=lease.seconds + posting.TIMEOUT_SECONDS)

    answer = Answer(error="The endpoint is disabled or deleted.")
    if endpoint.enabled:
        body = event.model_dump_json().encode()
        headers = _signed(event, body, endpoints.signing_secrets(vault, endpoint))
        answer = posting.post(endpoint.url, body, headers, settings.webhook_networks)
    db.transact(engine, lambda conn: _conclude(conn, lease, delivery, endpoint, answer))


def wait_seconds(attempt: int) -> float:
    """Doubles from about two seconds to about six hours, with jitter."""
    return random.uniform(0.5, 1) * min(2.0 ** min(attempt, 30), _LONGEST_WAIT_SECONDS)


def _signed(event: Event, body: bytes, secrets: list[str]) -> dict[str, str]:
    now = datetime.now(UTC)
    return {
        "Content-Type": "application/json",
        "webhook-id": event.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Webhook(secret).sign(event.id, now, body) for secret in secrets),
    }


def _conclude(conn: Connection, lease: outbox.Lease, delivery: Delivery, endpoint: Endpoint, answer: Answer) -> None:
    now = datetime.now(UTC)
    gone = answer.status_code == _GONE and endpoints.disable(conn, endpoint)
    hopeless = gone or not endpoint.enabled or now - delivery.created_at > GIVE_UP_AFTER
    status: deliveries.Status = "succeeded" if answer.accepted else "failed" if hopeless else "pending"
    deliveries.record(conn, delivery.id, status, endpoint.url, answer.status_code, answer.error)
    endpoints.note_silence(conn, endpoint, silent=answer.timed_out)

    if status == "pending":
        asked = min(answer.retry_after_seconds, _LONGEST_WAIT_SECONDS)
        outbox.release(conn, lease, delay_seconds=max(wait_seconds(lease.attempt), asked))
    else:
        outbox.finish(conn, lease)
    if answer.timed_out:
        # Each try at a silent endpoint costs a thread its whole timeout, so they get rarer the longer it lasts.
        silent_seconds = (now - (endpoint.silent_since or now)).total_seconds()
        outbox.hold_lane(conn, lease.lane, seconds=min(silent_seconds / 2, _LONGEST_HOLD_SECONDS))
