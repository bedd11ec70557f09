"""Reading destinations, disbursements and files, for showing them."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from sqlalchemy import Connection

from app.db import paging, tables
from app.disbursements.rules.model import Destination, Disbursement
from app.errors import NotFound


@dataclass(frozen=True)
class File:
    id: str
    merchant_id: str
    bank_id: str
    count: int
    total: int
    currency: str
    actor: str
    created_at: datetime


R = TypeVar("R", Destination, Disbursement, File)

_TABLES = {Destination: tables.destinations, Disbursement: tables.disbursements, File: tables.disbursement_files}


def get(conn: Connection, record: type[R], row_id: str, merchant_id: str | None = None) -> R:
    if (found := paging.by_id(conn, _TABLES[record], record, row_id, merchant_id)) is None:
        raise NotFound(record.__name__.lower())
    return found


def newest_first(conn: Connection, record: type[R], window: paging.Window, **equal: str | None) -> paging.Page[R]:
    return paging.newest_first(conn, _TABLES[record], record, equal, window)
