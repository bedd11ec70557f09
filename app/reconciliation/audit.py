"""The audit: every feature's invariants, checked in one snapshot. It changes no money and mends nothing."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import Connection, Engine, text

from app import cases, db
from app.cases import CaseKind, Problem
from app.db.violations import Violation
from app.disbursements import invariants as disbursement_invariants
from app.disbursements import pausing
from app.ledger import chain
from app.ledger import invariants as ledger_invariants
from app.merchants import provider_accounts
from app.payments import invariants as payment_invariants
from app.reconciliation import runs
from app.reconciliation.passes import Pass


@dataclass(frozen=True)
class Report:
    ok: bool
    violations: list[Violation]
    warnings: list[str]
    as_of: datetime


def audit_all(engine: Engine, saved_head: chain.Head | None = None) -> Report:
    return _audit(engine, since=None, saved_head=saved_head)


def audit_recent(engine: Engine, overlap: timedelta = timedelta(minutes=2)) -> Report:
    """Check what has been posted since the last audit of either kind.

    `overlap` reaches further back, since a journal can commit after that audit's snapshot and yet be dated before it.
    """
    with engine.connect() as conn:
        done = [run.result["as_of"] for job, run in runs.latest(conn).items() if job.startswith("audit_")]
    return _audit(engine, since=max(map(datetime.fromisoformat, done)) - overlap if done else None)


def _audit(engine: Engine, since: datetime | None, saved_head: chain.Head | None = None) -> Report:
    with db.snapshot(engine) as conn:
        as_of = conn.execute(text("SELECT now()")).scalar_one()
        found = [*ledger_invariants.violations(conn, since), *payment_invariants.violations(conn, since)]
        found += disbursement_invariants.violations(conn, since)
        found += chain.violations_of_head(conn, saved_head) if saved_head else ()
        report = Report(not found, found, list(ledger_invariants.warnings(conn)), as_of)
        # A case that opens while we read is about something that this snapshot cannot see.
        rechecked = cases.open_subjects(conn, CaseKind.BROKEN_INVARIANT)
    by_subject: defaultdict[str, list[Violation]] = defaultdict(list)
    for violation in found:
        by_subject[f"{violation.merchant_id or 'installation'}:{violation.invariant}"].append(violation)
    this = Pass(engine, "full audit" if since is None else "audit")
    for subject, group in by_subject.items():
        this.transact(subject, partial(_enforce, subject, group))

    def finish(conn: Connection) -> None:
        if since is None:
            # Only an audit that was given the saved head can speak of it, so that case waits for a person.
            mended = rechecked - by_subject.keys() - {f"installation:{chain.SAVED_HEAD}"}
            cases.settle(conn, mended, "A full audit no longer finds it.", kind=CaseKind.BROKEN_INVARIANT)
        this.report(conn)
        # Unrecorded, this audit does not move the next one's start past a violation that has no case yet.
        if not this.failures:
            result = {"ok": report.ok, "violations": len(found), "as_of": as_of}
            runs.record(conn, "audit_full" if since is None else "audit_recent", result)

    db.transact(engine, finish)
    return report


def _enforce(subject: str, group: list[Violation], conn: Connection) -> None:
    """Open one case for a merchant and an invariant, and pause that merchant's providers and disbursements."""
    first = group[0]
    summary = f"The audit found {first.invariant} broken, at {first.subject}. {first.detail}"
    problem = Problem(CaseKind.BROKEN_INVARIANT, subject, summary, {"violations": group})
    # Only a new case pauses, so that an operator who has looked and resumed is not overruled.
    if (case := cases.open_case(conn, problem, merchant_id=first.merchant_id)) and first.merchant_id:
        pausing.pause(conn, first.merchant_id, why := f"The audit failed: see {case.id}.")
        for account in provider_accounts.list_accounts(conn, first.merchant_id):
            provider_accounts.pause(conn, account.id, why)
