"""Celery beat. It only writes outbox rows, unique on job and tick, so any number of beats may run."""

import time
from datetime import UTC, datetime
from typing import Any

import structlog
from celery import Celery, signals
from celery.beat import ScheduleEntry, Scheduler
from sqlalchemy import Connection, Engine, text

import outbox
from app import db
from app.settings import Settings
from workers.jobs import Job, jobs

log = structlog.get_logger()

# A daily job is offered every minute, so that restarts can neither skip nor repeat it.
_OFFER_AT_LEAST_EVERY_SECONDS = 60


def offer(engine: Engine, job: Job) -> None:
    """The tick is the start of the job's current period, in milliseconds."""
    try:
        with engine.begin() as conn:
            tick = round(_now_seconds(conn) // job.every_seconds * job.every_seconds * 1000)
            outbox.enqueue_tick(conn, job.topic, tick)
    except db.UNAVAILABLE as error:
        log.error("database_unavailable", error=db.describe(error))


def _now_seconds(conn: Connection) -> float:
    """By the database's clock. A beat that is ahead would use up ticks, and no job would run when their time came."""
    return float(conn.execute(text("SELECT extract(epoch FROM now())")).scalar_one())


def run_beat(engine: Engine, settings: Settings) -> None:
    by_name = {job.topic.name: job for job in jobs(engine, settings)}

    class OutboxScheduler(Scheduler):  # type: ignore[misc]
        producer = None

        def apply_entry(self, entry: ScheduleEntry, producer: Any = None) -> None:
            offer(engine, by_name[entry.name])

    celery = Celery("payonce", broker="memory://", set_as_current=False)
    # By the host's clock, a beat would stand still for as long as that was set back.
    celery.now = lambda: datetime.fromtimestamp(time.monotonic(), UTC)
    celery.conf.result_expires = None
    celery.conf.beat_schedule = {
        name: {"task": name, "schedule": min(job.every_seconds, _OFFER_AT_LEAST_EVERY_SECONDS)}
        for name, job in by_name.items()
    }
    signals.setup_logging.connect(lambda **_: None, weak=False)
    for job in by_name.values():
        offer(engine, job)
    log.info("beat_ready")
    celery.Beat(scheduler_cls=OutboxScheduler, redirect_stdouts=False, quiet=True).run()
