"""Statements that every payment runs.

SQLAlchemy spends several times longer describing a result than PostgreSQL does producing it. These go straight
to the driver, on the same connection and in the same transaction, and raise the same errors. Rows are plain tuples.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

import psycopg
from sqlalchemy import Connection, Engine, exc

Values = Mapping[str, Any]
PARAMETER = re.compile(r"(?<![:\w]):(\w+)")


class Prepared:
    def __init__(self, sql: str) -> None:
        """`sql` names its parameters as `text()` does."""
        self.text = sql
        self._names = list(dict.fromkeys(PARAMETER.findall(sql)))
        self._query = PARAMETER.sub(lambda found: f"${self._names.index(found[1]) + 1}", sql).encode()

    def run(self, conn: Connection, values: Values) -> int:
        """Return the number of rows written."""
        return self._execute(conn, values).rowcount

    def all(self, conn: Connection, values: Values) -> list[Any]:
        cursor = self._execute(conn, values)
        return [] if cursor.rownumber is None else cursor.fetchall()

    def first(self, conn: Connection, values: Values) -> Any:
        return self._execute(conn, values).fetchone()

    def _execute(self, conn: Connection, values: Values) -> psycopg.RawCursor[Any]:
        driver = _driver(conn)
        if not (conn.in_transaction() or driver.autocommit):
            conn.begin()
        # A cursor remembers how to convert this statement's parameters and columns.
        if (cursor := conn.info.get(self)) is None:
            cursor = conn.info[self] = psycopg.RawCursor(driver)
        try:
            cursor.execute(self._query, [values[name] for name in self._names], prepare=True)
        except psycopg.Error as error:
            if driver.closed:
                conn.invalidate(error)
                raise exc.OperationalError(self.text, None, error, connection_invalidated=True) from error
            raise exc.DBAPIError.instance(self.text, None, error, psycopg.Error) from error
        return cast(psycopg.RawCursor[Any], cursor)


@contextmanager
def autocommit(engine: Engine) -> Iterator[Connection]:
    """For a `Prepared` that is a transaction by itself, which saves two of its three round trips."""
    with engine.connect() as conn:
        driver = _driver(conn)
        driver.autocommit = True
        try:
            yield conn
        finally:
            if driver.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                driver.autocommit = False
            else:
                conn.invalidate()


def _driver(conn: Connection) -> psycopg.Connection[Any]:
    return cast(psycopg.Connection[Any], conn.connection.dbapi_connection)
