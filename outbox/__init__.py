"""A transactional outbox with leases.

A row is `waiting`, then `published` by the relay, `taken` by a worker and finished in the same
transaction as its effect, which deletes it. The broker only carries hints: a row whose message was lost, or whose
worker died, goes back to `waiting`. A row that keeps crashing its handler is `parked`.
"""

from outbox.leases import (
    Lease,
    LeaseLost,
    crash,
    end_holds,
    excuse,
    finish,
    finish_each,
    hand_over,
    hold_lane,
    put_back,
    release,
    renew,
    renew_each,
    take,
    take_each,
)
from outbox.rows import Row, Topic, backoff_seconds, enqueue, enqueue_each, enqueue_tick

__all__ = [
    "Lease",
    "LeaseLost",
    "Row",
    "Topic",
    "backoff_seconds",
    "crash",
    "end_holds",
    "enqueue",
    "enqueue_each",
    "enqueue_tick",
    "excuse",
    "finish",
    "finish_each",
    "hand_over",
    "hold_lane",
    "put_back",
    "release",
    "renew",
    "renew_each",
    "take",
    "take_each",
]
