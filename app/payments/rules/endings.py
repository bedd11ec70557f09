"""Ending a payment or an operation on what we know at first hand."""

from app.cases.kinds import CaseKind
from app.operations.model import Status
from app.payments.rules import refunds
from app.payments.rules.draft import Draft, Mark
from app.payments.rules.inputs import Close, Expire, Move, NoEffect
from app.payments.rules.model import CHARGING, Payment
from app.payments.states import ENDED, PAID, State
from app.providers.contract import Kind
from app.providers.facts import Failure, failure

TIME_IS_UP = failure("expired", "It was not paid before its expires_at.")

_ABANDONED = failure("challenge_abandoned", "The shopper did not complete the challenge in time.")
_UNPAID = failure("expired", "The shopper did not pay before the provider closed the payment.")
_LAPSED = failure("hold_lapsed", "The authorisation was not captured in time.")
_SUBMITTED_FIRST = failure("too_late", "The shopper paid before the page was closed.")


def moved(draft: Draft, move: Move) -> None:
    draft.enter(move.to, move.failure)


def close(draft: Draft, ask: Close) -> None:
    payment = draft.payment
    if payment.closing_as or payment.state in PAID | ENDED:
        return
    is_there = _could_take_money(draft)
    for charge in draft.open_operations(CHARGING):
        draft.set_status(charge.id, Status.WAITING)
    draft.add_operation(Kind.CANCEL, due=is_there)
    draft.change(closing_as=ask.as_state, failure=ask.failure)
    if not is_there:
        draft.enter(ask.as_state, ask.failure)


def _could_take_money(draft: Draft) -> bool:
    if draft.record.adapter.can_cancel_unpaid:
        return draft.payment.is_named or charge_may_have_arrived(draft)
    charges = draft.open_operations([Kind.CHARGE])
    is_under_way = any(each.is_in_doubt or each.status is Status.WAITING for each in charges)
    return is_under_way or draft.payment.state is State.AUTHORISED


def reopen_page(draft: Draft, news: NoEffect) -> None:
    """The charge that the shopper agreed to was declined, which ends nothing while they can choose again."""
    page = (draft.operations[news.operation_id].details or {}).get("page")
    if page is None:
        had_no_effect(draft, news)
        return
    draft.set_status(news.operation_id, Status.FAILED, news.failure)
    draft.enter(State.REQUIRES_ACTION)
    draft.change(next_action=page)


def page_is_gone(draft: Draft, _: object) -> None:
    """Where only our charge can take money, a page that cannot be read has lapsed. Elsewhere that proves nothing."""
    if draft.payment.state is State.REQUIRES_ACTION and not draft.record.adapter.can_cancel_unpaid:
        close(draft, Close(State.EXPIRED, _UNPAID))


def expire(draft: Draft, _: Expire) -> None:
    """No timer ends a charge that may have been sent. Only the provider's answer does."""
    payment = draft.payment
    if payment.state is State.AUTHORISED:
        close(draft, Close(State.EXPIRED, _LAPSED))
    elif payment.state is State.REQUIRES_ACTION or not (charge_may_have_arrived(draft) or payment.page_reference):
        close(draft, Close(State.EXPIRED, TIME_IS_UP if payment.expires_at else _ABANDONED))


def lapse_of(payment: Payment) -> Failure:
    """Why the provider let it expire."""
    return _LAPSED if payment.state is State.AUTHORISED else _UNPAID


def leave_page(draft: Draft) -> None:
    """The shopper has paid, or made a hold or a debit, so it is too late to close the page."""
    if draft.payment.checkout and draft.payment.state is State.REQUIRES_ACTION:
        for closing in draft.open_operations([Kind.CANCEL]):
            draft.set_status(closing.id, Status.FAILED, _SUBMITTED_FIRST)
        draft.change(closing_as=None, failure=None)


def charge_may_have_arrived(draft: Draft) -> bool:
    charges = [each for each in draft.operations.values() if each.kind is Kind.CHARGE]
    charges = [each for each in charges if each.status is not Status.FAILED]
    return any(each.status is not Status.QUEUED or each.may_have_arrived for each in charges)


def had_no_effect(draft: Draft, news: NoEffect) -> Mark | None:
    operation, payment = draft.operations[news.operation_id], draft.payment
    if operation.part_id:
        return refunds.not_made(draft, draft.refunds[operation.part_id], news.failure)
    if operation.kind in CHARGING:
        # With nothing to cancel, the refusal is all the proof that there will be.
        if payment.provider_reference is None or (operation.is_in_doubt and not draft.record.adapter.can_cancel_unpaid):
            draft.enter(news.ends_as, news.failure)
        else:
            close(draft, Close(news.ends_as, news.failure))
        return None

    draft.set_status(operation.id, Status.FAILED, news.failure)
    if operation.kind is Kind.CANCEL:
        draft.change(closing_as=None, failure=None)
    if not operation.internal:
        return Mark.OPERATION_FAILED
    summary = f"{payment.id} should end, but the provider would not cancel it, so it could still take the money."
    draft.open_case(CaseKind.CANCEL_REFUSED, payment.id, summary, failure=news.failure)
    return None
