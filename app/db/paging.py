"""Lists, newest first. A cursor is the id of the last row seen, so new rows never shift a page."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from operator import attrgetter
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, Select, Table, select, tuple_

from app.errors import Invalid

T = TypeVar("T")
AnySelect = Select[*tuple[Any, ...]]


@dataclass(frozen=True)
class Window:
    limit: int = 50
    cursor: str | None = None
    created_from: datetime | None = None
    created_to: datetime | None = None


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: list[T]
    next_cursor: str | None


def invalid_cursor() -> Invalid:
    return Invalid("invalid_cursor", "cursor is not one that this list returned.")


def by_id(conn: Connection, table: Table, record: type[T], row_id: str, merchant_id: str | None) -> T | None:
    """Another merchant's row is not found, unless `merchant_id` is None."""
    row = conn.execute(matching(conn, table, record, {"id": row_id, "merchant_id": merchant_id}, Window())).first()
    return record(**row._asdict()) if row else None


def newest_first(conn: Connection, table: Table, record: type[T], equal: Mapping[str, Any], window: Window) -> Page[T]:
    """The rows whose columns have the values in `equal`, where None matches anything."""
    return fetch(conn, matching(conn, table, record, equal, window), record, window)


def matching(conn: Connection, table: Table, record: type[Any], equal: Mapping[str, Any], window: Window) -> AnySelect:
    """Selects the fields of `record` from all such rows in the window, in no order."""
    query = select(*(table.c[field.name] for field in fields(record)))
    query = query.where(*(table.c[column] == value for column, value in equal.items() if value is not None))
    if window.created_from:
        query = query.where(table.c.created_at >= window.created_from)
    if window.created_to:
        query = query.where(table.c.created_at < window.created_to)
    if window.cursor:
        last_seen = select(table.c.created_at).where(table.c.id == window.cursor)
        if (merchant_id := equal.get("merchant_id")) is not None:
            last_seen = last_seen.where(table.c.merchant_id == merchant_id)
        if (last_at := conn.scalar(last_seen)) is None:
            raise invalid_cursor()
        query = query.where(tuple_(table.c.created_at, table.c.id) < (last_at, window.cursor))
    return query


def newest(query: AnySelect, window: Window) -> AnySelect:
    """One row more than a page, as `cut` needs."""
    selected = query.selected_columns
    return query.order_by(selected.created_at.desc(), selected.id.desc()).limit(window.limit + 1)


def fetch(conn: Connection, query: AnySelect, record: type[T], window: Window) -> Page[T]:
    rows = conn.execute(newest(query, window))
    return cut([record(**row._asdict()) for row in rows], window.limit, attrgetter("id"))


def cut(rows: list[T], limit: int, cursor_of: Callable[[T], str]) -> Page[T]:
    """`rows` was fetched with a limit one higher, which tells whether there is a next page."""
    return Page(rows[:limit], cursor_of(rows[limit - 1]) if len(rows) > limit else None)
