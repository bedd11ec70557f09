"""The guard's rules for refunds."""

from dataclasses import replace

from sqlalchemy import Connection

from app import cases, money
from app.cases import CaseKind, Problem
from app.db import Json
from app.ids import new_id
from app.ledger import Journal
from app.payments import operations, postings, recipients, refund_rows, views
from app.payments.decisions import Decision, RefundRequested, unexpected
from app.payments.operations import Status
from app.payments.refund_rows import Refund
from app.payments.splits import Shares
from app.payments.states import ENDED, PAID, State
from app.payments.store import Cause, Payment
from app.providers.contract import Kind
from app.providers.facts import Failure, RefundFact

_OPERATION_STATUS = {"pending": Status.WAITING, "succeeded": Status.SUCCEEDED, "failed": Status.FAILED}


def requested(conn: Connection, payment: Payment, fact: RefundRequested, cause: Cause) -> Decision:
    """Reserve the amount, so that a rival request sees it gone before the provider has been asked."""
    shares = recipients.to_reserve(conn, payment, fact.amount, fact.funded_by)
    asked = {"amount": fact.amount, "reason": fact.reason, "funded_by": fact.funded_by, "shares": shares}
    refund = refund_rows.insert(conn, payment, id=fact.refund_id, origin="api", **asked)
    operation = operations.create(conn, payment, Kind.REFUND, cause, amount=refund.amount, refund_id=refund.id)
    operations.make_due(conn, operation.id, payment.provider_id, off_session=False)
    return Decision(refund_rows.with_totals(conn, payment), postings.hold(payment, refund.id, shares))


def not_made(conn: Connection, payment: Payment, refund_id: str, why: Failure) -> Decision:
    """Our failure must not outrank the provider's success, so the refund lets go of the provider's name."""
    refund = replace(refund_rows.get(conn, refund_id), status="failed", failure=why, provider_reference=None)
    return _advance(conn, payment, refund, [], [])


def reported(conn: Connection, payment: Payment, fact: RefundFact, cause: Cause) -> Decision:
    booked = postings.posted(conn, payment, "refund", fact.reference)
    if booked and booked.payment_id != payment.id:
        return unexpected(payment, None, fact, f"Refund {fact.reference} is already booked for {booked.payment_id}.")

    problems: list[Problem] = []
    refund = refund_rows.find(conn, payment.id, fact.reference) or _ours(conn, payment, fact)
    is_new = refund is None
    if refund is None:
        asked_by_us = fact.tag is not None and fact.tag.operation_id is not None
        could_be_ours = not asked_by_us and refund_rows.one_is_unaccounted_for(conn, payment.id, fact.amount)
        if could_be_ours or payment.state not in PAID | ENDED:
            return Decision(payment, early=True)
        refund = _adopt(conn, payment, fact)
        if fact.status == "pending":
            # It waits from the start and is never sent. It has the sweep ask, should no webhook follow.
            operations.create(conn, payment, Kind.REFUND, cause, amount=refund.amount, refund_id=refund.id)
        if asked_by_us and fact.status != "failed":
            summary = f"The provider made refund {fact.reference}, which we had given up or have no record of."
            problems.append(Problem(CaseKind.UNEXPECTED_REFUND, refund.id, summary, {"fact": fact}))
    elif (refund.amount, refund.currency) != (fact.amount, fact.currency):
        made, asked = money.display(fact.amount, fact.currency), money.display(refund.amount, refund.currency)
        operation = operations.of_refund(conn, refund.id)
        awaiting = operation if operation and operation.is_open else None
        return unexpected(payment, awaiting, fact, f"The provider reports {made} for a refund of {asked}.")

    # A failure outranks a success, and a success outranks pending, whatever their order of arrival.
    status = max(refund.status, fact.status, key=["pending", "succeeded", "failed"].index)
    money_left = "succeeded" in (refund.status, fact.status) or fact.returned
    shares = recipients.to_charge(conn, payment, refund) if money_left and refund.status == "pending" else refund.shares
    journals = _missing_journals(conn, payment, fact, shares, came_back=status == "failed") if money_left else []
    if status == "failed" and journals:
        summary = f"Refund {refund.id} failed after the money had left. The customer has not been paid."
        problems.append(Problem(CaseKind.REFUND_FAILED, refund.id, summary, {"fact": fact}))

    advanced = replace(
        refund, status=status, shares=shares, provider_reference=fact.reference, failure=refund.failure or fact.failure
    )
    if advanced == refund and not is_new:
        return Decision(payment, journals, problems)
    return _advance(conn, payment, advanced, journals, problems)


def review_payback(conn: Connection, payment: Payment) -> list[Problem]:
    """Refunds and disputes can each pay the customer, and together pay more than we took."""
    refunded, disputed = payment.amount_refunded, payment.amount_disputed
    if refunded and disputed and refunded + disputed > payment.amount_captured:
        totals = {name: getattr(payment, name) for name in ("amount_captured", "amount_refunded", "amount_disputed")}
        summary = f"Refunds and disputes of {payment.id} together come to more than was captured."
        return [Problem(CaseKind.PAID_BACK_TWICE, payment.id, summary, totals)]
    cases.settle(conn, [payment.id], "No more has gone back than was captured.", kind=CaseKind.PAID_BACK_TWICE)
    return []


def _ours(conn: Connection, payment: Payment, fact: RefundFact) -> Refund | None:
    """The refund that the fact's tag names, if it is still waiting to hear the provider's name for it."""
    operation = operations.find(conn, fact.tag.operation_id) if fact.tag and fact.tag.operation_id else None
    if operation is None or operation.payment_id != payment.id or operation.refund_id is None:
        return None
    refund = refund_rows.get(conn, operation.refund_id)
    return refund if refund.status == "pending" and refund.provider_reference is None else None


def _adopt(conn: Connection, payment: Payment, fact: RefundFact) -> Refund:
    theirs: Json = {"amount": fact.amount, "currency": fact.currency, "provider_reference": fact.reference}
    return refund_rows.insert(conn, payment, id=new_id("ref"), origin="provider", **theirs)


def _missing_journals(
    conn: Connection, payment: Payment, fact: RefundFact, shares: Shares, *, came_back: bool
) -> list[Journal]:
    journals = []
    if (made := postings.posted(conn, payment, "refund", fact.reference)) is None:
        made = postings.refund(conn, payment, fact.reference, fact.amount, fact.currency, shares)
        journals.append(made)
    if came_back and not postings.posted(conn, payment, "refund_failure", fact.reference):
        journals.append(made.reversal(kind="refund_failure", reason="The refund failed and its money came back."))
    return journals


def _advance(
    conn: Connection, payment: Payment, refund: Refund, journals: list[Journal], problems: list[Problem]
) -> Decision:
    refund = refund_rows.update(conn, refund)
    if refund.status != "pending":
        journals = postings.release(conn, payment, refund.id) + journals
    if operation := operations.of_refund(conn, refund.id):
        operations.set_status(conn, operation, _OPERATION_STATUS[refund.status], refund.failure)
    after = refund_rows.with_totals(conn, payment)
    if after.state in PAID:
        after = replace(after, state=_paid_state(after))
    if after.amount_refunded != payment.amount_refunded:
        problems = problems + review_payback(conn, after)
    event = (f"refund.{refund.status}", views.RefundView.model_validate(refund))
    return Decision(after, journals, problems, [event], late_failure=refund.status == "failed")


def _paid_state(payment: Payment) -> State:
    if payment.amount_refunded == 0:
        return State.CAPTURED
    return State.PARTIALLY_REFUNDED if payment.amount_refunded < payment.amount_captured else State.REFUNDED
