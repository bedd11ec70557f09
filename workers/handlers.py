"""From a row id to its handler."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog
from sqlalchemy import Connection, Engine

import outbox
from app import db, topics
from app.cases import alerts
from app.customers import guard as customers
from app.db.batches import Batches
from app.disbursements import guard as disbursements
from app.events import sending
from app.merchants.provider_accounts import Keyring
from app.operations.dispatch import Dispatcher, Throttle
from app.payments import guard
from app.payments.inbox import Inbox
from app.reconciliation import passes
from app.reconciliation.settlements import pulling
from app.sensitive import redact
from app.settings import Settings
from outbox import Lease
from workers.jobs import Job, jobs

log = structlog.get_logger()

# If a crash loses a lease, its first write finds the token gone. That write's own commit makes the lease last.
_NEED_NOT_LAST = db.Prepared("SET LOCAL synchronous_commit = off")
_RENEWALS_PER_LEASE = 3
_OUTAGE_WAIT_SECONDS = 1.0
# After this a job counts as hung, and its lease is left to run out.
_LONGEST_JOB_SECONDS = 3600
_FAILED_JOB_WAIT_SECONDS = 600


class RowRunner:
    """A handler finishes or releases its own row, in the transaction that writes its effect."""

    def __init__(self, engine: Engine, settings: Settings, throttle: Throttle) -> None:
        keyring = Keyring(settings)
        self._engine = engine
        self._settings = settings
        self.takes = Batches(engine, self._take)
        self.dispatcher = Dispatcher(engine, settings, keyring, throttle, guard.take_turns)
        self.inbox = Inbox(engine, settings, keyring, throttle)
        self.handlers: dict[str, Callable[[Lease], None]] = {
            topics.OPERATION.name: self.dispatcher.run,
            topics.CUSTOMER_OPERATION.name: Dispatcher(engine, settings, keyring, throttle, customers.take_turns).run,
            topics.TRANSFER.name: Dispatcher(engine, settings, keyring, throttle, disbursements.take_turns).run,
            topics.INBOX.name: self.inbox.process,
            topics.REPORT.name: partial(pulling.import_announced_report, engine, settings, keyring),
            topics.DELIVERY.name: sending.Sender(engine, settings, keyring.vault).send,
            topics.ALERT.name: partial(alerts.deliver, engine, settings),
            **{job.topic.name: partial(self._run_job, job) for job in jobs(engine, settings)},
        }

    def run(self, row_id: int) -> None:
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(row_id=row_id)
        try:
            if lease := self.takes(row_id):
                self._handle(lease)
        except outbox.LeaseLost:
            log.warning("lease_lost")
        except db.UNAVAILABLE as error:
            log.error("database_unavailable", error=db.describe(error))

    def _take(self, conn: Connection, row_ids: list[int], together: bool) -> list[Lease | None]:
        _NEED_NOT_LAST.run(conn, {})
        return outbox.take_each(conn, row_ids, lease_seconds=self._settings.lease_seconds)

    def _handle(self, lease: Lease) -> None:
        try:
            self.handlers[lease.topic](lease)
        except outbox.LeaseLost:
            with self._engine.begin() as conn:
                outbox.excuse(conn, lease)
            raise
        except db.UNAVAILABLE as error:
            # Not the row's fault, so it does not count towards parking.
            log.error("database_unavailable", error=db.describe(error))
            if not self._give_back(lease):
                threading.Thread(target=self._give_back_later, args=(lease,), daemon=True).start()
        except Exception as error:
            log.exception("handler_crashed", topic=lease.topic, subject=lease.subject)
            with self._engine.begin() as conn:
                outbox.crash(conn, lease, redact(ascii(error))[:500])

    def _give_back(self, lease: Lease) -> bool:
        """Return whether the row is off our hands."""
        delay = outbox.backoff_seconds(lease.attempt, cap_seconds=self._settings.retry_cap_seconds)
        try:
            with self._engine.begin() as conn:
                try:
                    outbox.release(conn, lease, delay_seconds=delay)
                except outbox.LeaseLost:
                    outbox.excuse(conn, lease)
        except db.UNAVAILABLE:
            return False
        return True

    def _give_back_later(self, lease: Lease) -> None:
        """So that the row need not wait out its lease. If the outage outlasts that, the relay sees it too."""
        for _ in range(math.ceil(lease.seconds / _OUTAGE_WAIT_SECONDS)):
            time.sleep(_OUTAGE_WAIT_SECONDS)
            if self._give_back(lease):
                return

    def _run_job(self, job: Job, lease: Lease) -> None:
        """Jobs are safe to repeat, so their effects need not commit with the row."""
        ended = threading.Event()
        keeper = threading.Thread(target=self._keep_lease, args=(lease, ended))
        keeper.start()
        try:
            succeeded = passes.run_job(self._engine, job.topic.name, job.run)
        finally:
            ended.set()
            # Or a late renewal could undo the end of a lease whose job has crashed.
            keeper.join()
        with self._engine.begin() as conn:
            if succeeded:
                outbox.finish(conn, lease)
            else:
                outbox.release(conn, lease, delay_seconds=min(job.every_seconds, _FAILED_JOB_WAIT_SECONDS))

    def _keep_lease(self, lease: Lease, ended: threading.Event) -> None:
        """A job takes longer with a backlog. If that counted as a crash, it would be parked when it is most needed."""
        deadline = time.monotonic() + _LONGEST_JOB_SECONDS
        with suppress(outbox.LeaseLost):  # The job's own thread logs it.
            while not ended.wait(lease.seconds / _RENEWALS_PER_LEASE) and time.monotonic() < deadline:
                with suppress(*db.UNAVAILABLE), self._engine.begin() as conn:
                    outbox.renew(conn, lease)
