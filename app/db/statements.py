"""Statements that every payment runs.

SQLAlchemy spends several times longer describing a result than PostgreSQL does producing it. These go straight
to the driver, on the same connection and in the same transaction, and raise the same errors. Rows are plain tuples.
Most of a small statement's cost is in sending it and not in its rows, so a `Bulk` statement takes a list.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, Self, cast

import psycopg
from pydantic_core import to_json
from sqlalchemy import Connection, Engine, LargeBinary, Table, exc
from sqlalchemy.dialects.postgresql import DOMAIN, dialect

from app.db.driver import Driver

Values = Mapping[str, Any]
PARAMETER = re.compile(r"(?<![:\w]):(\w+)")
_DIALECT = dialect()  # type: ignore[no-untyped-call]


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
        parameters = [values[name] for name in self._names]
        try:
            if driver.has_own_session or not driver.autocommit:
                cursor.execute(self._query, parameters, prepare=True)
            else:
                with driver.transaction():
                    driver.set_up_transaction()
                    cursor.execute(self._query, parameters)
        except psycopg.Error as error:
            if driver.closed:
                conn.invalidate(error)
                raise exc.OperationalError(self.text, None, error, connection_invalidated=True) from error
            if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
                raise exc.OperationalError(self.text, None, error) from error
            raise exc.DBAPIError.instance(self.text, None, error, psycopg.Error) from error
        return cast(psycopg.RawCursor[Any], cursor)


class ShortWrite(Exception):
    """A statement wrote fewer rows than it was given, so something had changed since it was read."""


class Bulk:
    def __init__(self, sql: str, table: Table | None = None, **types: str) -> None:
        """`sql` reads from `asked`, which has a row for each item of a list. `:name` is that item's value.

        A value that is named after a column of `table` has that column's type. Others are text unless `types` says
        otherwise, and bytes arrive in hex. A result's first column must be `asked.item`, which says whose row it is.
        """
        types = ({} if table is None else _types_of(table)) | types
        self._names = list(dict.fromkeys(PARAMETER.findall(sql)))
        asked = f"""
            asked (item, {", ".join(f"_{name}" for name in self._names)}) AS (
                SELECT * FROM json_to_recordset(CAST(:items AS json))
                AS (item integer, {", ".join(f'"{name}" {types.get(name, "text")}' for name in self._names)})
            )
        """
        body = PARAMETER.sub(r"asked._\1", sql.strip())
        self.prepared = Prepared(f"WITH {asked}, {body[4:]}" if body.startswith("WITH") else f"WITH {asked} {body}")

    @classmethod
    def select(cls, sql: str, **types: str) -> Self:
        """From a query that is written for one item."""
        return cls(f"SELECT asked.item, found.* FROM asked, LATERAL ({sql} OFFSET 0) found", None, **types)

    def each(self, conn: Connection, items: Sequence[Values]) -> list[list[Any]]:
        """The rows of each item."""
        answers: list[list[Any]] = [[] for _ in items]
        for row in self.prepared.all(conn, self._asked(items)) if items else ():
            answers[row[0]].append(row[1:])
        return answers

    def first_of_each(self, conn: Connection, items: Sequence[Values]) -> list[Any]:
        return [rows[0] if rows else None for rows in self.each(conn, items)]

    def write(self, conn: Connection, items: Sequence[Values]) -> None:
        """Write one row for each item, or raise."""
        if items and (written := self.prepared.run(conn, self._asked(items))) != len(items):
            raise ShortWrite(f"{written} of {len(items)} rows were written")

    def _asked(self, items: Sequence[Values]) -> Values:
        # Most columns are null, which is what a missing key means too.
        asked = [{name: each for name in self._names if (each := values[name]) is not None} for values in items]
        for at, given in enumerate(asked):
            given["item"] = at
        return {"items": to_json(asked, bytes_mode="hex").decode()}


def upsert(table: Table, record: type[Any], changing: Sequence[str] = ()) -> Bulk:
    """Stores a dataclass's fields under its id. A row that exists gets only the `changing` ones, or else all."""
    names = [each.name for each in fields(record)]
    sql = f"""
        INSERT INTO {table.name} ({", ".join(names)}) SELECT {", ".join(f":{name}" for name in names)} FROM asked
        ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in changing or names)}
    """
    return Bulk(sql, table)


def _types_of(table: Table) -> dict[str, str]:
    """Our domains are all text, and check a value when it is stored."""
    typed = (column for column in table.c if not isinstance(column.type, DOMAIN | LargeBinary))
    return {column.name: column.type.compile(_DIALECT) for column in typed}


def by_key(column: str, name: str) -> str:
    """`column = :name` for a `Bulk` UPDATE, in a form that can only be planned as one index look-up for each item.

    With a plain `=`, a plan made while the table was small may go on reading the whole index. This is for
    an index's first column, and the later ones need the plain form.
    """
    return f"{column} = ANY(ARRAY[:{name}])"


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


def _driver(conn: Connection) -> Driver:
    return cast(Driver, conn.connection.dbapi_connection)
