"""One pass of a periodic job over many rows, in which a row that fails holds up no other."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import psycopg
import structlog
from sqlalchemy import Connection, Engine, text

from app import cases, db
from app.cases import CaseKind, Problem
from app.db import sequencing
from app.sensitive import redact

log = structlog.get_logger()

# The case names this many of a pass's failures. The log has them all.
_MAX_NAMED = 10
# Past this many, it is not a row that is broken, and looking for each would only load the database.
_MAX_SINGLED_OUT = 100
_DRAIN_BATCH = 2000
_HURRY = text("SET LOCAL lock_timeout = '50ms'")

Id = TypeVar("Id")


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
            why = "Another transaction holds its lock." if locked else _shown(error)
            summary = f"The {self.job} could not handle {subject}, and went on with the rest."
            self.failures.append(Problem(CaseKind.JOB_FAILED, self.job, summary, {"row": subject, "error": why}))

    def transact(self, subject: str, work: Callable[[Connection], bool | None]) -> bool:
        """One row's own transaction. Returns whether `work` says that it did something."""
        with self.trying(subject):
            return bool(db.transact(self.engine, partial(self._run, work)))
        return False

    def in_halves(self, ids: Sequence[Id], work: Callable[[Connection, Sequence[Id]], int]) -> int:
        """One transaction for all these rows, or else for each half, down to the row that fails. Adds up the counts."""
        if not ids or len(self.failures) >= _MAX_SINGLED_OUT:
            return 0
        if len(ids) == 1:
            return self.transact(str(ids[0]), lambda conn: work(conn, ids) > 0)
        try:
            return db.transact(self.engine, partial(self._run, lambda conn: work(conn, ids)))
        except Exception as error:
            if db.is_outage(error):
                raise
            self.met_a_lock |= db.caused_by(error, psycopg.errors.LockNotAvailable)
        middle = len(ids) // 2
        return self.in_halves(ids[:middle], work) + self.in_halves(ids[middle:], work)

    def report(self, conn: Connection) -> None:
        """One case for the job, however many rows failed, until a pass in which none does."""
        for problem in self.failures[:_MAX_NAMED]:
            cases.open_case(conn, problem, merchant_id=None)
        if not self.failures:
            cases.settle(conn, [self.job], "A later pass handled every row.", kind=CaseKind.JOB_FAILED)

    def _run(self, work: Callable[[Connection], int | None], conn: Connection) -> int:
        # Whoever holds one lock for long may hold thousands, and a full wait at each would outlast the lease.
        if self.met_a_lock:
            conn.execute(_HURRY)
        return work(conn) or 0


def drain(engine: Engine, job: str, queue: str, work: Callable[[Connection, Sequence[str]], int]) -> None:
    """Work off a queue of `sequencing`. A row that fails stays in it."""
    this, after, more = Pass(engine, job), "", True
    while more and (
        ids := db.transact(engine, partial(sequencing.waiting, queue=queue, after=after, limit=_DRAIN_BATCH))
    ):
        this.in_halves(ids, work)
        after, more = ids[-1], len(ids) == _DRAIN_BATCH
    db.transact(engine, this.report)


def run_job(engine: Engine, name: str, run: Callable[[], object]) -> bool:
    """Return whether the job ran to its end. If not it gets a case, since a parked job would never run again."""
    subject = f"job:{name}"
    try:
        run()
    except db.UNAVAILABLE:
        raise
    except Exception as error:
        log.exception("job_failed", job=name)
        summary = f"The job {name} stopped at an error. It is tried again until it succeeds."
        problem = Problem(CaseKind.JOB_FAILED, subject, summary, {"error": _shown(error)})
        db.transact(engine, lambda conn: cases.open_case(conn, problem, merchant_id=None))
        return False
    db.transact(engine, lambda conn: cases.settle(conn, [subject], "A later run succeeded.", kind=CaseKind.JOB_FAILED))
    return True


def _shown(error: Exception) -> str:
    return redact(ascii(error))[:500]
