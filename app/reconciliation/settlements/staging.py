"""Getting a report's lines into PostgreSQL, and finding which of them are new."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import cast

import psycopg
from sqlalchemy import Connection, text

from app.db import AnyRow, Json
from app.errors import UsageError
from app.merchants import provider_accounts
from app.providers.lines import Line
from app.reconciliation.settlements import sql


@dataclass(frozen=True)
class Source:
    """A file, or a period read from the provider's API."""

    name: str
    format: str
    lines: Iterable[Line]
    keys_are_ids: bool = True
    # What it covers, if that is known. A file only shows the times of its lines.
    period: tuple[datetime, datetime] | None = None


_TYPES = dict.fromkeys(Line._fields, "text") | {
    **dict.fromkeys(("number", "amount", "gross", "fee"), "bigint"),
    "occurred_at": "timestamptz",
}
_COLUMNS = (f'{name} {kind} COLLATE "C"' if kind == "text" else f"{name} {kind}" for name, kind in _TYPES.items())
_CREATE = text(f"CREATE TEMPORARY TABLE staged ({', '.join(_COLUMNS)}) ON COMMIT DROP")

_CONTENT = "kind, reference, amount, currency, gross, fee, settled_currency"
_REPEATS = f"""
    SELECT number, key, row_number() OVER same_key AS nth, first_value(number) OVER same_key AS first,
           ({_CONTENT}) IS DISTINCT FROM first_value(({_CONTENT})) OVER same_key AS differs
    FROM staged WHERE key IN (SELECT key FROM staged GROUP BY key HAVING count(*) > 1)
    WINDOW same_key AS (PARTITION BY key ORDER BY number)
"""
_NUMBER_REPEATS = text(f"""
    UPDATE staged SET key = staged.key || '#' || nth FROM ({_REPEATS}) again
    WHERE staged.number = again.number AND nth > 1
""")
_DROP_REPEATS = text(f"""
    WITH dropped AS (
        DELETE FROM staged USING ({_REPEATS}) again WHERE staged.number = again.number AND nth > 1 RETURNING again.*
    )
    SELECT number, key, first FROM dropped WHERE differs ORDER BY number LIMIT 1
""")

# Not every format has the amount that the customer saw, so only the settled side can be restated.
# A line that found no match gives way to a later telling of it, which may be corrected or name more ids.
_FIND_KNOWN = text("""
    CREATE TEMPORARY TABLE known ON COMMIT DROP AS
    SELECT s.number, s.key, stored.status, is_restated, stored.status = 'open' AND (
               is_restated
               OR s.kind NOT IN (stored.kind, 'unknown')
               OR s.currency <> s.settled_currency AND (s.amount, s.currency) <> (stored.amount, stored.currency)
               OR s.reference IS NOT NULL AND s.reference IS DISTINCT FROM stored.reference
               OR s.operation_id IS NOT NULL AND stored.operation_id IS NULL
           ) AS gives_way
    FROM staged s,
         LATERAL (SELECT * FROM settlement_lines WHERE key = s.key AND provider_id = :provider_id OFFSET 0) stored,
         LATERAL (
             SELECT (s.gross, s.fee, s.settled_currency) <> (stored.gross, stored.fee, stored.settled_currency)
         ) compared (is_restated)
""")

_SUPERSEDE = text("""
    CREATE TEMPORARY TABLE superseded ON COMMIT DROP AS
    WITH forgotten AS (
        DELETE FROM known WHERE gives_way RETURNING key
    ), gone AS (
        DELETE FROM settlement_lines
        WHERE provider_id = :provider_id AND key = ANY(ARRAY(SELECT key FROM forgotten)) RETURNING *
    )
    SELECT * FROM gone
""")

_RESTATED = text("""
    SELECT s.key, s.occurred_at, stored.payment_id, coalesce(stored.reference, s.key) AS reference, stored.kind,
           s.gross, s.fee, s.settled_currency,
           stored.gross AS old_gross, stored.fee AS old_fee, stored.settled_currency AS old_currency
    FROM staged s,
         LATERAL (SELECT * FROM settlement_lines WHERE key = s.key AND provider_id = :provider_id OFFSET 0) stored
    WHERE s.key IN (SELECT key FROM known WHERE is_restated ORDER BY number LIMIT :limit)
    ORDER BY s.number
""")

_CLASSIFY = text(f"""
    CREATE TEMPORARY TABLE fresh ON COMMIT DROP AS
    WITH tagged AS (
        SELECT key, kind, provider_type, occurred_at, amount, currency, gross, fee, settled_currency,
               reference, payment_reference, charge_reference, operation_id,
               CASE WHEN coalesce(installation, :installation) = :installation THEN payment_id END AS tagged_payment_id
        FROM staged s WHERE NOT EXISTS (SELECT FROM known WHERE key = s.key)
    ), named AS (
        SELECT *, {sql.REFERENCE} AS movement FROM tagged l OFFSET 0
    ), owned AS (
        SELECT l.*, (e.amount, e.currency) = (l.amount, l.currency) AS agrees,
               CASE WHEN {sql.IS_MOVEMENT} THEN coalesce(j.payment_id, {sql.PAYMENT_ID}) END AS payment_id
        FROM named l LEFT JOIN ({sql.BOOKED}) ON j.reference = l.movement AND j.kind = l.kind OFFSET 0
    )
    SELECT key, kind, provider_type, occurred_at, amount, currency, gross, fee, settled_currency,
           movement AS reference, payment_reference, charge_reference, tagged_payment_id, operation_id, payment_id,
           CASE WHEN agrees THEN 'matched'
                WHEN payment_id IS NULL AND {sql.IS_EXTERNAL} THEN 'external'
                WHEN {sql.IS_MOVEMENT} OR kind = 'unknown' THEN 'open'
                ELSE 'booked' END AS status
    FROM owned l
""")

# A line can agree with its journal and still be the second one to claim it.
_REOPEN_CLAIMED_BEFORE = text("""
    UPDATE fresh l SET status = 'open' WHERE status = 'matched' AND EXISTS (
        SELECT FROM settlement_lines
        WHERE reference = l.reference AND kind = l.kind AND provider_id = :provider_id OFFSET 0
    )
""")
_REOPEN_CLAIMED_TWICE = text("""
    UPDATE fresh SET status = 'open' WHERE status = 'matched' AND (reference, kind) IN (
        SELECT reference, kind FROM fresh WHERE reference IS NOT NULL GROUP BY 1, 2 HAVING count(*) > 1
    )
""")
# In order, since an index fills much faster page by page.
_STORE = text(f"""
    INSERT INTO settlement_lines (provider_id, import_id, {sql.STORED_COLUMNS})
    SELECT :provider_id, :import_id, {sql.STORED_COLUMNS} FROM fresh ORDER BY key
""")


def load(conn: Connection, source: Source) -> None:
    """Fill the temporary table `staged`, with one row for each key."""
    conn.execute(_CREATE)
    driver = cast(psycopg.Connection, conn.connection.driver_connection)
    with driver.cursor() as cursor, cursor.copy("COPY staged FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(list(_TYPES.values()))
        for line in source.lines:
            copy.write_row(line)
    conn.execute(text("ANALYZE staged (number, key, kind)"))
    if not source.keys_are_ids:
        conn.execute(_NUMBER_REPEATS)
    elif clash := conn.execute(_DROP_REPEATS).first():
        raise UsageError(f"Lines {clash.first} and {clash.number} have the same id, {clash.key}, and yet differ.")


def find_known(conn: Connection, scope: Json) -> None:
    """Fill the temporary table `known` with the staged lines that are stored already."""
    conn.execute(_FIND_KNOWN, scope)
    conn.execute(text("ANALYZE known"))


def supersede(conn: Connection, scope: Json) -> int:
    """Move the stored lines that this report replaces into the temporary table `superseded`."""
    return conn.execute(_SUPERSEDE, scope).rowcount


def restated(conn: Connection, scope: Json, limit: int) -> list[AnyRow]:
    """Lines that are settled in our books, and that this report gives with other amounts."""
    return list(conn.execute(_RESTATED, scope | {"limit": limit}))


def store_new(conn: Connection, scope: Json, import_id: str) -> int:
    """Store the lines that we have not seen before, and leave a copy in the temporary table `fresh`."""
    conn.execute(_CLASSIFY, scope | {"installation": provider_accounts.installation_id(conn)})
    conn.execute(text("ANALYZE fresh (key, kind, reference, status, payment_id)"))
    conn.execute(_REOPEN_CLAIMED_BEFORE, scope)
    conn.execute(_REOPEN_CLAIMED_TWICE)
    return conn.execute(_STORE, scope | {"import_id": import_id}).rowcount
