"""Pruning: old outbox rows, webhooks' bodies and uploads go. Nothing that the books or a timeline show does."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, Engine, TextClause, text

from app.reconciliation import runs
from app.reconciliation.passes import Pass
from app.reconciliation.settlements import uploads
from app.settings import Settings

BATCH = 5000


@dataclass(frozen=True)
class Pruned:
    outbox_rows: int
    inbox_rows: int


# A table is walked a page at a time in the order of ids, and the walk ends at the first page with a young row.
# So a pass costs what there is to prune, however much is kept. A locked row is left for the next pass.
_OUTBOX_PAGE = text("SELECT id, created_at < :cutoff AS is_old FROM outbox WHERE id > :after ORDER BY id LIMIT :batch")
_INBOX_PAGE = text("""
    SELECT id, received_at < :cutoff AS is_old FROM inbox WHERE body <> '' AND id > :after ORDER BY id LIMIT :batch
""")

# A job's newest row is what keeps its tick from running again, however long its period.
_OUTBOX = text("""
    WITH pruned AS (
        DELETE FROM outbox WHERE id = ANY(ARRAY(
            SELECT id FROM outbox old WHERE id = ANY(CAST(:ids AS bigint[])) AND finished_at < :cutoff
              AND (tick IS NULL OR tick < (SELECT max(tick) FROM outbox WHERE topic = old.topic))
            FOR UPDATE SKIP LOCKED
        ))
        RETURNING id
    )
    SELECT count(*) FROM pruned
""")

# A row that led to anything keeps its key, which is what drops a duplicate. The rest would lead to nothing again.
_INBOX = text("""
    WITH page AS (
        SELECT id, processed_at, provider_id, payment_id, result FROM inbox WHERE id = ANY(:ids) OFFSET 0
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
    SELECT count(*) FROM pruned
""")

_CUTOFF = text("SELECT now() - make_interval(days => :days)")


def prune(engine: Engine, settings: Settings) -> Pruned:
    with engine.connect() as conn:
        cutoff = conn.execute(_CUTOFF, {"days": settings.retention_days}).scalar_one()
    this = Pass(engine, "pruning")
    pruned = Pruned(_walk(this, _OUTBOX_PAGE, _OUTBOX, cutoff, 0), _walk(this, _INBOX_PAGE, _INBOX, cutoff, ""))
    this.transact("old uploads", uploads.discard_old)
    with engine.begin() as conn:
        this.report(conn)
        runs.record(conn, "prune", pruned)
    return pruned


def _walk(this: Pass, paging: TextClause, pruning: TextClause, cutoff: datetime, after: int | str) -> int:
    def work(conn: Connection, ids: Sequence[int | str]) -> int:
        return int(conn.execute(pruning, {"ids": ids, "cutoff": cutoff}).scalar_one())

    total = 0
    while True:
        with this.engine.connect() as conn:
            page = conn.execute(paging, {"after": after, "cutoff": cutoff, "batch": BATCH}).all()
        total += this.in_halves([row.id for row in page if row.is_old], work)
        if len(page) < BATCH or not all(row.is_old for row in page):
            return total
        after = page[-1].id
