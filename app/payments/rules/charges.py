"""What a provider's fact about a payment means.

Read the table `MEANING` first. Its cells are the functions above it, and those of `captures`, which move money.
"""

from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum

from app.cases.kinds import CaseKind
from app.operations.model import Status
from app.payments.rules.captures import capture, confirm, disprove, stray_capture, stray_failure, take_back
from app.payments.rules.comparing import awaiting_answer, difference, identify, paid_with
from app.payments.rules.draft import Draft, Mark
from app.payments.rules.endings import close, had_no_effect, lapse_of, leave_page
from app.payments.rules.inputs import Close, NoEffect
from app.payments.rules.model import CHARGING, Payment
from app.payments.states import ENDED, PAID, State
from app.providers.contract import Kind
from app.providers.facts import PaymentFact, Puzzle, Rejection, Reported, failure

Cell = Callable[[Draft, PaymentFact], Mark | None]

_DECLINED = failure("declined", "The provider declined the payment.")
_ENDS_AS = {Reported.FAILED: State.FAILED, Reported.CANCELLED: State.CANCELLED, Reported.EXPIRED: State.EXPIRED}
# These bring the provider's own id for a charge, and so can correct one that a person typed.
_ANSWERS = (Reported.AUTHORISED, Reported.CAPTURED)


class Standing(IntEnum):
    """The columns of the table."""

    UNDECIDED = 0  # Submitted, unknown, or waiting for the shopper.
    PROCESSING = 1  # At the provider, or we are charging what the shopper agreed to on a page.
    HELD = 2
    RETRYING = 3  # Its capture failed, and the provider may try it again.
    PAID = 4
    ENDED = 5
    ANOTHER = 6  # The fact is about a second object at the provider, whatever the payment's state.


def stale(draft: Draft, fact: PaymentFact) -> None:
    """Later news has overtaken it."""


def note_id(draft: Draft, fact: PaymentFact) -> Mark | None:
    if differs := difference(draft, fact):
        return draft.unexpected(fact, differs, awaiting_answer(draft))
    identify(draft, fact)
    return None


def wait(draft: Draft, fact: PaymentFact) -> Mark | None:
    """For the shopper or for the provider."""
    if not (mark := note_id(draft, fact)):
        if fact.status is Reported.PROCESSING:
            leave_page(draft)
            # A report can show a debit while it is pending, and name only its charge.
            draft.change(charge_reference=draft.payment.charge_reference or fact.charge_reference)
            draft.change(hold_reference=draft.payment.hold_reference or fact.hold_reference)
        draft.enter(State(fact.status))
        draft.change(next_action=fact.next_action)
    return mark


def wait_unless_webhook(draft: Draft, fact: PaymentFact) -> Mark | None:
    """A webhook most likely tells of the challenge that came before. If there is a new one, a look-up shows it."""
    is_stale = draft.cause.source == "webhook" or draft.payment.checkout
    return note_id(draft, fact) if is_stale else wait(draft, fact)


def charge(draft: Draft, fact: PaymentFact) -> Mark | None:
    """The shopper's return, the webhook and the sweep can each bring this, and the first starts the one charge."""
    payment, asked_by = draft.payment, draft.operations.get(draft.cause.reference or "")
    if (mark := note_id(draft, fact)) or not payment.checkout or payment.closing_as:
        return mark
    # A page still reads as agreed after a decline, so then only the shopper's own doing counts.
    was_declined = any(each.kind is Kind.CHARGE for each in draft.operations.values())
    if not (was_declined and asked_by and asked_by.kind is Kind.PAGE):
        draft.add_operation(Kind.CHARGE, details={"page": payment.next_action})
        draft.enter(State.PROCESSING)
    return None


def read_page(draft: Draft, fact: PaymentFact) -> None:
    """It ends nothing while the page can take another try, so ask the page."""
    if draft.payment.state is State.PROCESSING or fact.status is not Reported.DECLINED or not draft.payment.next_action:
        draft.due += draft.open_operations(CHARGING)


def hold(draft: Draft, fact: PaymentFact) -> Mark | None:
    if not (mark := note_id(draft, fact)):
        leave_page(draft)
        draft.enter(State.AUTHORISED)
        draft.close_case(CaseKind.CAPTURE_FAILED, draft.payment.id, "The provider reports it as authorised.")
        paid_with(draft, fact)
        draft.change(capture_before=fact.capture_before or draft.payment.capture_before)
    return mark


def decline(draft: Draft, fact: PaymentFact) -> Mark | None:
    """It could be tried again at the provider, so it fails only once it is cancelled there."""
    if not (mark := note_id(draft, fact)):
        close(draft, Close(State.FAILED, fact.failure or _DECLINED))
    return mark


def decline_if_vouched(draft: Draft, fact: PaymentFact) -> Mark | None:
    """The decline of an earlier try, unless nothing but a person's word says that there is a hold."""
    return decline(draft, fact) if draft.payment.vouched_for else None


def end(draft: Draft, fact: PaymentFact) -> None:
    payment = draft.payment
    draft.close_case(CaseKind.CAPTURE_FAILED, payment.id, f"The provider reports it as {fact.status}.")
    ending = payment.closing_as or _ENDS_AS[fact.status]
    identify(draft, fact)
    draft.change(hold_reference=payment.hold_reference or fact.hold_reference)
    why = {State.FAILED: fact.failure or _DECLINED, State.EXPIRED: lapse_of(payment)}.get(ending)
    draft.enter(ending, payment.failure or why)


def end_unless_webhook(draft: Draft, fact: PaymentFact) -> None:
    """A webhook tells of an earlier try's refusal, unless it names the hold or only a person says that there is one."""
    if draft.cause.source != "webhook" or fact.hold_reference or draft.payment.vouched_for:
        end(draft, fact)


def end_hold(draft: Draft, fact: PaymentFact) -> Mark | None:
    if fact.rest_only and any(each.may_have_arrived for each in draft.open_operations([Kind.CAPTURE])):
        return Mark.EARLY
    end(draft, fact)
    return None


def doubt(draft: Draft, fact: PaymentFact) -> Mark | None:
    """The decline of an earlier try, unless nothing but a person's word says that there was a later one."""
    return (
        draft.unexpected(fact, "The provider declined a payment marked as paid.") if draft.payment.vouched_for else None
    )


def contradict(draft: Draft, fact: PaymentFact) -> Mark | None:
    payment = draft.payment
    if fact.rest_only and (payment.amount_captured < payment.amount or payment.failure):
        return None
    if payment.vouched_for:
        return disprove(draft, fact)
    return draft.unexpected(fact, f"The provider reports as {fact.status} a payment that we show as paid.")


def late_hold(draft: Draft, fact: PaymentFact) -> None:
    """Stale if we knew of this hold, or the provider has cancelled the payment. A refusal is no such proof."""
    payment = draft.payment
    done = {each.kind for each in draft.operations.values() if each.status is Status.SUCCEEDED}
    is_stale = not done.isdisjoint((Kind.CHARGE, Kind.PAGE, Kind.CANCEL)) or payment.state is State.CANCELLED
    provider_was_not_told = not (draft.record.adapter.can_cancel_unpaid or payment.hold_reference)
    if payment.provider_reference is None or provider_was_not_told or not is_stale:
        identify(draft, fact)
        stray_hold(draft, fact)


def stray_hold(draft: Draft, fact: PaymentFact) -> None:
    payment, reference = draft.payment, fact.payment_reference
    summary = f"The provider has {reference} as {fact.status} for {payment.id}, which is {payment.state} without it."
    draft.open_case(CaseKind.STRAY_HOLD, f"{payment.id}:{reference}", summary, fact=fact)


def freed(draft: Draft, fact: PaymentFact) -> None:
    draft.close_case(CaseKind.STRAY_HOLD, f"{draft.payment.id}:{fact.payment_reference}", f"It is {fact.status}.")


# fmt: off
MEANING: dict[Reported, tuple[Cell, Cell, Cell, Cell, Cell, Cell, Cell]] = {
    #    UNDECIDED  PROCESSING           HELD                RETRYING   PAID        ENDED          ANOTHER
    Reported.PREPARED:
        (note_id,   note_id,             stale,              stale,     stale,      stale,         stale),
    Reported.REQUIRES_ACTION:
        (wait,      wait_unless_webhook, stale,              stale,     stale,      stale,         stale),
    Reported.AGREED:
        (charge,    stale,               stale,              stale,     stale,      stale,         stale),
    Reported.PROCESSING:
        (wait,      wait,                stale,              stale,     stale,      stale,         stray_hold),
    Reported.AUTHORISED:
        (hold,      hold,                hold,               stale,     stale,      late_hold,     stray_hold),
    Reported.CAPTURED:
        (capture,   capture,             capture,            capture,   confirm,    stray_capture, stray_capture),
    Reported.CAPTURE_FAILED:
        (take_back, take_back,           take_back,          take_back, take_back,  stray_failure, stray_failure),
    Reported.DECLINED:
        (decline,   decline,             decline_if_vouched, stale,     doubt,      stale,         freed),
    Reported.FAILED:
        (end,       end,                 end_unless_webhook, stale,     disprove,   stale,         stale),
    Reported.CANCELLED:
        (end,       end,                 end_hold,           stale,     contradict, freed,         freed),
    Reported.EXPIRED:
        (end,       end,                 end_hold,           stale,     contradict, freed,         freed),
}
# fmt: on

# One try on a hosted page may be older or newer than another, so until the page is paid only these differ.
MEANING_OF_ONE_TRY: dict[Reported, Cell] = {
    Reported.PREPARED: stale,
    Reported.REQUIRES_ACTION: stale,
    Reported.AGREED: stale,
    Reported.PROCESSING: read_page,
    Reported.DECLINED: read_page,
    Reported.FAILED: read_page,
    Reported.CANCELLED: read_page,
    Reported.EXPIRED: read_page,
}


def reported(draft: Draft, fact: PaymentFact) -> Mark | None:
    payment = draft.payment
    if fact.status is Reported.APPROVED:
        status = Reported.AUTHORISED if payment.capture == "manual" else Reported.CAPTURED
        fact = replace(fact, status=status, amount_captured=payment.amount if fact.amount is None else fact.amount)
    if not payment.save_payment_method or (draft.cause.source == "webhook" and payment.saved_payment_method):
        # A webhook may not sign the token, so it only fills a gap, and a reply overrules it.
        fact = replace(fact, saved_payment_method=None)

    if draft.elsewhere:
        return MEANING[fact.status][Standing.ANOTHER](draft, fact)
    is_another = payment.is_not(fact.payment_reference)
    if is_another and payment.vouched_for == "reference":
        if fact.status is Reported.FAILED and draft.cause.source != "operator":
            return doubt(draft, fact)
        if fact.status not in (*_ANSWERS, Reported.FAILED):
            return Mark.EARLY
        is_another = False
    standing = Standing.ANOTHER if is_another else standing_of(payment)
    if standing is Standing.UNDECIDED and payment.checkout and draft.open_operations([Kind.CHARGE]):
        standing = Standing.PROCESSING  # The shopper has left the page, whatever an earlier read of it says.
    cell = MEANING[fact.status][standing]
    if standing in (Standing.UNDECIDED, Standing.PROCESSING) and _is_one_try(draft, fact):
        cell = MEANING_OF_ONE_TRY.get(fact.status, cell)
    return cell(draft, fact)


def _is_one_try(draft: Draft, fact: PaymentFact) -> bool:
    """Only a reply can name the payment's page. One whose reply was lost has our tag too, but nobody has its URL."""
    if not draft.payment.checkout or draft.cause.source == "operator":
        return False
    if draft.cause.source == "worker":
        draft.change(page_reference=draft.payment.page_reference or fact.page_reference)
    return fact.page_reference is None or fact.page_reference != draft.payment.page_reference


def standing_of(payment: Payment) -> Standing:
    if payment.state in PAID | ENDED:
        return Standing.PAID if payment.state in PAID else Standing.ENDED
    if payment.state is State.PROCESSING:
        return Standing.RETRYING if payment.awaits_second_try else Standing.PROCESSING
    return Standing.HELD if payment.state is State.AUTHORISED else Standing.UNDECIDED


def puzzled(draft: Draft, fact: Puzzle) -> Mark:
    """The case closes with its operation, so it must never hang on one that the puzzle is not about."""
    waiting = draft.open_operations() if fact.tag else []
    tagged = [operation for operation in waiting if fact.tag and operation.id == fact.tag.operation_id]
    on_the_payment = [operation for operation in waiting if operation.kind is not Kind.REFUND]
    return draft.unexpected(fact, fact.detail, next(iter(tagged or on_the_payment), None))


def rejected(draft: Draft, fact: Rejection) -> Mark | None:
    if draft.payment.is_not(fact.payment_reference):
        return None
    named = fact.tag.operation_id if fact.tag else None
    for operation in draft.open_operations([Kind(fact.of)]):
        if named in (None, operation.id):
            return had_no_effect(draft, NoEffect(operation.id, fact.failure))
    payment, marked = draft.payment, draft.operations.get(named or "")
    if not (payment.vouched_for and marked and (marked.kind, marked.status) == (Kind.CAPTURE, Status.SUCCEEDED)):
        return None
    still_held = PaymentFact(payment_reference=payment.provider_reference, status=Reported.AUTHORISED)
    mark = disprove(draft, still_held)
    stray_hold(draft, still_held)
    return mark
