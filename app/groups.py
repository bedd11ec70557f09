"""Group commit: work that threads bring at the same time shares one transaction and its statements.

If anything goes wrong in a group, all of it is undone and each thread does its own work alone. So a
payment that is locked or broken costs the others one try at most. Each member keeps the lock order but
the group as a whole does not, which is why it gives up early on a lock.
"""

import threading
from collections.abc import Callable
from contextvars import Context
from typing import Any, TypeVar, cast

import structlog
from greenlet import getcurrent
from sqlalchemy import Connection, Engine, exc

from app import db
from app.combining import Combiner
from outbox.bulk import Work, in_step

log = structlog.get_logger()

T = TypeVar("T")

# Far below the time after which PostgreSQL looks for a deadlock, so it is the group that gives way.
_IMPATIENT = db.Prepared("SET LOCAL lock_timeout = '100ms'")
_UNDONE = object()


class Groups:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._only_one = threading.Lock()
        self._together = Combiner(self._try)

    def transact(self, work: Callable[[Connection], T]) -> T:
        """As `db.transact`. The work may use no savepoint, and must `claim` whatever it locks."""
        if self._together.is_idle and self._only_one.acquire(blocking=False):
            try:
                return db.transact(self._engine, work)
            finally:
                self._only_one.release()
        result = self._together(Work(work, getcurrent().gr_context))
        return db.transact(self._engine, work) if result is _UNDONE else cast(T, result)

    def _try(self, group: list[Work]) -> list[Any]:
        results = None
        try:
            with self._engine.begin() as conn:
                _IMPATIENT.run(conn, {})
                results = in_step(conn, group)
        except Exception as error:
            # A commit that lost its connection may have happened, so its work must not be done again.
            if results is not None and not isinstance(error, exc.IntegrityError):
                raise
            # Without the ids of this thread's payment, which need not be the one at fault.
            Context().run(log.info, "group_undone", members=len(group), error=type(error).__name__)
            return [_UNDONE] * len(group)
        return results
