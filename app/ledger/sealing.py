"""Sealing: journals get their place in the chain and are folded into the balance snapshots."""

from collections.abc import Sequence

from sqlalchemy import Connection, Engine, text

from app import db
from app.db import sequencing
from app.ledger import chain, journals

QUEUE = "unsealed_journals"
_BATCH = 2000

_ALREADY_SEALED = text("SELECT journal_id FROM seals WHERE journal_id = ANY(:ids)")
_ADD_SEALS = text("""
    INSERT INTO seals (position, journal_id, hash)
    SELECT :after + number, id, hash
    FROM unnest(CAST(:ids AS text[]), CAST(:hashes AS bytea[])) WITH ORDINALITY sealed (id, hash, number)
""")

# Every sealed entry, by account and hour. The snapshots are a cache of this.
SEALED_BY_HOUR = """
    SELECT account_id, date_trunc('hour', effective_at, 'UTC') AS hour, sum(amount) AS amount FROM entries e
    WHERE {which} GROUP BY 1, 2
"""
IS_SEALED = "NOT EXISTS (SELECT FROM unsealed_journals u WHERE u.id = e.journal_id)"

_FOLD = f"""
    WITH moved AS ({SEALED_BY_HOUR}), hourly AS (
        INSERT INTO hourly_snapshots AS kept (account_id, hour, amount) SELECT * FROM moved
        ON CONFLICT (account_id, hour) DO UPDATE SET amount = kept.amount + excluded.amount
    )
    INSERT INTO snapshots AS kept (account_id, amount) SELECT account_id, sum(amount) FROM moved GROUP BY 1
    ON CONFLICT (account_id) DO UPDATE SET amount = kept.amount + excluded.amount
"""
_FOLD_BATCH = text(_FOLD.format(which="journal_id = ANY(:ids)"))
_REBUILD = [
    text("DELETE FROM unsealed_journals u WHERE EXISTS (SELECT FROM seals WHERE journal_id = u.id)"),
    text("""
        INSERT INTO unsealed_journals SELECT id FROM journals j
        WHERE NOT EXISTS (SELECT FROM seals WHERE journal_id = j.id) ON CONFLICT DO NOTHING
    """),
    text("DELETE FROM snapshots"),
    text("DELETE FROM hourly_snapshots"),
    text(_FOLD.format(which=IS_SEALED)),
]


def seal(engine: Engine) -> int:
    """Seal what is queued, a batch to a transaction, and return how many journals that was."""
    total = 0
    while True:
        count = db.transact(engine, seal_batch)
        total += count
        if count < _BATCH:
            return total


def seal_batch(conn: Connection, only: Sequence[str] | None = None) -> int:
    if not (queued := sequencing.drain(conn, QUEUE, _BATCH, only)):
        return 0
    # A stray row in the queue must not stop all sealing, nor count a journal twice.
    fresh = set(queued) - set(conn.scalars(_ALREADY_SEALED, {"ids": queued}))
    head = chain.head(conn)
    ids, hashes = [], [head.hash]
    for journal in journals.with_ids(conn, list(fresh)):
        ids.append(journal.id)
        hashes.append(chain.link(hashes[-1], journal))
    conn.execute(_ADD_SEALS, {"after": head.position, "ids": ids, "hashes": hashes[1:]})
    conn.execute(_FOLD_BATCH, {"ids": ids})
    return len(queued)


def rebuild(conn: Connection) -> None:
    """Make the snapshots and the queue again from the entries. Posting goes on meanwhile."""
    db.lift_timeouts(conn)
    sequencing.take_turn(conn, QUEUE)
    for statement in _REBUILD:
        conn.execute(statement)
