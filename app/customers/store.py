"""Reading customers, saved methods and set-ups, for showing them."""

from typing import TypeVar

from sqlalchemy import Connection, text

from app.customers.rules.model import Customer, SavedMethod, Setup
from app.db import paging, tables
from app.errors import NotFound

R = TypeVar("R", Customer, SavedMethod, Setup)

_TABLES = {Customer: tables.customers, SavedMethod: tables.payment_methods, Setup: tables.setups}
_NAMES = {Customer: "customer", SavedMethod: "payment method", Setup: "set-up"}
_IS_BEING_ASKED = text("""
    SELECT count(*) FILTER (WHERE closed_at IS NULL AND kind = 'refresh') > 0 FROM operations WHERE payment_id = :id
""")


def get(conn: Connection, record: type[R], row_id: str, merchant_id: str | None = None) -> R:
    if (found := paging.by_id(conn, _TABLES[record], record, row_id, merchant_id)) is None:
        raise NotFound(_NAMES[record])
    return found


def newest_first(conn: Connection, record: type[R], window: paging.Window, **equal: str | None) -> paging.Page[R]:
    return paging.newest_first(conn, _TABLES[record], record, equal, window)


def is_being_refreshed(conn: Connection, setup_id: str) -> bool:
    return bool(conn.scalar(_IS_BEING_ASKED, {"id": setup_id}))
