"""The installation's health at a glance."""

from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection, text

from app.disbursements import pausing
from app.merchants import provider_accounts
from app.reconciliation import runs
from app.reconciliation.runs import Run
from app.reconciliation.settlements import differences
from outbox import rows


@dataclass(frozen=True)
class Status:
    backlog: int
    oldest_unfinished_seconds: float
    oldest_due_seconds: float
    parked: int
    unknown_payments: int
    open_cases: int
    paused_providers: list[str]
    paused_disbursements: list[str]  # Merchants.
    last_sweep: Run | None
    last_audit: Run | None
    last_full_audit: Run | None
    last_settlement: Run | None
    unmatched_lines_per_day: dict[date, int]


def status(conn: Connection) -> Status:
    backlog, latest = rows.backlog(conn), runs.latest(conn)
    audits = [run for job, run in latest.items() if job.startswith("audit_")]
    accounts = provider_accounts.list_accounts(conn)
    return Status(
        backlog=backlog.unfinished,
        oldest_unfinished_seconds=round(backlog.oldest_unfinished_seconds, 1),
        oldest_due_seconds=round(backlog.oldest_due_seconds, 1),
        parked=backlog.parked,
        unknown_payments=conn.execute(text("SELECT count(*) FROM payments WHERE state = 'unknown'")).scalar_one(),
        open_cases=conn.execute(text("SELECT count(*) FROM cases WHERE status = 'open'")).scalar_one(),
        paused_providers=[account.id for account in accounts if account.paused_reason is not None],
        paused_disbursements=list(pausing.reasons(conn)),
        last_sweep=latest.get("sweep"),
        last_audit=max(audits, key=lambda run: run.finished_at, default=None),
        last_full_audit=latest.get("audit_full"),
        last_settlement=latest.get("settlement"),
        unmatched_lines_per_day=differences.unmatched_lines_per_day(conn),
    )
