"""Sending a delivery, signed to the Standard Webhooks specification, and deciding when to try again."""

import random
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial

from sqlalchemy import Connection, Engine
from standardwebhooks.webhooks import Webhook

import outbox
from app.crypto import Vault
from app.db.batches import Batches
from app.events import deliveries, endpoints, feed, posting
from app.events.deliveries import Delivery, Tried
from app.events.endpoints import Endpoint
from app.events.feed import Event
from app.events.posting import Answer
from app.settings import Settings

GIVE_UP_AFTER = timedelta(days=3)
_LONGEST_WAIT_SECONDS = 6 * 3600
_LONGEST_HOLD_SECONDS = 300
_GONE = 410


@dataclass(frozen=True)
class _Job:
    lease: outbox.Lease
    delivery: Delivery
    endpoint: Endpoint
    event: Event


class Sender:
    def __init__(self, engine: Engine, settings: Settings, vault: Vault) -> None:
        self._settings, self._vault = settings, vault
        self._begin, self._conclude = Batches(engine, _begin), Batches(engine, partial(_conclude, settings))

    def send(self, lease: outbox.Lease) -> None:
        if (job := self._begin(lease)) is None:
            return
        answer = Answer(error="The endpoint is disabled or deleted.")
        if job.endpoint.enabled:
            body = job.event.model_dump_json().encode()
            headers = _signed(job.event, body, endpoints.signing_secrets(self._vault, job.endpoint))
            answer = posting.post(job.endpoint.url, body, headers, self._settings.webhook_networks)
        self._conclude((job, answer))


def wait_seconds(attempt: int, cap_seconds: float = _LONGEST_WAIT_SECONDS) -> float:
    """Doubles from about two seconds to about the cap, with jitter."""
    return random.uniform(0.5, 1) * min(2.0 ** min(attempt, 30), cap_seconds)


def _signed(event: Event, body: bytes, secrets: list[str]) -> dict[str, str]:
    now = datetime.now(UTC)
    return {
        "Content-Type": "application/json",
        "webhook-id": event.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Webhook(secret).sign(event.id, now, body) for secret in secrets),
    }


def _begin(conn: Connection, leases: list[outbox.Lease], together: bool) -> list[_Job | None]:
    found = deliveries.get_each(conn, [lease.subject for lease in leases])
    events = feed.get_each(conn, [delivery.event_id for delivery in found])
    by_id = {each: endpoints.get(conn, each) for each in {delivery.endpoint_id for delivery in found}}
    jobs = [
        _Job(lease, delivery, by_id[delivery.endpoint_id], event) if delivery.status == "pending" else None
        for lease, delivery, event in zip(leases, found, events, strict=True)
    ]
    outbox.finish_each(conn, [lease for lease, job in zip(leases, jobs, strict=True) if job is None])
    extra = posting.TIMEOUT_SECONDS
    outbox.renew_each(conn, [replace(job.lease, seconds=job.lease.seconds + extra) for job in jobs if job])
    return jobs


def _conclude(settings: Settings, conn: Connection, answered: list[tuple[_Job, Answer]], together: bool) -> list[None]:
    now = datetime.now(UTC)
    tried: list[Tried] = []
    over: list[outbox.Lease] = []
    for job, answer in answered:
        lease, endpoint = job.lease, job.endpoint
        gone = answer.status_code == _GONE and endpoints.disable(conn, endpoint)
        hopeless = gone or not endpoint.enabled or now - job.delivery.created_at > GIVE_UP_AFTER
        status: deliveries.Status = "succeeded" if answer.accepted else "failed" if hopeless else "pending"
        tried.append(Tried(job.delivery.id, status, endpoint.url, answer.status_code, answer.error))
        endpoints.note_silence(conn, endpoint, silent=answer.timed_out)

        if status == "pending":
            asked = min(answer.retry_after_seconds, _LONGEST_WAIT_SECONDS)
            ours = wait_seconds(lease.attempt, settings.webhook_retry_cap_seconds)
            outbox.release(conn, lease, delay_seconds=max(ours, asked))
        else:
            over.append(lease)
        if answer.timed_out:
            # Each try at a silent endpoint costs a thread its whole timeout, so they get rarer the longer it lasts.
            silent_seconds = (now - (endpoint.silent_since or now)).total_seconds()
            outbox.hold_lane(conn, lease.lane, seconds=min(silent_seconds / 2, _LONGEST_HOLD_SECONDS))
    deliveries.record(conn, tried)
    outbox.finish_each(conn, over)
    return [None] * len(answered)
