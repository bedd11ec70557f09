"""The guard: the one place where a payment changes.

The API, the worker, the inbox, the sweep, settlement and operators all bring their facts here.
"""

from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import Connection

from app import cases, events, ledger, money
from app.cases import CaseKind, Problem
from app.ledger import Journal
from app.payments import charges, disputes, operations, postings, refunds, states, store, views
from app.payments.decisions import Close, Decision, Fact, Move, NoEffect, RefundRequested, Requested
from app.payments.states import State
from app.payments.store import Cause, Payment
from app.providers.facts import DisputeFact, PaymentFact, Puzzle, RefundFact, Rejection

Verdict = Literal["applied", "no_change", "early", "unexpected"]


@dataclass(frozen=True)
class Applied:
    payment: Payment
    verdict: Verdict


def apply(conn: Connection, payment_id: str, fact: Fact, cause: Cause) -> Applied:
    """Lock the payment, decide what the fact means, and write every consequence in the caller's transaction."""
    return apply_to_locked(conn, store.lock(conn, payment_id), fact, cause)


def apply_to_locked(conn: Connection, old: Payment, fact: Fact, cause: Cause) -> Applied:
    """The same, for a caller that has just taken the lock. A write from an outdated `old` is refused."""
    if old.state is State.CREATED and isinstance(fact, PaymentFact):
        # The provider knows of a call that we do not, as after a restore from backup.
        old = apply_to_locked(conn, old, Move(State.SUBMITTED), cause).payment

    decision = _decide(conn, old, fact, cause)
    new = decision.payment
    refunded_more = new.state is State.PARTIALLY_REFUNDED and new.amount_refunded != old.amount_refunded
    moved = isinstance(fact, Move) or new.state is not old.state or refunded_more
    if moved:
        states.check(old.state, new.state, late_failure=decision.late_failure)
    if new != old or decision.touched:
        new = replace(new, version=old.version + 1)
        has_a_case = store.update(conn, new, old.state if moved else None, cause)
        if has_a_case and moved and new.state in states.PAID | states.ENDED:
            cases.settle(conn, [new.id], f"The payment is {new.state}.", kind=CaseKind.CANCEL_REFUSED)
    if moved:
        operations.settle(conn, new)

    posted = _post(conn, new, decision.journals, cause, is_fact=not isinstance(fact, RefundRequested))
    for problem in decision.problems:
        cases.open_case(conn, problem, merchant_id=new.merchant_id, payment_id=new.id)

    news = _news(new, decision) if moved else decision.payment_event
    if news:
        events.emit(conn, new.merchant_id, f"payment.{news}", views.payment(conn, new))
    for event_type, data in decision.events:
        events.emit(conn, new.merchant_id, event_type, data)

    if decision.early:
        return Applied(new, "early")
    if any(problem.kind is CaseKind.UNEXPECTED_ANSWER for problem in decision.problems):
        return Applied(new, "unexpected")
    return Applied(new, "applied" if new != old or posted or decision.events else "no_change")


def _decide(conn: Connection, payment: Payment, fact: Fact, cause: Cause) -> Decision:
    match fact:
        case PaymentFact():
            return charges.reported(conn, payment, fact, cause)
        case RefundFact():
            return refunds.reported(conn, payment, fact, cause)
        case DisputeFact():
            return disputes.reported(conn, payment, fact)
        case Rejection():
            return charges.rejected(conn, payment, fact, cause)
        case Puzzle():
            return charges.puzzled(conn, payment, fact)
        case Move():
            return Decision(charges.entered(payment, fact.to, fact.failure))
        case Close():
            return charges.close(conn, payment, fact, cause)
        case Requested():
            return charges.requested(conn, payment, fact, cause)
        case RefundRequested():
            return refunds.requested(conn, payment, fact, cause)
        case NoEffect() if fact.operation.refund_id:
            return refunds.not_made(conn, payment, fact.operation.refund_id, fact.failure)
        case NoEffect():
            return charges.had_no_effect(conn, payment, fact, cause)


def _news(payment: Payment, decision: Decision) -> str | None:
    """A failed refund can lead back to `captured`, and a merchant who heard that twice might ship twice."""
    if decision.late_failure and payment.state in states.PAID:
        return "refund_failed"
    return None if payment.state in (State.SUBMITTED, State.UNKNOWN) else payment.state


def _post(conn: Connection, payment: Payment, journals: list[Journal], cause: Cause, *, is_fact: bool) -> bool:
    """Limits gate requests, never facts: what a fact leaves in suspense or overdrawn becomes a case."""
    merchant_id = payment.merchant_id
    posted = [each for each in journals if ledger.post(conn, merchant_id, each, actor=cause.actor, is_fact=is_fact)]
    if any(entry.account == postings.SUSPENSE for journal in posted for entry in journal.entries):
        _review_suspense(conn, payment)
    for journal in posted if is_fact else ():
        for (code, currency), left in ledger.overdrawn_by(conn, merchant_id, journal).items():
            summary = f"A {journal.kind} of {payment.id} left {code} at {money.display(left, currency)}."
            evidence = {"account": code, "currency": currency, "journal": journal.id}
            problem = Problem(CaseKind.OVERDRAWN, f"{merchant_id}:{code}:{currency}", summary, evidence)
            cases.open_case(conn, problem, merchant_id=merchant_id, payment_id=payment.id)
    return bool(posted)


def _review_suspense(conn: Connection, payment: Payment) -> None:
    if left := postings.in_suspense(conn, payment.id):
        sums = " and ".join(money.display(amount, currency) for currency, amount in left.items())
        summary = f"Money moved that {payment.id}, which is {payment.state}, cannot account for: {sums}."
        problem = Problem(CaseKind.MONEY_IN_SUSPENSE, payment.id, summary, {"in_suspense": left})
        cases.open_case(conn, problem, merchant_id=payment.merchant_id, payment_id=payment.id)
    else:
        cases.settle(conn, [payment.id], "Nothing is left in suspense.", kind=CaseKind.MONEY_IN_SUSPENSE)
