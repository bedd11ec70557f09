"""One step of a decision. Every change to a payment passes here, and gets its transition, version and event."""

from collections.abc import Callable
from typing import TypeVar

from app import money
from app.cases.kinds import CaseKind
from app.operations.model import Status
from app.payments import states
from app.payments.rules import captures, charges, disputes, endings, fallbacks, postings, refunds
from app.payments.rules.draft import Draft, Event, Mark, Transition, Verdict, last_operation
from app.payments.rules.inputs import Move
from app.payments.rules.model import CHARGING, Payment
from app.payments.states import ENDED, PAID, State
from app.providers.contract import Kind
from app.providers.facts import DisputeFact, PaymentFact, ProviderFact, Puzzle, RefundFact, Rejection

T = TypeVar("T")

_FIRST_ANSWER = (*CHARGING, Kind.REFRESH)

# What a payment's new state means for its open operations, whichever way the news came.
_OPERATIONS_AFTER: dict[State, dict[Kind, Status]] = {
    State.REQUIRES_ACTION: dict.fromkeys(CHARGING, Status.WAITING),
    State.PROCESSING: dict.fromkeys(CHARGING, Status.WAITING),
    State.AUTHORISED: dict.fromkeys(_FIRST_ANSWER, Status.SUCCEEDED),
    State.CAPTURED: dict.fromkeys((*_FIRST_ANSWER, Kind.CAPTURE), Status.SUCCEEDED) | {Kind.CANCEL: Status.FAILED},
    **dict.fromkeys(
        ENDED,
        dict.fromkeys((*CHARGING, Kind.CAPTURE), Status.FAILED)
        | dict.fromkeys((Kind.CANCEL, Kind.REFRESH), Status.SUCCEEDED),
    ),
}


def apply(draft: Draft, rule: Callable[[Draft, T], Mark | None], given: T) -> Verdict:
    """Run a rule, check its transition against the table, and add what every such change brings with it."""
    old, journals_before, events_before = draft.payment, len(draft.journals), len(draft.events)
    mark = rule(draft, given)
    state = draft.payment.state

    refunded_more = state is State.PARTIALLY_REFUNDED and draft.payment.amount_refunded != old.amount_refunded
    moved = state is not old.state or refunded_more or isinstance(given, Move)
    if draft.payment != old or mark in (Mark.OPERATION_ADDED, Mark.OPERATION_FAILED):
        draft.change(version=old.version + 1)
    if moved:
        states.check(old.state, state, late_failure=mark is Mark.TAKEN_BACK)
        draft.transitions.append(Transition(draft.payment.version, old.state, state))
        _follow_state(draft)
    if draft.payment.disputes_borne_by == "recipients":
        postings.pass_on_disputes(draft)
    postings.release(draft)
    if any(postings.touches_suspense(journal) for journal in draft.journals[journals_before:]):
        _review_suspense(draft)
    if news := _news(old, draft.payment, mark, moved=moved):
        event = Event(f"payment.{news}", (draft.payment, last_operation(draft.operations.values())))
        draft.events.insert(events_before, event)

    if why := captures.no_longer_paid(draft):
        apply(draft, captures.unpay, why)
    if mark in (Mark.EARLY, Mark.UNEXPECTED):
        return "early" if mark is Mark.EARLY else "unexpected"
    unchanged = (draft.payment, len(draft.journals), len(draft.events)) == (old, journals_before, events_before)
    return "no_change" if unchanged else "applied"


def hear(draft: Draft, fact: ProviderFact) -> Verdict:
    """Apply the provider's word. Facts repeat and arrive out of order, so a stale one changes nothing."""
    if fallbacks.is_echo(draft, fact):
        return "no_change"
    if draft.elsewhere:
        verdict = apply(draft, fallbacks.heard_elsewhere, fact)
        apply(draft, fallbacks.stop_sending, fact)
        return verdict
    if draft.payment.state is State.CREATED and isinstance(fact, PaymentFact):
        # The provider knows of a call that we do not, as after a restore from backup.
        apply(draft, endings.moved, Move(State.SUBMITTED))
    return apply(draft, _reported, fact)


def _reported(draft: Draft, fact: ProviderFact) -> Mark | None:
    if elsewhere := draft.record.booked_elsewhere:
        return draft.unexpected(fact, "{} is already on record for {}.".format(*elsewhere))
    match fact:
        case PaymentFact():
            return charges.reported(draft, fact)
        case Rejection():
            return charges.rejected(draft, fact)
        case Puzzle():
            return charges.puzzled(draft, fact)
        case _ if draft.payment.vouched_for == "reference" and draft.payment.is_not(fact.payment_reference):
            # Either the person mistyped the id or this is a second payment. Its authorisation will tell.
            return Mark.EARLY
        case RefundFact():
            return refunds.reported(draft, fact)
        case DisputeFact():
            return disputes.reported(draft, fact)


def _follow_state(draft: Draft) -> None:
    payment = draft.payment
    statuses = _OPERATIONS_AFTER.get(payment.state, {})
    for operation in draft.open_operations(statuses):
        # The charge that a shopper has just agreed to on a page is still to be sent.
        is_next = payment.checkout and operation.kind is Kind.CHARGE and not operation.attempts
        if not (is_next and payment.state is State.PROCESSING):
            draft.set_status(operation.id, statuses[operation.kind], payment.failure)
    if payment.state in PAID | ENDED:
        draft.close_case(CaseKind.CANCEL_REFUSED, payment.id, f"The payment is {payment.state}.")


def _news(old: Payment, new: Payment, mark: Mark | None, *, moved: bool) -> str | None:
    if mark is Mark.OPERATION_FAILED:
        return "operation_failed"
    if mark is Mark.TAKEN_BACK and new.failure and new.state not in ENDED and not old.failure:
        return "capture_failed"
    if not moved or new.state in (State.SUBMITTED, State.UNKNOWN):
        return None
    if mark is Mark.TAKEN_BACK and new.state not in ENDED:
        # A failed refund can lead back to `captured`, and a merchant who heard that twice might ship twice.
        return "refund_failed" if new.state in PAID else "capture_failed"
    return new.state


def _review_suspense(draft: Draft) -> None:
    """Money that moved is always booked. What a fact leaves in suspense becomes a case."""
    payment = draft.payment
    if left := postings.in_suspense(draft):
        sums = " and ".join(money.display(amount, currency) for currency, amount in left.items())
        summary = f"Money moved that {payment.id}, which is {payment.state}, cannot account for: {sums}."
        draft.open_case(CaseKind.MONEY_IN_SUSPENSE, payment.id, summary, in_suspense=left)
    else:
        draft.close_case(CaseKind.MONEY_IN_SUSPENSE, payment.id, "Nothing is left in suspense.")
