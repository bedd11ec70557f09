"""The relay process: a loop round one pass. Any number may run."""

import signal
import threading

import structlog
from sqlalchemy import Engine

from app import db
from app.reconciliation import parked
from app.settings import Settings
from outbox import bell
from outbox.relay import Bounds, relay_once
from workers.broker import UNAVAILABLE, CeleryBroker

log = structlog.get_logger()

# The web processes ring when they bring work. Whatever else falls due, such as a retry, is found by looking.
_BUSY_SECONDS = bell.GAP_SECONDS + 0.005
_IDLE_SECONDS = 0.25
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
    listener, rest_seconds, listen_seconds = bell.Listener(engine), 0.0, 0.0
    while not stopping.wait(rest_seconds):
        rang = listener.wait(listen_seconds)
        rest_seconds, listen_seconds = _OUTAGE_WAIT_SECONDS, 0
        try:
            done = relay_once(engine, broker, bounds, parked.report)
        except db.UNAVAILABLE as error:
            log.error("database_unavailable", error=db.describe(error))
        except UNAVAILABLE as error:
            log.error("broker_unavailable", error=str(error))
        else:
            if done.published > 1:
                # Answering every ring would now cost a pass and a message for each row.
                rest_seconds = _BUSY_SECONDS
            else:
                rest_seconds, listen_seconds = 0, _BUSY_SECONDS if rang or done.saw_work else _IDLE_SECONDS
