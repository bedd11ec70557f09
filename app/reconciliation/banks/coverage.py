"""Which statements a bank has had: its imports, the days that they cover, and the gaps between them."""

from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import Connection, text

from app import db
from app.db import paging, tables
from app.reconciliation.banks.rules import periods
from app.reconciliation.banks.rules.periods import Gap, Period


@dataclass(frozen=True)
class Import:
    id: str
    bank_id: str
    source: str
    format: str
    actor: str
    first_day: date
    last_day: date
    entries: int
    new_entries: int
    matched: int
    mismatches: int
    created_at: datetime


@dataclass(frozen=True)
class Coverage:
    """From the first statement to the last, whatever lies between."""

    first_day: date
    last_day: date


_COVERAGE = text("SELECT min(first_day), max(last_day) FROM bank_statements WHERE bank_id = :bank_id")
_PERIODS = f"SELECT {db.columns(Period)} FROM bank_statements WHERE bank_id = :bank_id"
_ALL = text(f"{_PERIODS} ORDER BY id")
_TOUCHING = text(f"{_PERIODS} AND (last_day = :first_day OR first_day = :last_day)")


def list_imports(conn: Connection, window: paging.Window, bank_id: str | None = None) -> paging.Page[Import]:
    return paging.newest_first(conn, tables.bank_imports, Import, {"bank_id": bank_id}, window)


def of_bank(conn: Connection, bank_id: str) -> Coverage | None:
    """None before its first statement."""
    first_day, last_day = conn.execute(_COVERAGE, {"bank_id": bank_id}).one()
    return Coverage(first_day, last_day) if first_day else None


def gaps(conn: Connection, bank_id: str) -> list[Gap]:
    return periods.gaps([Period(*row) for row in conn.execute(_ALL, {"bank_id": bank_id})])


def add(conn: Connection, bank_id: str, import_id: str, period: Period) -> set[str]:
    """Returns the statements that are other parts of its first or last day."""
    touching = [Period(*row) for row in conn.execute(_TOUCHING, {"bank_id": bank_id, **vars(period)})]
    conn.execute(tables.bank_statements.insert(), {"bank_id": bank_id, "import_id": import_id, **vars(period)})
    return periods.other_parts_of_its_days(period, touching)
