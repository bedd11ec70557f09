"""Filling a database quickly, with copies of every row that one real payment left behind.

The copies have their own ids and times. Text inside JSON and the hashes of seals are copied as they
are, so the audit would not pass on sealed copies.
"""

import json
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import psycopg
from psycopg import sql

from bench import stamps
from bench.rig import Deployment

_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'job_runs'"
_COLUMNS = """
    SELECT column_name, data_type FROM information_schema.columns
    WHERE table_schema = 'public' AND table_name = %s AND is_identity = 'NO' AND is_generated = 'NEVER'
"""
_CONNECTIONS = 3
# The real payments that `template` makes.
ORIGINALS = 2


@dataclass(frozen=True)
class Template:
    rows: dict[str, list[str]]
    shared_ids: set[str]


def template(deployment: Deployment, make_payment: Callable[[], object]) -> Template:
    """The rows that a second payment adds, once the first has made what all payments share, such as accounts."""
    make_payment()
    before = _all_rows(deployment)
    make_payment()
    after = _all_rows(deployment)
    added = {table: sorted(rows - before[table]) for table, rows in after.items() if len(rows) > len(before[table])}
    return Template(added, stamps.ids_in(" ".join(row for rows in before.values() for row in rows)))


def fill(
    deployment: Deployment, original: Template, copies: int, *, apart_seconds: float, varied: Mapping[str, str] = {}
) -> None:
    """The copies lead up to the original in time. `varied` has SQL of `copy_number` for some columns of payments."""

    def copy(table: str) -> None:
        with psycopg.connect(deployment.database.url, autocommit=True) as conn:
            # Turns off triggers and foreign keys, which the original has passed.
            conn.execute("SET session_replication_role = replica")
            columns = conn.execute(_COLUMNS, [table]).fetchall()
            conn.execute(
                _insert(table, columns, original, copies, apart_seconds, varied if table == "payments" else {})
            )
            conn.execute(sql.SQL("VACUUM ANALYZE {}").format(sql.Identifier(table)))

    largest_first = sorted(original.rows, key=lambda table: -len("".join(original.rows[table])))
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        list(pool.map(copy, largest_first))
    deployment.conn.execute("CHECKPOINT")


def _all_rows(deployment: Deployment) -> dict[str, set[str]]:
    query = sql.SQL("SELECT to_jsonb(each)::text FROM {} each")
    return {
        table: {row for (row,) in deployment.conn.execute(query.format(sql.Identifier(table)))}
        for (table,) in deployment.conn.execute(_TABLES).fetchall()
    }


def _insert(
    table: str,
    columns: list[tuple[str, str]],
    original: Template,
    copies: int,
    apart_seconds: float,
    varied: Mapping[str, str],
) -> sql.Composed:
    rows = [json.loads(row) for row in original.rows[table]]
    values = []
    for column, kind in columns:
        value = "{column}"
        if column in varied:
            value = varied[column]
        elif kind == "text":
            patterns = [row[column] and stamps.make_room(row[column], original.shared_ids) for row in rows]
            if patterns != [row[column] for row in rows]:
                value = "replace({column}, '<stamp>', stamp)"
            for row, pattern in zip(rows, patterns, strict=True):
                row[column] = pattern
        elif kind == "timestamp with time zone":
            value = "{column} - age"
        elif column == "position":
            value = "{column} + copy_number"
        values.append(sql.SQL(value).format(column=sql.Identifier("original", column)))
    # Stamps rise with time and sort before every real id, as older ids would.
    return sql.SQL("""
        WITH original AS MATERIALIZED (SELECT * FROM jsonb_populate_recordset(NULL::{table}, {rows}))
        INSERT INTO {table} ({columns})
        SELECT {values} FROM (
            SELECT n AS copy_number, lpad(to_hex(n), 16, '0') AS stamp,
                   make_interval(secs => ({copies} + 1 - n) * {apart}::float8) AS age
            FROM generate_series(1, {copies}) n OFFSET 0
        ) copies, LATERAL (SELECT * FROM original WHERE copy_number > 0 OFFSET 0) original
    """).format(
        table=sql.Identifier(table),
        rows=json.dumps(rows),
        columns=sql.SQL(", ").join(sql.Identifier(column) for column, _ in columns),
        values=sql.SQL(", ").join(values),
        copies=copies,
        apart=apart_seconds,
    )
