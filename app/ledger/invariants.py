"""The ledger's invariants, checked apart from the triggers that hold them."""

from collections.abc import Iterator
from datetime import UTC, datetime

from sqlalchemy import Connection, text

from app.db import violations as checks
from app.db.schema import APPEND_ONLY_TABLES
from app.db.violations import Violation
from app.ledger import chain
from app.ledger.sealing import IS_SEALED, SEALED_BY_HOUR

_QUERIES = {
    "journal_balances": """
        SELECT j.merchant_id, j.id, 'Its ' || e.currency || ' entries add up to ' || sum(e.amount) || ', not 0.'
        FROM journals j JOIN entries e ON e.journal_id = j.id WHERE j.posted_at >= :since
        GROUP BY j.id, e.currency HAVING sum(e.amount) <> 0
    """,
    "journal_is_whole": """
        SELECT j.merchant_id, j.id, 'It was posted with ' || j.entry_count || ' entries and has ' || count(e) || '.'
        FROM journals j LEFT JOIN entries e ON e.journal_id = j.id WHERE j.posted_at >= :since
        GROUP BY j.id HAVING count(e) <> j.entry_count
    """,
    "entry_fits_its_account": """
        SELECT j.merchant_id, j.id, 'Entry ' || e.line || ' has another currency, merchant or time than it should.'
        FROM journals j JOIN entries e ON e.journal_id = j.id LEFT JOIN accounts a ON a.id = e.account_id
        WHERE j.posted_at >= :since AND (a.currency, a.merchant_id, j.effective_at)
            IS DISTINCT FROM (e.currency, j.merchant_id, e.effective_at)
    """,
    "closed_month_is_unchanged": """
        SELECT j.merchant_id, j.id, 'It was posted on ' || CAST(j.posted_at AS date) || ', into a month closed by then.'
        FROM journals j WHERE j.posted_at >= :since AND EXISTS (
            SELECT FROM closed_months m
            WHERE m.merchant_id = j.merchant_id AND j.effective_at < m.ends_at AND j.posted_at > m.closed_at
        )
    """,
}
_WHOLE_LEDGER_QUERIES = {
    "entry_has_a_journal": """
        SELECT a.merchant_id, e.journal_id, 'Entry ' || e.line || ' is there, and its journal is gone.'
        FROM entries e LEFT JOIN accounts a ON a.id = e.account_id
        WHERE NOT EXISTS (SELECT FROM journals j WHERE j.id = e.journal_id)
    """,
    "journal_is_sealed_or_queued": """
        SELECT j.merchant_id, j.id, 'It is ' || CASE WHEN u.id IS NULL THEN 'neither sealed nor' ELSE 'sealed and' END
            || ' queued for sealing.'
        FROM journals j LEFT JOIN seals s ON s.journal_id = j.id LEFT JOIN unsealed_journals u ON u.id = j.id
        WHERE (s.journal_id IS NULL) = (u.id IS NULL)
    """,
    "snapshot_matches_entries": f"""
        WITH sealed AS ({SEALED_BY_HOUR.format(which=IS_SEALED)}), compared AS (
            SELECT account_id, ' for the hour from ' || hour AS span, kept.amount AS kept, sealed.amount AS sealed
            FROM hourly_snapshots kept FULL JOIN sealed USING (account_id, hour)
            UNION ALL
            SELECT account_id, '', kept.amount, total.amount FROM snapshots kept
            FULL JOIN (SELECT account_id, sum(amount) AS amount FROM sealed GROUP BY 1) total USING (account_id)
        )
        SELECT a.merchant_id, a.code || ' ' || a.currency, 'Its snapshot' || span || ' is ' || coalesce(kept, 0)
            || ', and its entries add up to ' || coalesce(sealed, 0) || '.'
        FROM compared JOIN accounts a ON a.id = account_id WHERE coalesce(kept, 0) <> coalesce(sealed, 0)
    """,
}
# Named, because a trigger that was dropped leaves no row to find.
_TRIGGERS = [
    *(f"{table}.append_only" for table in APPEND_ONLY_TABLES),
    *("entries.entries_belong", "journals.journals_balance", "journals.journals_queue"),
    *("journals.month_is_open", "closed_months.closing_waits", "disbursements.one_file", "destinations.never_edited"),
]
_TRIGGERS_ARE_ON = {
    "triggers_are_on": """
        SELECT NULL, name, 'This trigger is ' || CASE WHEN tgenabled IS NULL THEN 'gone.' ELSE 'disabled.' END
        FROM unnest(CAST(:triggers AS text[])) name LEFT JOIN pg_trigger ON tgrelid::regclass || '.' || tgname = name
        WHERE tgenabled IS NULL OR tgenabled NOT IN ('O', 'A')
    """
}
_COULD_DISABLE_TRIGGERS = text("SELECT pg_has_role(relowner, 'MEMBER') FROM pg_class WHERE oid = 'entries'::regclass")


def violations(conn: Connection, since: datetime | None = None) -> Iterator[Violation]:
    yield from checks.find(conn, _QUERIES, since=since or datetime.min.replace(tzinfo=UTC))
    yield from checks.find(conn, _TRIGGERS_ARE_ON, triggers=_TRIGGERS)
    yield from checks.cap(chain.violations(conn, since))
    if since is None:
        yield from checks.find(conn, _WHOLE_LEDGER_QUERIES)


def warnings(conn: Connection) -> Iterator[str]:
    if conn.scalar(_COULD_DISABLE_TRIGGERS):
        yield (
            "The runtime role owns the ledger's tables, so it could turn their protection off. "
            "Name a separate owner in PAYONCE_MIGRATION_DATABASE_URL."
        )
