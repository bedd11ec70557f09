"""Disbursements against the ledger and against their files."""

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Connection

from app.db import violations as checks
from app.db.violations import Violation
from app.ledger.codes import HELD_FOR_DISBURSEMENTS

# For disbursement `d`.
ITS_JOURNALS = """
    kind LIKE 'disbursement%'
    AND reference = ANY(ARRAY(SELECT jsonb_array_elements_text(d.movements)) || CAST(d.id AS text))
"""
_RECENT = """d.id IN (
    SELECT reference FROM journals WHERE posted_at >= :since AND kind LIKE 'disbursement%'
    UNION ALL SELECT s.id FROM journals j JOIN disbursements s ON s.provider_reference = j.reference
    WHERE j.posted_at >= :since AND j.kind = 'disbursement'
)"""

_QUERIES = {
    "disbursement_matches_ledger": f"""
        SELECT merchant_id, id, 'It is ' || status || ', and the ledger has taken ' || taken || ' from the wallet, '
            || 'with ' || held || ' in progress.'
        FROM disbursements d, LATERAL (
            SELECT coalesce(sum(e.amount) FILTER (WHERE a.code = d.account), 0) AS taken,
                   -coalesce(sum(e.amount) FILTER (WHERE a.code = '{HELD_FOR_DISBURSEMENTS}'), 0) AS held
            FROM (SELECT id FROM journals WHERE {ITS_JOURNALS} OFFSET 0) j
            JOIN entries e ON e.journal_id = j.id JOIN accounts a ON a.id = e.account_id
        ) ledger
        WHERE {{scope}} AND (taken, held) <> (
            CASE WHEN status IN ('failed', 'cancelled') THEN 0 ELSE amount - amount_returned END,
            CASE WHEN status IN ('pending', 'in_transit') THEN amount ELSE 0 END
        )
    """,
    "pending_transfer_has_an_operation": """
        SELECT merchant_id, id, 'It is pending, and no operation is working on it.' FROM disbursements d
        WHERE {scope} AND status = 'pending' AND provider_id IS NOT NULL
          AND NOT EXISTS (SELECT FROM operations WHERE payment_id = d.id AND closed_at IS NULL)
    """,
}
_OF_FILES = {
    "file_matches_its_disbursements": """
        SELECT merchant_id, id, 'It was written with ' || f.count || ' for ' || total || ', and has ' || has.count
            || ' for ' || has.sum || '.'
        FROM disbursement_files f, LATERAL (
            SELECT count(*), coalesce(sum(amount), 0) AS sum FROM disbursements WHERE file_id = f.id
        ) has
        WHERE f.created_at >= coalesce(CAST(:since AS timestamptz), '-infinity')
          AND (f.count, total) <> (has.count, has.sum)
    """,
}


def violations(conn: Connection, since: datetime | None = None) -> Iterator[Violation]:
    queries = {name: query.format(scope=_RECENT if since else "true") for name, query in _QUERIES.items()}
    return checks.find(conn, queries | _OF_FILES, since=since)
