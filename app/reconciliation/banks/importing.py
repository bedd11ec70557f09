"""Importing a file of statements, in one transaction: all of it or none, and nothing twice."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import BinaryIO

from sqlalchemy import Connection, Engine, text

from app import db
from app.db import tables
from app.ids import new_id
from app.merchants import banks
from app.merchants.banks import Bank
from app.reconciliation.banks import coverage, disbursing, entries, layouts, reviewing, statements
from app.reconciliation.banks.rules.periods import Gap, Period
from app.reconciliation.banks.statements import Layout, Statement
from app.settings import Settings

_OPEN_CASES = text("""
    SELECT kind, coalesce(evidence ->> 'reference', subject), summary, id FROM cases
    WHERE status = 'open' AND subject = ANY(:subjects) ORDER BY id
""")


@dataclass(frozen=True)
class Source:
    name: str
    file: BinaryIO
    layout: Layout | None = None  # For a CSV file: what is to change in the layout that is kept for the bank.


@dataclass(frozen=True)
class Mismatch:
    kind: str
    reference: str
    summary: str
    case: str | None  # None for a dry run.


@dataclass(frozen=True)
class Summary:
    id: str | None  # None for a dry run.
    format: str
    statements: list[Statement]
    entries: int
    new_entries: int
    matched: int
    unrelated: int
    mismatches: list[Mismatch]  # The open cases of this file's entries, and of the payouts in its currency.
    gaps: list[Gap]  # In all of this bank's statements.


def import_file(
    engine: Engine, settings: Settings, bank_id: str, source: Source, *, actor: str, dry_run: bool = False
) -> Summary:
    """A dry run does all the same work, and rolls it back. A bad file raises `UsageError`."""
    with engine.connect() as conn:
        summary = import_within(conn, settings, bank_id, source, actor=actor)
        if dry_run:
            return replace(summary, id=None, mismatches=[replace(each, case=None) for each in summary.mismatches])
        conn.commit()
    return summary


def import_within(conn: Connection, settings: Settings, bank_id: str, source: Source, *, actor: str) -> Summary:
    """For a caller that has more to do in the import's transaction."""
    bank = banks.get(conn, bank_id)
    reviewing.take_turn(conn, bank.merchant_id)
    layout = layouts.changed(layouts.get(conn, bank.id), source.layout or Layout())
    form, items = statements.read(source.file, bank, layout)
    read = entries.load(conn, items)
    if form == "csv":
        layouts.keep(conn, bank.id, layout)
    grace = settings.settlement_grace
    return db.in_savepoint(conn, lambda: _import_read(conn, bank, source.name, form, read, grace, actor))


def _import_read(
    conn: Connection,
    bank: Bank,
    name: str,
    form: str,
    read: list[tuple[Period, Statement]],
    grace: timedelta,
    actor: str,
) -> Summary:
    import_id, found, imports = new_id("bki"), [statement for _, statement in read], tables.bank_imports
    count = sum(each.entries for each in found)
    days = {"first_day": min(each.first_day for each in found), "last_day": max(each.last_day for each in found)}
    shown_name = "".join(filter(str.isprintable, name))[:255]
    about = {"id": import_id, "bank_id": bank.id, "source": shown_name, "format": form, "actor": actor}
    conn.execute(imports.insert().values(**about, **days, entries=count))

    new_entries = count - sum(entries.store(conn, bank.id, import_id, period) for period, _ in read)
    subjects = disbursing.apply(conn, bank, actor=actor)
    problems = reviewing.review(conn, bank.merchant_id, grace)
    subjects |= {each.subject for each in problems if each.evidence["currency"] == bank.currency}
    mismatches = [Mismatch(*row) for row in conn.execute(_OPEN_CASES, {"subjects": list(subjects)})]

    statuses = entries.count_by_status(conn)
    matched, unrelated = statuses["matched"], statuses["unrelated"]
    result = {"new_entries": new_entries, "matched": matched, "mismatches": len(mismatches)}
    conn.execute(imports.update().where(imports.c.id == import_id).values(result))
    return Summary(
        import_id, form, found, count, new_entries, matched, unrelated, mismatches, coverage.gaps(conn, bank.id)
    )
