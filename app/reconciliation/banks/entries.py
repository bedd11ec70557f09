"""Storing a file's entries, each once. They pass through the temporary table `read_entries`, so memory stays flat."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import islice
from typing import cast

import psycopg
from sqlalchemy import Connection, text

from app import db
from app.ids import new_id
from app.reconciliation.banks import coverage
from app.reconciliation.banks.rules import clues, repeats
from app.reconciliation.banks.rules.periods import Period
from app.reconciliation.banks.statements import Entry, Heading, Statement

_BATCH = 2000

_CREATE = text("""
    CREATE TEMPORARY TABLE read_entries (
        id text COLLATE "C", statement_id text, day date, amount bigint, mark text, words bigint[], claims jsonb
    ) ON COMMIT DROP
""")
_COPY = "COPY read_entries FROM STDIN"
_INDEX = ("CREATE INDEX ON read_entries (statement_id)", "CREATE INDEX ON read_entries (id)", "ANALYZE read_entries")
_ALIKE = text("""
    SELECT * FROM (
        SELECT day, amount, array_agg(ARRAY[id, mark] ORDER BY id) AS new FROM read_entries
        WHERE statement_id = :statement_id GROUP BY day, amount
    ) r, LATERAL (
        SELECT array_agg(ARRAY[CAST(id AS text), mark] ORDER BY id) AS known FROM bank_entries
        WHERE bank_id = :bank_id AND amount = r.amount AND day = r.day AND statement_id <> ALL(CAST(:apart AS text[]))
    ) e WHERE known IS NOT NULL
""")
_RENAME = text("""
    UPDATE read_entries SET id = CAST(:same AS jsonb) ->> id
    WHERE id = ANY(CAST(:ids AS text[])) AND statement_id = :statement_id
""")
# Another format may tell more about an entry. A disbursement's id sorts before its file's.
_STORE = text("""
    INSERT INTO bank_entries AS e (id, bank_id, statement_id, day, amount, mark, words)
    SELECT id, :bank_id, statement_id, day, amount, mark, words FROM read_entries WHERE statement_id = :statement_id
    ON CONFLICT (id) DO UPDATE SET
        mark = CASE WHEN excluded.mark LIKE 'ds%' AND e.mark NOT LIKE 'dsb%' THEN excluded.mark ELSE e.mark END,
        words = ARRAY(SELECT DISTINCT unnest(e.words || excluded.words))
    WHERE e.mark <> excluded.mark OR NOT e.words @> excluded.words
""")
_COUNT = text("""
    SELECT (SELECT status FROM bank_entries WHERE id = r.id) AS status, count(*) AS entries FROM read_entries r
    GROUP BY 1
""")


def load(conn: Connection, items: Iterator[Heading | Entry | Statement]) -> list[tuple[Period, Statement]]:
    conn.execute(_CREATE)
    found, statement_id, dialect, nets = [], "", "", Counter[date]()
    driver = cast(psycopg.Connection, conn.connection.driver_connection)
    with driver.cursor() as cursor, cursor.copy(_COPY) as copy:
        for item in items:
            if isinstance(item, Entry):
                nets[item.day] += item.amount
                clue = (
                    clues.mark(item, dialect),
                    clues.words(item.text),
                    json.dumps(item.claims) if item.claims else None,
                )
                copy.write_row((new_id("bke"), statement_id, item.day, item.amount, *clue))
            elif isinstance(item, Heading):
                statement_id, dialect, nets = new_id("bks"), item.dialect, Counter()
            else:
                span = item.first_day, item.last_day, item.opening, item.closing
                found.append((Period(statement_id, *span, nets[item.last_day]), item))
    for statement in _INDEX:
        conn.execute(text(statement))
    return found


def store(conn: Connection, bank_id: str, import_id: str, period: Period) -> int:
    """Returns how many of the statement's entries were known. In `read_entries`, those get their stored ids."""
    scope, known = {"bank_id": bank_id, "statement_id": period.id}, 0
    alike = db.stream(conn, _ALIKE, **scope, apart=list(coverage.add(conn, bank_id, import_id, period)))
    pairs = (pair for group in alike for pair in repeats.find(group.new, group.known).items())
    while same := dict(islice(pairs, _BATCH)):
        known += conn.execute(_RENAME, {**scope, "same": same, "ids": list(same)}).rowcount
    conn.execute(_STORE, scope)
    return known


def count_by_status(conn: Connection) -> Counter[str]:
    return Counter({row.status: row.entries for row in conn.execute(_COUNT)})
