"""Matching payouts with entries, after each import and every few minutes, since either can come first."""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import partial

from sqlalchemy import Connection, Engine, text

from app import cases, db
from app.cases import Case, CaseKind, Problem
from app.errors import Conflict, Invalid
from app.merchants import banks
from app.reconciliation.banks import coverage, payouts
from app.reconciliation.banks.rules import arrivals, overdue
from app.reconciliation.banks.rules.arrivals import Candidate, Payout
from app.reconciliation.passes import Pass
from app.settings import Settings

KINDS = (CaseKind.PAYOUT_MISSING, CaseKind.PAYOUT_UNCLEAR)
NO_ENTRY = "none"
# How long after a payout an entry of its amount is still shown to a person.
_OFFERED_DAYS = 60

_TURN = "hashtext('payonce.banks'), hashtext(:merchant_id)"
_TAKE_TURN = text(f"SELECT pg_advisory_xact_lock({_TURN})")
_IF_FREE = text(f"SELECT pg_try_advisory_xact_lock({_TURN})")
_WITH_STATEMENTS = text(
    "SELECT DISTINCT merchant_id FROM banks b WHERE EXISTS (SELECT FROM bank_statements WHERE bank_id = b.id)"
)
_TODAY = text("SELECT CAST(now() AT TIME ZONE 'UTC' AS date)")
_UNMATCHED = f"SELECT {db.columns(Candidate)} FROM bank_entries WHERE bank_id = ANY(:bank_ids) AND status = 'unrelated'"
_CANDIDATES = text(f"""
    SELECT DISTINCT e.* FROM unnest(CAST(:amounts AS bigint[]), CAST(:days AS date[]), CAST(:words AS bigint[]))
        AS p (paid, sent, word), LATERAL (
        {_UNMATCHED} AND amount = paid AND day BETWEEN sent - {arrivals.EARLY_DAYS} AND sent + :reach
        UNION ALL SELECT * FROM (
            SELECT {db.columns(Candidate)} FROM (SELECT * FROM bank_entries WHERE words @> ARRAY[word] OFFSET 0) naming
            WHERE word IS NOT NULL AND bank_id = ANY(:bank_ids) AND status = 'unrelated' AND day >= sent - :reach
        ) named
    ) e ORDER BY day, id
""")
_CHOSEN = text(f"{_UNMATCHED} AND id = :id")
_OF_PAYOUTS = "kind IN ('payout_missing', 'payout_unclear')"
_OPEN = text(f"SELECT kind, subject FROM cases WHERE status = 'open' AND {_OF_PAYOUTS} AND merchant_id = :merchant_id")
_DISMISSED = text(
    f"SELECT kind, subject FROM cases WHERE action = 'dismiss' AND {_OF_PAYOUTS} AND subject = ANY(:subjects)"
)


def take_turn(conn: Connection, merchant_id: str) -> None:
    """One import, review or fix at a time for each merchant. This comes before any disbursement's lock."""
    db.lift_timeouts(conn)
    conn.execute(text("SET LOCAL lock_timeout = 0"))
    conn.execute(_TAKE_TURN, {"merchant_id": merchant_id})
    # A plan kept from when the tables were small would scan them once for each entry.
    conn.execute(
        text("SELECT set_config('lock_timeout', '30s', true), set_config('plan_cache_mode', 'force_custom_plan', true)")
    )


def review_all(engine: Engine, settings: Settings) -> None:
    def unless_busy(merchant_id: str, conn: Connection) -> None:
        # An import that is running ends with a review of its own.
        if conn.scalar(_IF_FREE, {"merchant_id": merchant_id}):
            review(conn, merchant_id, settings.settlement_grace)

    with engine.connect() as conn:
        merchant_ids = conn.scalars(_WITH_STATEMENTS).all()
    this = Pass(engine, "bank review")
    for merchant_id in merchant_ids:
        this.transact(merchant_id, partial(unless_busy, merchant_id))
    db.transact(engine, this.report)


def review(conn: Connection, merchant_id: str, grace: timedelta) -> list[Problem]:
    """Returns the problems that have an open case."""
    take_turn(conn, merchant_id)
    covered: dict[str, dict[str, coverage.Coverage]] = {}
    for bank in banks.list_banks(conn, merchant_id):
        if days := coverage.of_bank(conn, bank.id):
            covered.setdefault(bank.currency, {})[bank.id] = days
    every, problems = payouts.of_merchant(conn, merchant_id), []
    for currency, by_bank in covered.items():
        # One from just before the first statement may arrive in it.
        since = min(each.first_day for each in by_bank.values()) - grace - timedelta(arrivals.LATE_DAYS)
        those = [each for each in every if each.currency == currency and each.day >= since]
        problems += _match(conn, those, {bank_id: each.last_day for bank_id, each in by_bank.items()}, grace.days)

    wanted = {(each.kind, each.subject) for each in problems}
    for kind, subject in conn.execute(_OPEN, {"merchant_id": merchant_id}).all():
        if (kind, subject) not in wanted:
            is_replaced = any((other, subject) in wanted for other in KINDS)
            reason = "Another case takes its place." if is_replaced else "Later statements or reports explain it."
            cases.settle(conn, [subject], reason, kind=CaseKind(kind))
    for problem in problems:
        cases.open_case(conn, problem, merchant_id=merchant_id)
    return problems


def mark_arrived(conn: Connection, case: Case, entry_id: str | None) -> None:
    """A person's word. If it names no entry, a later statement may still supply one."""
    merchant_id = str(case.merchant_id)
    payout = next((each for each in payouts.of_merchant(conn, merchant_id) if each.subject == case.subject), None)
    if payout is None or payout.arrived_on:
        raise Conflict("invalid_state", "The payout has arrived already, or is no longer in the books.")
    if entry_id is None and case.kind == CaseKind.PAYOUT_UNCLEAR:
        raise Invalid("invalid_reference", f"The reference is needed: the id of one of the entries, or {NO_ENTRY}.")
    if entry_id in (None, NO_ENTRY):
        return payouts.record_arrival(conn, payout, payout.day, None)
    bank_ids = [bank.id for bank in banks.list_banks(conn, merchant_id) if bank.currency == payout.currency]
    entry = conn.execute(_CHOSEN, {"bank_ids": bank_ids, "id": entry_id}).first()
    if entry is None or (entry.amount > 0) != (payout.amount > 0):
        detail = (
            f"That is no entry of this merchant's in {payout.currency} that goes the payout's way and is unmatched."
        )
        raise Invalid("invalid_reference", detail)
    return payouts.record_arrival(conn, payout, entry.day, entry.id)


def _match(conn: Connection, those: Sequence[Payout], last_days: dict[str, date], grace_days: int) -> list[Problem]:
    if not (waiting := [each for each in those if not each.entry_id]):
        return []
    asked = {f"{name}s": [getattr(each, name) for each in waiting] for name in ("amount", "day", "word")}
    rows = conn.execute(_CANDIDATES, {**asked, "bank_ids": list(last_days), "reach": grace_days + _OFFERED_DAYS})
    entries = [Candidate(*row) for row in rows]
    pairing = arrivals.pair(those, entries, grace_days)
    for payout, entry in pairing.matched.items():
        payouts.record_arrival(conn, payout, entry.day, entry.id)

    dismissed = {tuple(row) for row in conn.execute(_DISMISSED, {"subjects": [each.subject for each in waiting]})}
    # To dismiss the candidates is to say that none is the payout. One from before the statements needs none.
    unclear = [p for p in pairing.unclear if (CaseKind.PAYOUT_UNCLEAR, p.subject) not in dismissed]
    problems = [overdue.unclear(p, pairing.unclear[p]) for p in unclear if p.is_watched]

    today, taken = conn.execute(_TODAY).scalar_one(), {entry.id for entry in pairing.matched.values()}
    arrived_at = {p: p.bank_id for p in those} | {p: entry.bank_id for p, entry in pairing.matched.items()}
    usual_bank = {payout.provider_id: bank_id for payout, bank_id in arrived_at.items() if bank_id}
    for payout in (*pairing.missing, *(p for p in pairing.unclear if p not in unclear)):
        reach = {bank: day for bank, day in last_days.items() if usual_bank.get(payout.provider_id, bank) == bank}
        alike = [e for e in entries if e.amount == payout.amount and e.day >= payout.day and e.id not in taken]
        problem = overdue.missing(payout, reach, grace_days, today, alike)
        if problem and (problem.kind, problem.subject) not in dismissed:
            problems.append(problem)
    return problems
