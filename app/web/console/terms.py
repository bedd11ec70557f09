"""The newest rows that have some search terms, from an index that knows no order.

A row's terms include the periods in which it was made, in four sizes. A search asks for one period at a time,
going back until it has a page, so it reads about as much of a large table as of a small one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain, islice, repeat
from typing import Any

from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    Table,
    Text,
    and_,
    bindparam,
    cast,
    false,
    func,
    literal_column,
    null,
    or_,
    select,
    text,
    true,
)
from sqlalchemy.dialects.postgresql import array

from app.db import paging, tables
from app.web.console import pages

# The index holds every three letters in a row.
SHORTEST_PART = 3
# A period lasts 2**bits seconds: about 2 hours, 18 hours, 6 days and 7 weeks. `search_terms` has the same list.
_PERIOD_BITS = (13, 16, 19, 22)
# With this many matches, a period is read in smaller ones and not sorted whole.
_CROWD = 500

Condition = ColumnElement[bool]


@dataclass(frozen=True, order=True)
class Key:
    created_at: datetime
    id: str


@dataclass(frozen=True)
class Index:
    table: Table
    terms: str
    covers: str = "true"


@dataclass(frozen=True)
class Sought:
    """The index is asked for all `labels`, and for `part` or `whole`. It holds hashes, so `conditions` decide."""

    conditions: Sequence[Condition]
    labels: Sequence[str] = ()
    part: str | None = None
    whole: str | None = None


def has_part(column: ColumnElement[Any], part: str) -> Condition:
    """In any letter case. A part that is too short for the index must be the whole."""
    if len(part) < SHORTEST_PART:
        return is_among(part, column)
    return func.strpos(func.search_fold(column), func.search_fold(part)) > 0


def is_among(whole: str, *columns: ColumnElement[Any]) -> Condition:
    return or_(*(func.search_fold(column) == func.search_fold(whole) for column in columns))


def newest(conn: Connection, index: Index, sought: Sought, window: paging.Window) -> list[Key]:
    """One more than a page, among the rows that the index covers."""
    rows = paging.matching(conn, index.table, Key, {}, window).where(*sought.conditions)
    if (seconds := _seconds_to_search(conn, index.table, window)) is None:
        return []
    in_period = _through_the_index(index, sought, rows)

    def within(bits: int, first: int, last: int) -> Iterator[Key]:
        span = {"created_from": _time(first), "created_to": _time(last + 1)}
        found = conn.execute(in_period, span | {"period": f"period={bits}/{last >> bits}"}).all()
        if len(found) < _CROWD:
            yield from (Key(*row) for row in sorted(found, reverse=True))
        elif smaller := [each for each in _PERIOD_BITS if each < bits]:
            for period in _periods(repeat(smaller[-1]), first, last):
                yield from within(*period)
        else:
            # Matches lie so close together here that reading in the order of time soon fills a page.
            period_only = replace(window, created_from=_time(first), created_to=_time(last + 1))
            yield from in_order(conn, index.table, [and_(text(index.covers), *sought.conditions)], period_only)

    growing = chain(_PERIOD_BITS, repeat(_PERIOD_BITS[-1]))
    return list(islice((key for period in _periods(growing, *seconds) for key in within(*period)), window.limit + 1))


def in_order(conn: Connection, table: Table, any_of: Sequence[Condition], window: paging.Window) -> list[Key]:
    """One more than a page, through the ordinary indexes."""
    return pages.across_merchants(conn, table, Key, {}, any_of, replace(window, limit=window.limit + 1)).rows


def _periods(sizes: Iterator[int], first: int, last: int) -> Iterator[tuple[int, int, int]]:
    """From the last second back to the first: each period's size, and which of its seconds are still unread."""
    while last >= first:
        bits = next(sizes)
        start = last >> bits << bits
        yield bits, max(start, first), last
        last = start - 1


def _through_the_index(index: Index, sought: Sought, rows: paging.AnySelect) -> paging.AnySelect:
    labels = cast(array([bindparam("period", type_=Text), *sought.labels]), ARRAY(Text))
    ways: list[tuple[str | None, list[str]]] = [(sought.part, [])] if sought.part else []
    if sought.whole:
        ways.append((None, [sought.whole]))
    has_terms = (
        literal_column(index.terms).bool_op("@>")(func.search_terms(null(), part, cast(wholes, ARRAY(Text)), labels))
        for part, wholes in ways or [(None, [])]
    )
    made = index.table.c.created_at
    is_unread = and_(made >= bindparam("created_from"), made < bindparam("created_to"))
    # COALESCE hides the conditions from the planner, which would walk another index if it expected many matches.
    fits = func.coalesce(rows.where(is_unread).whereclause, false())
    return select(*rows.selected_columns).where(text(index.covers), or_(*has_terms), fits).limit(_CROWD)


def _seconds_to_search(conn: Connection, table: Table, window: paging.Window) -> tuple[int, int] | None:
    rows = paging.matching(conn, table, Key, {}, window).where(table.c.merchant_id == tables.merchants.c.id)
    made = table.c.created_at
    ends = rows.with_only_columns(func.min(made).label("first"), func.max(made).label("last")).lateral()
    query = select(func.min(ends.c.first), func.max(ends.c.last)).join_from(tables.merchants, ends, true())
    first, last = conn.execute(query).one()
    return (int(first.timestamp()), int(last.timestamp())) if first else None


def _time(second: int) -> datetime:
    return datetime.fromtimestamp(second, UTC)
