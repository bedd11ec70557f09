"""The sweep: nothing stays stuck without being asked about, ended or handed to a person.

It calls no provider itself. It makes operations due, and the workers ask.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection, Engine, TextClause, text

from app import cases, ledger, topics
from app.cases import CaseKind, Problem
from app.customers import guard as customers
from app.customers.rules import setups
from app.db import AnyRow, Json, transact
from app.disbursements import guard as disbursements
from app.disbursements.rules import outcomes
from app.merchants import provider_accounts
from app.operations import store as operations
from app.payments import guard, loading
from app.payments.rules.inputs import Escalate, Expire, Release, Warn
from app.payments.rules.model import Cause
from app.providers.contract import Kind
from app.reconciliation import runs
from app.reconciliation.passes import Pass
from app.settings import Settings

# Per step and pass. Whatever is handled drops out of its query, so the next pass takes the rest.
_BATCH = 5000

_Handler = Callable[[AnyRow, Connection], bool]


@dataclass(frozen=True)
class Swept:
    made_due: int
    expiring: int
    escalated: int
    failed: int = 0

    @property
    def counts(self) -> Json:
        return {name: count for name, count in vars(self).items() if count or name != "failed"}


def _no_open_case(subject: str) -> str:
    return f"NOT EXISTS (SELECT FROM cases c WHERE c.status = 'open' AND c.subject = {subject})"


# The older an operation, the less often we ask, because providers ration reads.
_STUCK = text("""
    SELECT o.id, coalesce(o.provider_id, p.provider_id) AS provider_id, p.id AS payment_id, p.off_session, o.kind
    FROM operations o LEFT JOIN payments p ON p.id = o.payment_id
    WHERE o.closed_at IS NULL AND o.created_at < now() - make_interval(secs => :stuck_seconds)
      AND NOT (o.status = 'waiting' AND coalesce(o.provider_id, p.provider_id) = ANY(:cannot_be_asked))
      AND NOT EXISTS (
          SELECT FROM outbox r WHERE r.topic IN ('operation', 'customer_operation', 'transfer')
             AND r.subject = o.id AND r.state <> 'finished' AND (r.state <> 'waiting' OR r.due_at <= now())
      )
      AND NOT EXISTS (
          SELECT FROM attempts a WHERE a.operation_id = o.id AND a.started_at >
              now() - greatest(make_interval(secs => :stuck_seconds), (now() - o.created_at) / 10)
      )
      AND o.id <> ALL(:tried)
    LIMIT :batch
""")

# When a shopper's time is up. A page with no `expires_at` stays open until the provider closes it.
_DEADLINE = (
    "coalesce(expires_at, CASE WHEN checkout IS NULL THEN {since} + make_interval(secs => :challenge_seconds) END)"
)

# A provider that names no deadline for a hold has let it go after a month. A paused account's unpaid payments
# are left alone: ending one can take no call, and after a restore it may have been paid.
_SHOULD_EXPIRE = f"""
    SELECT p.id FROM payments p
    WHERE (p.state IN ('created', 'submitted') AND p.expires_at < now() AND p.provider_id <> ALL(:paused)
           OR p.state = 'requires_action' AND {_DEADLINE.format(since="p.state_since")} < now()
               AND p.provider_id <> ALL(:ends_its_own_challenges) AND p.provider_id <> ALL(:paused)
           OR p.state = 'authorised' AND coalesce(p.capture_before, p.state_since + interval '31 days') < now())
      AND p.closing_as IS NULL AND {_no_open_case("p.id")}
      AND NOT EXISTS (
          SELECT FROM operations o WHERE o.payment_id = p.id AND o.closed_at IS NULL
             AND o.kind IN ('refresh', 'capture', 'cancel')
      )
"""
_EXPIRABLE = text(f"{_SHOULD_EXPIRE} AND p.id <> ALL(:tried) LIMIT :batch")
_STILL_EXPIRABLE = text(f"{_SHOULD_EXPIRE} AND p.id = :id")

_ABANDONED_SETUPS = text(f"""
    SELECT id FROM setups WHERE id <> ALL(:tried) AND (
        status = 'requires_action' AND {_DEADLINE.format(since="created_at")} < now()
        OR status = 'pending' AND coalesce(expires_at, created_at + make_interval(secs => :overdue_seconds)) < now()
    ) LIMIT :batch
""")
_DISPUTES_DUE_SOON = text("""
    SELECT id, payment_id FROM disputes
    WHERE needs_warning AND respond_by < now() + make_interval(secs => :warning_seconds) AND id <> ALL(:tried)
    LIMIT :batch
""")

_SHARES_DUE = text("""
    SELECT DISTINCT payment_id AS id FROM waiting_shares
    WHERE release_at <= now() AND payment_id <> ALL(:tried) LIMIT :batch
""")
# One disbursement stands for its file.
_UNRESOLVED_DISBURSEMENTS = text("""
    SELECT id FROM (
        SELECT min(d.id) AS id, f.id AS subject FROM disbursements d JOIN disbursement_files f ON f.id = d.file_id
        WHERE d.status = 'in_transit' AND f.created_at < now() - make_interval(secs => :overdue_seconds) GROUP BY f.id
        UNION ALL
        SELECT d.id, d.id FROM disbursements d JOIN operations o ON o.payment_id = d.id
        WHERE d.status = 'pending' AND EXISTS (
            SELECT FROM attempts a
            WHERE a.operation_id = o.id AND a.kind = 'send' AND a.outcome IS DISTINCT FROM 'not_sent'
              AND a.started_at < now() - make_interval(secs => :escalate_seconds)
        )
    ) late WHERE id <> ALL(:tried) AND NOT EXISTS (
        SELECT FROM cases WHERE status = 'open' AND subject = late.subject AND kind = 'disbursement_unresolved'
    ) LIMIT :batch
""")

# A bank debit can take two weeks of working days.
_UNRESOLVED = text(f"""
    SELECT o.id, o.payment_id FROM operations o JOIN payments p ON p.id = o.payment_id
    WHERE o.closed_at IS NULL AND o.kind NOT IN ('customer', 'prepare') AND {_no_open_case("o.id")}
      AND NOT (o.kind = 'page' AND EXISTS (
          SELECT FROM operations c WHERE c.payment_id = p.id AND c.kind = 'charge' AND c.status <> 'failed'
      )) AND (
        o.status = 'waiting' AND o.created_at < now() - make_interval(secs => CASE
            WHEN p.state = 'processing' AND p.method ->> 'type' <> 'card' THEN 3 * :overdue_seconds
            WHEN o.kind <> 'charge' AND p.provider_id = ANY(:cannot_be_asked) THEN :webhook_seconds
            ELSE :overdue_seconds
        END)
        OR o.status <> 'waiting' AND o.kind <> 'page' AND EXISTS (
            SELECT FROM attempts a
            WHERE a.operation_id = o.id AND a.kind = 'send' AND a.outcome IS DISTINCT FROM 'not_sent'
              AND a.started_at < now() - make_interval(secs => :escalate_seconds)
        )
    ) AND o.id <> ALL(:tried)
    LIMIT :batch
""")

# One case for an account, not one for each payment in its queue. A billing run may queue for hours.
_STALLED = text("""
    SELECT p.provider_id AS id, p.merchant_id, count(*) AS waiting, min(o.created_at) AS since
    FROM operations o JOIN payments p ON p.id = o.payment_id
    WHERE o.closed_at IS NULL
      AND (o.status = 'queued' OR o.kind = 'prepare' OR o.status = 'unknown' AND o.kind IN ('customer', 'page'))
      AND o.created_at < now() - make_interval(secs => :escalate_seconds)
      AND (NOT p.off_session OR o.created_at < now() - interval '6 hours'
           OR EXISTS (SELECT FROM attempts a WHERE a.operation_id = o.id AND a.outcome <> 'answered'))
    GROUP BY 1, 2
""")

_OVERDRAFTS = text("""
    SELECT subject AS id, merchant_id, evidence FROM cases WHERE status = 'open' AND kind = 'overdrawn'
""")


def sweep(engine: Engine, settings: Settings) -> Swept:
    this = Pass(engine, "sweep")
    with engine.connect() as conn:
        accounts = provider_accounts.list_accounts(conn)
    adapters = {}
    for account in accounts:
        with this.trying(account.id):  # A later release may have added its kind.
            adapters[account.id] = account.adapter_type
    limits = {
        "cannot_be_asked": [each for each, adapter in adapters.items() if not adapter.can_look_up],
        "ends_its_own_challenges": [each for each, adapter in adapters.items() if not adapter.can_cancel_challenge],
        "paused": [each.id for each in accounts if each.paused_reason is not None],
        # Where only a webhook can bring the result, its absence is news much sooner.
        "webhook_seconds": min(6 * settings.escalate_after_seconds, settings.overdue_after_seconds),
        "stuck_seconds": settings.stuck_after_seconds,
        "escalate_seconds": settings.escalate_after_seconds,
        "overdue_seconds": settings.overdue_after_seconds,
        "challenge_seconds": settings.challenge_seconds,
        "warning_seconds": settings.dispute_warning_seconds,
        "batch": _BATCH,
    }

    def listed(what: str, query: TextClause, tried: Sequence[str] = ()) -> Sequence[AnyRow] | None:
        with this.trying(f"the list of {what}"), engine.connect() as conn:
            return conn.execute(query, limits | {"tried": list(tried)}).all()
        return None

    def for_each(rows: Sequence[AnyRow], handle: _Handler) -> int:
        """One transaction a row, so that the sweep never holds a lock while it waits for another."""
        return sum(this.transact(row.id, partial(handle, row)) for row in rows)

    def for_a_batch(what: str, query: TextClause, handle: _Handler) -> int:
        """A row that fails stays in its query, so it must not use up the batch."""
        tried: list[str] = []
        handled, failed_before = 0, len(this.failures)
        while True:
            rows = listed(what, query, tried) or ()
            handled += for_each(rows, handle)
            tried += [row.id for row in rows]
            if len(rows) < _BATCH or len(tried) - (len(this.failures) - failed_before) >= _BATCH:
                return handled

    made_due = for_a_batch("stuck operations", _STUCK, _make_due)
    expiring = for_a_batch("late payments", _EXPIRABLE, partial(_expire, limits))
    expiring += for_a_batch("late set-ups", _ABANDONED_SETUPS, _expire_setup)
    for_a_batch("disputes due soon", _DISPUTES_DUE_SOON, _warn)
    for_a_batch("shares that are due", _SHARES_DUE, _release)
    escalated = for_a_batch("unresolved operations", _UNRESOLVED, _escalate)
    escalated += for_a_batch("unresolved disbursements", _UNRESOLVED_DISBURSEMENTS, _escalate_disbursement)
    if (stalls := listed("stalled accounts", _STALLED)) is not None:
        escalated += for_each(stalls, _report_stall)
        this.transact("the accounts that had stalled", partial(_close_stalls, {stall.id for stall in stalls}))
    for_each(listed("overdrafts", _OVERDRAFTS) or (), _review_overdraft)

    swept = Swept(made_due, expiring, escalated, len(this.failures))
    transact(engine, this.report)
    transact(engine, lambda conn: runs.record(conn, "sweep", swept.counts))
    return swept


def _make_due(stuck: AnyRow, conn: Connection) -> bool:
    not_a_payments = topics.TRANSFER if stuck.kind == Kind.TRANSFER else topics.CUSTOMER_OPERATION
    topic = topics.OPERATION if stuck.payment_id else not_a_payments
    operations.make_due(conn, [(stuck.id, stuck.provider_id, bool(stuck.off_session))], topic)
    return True


def _expire(limits: Json, candidate: AnyRow, conn: Connection) -> bool:
    """Ask for the cancellation that is the proof. The payment may have been paid since it was listed."""
    loading.lock(conn, [candidate.id])
    if conn.execute(_STILL_EXPIRABLE, limits | {"id": candidate.id}).first() is None:
        return False
    return guard.apply(conn, candidate.id, Expire(), Cause("sweep", reason="Its time was up.")).verdict == "applied"


def _expire_setup(candidate: AnyRow, conn: Connection) -> bool:
    with customers.changing(conn, candidate.id) as record:
        setups.expire(record, candidate.id)
    return True


def _warn(dispute: AnyRow, conn: Connection) -> bool:
    return guard.apply(conn, dispute.payment_id, Warn(dispute.id), Cause("sweep")).verdict == "applied"


def _escalate(candidate: AnyRow, conn: Connection) -> bool:
    return guard.apply(conn, candidate.payment_id, Escalate(candidate.id), Cause("sweep")).verdict == "applied"


def _release(due: AnyRow, conn: Connection) -> bool:
    return guard.apply(conn, due.id, Release(), Cause("sweep")).verdict == "applied"


def _escalate_disbursement(late: AnyRow, conn: Connection) -> bool:
    with disbursements.changing(conn, [late.id], actor="payonce") as records:
        outcomes.escalate(records[late.id])
    return bool(records[late.id].cases)


def _report_stall(stall: AnyRow, conn: Connection) -> bool:
    summary = f"Operations for {stall.id} are not getting through: {stall.waiting} waiting."
    problem = Problem(CaseKind.PROVIDER_STALLED, stall.id, summary, {"since": stall.since})
    return cases.open_case(conn, problem, merchant_id=stall.merchant_id) is not None


def _close_stalls(still_stalled: set[str], conn: Connection) -> None:
    recovered = cases.open_subjects(conn, CaseKind.PROVIDER_STALLED) - still_stalled
    cases.settle(conn, recovered, "Its operations are moving again.", kind=CaseKind.PROVIDER_STALLED)


def _review_overdraft(case: AnyRow, conn: Connection) -> bool:
    made_good = ledger.balance(conn, case.merchant_id, case.evidence["account"], case.evidence["currency"]) >= 0
    if made_good:
        cases.settle(conn, [case.id], "The account is no longer below zero.")
    return made_good
