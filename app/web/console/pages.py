"""What the pages share: one snapshot to read from, their parameters, and lists across every merchant."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar

from flask import render_template, request
from sqlalchemy import ColumnElement, Connection, Table, select, text, true, union

from app.db import Json, paging, tables
from app.errors import Invalid
from app.merchants import list_merchants, require_merchant
from app.web.context import services

T = TypeVar("T")

# Which index serves a filter depends on how rare its value is, and a cached plan cannot know that.
_PLAN_BY_VALUE = text("SET LOCAL plan_cache_mode = force_custom_plan")
_OPEN_CASES = text("SELECT count(*) FROM cases WHERE status = 'open'")


@contextmanager
def reading() -> Iterator[Connection]:
    options: Json = {"isolation_level": "REPEATABLE READ", "postgresql_readonly": True}
    with services().engine.connect().execution_options(**options) as conn:
        conn.execute(_PLAN_BY_VALUE)
        yield conn


def render(conn: Connection, template: str, **context: Any) -> str:
    return render_template(template, merchants=list_merchants(conn), open_cases=conn.scalar(_OPEN_CASES), **context)


def parameter(name: str, choices: Collection[str] | None = None) -> str | None:
    """From the query or the form. An empty field counts as absent."""
    value = request.values.get(name, "").strip() or None
    if value and choices is not None and value not in choices:
        raise Invalid("invalid_request", f"The {name.replace('_', ' ')} is one of: {', '.join(choices)}.")
    return value


def merchant(conn: Connection) -> str:
    """The chosen one, or else the first. Empty if there is none."""
    if merchant_id := parameter("merchant"):
        require_merchant(conn, merchant_id)
    return merchant_id or next(iter(list_merchants(conn)), "")


def window(first: datetime | None = None, until: datetime | None = None) -> paging.Window:
    return paging.Window(cursor=parameter("cursor"), created_from=first, created_to=until)


def across_merchants(
    conn: Connection,
    table: Table,
    record: type[T],
    equal: Mapping[str, str | None],
    any_of: Sequence[ColumnElement[bool]] = (),
    within: paging.Window | None = None,
) -> paging.Page[T]:
    """The newest rows that have the values in `equal` and meet one of `any_of`, if there are any.

    The indexes start with the merchant, and a page must not cost an index of its own on the payment's path.
    So this reads one page for each merchant and condition, and merges them.
    """
    asked, merchants = within or window(), tables.merchants
    rows = paging.matching(conn, table, record, equal, asked).where(table.c.merchant_id == merchants.c.id)
    branches = (paging.newest(rows.where(one).correlate(merchants), asked) for one in any_of or [true()])
    found = union(*branches).lateral("found")
    return paging.fetch(conn, select(found).join_from(merchants, found, true()), record, asked)
