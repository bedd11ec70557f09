"""Transactions that write, and the long one that a report reads in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import psycopg
from psycopg.errors import DeadlockDetected
from sqlalchemy import Connection, Engine, exc, text
from tenacity import Retrying, retry_if_exception, stop_after_attempt

from app.db.failures import caused_by
from app.db.rows import Json

T = TypeVar("T")

_NO_TIMEOUTS = text("""
    SELECT set_config('statement_timeout', '0', true), set_config('idle_in_transaction_session_timeout', '0', true),
           set_config('enable_seqscan', 'on', true)
""")


def transact(engine: Engine, work: Callable[[Connection], T], *, tries: int = 3) -> T:
    """Run `work` in one transaction, and again if PostgreSQL ended that one to break a deadlock."""
    try:
        with engine.begin() as conn:
            return work(conn)
    except exc.OperationalError as error:
        if tries == 1 or not caused_by(error, psycopg.errors.DeadlockDetected):
            raise
    return transact(engine, work, tries=tries - 1)


def lift_timeouts(conn: Connection) -> None:
    """For the rest of a transaction whose length grows with the data."""
    conn.execute(_NO_TIMEOUTS)


@contextmanager
def snapshot(engine: Engine) -> Iterator[Connection]:
    """One consistent, read-only view of the database, for as long as a report takes."""
    options: Json = {"isolation_level": "REPEATABLE READ", "postgresql_readonly": True}
    with engine.connect().execution_options(**options) as conn:
        lift_timeouts(conn)
        yield conn


def in_savepoint(conn: Connection, work: Callable[[], T]) -> T:
    """For an import, whose source can be read only once: after a deadlock, try again from here."""

    def once() -> T:
        with conn.begin_nested():
            return work()

    is_deadlock = retry_if_exception(lambda error: caused_by(error, DeadlockDetected))
    return Retrying(retry=is_deadlock, stop=stop_after_attempt(3), reraise=True)(once)
