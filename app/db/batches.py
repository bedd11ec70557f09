"""Batching: a thread hands its input over, and whatever is waiting goes into the next transaction.

If a batch is certain to have been rolled back, each thread then does its own input alone. So an input
that is locked or broken costs the others one try at most.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import Context
from typing import Generic, TypeAlias, TypeVar

import structlog
from sqlalchemy import Connection, Engine, exc

from app.db.combining import Combiner
from app.db.statements import Prepared
from app.db.transactions import transact

log = structlog.get_logger()

Ask = TypeVar("Ask")
Answer = TypeVar("Answer")

# An exception in an answer's place fails that input, which must have written nothing.
Served: TypeAlias = Answer | Exception

# Far below the time after which PostgreSQL looks for a deadlock, so it is the batch that gives way.
_IMPATIENT = Prepared("SET LOCAL lock_timeout = '100ms'")


class Later(Exception):
    """The batch has another input for the same subject, so this one waits for the next batch."""


class Alone(Exception):
    """This input has to wait for a lock, so it gets a transaction of its own."""


class Batches(Generic[Ask, Answer]):
    def __init__(
        self,
        engine: Engine,
        serve: Callable[[Connection, list[Ask], bool], Sequence[Served[Answer]]],
        turn: Callable[[Ask], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """`serve` gets the inputs, and whether they are together, in which case it should wait for no lock.

        An input that leaves a batch to go alone does so within its `turn`.
        """
        self._engine, self._serve, self._turn = engine, serve, turn
        self.combiner = Combiner(self._together)
        self.fast_lane = threading.Lock()

    def __call__(self, ask: Ask) -> Answer:
        """Returns once the commit is acknowledged."""
        # In a quiet process an input holds up nobody, so it needs no short lock timeout, and saves that round trip.
        if self.combiner.is_idle and self.fast_lane.acquire(blocking=False):
            try:
                served = self._alone(ask)
            finally:
                self.fast_lane.release()
        else:
            while isinstance(served := self.combiner(ask), Later):
                pass
            if isinstance(served, Alone):
                with self._turn(ask):
                    served = self._alone(ask)
        if isinstance(served, Exception):
            raise served
        return served

    def _alone(self, ask: Ask) -> Served[Answer]:
        return transact(self._engine, lambda conn: self._serve(conn, [ask], False))[0]

    def _together(self, asks: list[Ask]) -> Sequence[Served[Answer]]:
        served = None
        try:
            with self._engine.begin() as conn:
                _IMPATIENT.run(conn, {})
                served = self._serve(conn, asks, True)
        except Exception as error:
            # A commit that lost its connection may have happened, so its work must not be done again.
            if served is not None and not isinstance(error, exc.IntegrityError):
                raise
            # Without the ids of this thread's input, which need not be the one at fault.
            Context().run(log.info, "batch_undone", inputs=len(asks), error=type(error).__name__)
            return [Alone()] * len(asks)
        return served
