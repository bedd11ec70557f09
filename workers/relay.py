"""The relay process: a loop round one pass. Any number may run."""

import math
import signal
import threading
import time
from dataclasses import replace
from typing import NamedTuple

import structlog
from sqlalchemy import Engine

from app import db, topics
from app.reconciliation import parked
from app.settings import Settings
from outbox import bell
from outbox.relay import Bounds, Pass, relay_once
from workers.broker import UNAVAILABLE, CeleryBroker

log = structlog.get_logger()

# The web processes ring when they bring work. Whatever else falls due, such as a retry, is found by looking.
_BUSY_SECONDS = bell.GAP_SECONDS + 0.005
# How many busy passes one pause stands for, when the workers have rows for that many.
_BACKLOG_PASSES = 4
_LEAST_BACKLOG = 16
_IDLE_SECONDS = 0.25
_OUTAGE_WAIT_SECONDS = 1.0
_IN_FLIGHT_PER_ENDPOINT = 32
# Under load, rows that no call to a provider waits for are gathered. A webhook is then also less likely to
# race the reply that says the same.
_GATHER_SECONDS = {topics.INBOX.queue: 0.2, topics.DELIVERY.queue: 0.2}
_LOADED_ROWS_PER_SECOND = 40


class Pause(NamedTuple):
    seconds: float
    until_rung: bool = False


def pause_after(done: Pass, *, rang: bool) -> Pause:
    enough = max(_BACKLOG_PASSES * done.published, _LEAST_BACKLOG)
    if done.untaken.get(topics.OPERATION.queue, 0) > enough:
        # A new payment would wait for a thread anyway, and fewer, larger passes leave the workers more CPU.
        return Pause(_BACKLOG_PASSES * _BUSY_SECONDS)
    if done.published > 1:
        # Answering every ring would now cost a pass and a message for each row.
        return Pause(_BUSY_SECONDS)
    return Pause(_BUSY_SECONDS if rang or done.saw_work else _IDLE_SECONDS, until_rung=True)


class Load:
    """About how many rows were published in the last second."""

    def __init__(self) -> None:
        self._rows, self._at = 0.0, time.monotonic()

    def add(self, rows: int) -> None:
        now = time.monotonic()
        self._rows, self._at = rows + self._rows * math.exp(self._at - now), now

    @property
    def gather_seconds(self) -> dict[str, float]:
        return _GATHER_SECONDS if self._rows > _LOADED_ROWS_PER_SECOND else {}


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
    listener, rang = bell.Listener(engine), False
    load, excused_until = Load(), 0.0
    while not stopping.is_set():
        pause = Pause(_OUTAGE_WAIT_SECONDS)
        bounds = replace(bounds, counts_crashes=time.monotonic() > excused_until, gather_seconds=load.gather_seconds)
        try:
            done = relay_once(engine, broker, bounds, parked.report)
            load.add(done.published)
            pause = pause_after(done, rang=rang)
        except db.UNAVAILABLE as error:
            log.error("database_unavailable", error=db.describe(error))
            # Every lease that the outage touched has run out by then.
            excused_until = time.monotonic() + settings.lease_seconds + 2 * _OUTAGE_WAIT_SECONDS
        except UNAVAILABLE as error:
            log.error("broker_unavailable", error=str(error))
            broker.disconnect()
        if not pause.until_rung:
            stopping.wait(pause.seconds)
        rang = listener.wait(pause.seconds if pause.until_rung else 0)
