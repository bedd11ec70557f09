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
from app.providers.lines import KEY_SEPARATOR, Line, LineKind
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
    has_providers_ids: bool = True  # If not, the user chose the keys, and another account's lines may have the same.


_TYPES = dict.fromkeys(Line._fields, "text") | {
    **dict.fromkeys(("number", "amount", "gross", "fee"), "bigint"),
    "occurred_at": "timestamptz",
}
_COLUMNS = (f'{name} {kind} COLLATE "C"' if kind == "text" else f"{name} {kind}" for name, kind in _TYPES.items())
_CREATE = text(f"""
    CREATE TEMPORARY TABLE staged ({", ".join(_COLUMNS)}, row_name text, stored_key text COLLATE "C") ON COMMIT DROP
""")
_COPY = f"COPY staged ({', '.join(_TYPES)}) FROM STDIN (FORMAT binary)"

# A row with no id is stored under a digest of its name and the amounts of line `l`. Stored keys depend on every byte.
_DIGEST = f"""left(encode(sha256(convert_to(replace({{name}}, '{KEY_SEPARATOR}', E'\\n') || E'\\n' || lower(concat_ws(
    ' ', CASE WHEN l.currency = l.settled_currency THEN l.gross ELSE l.amount END, l.currency,
    l.gross, l.fee, l.settled_currency
)), 'UTF8')), 'hex'), 32)"""
_DIGEST_KEYS = text(f"UPDATE staged l SET row_name = key, key = {_DIGEST.format(name='key')}")

# So an edited row has a new key. It is the stored line whose key its name gives with that line's amounts,
# unless the file has that line too.
_FIND_EDITED = f"""
    WITH unseen AS (
        SELECT * FROM staged s
        WHERE NOT EXISTS (SELECT FROM settlement_lines WHERE key = s.key AND provider_id = :provider_id OFFSET 0)
    ), alike AS (
        SELECT s.number, l.key, dense_rank() OVER (PARTITION BY s.row_name ORDER BY s.number) AS nth_row,
               dense_rank() OVER (PARTITION BY s.row_name ORDER BY l.key) AS nth_line
        FROM unseen s {{candidates}} AND left(l.key, 32) = {_DIGEST.format(name="s.row_name")}
          AND NOT EXISTS (SELECT FROM staged WHERE key = l.key)
    )
    UPDATE staged SET stored_key = alike.key FROM alike WHERE staged.number = alike.number AND nth_row = nth_line
"""
_BY_REFERENCE = f"""
    JOIN LATERAL (
        SELECT * FROM settlement_lines
        WHERE {sql.any_try("reference", "s.reference")} AND provider_id = :provider_id OFFSET 0
    ) l ON true
"""
_BY_TYPE = """
    JOIN settlement_lines l ON s.reference IS NULL AND l.provider_id = :provider_id
        AND (l.provider_type, coalesce(l.payment_reference, '')) = (s.provider_type, coalesce(s.payment_reference, ''))
"""
# A payout's own id outlasts any edit to the rest of its row.
_FIND_PAYOUTS = text("""
    UPDATE staged s SET stored_key = (
        SELECT key FROM settlement_lines l
        WHERE reference = s.reference AND kind = 'payout' AND provider_id = :provider_id
          AND (provider_type, settled_currency) = (s.provider_type, s.settled_currency)
          AND NOT EXISTS (SELECT FROM staged WHERE key = l.key) ORDER BY key LIMIT 1
    )
    WHERE kind = 'payout' AND stored_key IS NULL
      AND NOT EXISTS (SELECT FROM settlement_lines WHERE key = s.key AND provider_id = :provider_id OFFSET 0)
""")
# No index finds a line with no reference, so a file whose other lines are all new is spared that search.
_MAY_BE_A_COPY = text("""
    SELECT NOT EXISTS (SELECT FROM staged WHERE reference IS NOT NULL) OR EXISTS (
        SELECT FROM staged s WHERE stored_key IS NOT NULL
            OR EXISTS (SELECT FROM settlement_lines WHERE key = s.key AND provider_id = :provider_id OFFSET 0)
    )
""")

# A `shared_id_key` ends in its line's kind. If one of two tellings does not know the kind, they are still one line.
_FIND_UNDER_ANOTHER_KIND = text(f"""
    UPDATE staged s SET stored_key = (
        SELECT key FROM settlement_lines l
        WHERE key = ANY(ARRAY(
            SELECT regexp_replace(s.key, '[a-z_]+$', other)
            FROM unnest(CASE WHEN s.kind = 'unknown' THEN CAST(:kinds AS text[]) ELSE ARRAY['unknown'] END) other
        )) AND provider_id = :provider_id AND gross = s.gross AND NOT EXISTS (SELECT FROM staged WHERE key = l.key)
        ORDER BY key LIMIT 1
    )
    WHERE key LIKE '%{KEY_SEPARATOR}%'
      AND NOT EXISTS (SELECT FROM settlement_lines WHERE key = s.key AND provider_id = :provider_id OFFSET 0)
""")

# A dispute's movement that goes by its line's id is booked as the balance saw it, unless its journal says otherwise.
_UNCONVERT_DISPUTES = text(f"""
    UPDATE staged l SET amount = gross, currency = settled_currency
    WHERE {sql.IS_DISPUTE} AND currency <> settled_currency AND coalesce((
        SELECT bool_or(e.currency = l.settled_currency) FROM {sql.BOOKED}
        WHERE j.reference = l.reference AND j.kind = l.kind
    ), reference = key)
""")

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

# Not every format has the amount that the customer saw, so that is compared only where both tellings have it.
# A line that found no match gives way to a later telling of it, which may be corrected or name more ids.
# So does one that a poorer format showed as something else, or as a transfer without saying whose.
_FIND_KNOWN = text(f"""
    CREATE TEMPORARY TABLE known ON COMMIT DROP AS
    SELECT l.number, l.key, stored.key AS stored_key, stored.status, is_restated, stored.status = 'open' AND (
               is_restated
               OR l.kind NOT IN (stored.kind, 'unknown') AND (l.kind <> 'adjustment' OR stored.kind = 'unknown')
               OR l.currency <> l.settled_currency AND (l.amount, l.currency) <> (stored.amount, stored.currency)
               OR l.reference IS NOT NULL AND (l.kind <> 'unknown' OR stored.kind = 'unknown')
                   AND split_part(l.reference, '#', 1) IS DISTINCT FROM split_part(stored.reference, '#', 1)
               OR l.operation_id IS NOT NULL AND stored.operation_id IS NULL
           ) OR NOT is_restated AND (
               stored.kind = 'adjustment' AND {sql.IS_MOVEMENT}
               OR stored.status = 'external' AND (stored.kind, l.kind) = ('refund', 'capture')
               OR stored.status IN ('open', 'external') AND {sql.IS_TRANSFER} AND (
                   stored.status = 'external' AND {sql.HAS_JOURNAL}
                   OR stored.kind = l.kind AND stored.tagged_payment_id IS NULL AND (
                       l.payment_id IS NOT NULL AND coalesce(l.installation, :installation) = :installation
                       OR l.payment_reference IS NOT NULL AND stored.payment_reference IS NULL
                   )
               )
           ) AS gives_way
    FROM staged l,
         LATERAL (
             SELECT * FROM settlement_lines
             WHERE key = coalesce(l.stored_key, l.key) AND provider_id = :provider_id OFFSET 0
         ) stored,
         LATERAL ({sql.AS_BOOKED.format(key="stored.key")}) booked,
         LATERAL (
             SELECT (l.gross, l.fee, l.settled_currency) <> (booked.gross, booked.fee, booked.settled_currency)
                 OR l.kind = stored.kind AND NOT {sql.IS_DISPUTE}
                     AND (l.currency = l.settled_currency) = (booked.currency = booked.settled_currency)
                     AND (l.amount, l.currency) <> (booked.amount, booked.currency)
         ) compared (is_restated)
""")

_SUPERSEDE = text("""
    CREATE TEMPORARY TABLE superseded ON COMMIT DROP AS
    WITH forgotten AS (
        DELETE FROM known WHERE gives_way RETURNING stored_key
    ), gone AS (
        DELETE FROM settlement_lines
        WHERE provider_id = :provider_id AND key = ANY(ARRAY(SELECT stored_key FROM forgotten)) RETURNING *
    )
    SELECT * FROM gone
""")

_RESTATED = text(f"""
    SELECT stored.key, s.occurred_at, stored.payment_id, coalesce(stored.reference, stored.key) AS reference,
           stored.kind, s.amount, s.currency, s.gross, s.fee, s.settled_currency, to_jsonb(booked) AS booked
    FROM staged s,
         LATERAL (
             SELECT * FROM settlement_lines
             WHERE key = coalesce(s.stored_key, s.key) AND provider_id = :provider_id OFFSET 0
         ) stored,
         LATERAL ({sql.AS_BOOKED.format(key="stored.key")}) booked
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
                WHEN {sql.IS_TRANSFER} THEN CASE
                    WHEN agrees IS NOT NULL OR {sql.IS_OUR_TRANSFER} AND NOT {sql.IS_EXTERNAL} THEN 'open'
                    ELSE 'external' END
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
    with driver.cursor() as cursor, cursor.copy(_COPY) as copy:
        copy.set_types(list(_TYPES.values()))
        for line in source.lines:
            copy.write_row(line)
    if not source.keys_are_ids:
        conn.execute(_DIGEST_KEYS)
    conn.execute(text("ANALYZE staged (number, key, kind)"))
    if not source.keys_are_ids:
        conn.execute(_NUMBER_REPEATS)
    elif clash := conn.execute(_DROP_REPEATS).first():
        raise UsageError(f"Lines {clash.first} and {clash.number} have the same id, {clash.key}, and yet differ.")


def find_known(conn: Connection, scope: Json, source: Source) -> None:
    """Fill the temporary table `known` with the staged lines that are stored already."""
    conn.execute(_UNCONVERT_DISPUTES, scope)
    if not source.keys_are_ids:
        conn.execute(text(_FIND_EDITED.format(candidates=_BY_REFERENCE)), scope)
        conn.execute(_FIND_PAYOUTS, scope)
        if conn.scalar(_MAY_BE_A_COPY, scope):
            conn.execute(text(_FIND_EDITED.format(candidates=_BY_TYPE)), scope)
    else:
        conn.execute(_FIND_UNDER_ANOTHER_KIND, scope | {"kinds": [kind.value for kind in LineKind]})
    conn.execute(_FIND_KNOWN, scope | {"installation": provider_accounts.installation_id(conn)})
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
