"""From a row id to its handler."""

from collections.abc import Callable
from functools import partial

import structlog
from sqlalchemy import Engine

import outbox
from app import db, topics
from app.cases import alerts
from app.events import sending
from app.groups import Groups
from app.merchants.provider_accounts import Keyring
from app.payments import inbox
from app.payments.dispatch import Dispatcher, Throttle
from app.reconciliation.settlements import pulling
from app.sensitive import redact
from app.settings import Settings
from outbox import Lease
from workers.jobs import Job, jobs

log = structlog.get_logger()


class RowRunner:
    """A handler finishes or releases its own row, in the transaction that writes its effect."""

    def __init__(self, engine: Engine, settings: Settings, throttle: Throttle) -> None:
        keyring = Keyring(settings)
        self._engine = engine
        self._settings = settings
        # Each queue has its own, or the inbox's few threads would spend their time waiting for payments' groups.
        self._groups = {queue: Groups(engine) for queue in topics.QUEUES}
        dispatcher = Dispatcher(engine, settings, keyring, throttle, self._groups[topics.OPERATION.queue])
        self.handlers: dict[str, Callable[[Lease], None]] = {
            topics.OPERATION.name: dispatcher.run,
            topics.INBOX.name: partial(inbox.process, engine, settings, keyring),
            topics.REPORT.name: partial(pulling.import_announced_report, engine, settings, keyring),
            topics.DELIVERY.name: partial(sending.send, engine, settings, keyring.vault),
            topics.ALERT.name: partial(alerts.deliver, engine, settings),
            **{job.topic.name: partial(self._run_job, job) for job in jobs(engine, settings)},
        }

    def run(self, row_id: int, queue: str = topics.OPERATION.queue) -> None:
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(row_id=row_id)
        try:
            seconds = self._settings.lease_seconds
            if lease := self._groups[queue].transact(lambda conn: outbox.take(conn, row_id, lease_seconds=seconds)):
                self._handle(lease)
        except outbox.LeaseLost:
            log.warning("lease_lost")
        except db.UNAVAILABLE as error:
            log.error("database_unavailable", error=db.describe(error))

    def _handle(self, lease: Lease) -> None:
        try:
            self.handlers[lease.topic](lease)
        except outbox.LeaseLost:
            raise
        except db.UNAVAILABLE as error:
            # Not the row's fault, so it does not count towards parking.
            log.error("database_unavailable", error=db.describe(error))
            delay = outbox.backoff_seconds(lease.attempt, cap_seconds=self._settings.retry_cap_seconds)
            with self._engine.begin() as conn:
                outbox.release(conn, lease, delay_seconds=delay)
        except Exception as error:
            log.exception("handler_crashed", topic=lease.topic, subject=lease.subject)
            with self._engine.begin() as conn:
                outbox.crash(conn, lease, redact(ascii(error))[:500])

    def _run_job(self, job: Job, lease: Lease) -> None:
        """Jobs are safe to repeat, so their effects need not commit with the row."""
        if job.lease_seconds:
            with self._engine.begin() as conn:
                outbox.renew(conn, lease, seconds=job.lease_seconds)
        job.run()
        with self._engine.begin() as conn:
            outbox.finish(conn, lease)
