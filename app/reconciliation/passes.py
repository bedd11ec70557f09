"""One pass of a periodic job over many rows, in which a row that fails holds up no other."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import psycopg
import structlog
from sqlalchemy import Connection, Engine, text

from app import cases, db
from app.cases import CaseKind, Problem
from app.sensitive import redact

log = structlog.get_logger()

# The case names this many of a pass's failures. The log has them all.
_MAX_NAMED = 10
_HURRY = text("SET LOCAL lock_timeout = '50ms'")


@dataclass
class Pass:
    engine: Engine
    job: str
    failures: list[Problem] = field(default_factory=list)
    met_a_lock: bool = False

    @contextmanager
    def trying(self, subject: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if db.is_outage(error):
                raise
            log.exception("job_failed", job=self.job, subject=subject)
            locked = db.caused_by(error, psycopg.errors.LockNotAvailable)
            self.met_a_lock |= locked
            why = "Another transaction holds its lock." if locked else redact(ascii(error))[:500]
            summary = f"The {self.job} could not handle {subject}, and went on with the rest."
            self.failures.append(Problem(CaseKind.JOB_FAILED, self.job, summary, {"row": subject, "error": why}))

    def transact(self, subject: str, work: Callable[[Connection], bool | None]) -> bool:
        """One row's own transaction. Returns whether `work` says that it did something."""

        def run(conn: Connection) -> bool:
            # Whoever holds one lock for long may hold thousands, and a full wait at each would outlast the lease.
            if self.met_a_lock:
                conn.execute(_HURRY)
            return bool(work(conn))

        with self.trying(subject):
            return db.transact(self.engine, run)
        return False

    def report(self, conn: Connection) -> None:
        """One case for the job, however many rows failed, until a pass in which none does."""
        for problem in self.failures[:_MAX_NAMED]:
            cases.open_case(conn, problem, merchant_id=None)
        if not self.failures:
            cases.settle(conn, [self.job], "A later pass handled every row.", kind=CaseKind.JOB_FAILED)
