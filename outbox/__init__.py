"""A transactional outbox with leases.

A row is `waiting`, then `published` by the relay, `taken` by a worker and `finished` in the same
transaction as its effect. The broker only carries hints: a row whose message was lost, or whose
worker died, goes back to `waiting`. A row that keeps crashing its handler is `parked`.
"""

from outbox.leases import Lease, LeaseLost, crash, finish, hand_over, hold_lane, put_back, release, renew, take
from outbox.rows import Topic, backoff_seconds, enqueue, enqueue_tick

__all__ = [
    "Lease",
    "LeaseLost",
    "Topic",
    "backoff_seconds",
    "crash",
    "enqueue",
    "enqueue_tick",
    "finish",
    "hand_over",
    "hold_lane",
    "put_back",
    "release",
    "renew",
    "take",
]
