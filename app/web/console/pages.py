"""What the pages share: one snapshot to read from, their parameters, and lists across every merchant."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from operator import attrgetter
from typing import Any, TypeVar

from flask import render_template, request
from sqlalchemy import Connection, text

from app import paging
from app.db import Json, columns
from app.errors import Invalid
from app.merchants import list_merchants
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


def window(first: datetime | None = None, until: datetime | None = None) -> paging.Window:
    return paging.Window(cursor=parameter("cursor"), created_from=first, created_to=until)


def across_merchants(
    conn: Connection, table: str, record: type[T], equal: Mapping[str, str | None], any_of: Sequence[str] = ("true",)
) -> paging.Page[T]:
    """The newest rows that have the values in `equal` and meet one of `any_of`, where `:q` is the page's search.

    The indexes start with the merchant, and a page must not cost an index of its own on the payment's path.
    So this reads one page for each merchant and condition, and merges them.
    """
    asked = window()
    values: Json = {column: value for column, value in equal.items() if value is not None}
    conditions = ["merchant_id = m.id", *(f"{column} = :{column}" for column in values)]
    if asked.cursor:
        values["last_at"] = conn.scalar(text(f"SELECT created_at FROM {table} WHERE id = :cursor"), vars(asked))
        if values["last_at"] is None:
            raise paging.invalid_cursor()
        conditions.append("(created_at, id) < (:last_at, :cursor)")
    newest = "ORDER BY created_at DESC, id DESC LIMIT :limit + 1"
    branches = (
        f"(SELECT {columns(record)} FROM {table} WHERE {' AND '.join([*conditions, one])} {newest})" for one in any_of
    )
    query = text(f"SELECT found.* FROM merchants m, LATERAL ({' UNION '.join(branches)}) found {newest}")
    rows = conn.execute(query, values | vars(asked) | {"q": parameter("q")})
    return paging.cut([record(*row) for row in rows], asked.limit, attrgetter("id"))
