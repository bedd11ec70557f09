"""Whatever needs a person. The overview says that nothing does only when this finds nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from flask import url_for
from sqlalchemy import Connection, text

from app import cases
from app.disbursements import pausing
from app.events import endpoints, resending
from app.merchants import list_merchants, provider_accounts
from app.reconciliation.runs import Run
from app.settings import Settings
from app.web.console import disputes, providers
from app.web.console.figures import Ages
from app.web.console.formats import duration

LATE_WORK_SECONDS = 60

Verdict = Literal["passed", "failed", "overdue", "not_run"]

_OPEN_CASES = text("SELECT count(*) FROM cases WHERE status = 'open'")


@dataclass(frozen=True)
class Checks:
    """The periodic jobs. A result says nothing of the time since, so an old one is no pass."""

    runs: Mapping[str, Run]
    overdue: set[str]
    audit: Verdict
    audited_at: datetime | None


def checks(conn: Connection, runs: Mapping[str, Run], settings: Settings) -> Checks:
    now: datetime = conn.execute(text("SELECT now()")).scalar_one()
    often = timedelta(seconds=max(600, 3 * settings.sweep_interval_seconds))
    limits = {"audit_recent": often, "sweep": often, "audit_full": timedelta(hours=27)}
    overdue = {job for job, limit in limits.items() if job in runs and now - runs[job].finished_at > limit}

    audits = [run for job, run in runs.items() if job.startswith("audit_")]
    last = max(audits, key=lambda run: run.finished_at, default=None)
    # A clean audit of the newest journals does not mend what an earlier one found.
    found = any(run and not run.result["ok"] for run in (last, runs.get("audit_full")))
    verdict: Verdict = "passed"
    if found or cases.open_subjects(conn, cases.CaseKind.BROKEN_INVARIANT):
        verdict = "failed"
    elif last is None:
        verdict = "not_run"
    elif now - last.finished_at > often or "audit_full" in overdue:
        verdict = "overdue"
    return Checks(runs, overdue, verdict, last.finished_at if last else None)


def needed(conn: Connection, jobs: Checks, unknown: Ages, outbox: Ages) -> Iterator[tuple[str, str]]:
    """Each is a sentence, and the page to go to."""
    if jobs.audit == "failed":
        yield "The audit has failed.", url_for("runbook.show", _anchor="broken_invariant")
    if jobs.audit in ("overdue", "not_run") or "sweep" in jobs.overdue:
        yield "The periodic checks are not running.", url_for("runbook.show", _anchor="payoncesweepstopped")

    merchants = list_merchants(conn)
    for account in provider_accounts.list_accounts(conn):
        if account.paused_reason is not None:
            yield f"{merchants[account.merchant_id]}: calls to {account.name} are paused.", url_for("providers.listing")
    for merchant_id in pausing.reasons(conn):
        yield f"{merchants[merchant_id]}: disbursements are paused.", url_for("runs.listing")
    if outbox.oldest_seconds >= LATE_WORK_SECONDS:
        late = f"Work has waited for {duration(outbox.oldest_seconds)}."
        yield late, url_for("runbook.show", _anchor="payoncequeuestalled")

    if open_cases := conn.scalar(_OPEN_CASES):
        yield f"Open cases: {open_cases:,}.", url_for("cases.queue")
    if unknown.total:
        yield f"Payments with an unknown outcome: {unknown.total:,}.", url_for("search.payments", state="unknown")
    elif calls := sum(each.unknown for each in providers.open_calls(conn).values()):
        yield f"Refunds, captures or cancellations with an unknown outcome: {calls:,}.", url_for("providers.listing")
    if open_disputes := disputes.count_open(conn):
        yield f"Undecided disputes: {open_disputes:,}.", url_for("disputes.listing")

    # An endpoint that its merchant switched off with nothing undelivered is no trouble.
    live, failing = endpoints.of_every_merchant(conn), resending.count_failing(conn)
    if failed := sum(failing[endpoint_id] for endpoint_id in live):
        yield f"Webhooks that have not reached a merchant: {failed:,}.", url_for("webhooks.log", status="failed")
