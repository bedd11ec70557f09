"""A worker's turn at a payment's operation: what the last call's outcome means, and whether to call again."""

from typing import Any, Literal

from app import money
from app.cases.kinds import CaseKind
from app.frozen import replace
from app.operations import planning
from app.operations.details import Details, stand_ins
from app.operations.model import Operation, Result, Status
from app.operations.planning import Call, Next, Situation, Turn
from app.payments.rules import asking, endings, fallbacks, steps
from app.payments.rules.draft import Draft, Verdict
from app.payments.rules.inputs import Close, Move, NoEffect
from app.payments.rules.model import CHARGING
from app.payments.states import State
from app.providers.contract import Accepted, Answered, Done, Kind, NotFound, Order, Outcome, Refused
from app.providers.facts import PaymentFact, ProviderFact, Reported, Tag, failure

_TOO_LATE = failure("not_sent", "The provider could not be reached in time, and nothing was sent.")
_NOTHING_LEFT = failure("amount_exceeds_refundable", "A dispute or another refund took the amount first.")
_NEVER_COMPLETED = failure("provider_error", "The provider failed to process the payment, and took nothing.")

# The row is finished, is tried again, or goes on with the operation that follows.
_After = Literal["done", "again"] | Operation


def take(draft: Draft, turn: Turn) -> Next:
    after = _record(draft, *turn.answered) if turn.answered else draft.operations[turn.operation_id]
    present = after if isinstance(after, Operation) else draft.operations[turn.operation_id]
    if turn.is_unreachable and fallbacks.can_move_on(draft, present):
        steps.apply(draft, fallbacks.move_on, present)
        return Next(turn.operation_id, "done")
    if not isinstance(after, Operation):
        return Next(turn.operation_id, after)
    if not after.is_open:
        return Next(after.id, "done")
    return Next(after.id, (_begin(draft, after, turn) or "done") if turn.may_call else "not_now")


def escalate(draft: Draft, operation_id: str) -> Verdict:
    """Hand an open operation to a person. We keep asking, and the case closes if we learn the answer."""
    payment, operation = draft.payment, draft.operations[operation_id]
    kind = CaseKind.OVERDUE if operation.status is Status.WAITING else CaseKind.UNKNOWN_OUTCOME
    if not operation.is_open or (kind, operation.id) in draft.open_cases:
        return "no_change"
    evidence = {"provider_reference": payment.provider_reference}
    if kind is CaseKind.OVERDUE:
        summary = f"The provider has had the {operation.kind} of {payment.id} pending since {operation.created_at:%F}."
    else:
        amount = money.display(operation.amount, payment.currency)
        summary = f"We cannot tell whether the {operation.kind} of {amount} for {payment.id} took effect."
        evidence |= {"operation": operation.kind, "provider_key": operation.id, "refund_id": operation.part_id}
    draft.open_case(kind, operation.id, summary, **evidence)
    return "applied"


def order_of(draft: Draft, operation: Operation, installation: str, details: Details | None = None) -> Order:
    payment, refund = draft.payment, draft.refunds.get(operation.part_id or "")
    own: dict[str, Any] = {"amount": operation.amount} | (
        {"provider_metadata": refund.provider_metadata} if refund else {}
    )
    return Order(
        **payment.terms() | stand_ins(details or {}) | own,
        kind=operation.kind,
        tag=Tag(installation, payment.id, operation.id),
        customer_id=payment.customer_id,
        payment_reference=payment.provider_reference,
        page_reference=payment.page_reference,
        hold_reference=payment.hold_reference,
        charge_reference=payment.charge_reference,
        refund_reference=refund.provider_reference if refund else None,
        details=operation.details,
    )


def _begin(draft: Draft, operation: Operation, turn: Turn) -> Call | None:
    """Add the next attempt, if there is one to make."""
    if operation.is_in_doubt:
        _mark_unknown(draft, operation.id)
    payment, operation = draft.payment, draft.operations[operation.id]
    traits = draft.record.adapter.traits(operation.kind)
    has_expired = operation.kind in CHARGING and payment.has_expired(draft.record.now)
    situation = Situation(operation, traits, payment.is_named, draft.record.now, has_expired, turn.in_flight)

    step = planning.next_step(situation)
    if step == "too_late":
        why = endings.TIME_IS_UP if has_expired else _TOO_LATE
        steps.apply(draft, endings.had_no_effect, NoEffect(operation.id, why, ends_as=State.EXPIRED))
    elif step == "send" and operation.part_id and payment.amount_left < 0 and not situation.may_have_moved_money:
        steps.apply(draft, endings.had_no_effect, NoEffect(operation.id, _NOTHING_LEFT))
    elif step == "wait":
        if operation.status is not Status.WAITING:
            draft.change(encrypted_secrets=None)
            escalate(draft, operation.id)
    else:
        if payment.state is State.CREATED:
            # In one transaction with the attempt, so that a cancel comes wholly before or wholly after.
            steps.apply(draft, endings.moved, Move(State.SUBMITTED))
        details = payment.details(turn.decrypt)
        order = order_of(draft, operation, turn.installation, details)
        draft.operations[operation.id], call = planning.begin(situation, step, order, turn.adapter, details)
        return call
    return None


def _record(draft: Draft, call: Call, outcome: Outcome) -> _After:
    """The outcome table: what each answer, or lack of one, does to the operation."""
    result, detail = planning.result_of(call, outcome)
    _answer(draft, call, result, detail)
    fact = outcome.fact if isinstance(outcome, Answered | Refused) else None
    # The answer to our own call is ours, whether or not it repeats the tag.
    if fact and steps.hear(draft, replace(fact, tag=call.order.tag)) == "unexpected":
        _answer(draft, call, result := "unexpected", detail)

    if isinstance(outcome, NotFound):
        steps.apply(draft, endings.page_is_gone, outcome)

    # That fact, or a webhook that beat it, may have closed the operation.
    operation = draft.operations[call.situation.operation.id]
    if not operation.is_open:
        return "done"
    if result in ("unknown", "key_spent", "unexpected") and call.attempt.kind == "send":
        _mark_unknown(draft, operation.id)
    if result in ("not_sent", "unknown", "key_spent"):
        return "again"
    if result == "unexpected" or operation.status is Status.WAITING:
        return "done"
    if isinstance(outcome, Accepted):
        draft.set_status(operation.id, Status.WAITING)
        return "done"
    if isinstance(outcome, Done):
        return _after_done(draft, operation, outcome)
    if isinstance(outcome, Refused):
        if planning.is_final(call, outcome):
            rule = endings.reopen_page if outcome.reopens_page else endings.had_no_effect
            steps.apply(draft, rule, NoEffect(operation.id, outcome.failure))
        return "done"
    return _after_answer(draft, call, operation, fact)


def _after_done(draft: Draft, operation: Operation, done: Done) -> _After:
    if operation.kind is Kind.CUSTOMER:
        draft.set_status(operation.id, Status.SUCCEEDED)
        draft.change(customer=done.reference)
        return draft.add_operation(asking.first_kind(draft.payment, draft.record.adapter), due=False)
    # A page was told to close. The shopper may have paid first, so only a read can end the payment.
    draft.set_status(operation.id, Status.WAITING)
    return "again"


def _after_answer(draft: Draft, call: Call, operation: Operation, fact: ProviderFact | None) -> _After:
    """The provider answered, and the payment's state has not closed the operation."""
    status = fact.status if isinstance(fact, PaymentFact) else None
    if operation.kind is Kind.REFRESH:
        draft.set_status(operation.id, Status.SUCCEEDED)
        return "done"
    if operation.kind is Kind.PREPARE and status is Reported.PREPARED:
        draft.set_status(operation.id, Status.SUCCEEDED)
        return draft.add_operation(Kind.CHARGE, due=False)
    if operation.kind in (Kind.CHARGE, Kind.CAPTURE) and status is Reported.PROCESSING:
        draft.set_status(operation.id, Status.WAITING)
        return "done"
    if call.attempt.kind == "send":
        # A success that changed nothing. Only a look-up can say more.
        _answer(draft, call, "key_spent", f"answered {status}, with no effect")
        _mark_unknown(draft, operation.id)
        return "again"

    # A look-up shows no trace of the send, which may still be on its way.
    if call.situation.can_replay:
        # The sweep brings the next read.
        return "done" if replace(call.situation, operation=operation).must_wait_to_replay else "again"
    if operation.kind is Kind.CHARGE and status is Reported.PREPARED and draft.record.adapter.can_cancel_unpaid:
        ending = (State.EXPIRED, endings.TIME_IS_UP) if call.situation.has_expired else (State.FAILED, _NEVER_COMPLETED)
        steps.apply(draft, endings.close, Close(*ending))
    else:
        escalate(draft, operation.id)
    return "done"


def _answer(draft: Draft, call: Call, result: Result, detail: str | None) -> None:
    operation = draft.operations[call.situation.operation.id]
    draft.operations[operation.id] = operation.with_attempt(replace(call.attempt, result=result, detail=detail))


def _mark_unknown(draft: Draft, operation_id: str) -> None:
    """Only a doubtful charge makes the payment unknown. Any other operation keeps the doubt to itself."""
    if (operation := draft.operations[operation_id]).status is Status.QUEUED:
        draft.set_status(operation_id, Status.UNKNOWN)
        if operation.kind is Kind.CHARGE and draft.payment.state in (State.SUBMITTED, State.PROCESSING):
            steps.apply(draft, endings.moved, Move(State.UNKNOWN))
