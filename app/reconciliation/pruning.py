"""Pruning: old outbox rows, webhooks' bodies and uploads go. Nothing that the books or a timeline show does."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Engine, TextClause, text

from app.reconciliation import runs
from app.reconciliation.settlements import uploads
from app.settings import Settings

BATCH = 5000


@dataclass(frozen=True)
class Pruned:
    outbox_rows: int
    inbox_rows: int


# Each statement walks one page of its table in the order of ids, and the walk ends at the first page with a young row.
# So a pass costs what there is to prune, however much is kept. A locked row is left for the next pass.
_END_OF_PAGE = """
    SELECT (SELECT count(*) FROM pruned) AS pruned, max(id) AS last_id,
           count(*) = :batch AND bool_and(made_at < :cutoff) AS more
    FROM page
"""

# A job's newest row is what keeps its tick from running again, however long its period.
_OUTBOX = text(f"""
    WITH page AS (
        SELECT id, created_at AS made_at FROM outbox WHERE id > :after ORDER BY id LIMIT :batch
    ), pruned AS (
        DELETE FROM outbox WHERE id = ANY(ARRAY(
            SELECT id FROM outbox old WHERE id = ANY(ARRAY(SELECT id FROM page)) AND finished_at < :cutoff
              AND (tick IS NULL OR tick < (SELECT max(tick) FROM outbox WHERE topic = old.topic))
            FOR UPDATE SKIP LOCKED
        ))
        RETURNING id
    )
    {_END_OF_PAGE}
""")

# A row that led to anything keeps its key, which is what drops a duplicate. The rest would lead to nothing again.
_INBOX = text(f"""
    WITH page AS (
        SELECT id, received_at AS made_at, processed_at, provider_id, payment_id, result FROM inbox
        WHERE body <> '' AND id > :after ORDER BY id LIMIT :batch
    ), open_cases AS (
        SELECT kind, subject, payment_id, evidence ->> 'provider' AS provider_id FROM cases WHERE status = 'open'
    ), pruned AS (
        SELECT id, payment_id IS NULL AND result IN ('not_ours', 'not_understood') AS foreign_to_us FROM page
        WHERE processed_at < :cutoff
          AND EXISTS (SELECT FROM inbox WHERE id = page.id FOR UPDATE SKIP LOCKED)
          AND NOT EXISTS (
              SELECT FROM outbox WHERE topic IN ('inbox', 'report') AND subject = page.id AND state <> 'finished'
          )
          AND NOT EXISTS (SELECT FROM open_cases c WHERE c.subject = page.id)
          AND NOT EXISTS (SELECT FROM open_cases c WHERE c.payment_id = page.payment_id)
          AND NOT (result = 'case' AND provider_id IN (
              SELECT provider_id FROM open_cases WHERE kind = 'unknown_payment' AND provider_id IS NOT NULL
          ))
    ), deleted AS (
        DELETE FROM inbox WHERE id = ANY(ARRAY(SELECT id FROM pruned WHERE foreign_to_us))
    ), emptied AS (
        UPDATE inbox SET body = '' WHERE id = ANY(ARRAY(SELECT id FROM pruned WHERE NOT foreign_to_us))
    )
    {_END_OF_PAGE}
""")

_CUTOFF = text("SELECT now() - make_interval(days => :days)")


def prune(engine: Engine, settings: Settings) -> Pruned:
    with engine.connect() as conn:
        cutoff = conn.execute(_CUTOFF, {"days": settings.retention_days}).scalar_one()
    pruned = Pruned(_walk(engine, _OUTBOX, cutoff, after=0), _walk(engine, _INBOX, cutoff, after=""))
    with engine.begin() as conn:
        uploads.discard_old(conn)
        runs.record(conn, "prune", pruned)
    return pruned


def _walk(engine: Engine, statement: TextClause, cutoff: datetime, after: int | str) -> int:
    total, more = 0, True
    while more:
        with engine.begin() as conn:
            count, after, more = conn.execute(statement, {"after": after, "cutoff": cutoff, "batch": BATCH}).one()
        total += count
    return total
