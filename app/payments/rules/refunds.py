"""What the provider's word on a refund means. Like a capture, a refund can fail late and be tried again."""

from collections import Counter
from dataclasses import replace

from app import money
from app.cases.kinds import CaseKind
from app.operations.model import Status
from app.payments.rules import paybacks, postings, recipients
from app.payments.rules.draft import Draft, Event, Mark
from app.payments.rules.model import Payment, Refund
from app.payments.rules.postings import Tries
from app.payments.states import ENDED, PAID, State
from app.providers.contract import Kind
from app.providers.facts import Failure, RefundFact, failure

CAPTURE_GONE = failure("amount_exceeds_refundable", "The payment's capture failed before the refund was sent.")

_OPERATION_STATUS = {"pending": Status.WAITING, "succeeded": Status.SUCCEEDED, "failed": Status.FAILED}


def reported(draft: Draft, fact: RefundFact) -> Mark | None:
    refund = _named(draft, fact)
    if refund is None and draft.payment.is_not(fact.payment_reference):
        of_another_payment(draft, fact)
        return None
    is_made_now = fact.status == "succeeded" and fact.try_number > Tries(draft, "refund", fact.reference).count
    if draft.payment.state not in PAID | ENDED and (refund is None or is_made_now):
        return Mark.EARLY
    if (refund := refund or _tagged(draft, fact) or _awaiting_second_try(draft, fact)) is None:
        return _not_asked_for(draft, fact)
    if (refund.amount, refund.currency) != (fact.amount, fact.currency):
        made, asked = money.display(fact.amount, fact.currency), money.display(refund.amount, refund.currency)
        summary = f"The provider reports {made} for a refund of {asked}."
        return draft.unexpected(fact, summary, draft.operation_of(refund))
    return _advance(draft, refund, fact)


def not_made(draft: Draft, refund: Refund, why: Failure) -> Mark | None:
    """Our failure must not outrank the provider's success, so the refund lets go of the provider's name."""
    return _save(draft, replace(refund, status="failed", failure=why, provider_reference=None))


def release(draft: Draft, refund: Refund) -> Mark | None:
    return _save(draft, replace(refund, reserved=False))


def was_sent(draft: Draft, refund: Refund) -> bool:
    """Whether the provider has made it, or may."""
    if refund.status != "pending":
        return refund.status == "succeeded" or refund.reserved
    operation = draft.operation_of(refund)
    return refund.provider_reference is not None or (operation is not None and operation.may_have_arrived)


def add_up(draft: Draft) -> None:
    payment = draft.payment
    live = [each for each in draft.refunds.values() if each.status == "succeeded" or each.may_be_made]
    live = [each for each in live if each.currency == payment.currency]
    draft.change(
        amount_refunded=sum(each.amount for each in live if each.status == "succeeded"),
        amount_reserved=sum(each.amount for each in live if each.may_be_made),
        amount_asked_back=sum(each.amount for each in live if each.origin == "api"),
    )


def _named(draft: Draft, fact: RefundFact) -> Refund | None:
    return next((each for each in draft.refunds.values() if each.provider_reference == fact.reference), None)


def _asked_for(draft: Draft, fact: RefundFact) -> Refund | None:
    """The refund that the fact's tag names."""
    operation = draft.operations.get(fact.tag.operation_id or "") if fact.tag else None
    return draft.refunds[operation.part_id] if operation and operation.part_id else None


def _tagged(draft: Draft, fact: RefundFact) -> Refund | None:
    """That refund, if the provider can still have a name for it that we lack."""
    if (refund := _asked_for(draft, fact)) is None or Tries(draft, "refund", fact.reference).count:
        return None
    is_unnamed = refund.status == "pending" and refund.provider_reference is None
    return refund if is_unnamed or refund.vouched_for or (refund.reserved and fact.status == "succeeded") else None


def _awaiting_second_try(draft: Draft, fact: RefundFact) -> Refund | None:
    """A second try under a new name has no tag if the refund was made in the dashboard."""
    if fact.try_number == 1 or fact.status != "succeeded" or Tries(draft, "refund", fact.reference).count:
        return None
    waiting = [each for each in draft.refunds.values() if each.reserved or each.vouched_for]
    return next((each for each in waiting if each.amount == fact.amount), None)


def of_another_payment(draft: Draft, fact: RefundFact) -> None:
    """That payment's money is in suspense, and so is its refund."""
    tries = Tries(draft, "refund", fact.reference)
    may_be_release = fact.may_be_release and draft.payment.capture == "manual"
    if fact.status == "succeeded" and fact.try_number > tries.count and not may_be_release:
        tries.undo(fact.try_number - 1, fact.amount, fact.currency)
        tries.make(fact.try_number, fact.amount, fact.currency, {})
        draft.close_case(CaseKind.REFUND_FAILED, str(fact.payment_reference), "A refund of it was made.")
    elif fact.status == "failed" and (fact.returned or tries.count) and not tries.has_failed(fact.try_number):
        tries.undo(fact.try_number, fact.amount, fact.currency)
        if fact.may_be_retried:
            summary = f"The refund of the second payment {fact.payment_reference} failed. {paybacks.MAY_BE_MADE}"
            draft.open_case(CaseKind.REFUND_FAILED, str(fact.payment_reference), summary, fact=fact)


def _not_asked_for(draft: Draft, fact: RefundFact) -> Mark | None:
    """Adopt a refund that was made at the provider."""
    payment = draft.payment
    if Tries(draft, "refund", fact.reference).count:
        # The first name of a refund that was made again under another.
        return None
    if _overtook_the_failure(draft, fact):
        return Mark.EARLY
    asked_by_us = fact.tag is not None and fact.tag.operation_id is not None
    unnamed = [each for each in draft.refunds.values() if each.provider_reference is None and was_sent(draft, each)]
    if not asked_by_us and any(each.amount == fact.amount for each in unnamed):
        # It could be one of ours whose reply is still to come.
        return Mark.EARLY
    if fact.may_be_release and payment.capture == "manual" and fact.amount == payment.amount - payment.amount_captured:
        return None

    refund = Refund(
        id=draft.new_id("ref"),
        merchant_id=payment.merchant_id,
        payment_id=payment.id,
        origin="provider",
        amount=fact.amount,
        currency=fact.currency,
        shares={},
        created_at=draft.record.now,
    )
    if fact.status == "pending":
        # It waits from the start and is never sent. It has the sweep ask, should no webhook follow.
        draft.add_operation(Kind.REFUND, due=False, amount=refund.amount, part_id=refund.id)
    if (asked_by_us or fact.try_number > 1) and fact.status != "failed":
        _made_after_all(draft, refund, fact)
    draft.refunds[refund.id] = refund
    return _advance(draft, refund, fact)


def _overtook_the_failure(draft: Draft, fact: RefundFact) -> bool:
    """If this second try were adopted, the shop's own refund would end as failed, and might be repeated."""
    ours = _asked_for(draft, fact)
    if ours is None or not draft.record.adapter.retries_refunds or draft.cause.source == "operator":
        return False
    return fact.status == "succeeded" and ours.status != "failed" and ours.amount == fact.amount


def _advance(draft: Draft, refund: Refund, fact: RefundFact) -> Mark | None:
    """Within one try, a failure outranks a success and a success outranks pending, in any order of arrival."""
    was_paid = refund.status == "succeeded"
    if refund.provider_reference not in (None, fact.reference):
        if fact.status == "pending":
            return None
        # Under its new name it is the first try.
        refund, fact = _renamed(draft, refund, fact), replace(fact, try_number=1)

    tries = Tries(draft, "refund", fact.reference)
    # Money that has come back for good is that of the latest try, whichever the provider names.
    number = max(fact.try_number, tries.count) if fact.returned and not fact.may_be_retried else fact.try_number
    if number < tries.count:
        return None
    refund = replace(refund, provider_reference=fact.reference, vouched_for=False)
    if fact.status == "failed" or (refund.status == "failed" and number <= max(tries.count, 1)):
        return _failed(draft, refund, fact, number, was_paid=was_paid)
    if fact.status == "pending" or number == tries.count:
        return _save(draft, refund)

    if refund.status == "failed" and not refund.reserved:
        _made_after_all(draft, refund, fact)
    draft.close_case(CaseKind.REFUND_FAILED, refund.id, "The provider made the refund after all.")
    postings.uncover(draft, refund)
    tries.undo(number - 1, fact.amount, fact.currency)
    return _save(draft, _made(draft, refund, tries, number))


def _renamed(draft: Draft, refund: Refund, fact: RefundFact) -> Refund:
    """A person mistyped its id, or the provider has made it again under a new one. Either way it starts afresh."""
    if refund.vouched_for:
        postings.uncover(draft, refund)
        Tries(draft, "refund", str(refund.provider_reference)).correct(f"The provider's id is {fact.reference}.")
    return replace(refund, status="pending", failure=None, reserved=False)


def _made(draft: Draft, refund: Refund, tries: Tries, number: int) -> Refund:
    unpaid = replace(refund, status="pending", failure=None, reserved=False)
    shares = recipients.to_charge(draft, unpaid, refund.amount)
    postings.review_reservation(draft, replace(unpaid, status="succeeded"))
    tries.make(number, refund.amount, refund.currency, shares)
    return replace(unpaid, status="succeeded", shares=shares)


def _failed(draft: Draft, refund: Refund, fact: RefundFact, number: int, *, was_paid: bool) -> Mark | None:
    tries = Tries(draft, "refund", fact.reference)
    money_left = "succeeded" in (refund.status, fact.status) or fact.returned
    is_news = not tries.has_failed(number) and (money_left or was_paid)
    if is_news and money_left:
        if refund.status == "pending" and number == 1:
            refund = _made(draft, refund, tries, number)
        postings.uncover(draft, refund)
        tries.undo(number, fact.amount, fact.currency)

    now_final = refund.reserved and fact.status == "failed" and not fact.may_be_retried
    newly_retryable = is_news and fact.may_be_retried
    made_again = _second_try_of(draft, refund, fact) if newly_retryable else None
    reserved = not made_again if newly_retryable else refund.reserved and not now_final
    mark = _save(draft, replace(refund, status="failed", failure=refund.failure or fact.failure, reserved=reserved))
    if made_again:
        for each in (refund, made_again):
            draft.close_case(CaseKind.UNEXPECTED_REFUND, each.id, f"{made_again.id} is a second try of {refund.id}.")
    elif is_news or now_final:
        paybacks.report_failure(draft, draft.refunds[refund.id], fact)
    return mark


def _second_try_of(draft: Draft, refund: Refund, fact: RefundFact) -> Refund | None:
    """If one under a new name was heard before this failure, one of the two was adopted as a refund of its own."""
    asked_for = _asked_for(draft, fact)
    for other in draft.refunds.values():
        shares_its_tag = (CaseKind.UNEXPECTED_REFUND, other.id) in draft.open_cases or other is asked_for
        if shares_its_tag and other.id != refund.id and (other.status, other.amount) == ("succeeded", refund.amount):
            return other
    return None


def _made_after_all(draft: Draft, refund: Refund, fact: RefundFact) -> None:
    summary = f"The provider made refund {fact.reference}, which we had given up or have no record of."
    draft.open_case(CaseKind.UNEXPECTED_REFUND, refund.id, summary, fact=fact)


def _save(draft: Draft, refund: Refund) -> Mark | None:
    """Store the refund, and bring its reservation, its operation and the payment into line with it."""
    old, before = draft.refunds[refund.id], draft.payment
    if refund != replace(old, vouched_for=refund.vouched_for):
        refund = replace(refund, version=old.version + 1)
        draft.events.append(Event(f"refund.{refund.status}", refund))
    draft.refunds[refund.id] = refund
    postings.review_reservation(draft, refund)
    if operation := draft.operation_of(refund):
        draft.set_status(operation.id, _OPERATION_STATUS[refund.status], refund.failure)

    add_up(draft)
    if before.state in PAID:
        # The database bounds what we ask back. A refund that we had given up is a fact, and may pass the bound.
        asked_back = min(draft.payment.amount_asked_back, before.amount_captured)
        draft.change(state=_paid_state(draft.payment), amount_asked_back=asked_back)
        _cover(draft)
    if draft.payment.amount_refunded != before.amount_refunded:
        paybacks.review_total(draft)
    return Mark.TAKEN_BACK if refund.status == "failed" else None


def _cover(draft: Draft) -> None:
    """A refund that was heard before an earlier one's failure went to suspense, and now has room."""
    for refund in list(draft.refunds.values()) if not draft.payment.failure else ():
        if refund.status == "succeeded" and (uncovered := refund.amount - sum(refund.shares.values())):
            waiting = min(uncovered, -postings.in_suspense(draft).get(refund.currency, 0))
            if shares := recipients.to_charge(draft, refund, waiting):
                postings.cover(draft, refund, shares)
                shares = dict(Counter(refund.shares) + Counter(shares))
                draft.refunds[refund.id] = replace(refund, shares=shares, version=refund.version + 1)


def _paid_state(payment: Payment) -> State:
    if payment.amount_refunded == 0:
        return State.CAPTURED
    return State.PARTIALLY_REFUNDED if payment.amount_refunded < payment.amount_captured else State.REFUNDED
