"""The relay process: a loop round one pass. Any number may run."""

import signal
import threading
import time

import structlog
from sqlalchemy import Engine

from app import db
from app.reconciliation import parked
from app.settings import Settings
from outbox import bell
from outbox.relay import Bounds, relay_once
from workers.broker import UNAVAILABLE, CeleryBroker

log = structlog.get_logger()

# The web processes ring when they have work. Whatever else falls due, such as a retry, is found by looking:
# often after work was seen, and less often the longer it has been quiet.
_BUSY_SECONDS = 2 * bell.GAP_SECONDS
_IDLE_SECONDS = 0.5
_OUTAGE_WAIT_SECONDS = 1.0
_IN_FLIGHT_PER_ENDPOINT = 4


def bounds_for(settings: Settings) -> Bounds:
    return Bounds(
        per_queue=settings.in_flight_per_queue,
        per_lane=settings.in_flight_per_provider,
        republish_cap_seconds=settings.lease_seconds / 2,
        per_lane_in={"webhooks": _IN_FLIGHT_PER_ENDPOINT},
    )


def run_relay(engine: Engine, settings: Settings) -> None:
    broker, bounds, stopping = CeleryBroker(settings), bounds_for(settings), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    log.info("relay_ready")
    listener, rest_seconds, busy_at = bell.Listener(engine), 0.0, time.monotonic()
    while not stopping.wait(rest_seconds):
        try:
            quiet_seconds = time.monotonic() - busy_at
            rang = listener.wait(0 if rest_seconds else min(max(quiet_seconds / 4, _BUSY_SECONDS), _IDLE_SECONDS))
            published = relay_once(engine, broker, bounds, parked.report)
        except db.UNAVAILABLE as error:
            log.error("database_unavailable", error=db.describe(error))
            rest_seconds = _OUTAGE_WAIT_SECONDS
        except UNAVAILABLE as error:
            log.error("broker_unavailable", error=str(error))
            rest_seconds = _OUTAGE_WAIT_SECONDS
        else:
            busy_at = time.monotonic() if rang or published else busy_at
            # When rows come several at a time, answering every ring would cost a pass and a message for each.
            rest_seconds = _BUSY_SECONDS if published > 1 else 0
