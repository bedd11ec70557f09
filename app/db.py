"""Connections, transactions, and rows as dataclasses."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, TypeVar

import psycopg
from psycopg.types.json import JsonbDumper
from psycopg.types.string import StrDumper
from sqlalchemy import Connection, Engine, Row, TextClause, create_engine, exc, text
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_random_exponential

from app.sensitive import redact
from app.settings import Settings, libpq_url

T = TypeVar("T")
Json = dict[str, Any]
AnyRow = Row[*tuple[Any, ...]]

# The database is down, out of connections, or too slow to answer in time. Trying later may work.
UNAVAILABLE = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)


class Unreachable(Exception):
    """Says which setting's database failed, where it could be either."""

    def __init__(self, variable: str, error: Exception) -> None:
        super().__init__(f"The database at {variable} is unavailable: {describe(error)}")


_SESSION = """
    SELECT set_config('TimeZone', 'UTC', false), set_config('jit', 'off', false),
           set_config('lock_timeout', %(lock_ms)s, false),
           set_config('statement_timeout', %(statement_ms)s, false),
           set_config('idle_in_transaction_session_timeout', %(statement_ms)s, false)
"""
_NO_TIMEOUTS = text("""
    SELECT set_config('statement_timeout', '0', true), set_config('idle_in_transaction_session_timeout', '0', true)
""")


def connect(settings: Settings, *, url: str | None = None) -> Engine:
    """A pool whose timeouts are all below the lease, so that a frozen process cannot keep its locks."""
    conninfo = libpq_url(url or settings.database_url)
    timeouts = {
        "lock_ms": str(round(1000 * min(5, settings.lease_seconds / 2))),
        "statement_ms": str(round(1000 * min(30, settings.lease_seconds * 0.75))),
    }

    def open_connection() -> psycopg.Connection:
        connection = psycopg.connect(conninfo, connect_timeout=5, fallback_application_name="payonce")
        connection.adapters.register_dumper(dict, JsonbDumper)
        # Typed as text, so that one parameter can meet both a domain and its base type.
        connection.adapters.register_dumper(str, StrDumper)
        connection.execute(_SESSION, timeouts)
        connection.commit()
        return connection

    return create_engine(
        "postgresql+psycopg://",
        creator=open_connection,
        isolation_level="READ COMMITTED",
        pool_size=settings.database_connections,
        max_overflow=0,
        pool_timeout=10,
        pool_pre_ping=True,
        hide_parameters=True,
        use_native_hstore=False,
    )


def caused_by(error: BaseException, cause: type[psycopg.Error]) -> bool:
    return isinstance(error, exc.DBAPIError) and isinstance(error.orig, cause)


@retry(
    retry=retry_if_exception(lambda error: caused_by(error, psycopg.errors.DeadlockDetected)),
    stop=stop_after_attempt(3),
    wait=wait_random_exponential(multiplier=0.02),
    reraise=True,
)
def transact(engine: Engine, work: Callable[[Connection], T]) -> T:
    """Run `work` in one transaction, and again if PostgreSQL ended that one to break a deadlock."""
    with engine.begin() as conn:
        return work(conn)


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


def stream(conn: Connection, query: TextClause, **values: Any) -> Iterator[AnyRow]:
    """Rows through a server-side cursor, so that memory does not grow with their number."""
    with conn.execute(query, values, execution_options={"stream_results": True}) as result:
        for batch in result.partitions(2000):
            yield from batch


def columns(record: type[Any]) -> str:
    """A dataclass's fields as a select list. Naming them lets a release run on a newer schema."""
    return ", ".join(field.name for field in fields(record))


def describe(error: Exception) -> str:
    """Why the database is unavailable, in one line and without the statement."""
    cause = error.orig if isinstance(error, exc.DBAPIError) else error
    return redact(str(cause).strip().partition("\n")[0])
