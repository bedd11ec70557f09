"""The guard's rules for taking the money: authorising, capturing and ending a payment."""

from dataclasses import replace

from sqlalchemy import Connection

from app import money
from app.cases import CaseKind, Problem
from app.payments import operations, postings, recipients
from app.payments.decisions import Close, Decision, NoEffect, Requested, unexpected
from app.payments.operations import CHARGING, Operation, Status
from app.payments.states import ENDED, PAID, State
from app.payments.store import Cause, Payment
from app.providers.contract import Kind
from app.providers.facts import Failure, PaymentFact, Puzzle, Rejection, Reported, failure

_DECLINED = failure("declined", "The provider declined the payment.")
_CAPTURE_FAILED = failure("capture_failed", "The capture failed after the provider had accepted it.")
_ENDS_AS = {Reported.FAILED: State.FAILED, Reported.CANCELLED: State.CANCELLED, Reported.EXPIRED: State.EXPIRED}
_HOLDS_MONEY = (Reported.AUTHORISED, Reported.PROCESSING)


def reported(conn: Connection, payment: Payment, fact: PaymentFact, cause: Cause) -> Decision:
    """What the provider's word means. Facts repeat and arrive out of order, so a stale one changes nothing."""
    if fact.status is Reported.APPROVED:
        status = Reported.AUTHORISED if payment.capture == "manual" else Reported.CAPTURED
        fact = replace(fact, status=status, amount_captured=payment.amount if fact.amount is None else fact.amount)
    if not payment.save_payment_method or (cause.source == "webhook" and payment.saved_payment_method):
        # A webhook may not sign the token, so it only fills a gap, and a reply overrules it.
        fact = replace(fact, saved_payment_method=None)
    vouched_for = cause.source == "operator"
    ours = fact.payment_reference is None or payment.provider_reference in (None, fact.payment_reference)
    if fact.status is Reported.CAPTURED:
        return _captured(conn, payment, fact, ours=ours, vouched_for=vouched_for)
    if not ours:
        # A lost create leaves a second object at the provider, which is harmless until somebody uses it.
        if fact.status in _HOLDS_MONEY:
            return unexpected(payment, None, fact, f"The provider has a second, {fact.status} payment.")
        return Decision(payment)
    if fact.status is Reported.CAPTURE_FAILED:
        return _capture_failed(conn, payment, fact)
    if payment.state in PAID and fact.status in (Reported.CANCELLED, Reported.EXPIRED):
        return unexpected(payment, None, fact, f"The provider reports as {fact.status} a payment that we show as paid.")
    if payment.state in PAID | ENDED:
        return Decision(payment)
    if payment.state is State.AUTHORISED and fact.status is Reported.FAILED and cause.source == "webhook":
        # The refusal of an earlier try. The hold stands, and may be being captured.
        return Decision(payment)
    if fact.status in _ENDS_AS:
        ending = payment.closing_as or _ENDS_AS[fact.status]
        why = payment.failure or (fact.failure or _DECLINED if ending == State.FAILED else None)
        return Decision(entered(_identified(payment, fact), State(ending), why))
    if not vouched_for and (difference := _difference(payment, fact)):
        return unexpected(payment, _awaiting_answer(conn, payment), fact, difference)

    payment = _identified(payment, fact)
    if fact.status is Reported.AUTHORISED:
        held = _paid_with(entered(payment, State.AUTHORISED), fact)
        return Decision(replace(held, capture_before=fact.capture_before or payment.capture_before))
    if payment.state is State.AUTHORISED or fact.status is Reported.PREPARED:
        return Decision(payment)
    if fact.status is Reported.REQUIRES_ACTION and payment.state is State.PROCESSING and cause.source == "webhook":
        # Most likely the challenge that came before. If there is a new one, a look-up will show it.
        return Decision(payment)
    if fact.status is Reported.DECLINED:
        return close(conn, payment, Close(State.FAILED, fact.failure or _DECLINED), cause)
    return Decision(replace(entered(payment, State(fact.status)), next_action=fact.next_action))


def puzzled(conn: Connection, payment: Payment, fact: Puzzle) -> Decision:
    """The case closes with its operation, so it must never hang on one that the puzzle is not about."""
    waiting = operations.open_of(conn, payment.id) if fact.tag else []
    tagged = [operation for operation in waiting if fact.tag and operation.id == fact.tag.operation_id]
    on_the_payment = [operation for operation in waiting if operation.kind is not Kind.REFUND]
    return unexpected(payment, next(iter(tagged or on_the_payment), None), fact, fact.detail)


def rejected(conn: Connection, payment: Payment, fact: Rejection, cause: Cause) -> Decision:
    for operation in operations.open_of(conn, payment.id, [Kind(fact.of)]):
        if fact.tag is None or fact.tag.operation_id in (None, operation.id):
            return had_no_effect(conn, payment, NoEffect(operation, fact.failure), cause)
    return Decision(payment)


def entered(payment: Payment, state: State, why: Failure | None = None) -> Payment:
    """The payment in a state, without what only belonged to the one before."""
    if state is payment.state:
        return payment
    if state in PAID | ENDED:
        return replace(payment, state=state, next_action=None, closing_as=None, failure=why)
    return replace(payment, state=state, next_action=None)


def requested(conn: Connection, payment: Payment, fact: Requested, cause: Cause) -> Decision:
    operation = operations.create(conn, payment, fact.kind, cause, amount=fact.amount, details=fact.details)
    operations.make_due(conn, operation.id, payment.provider_id, off_session=False)
    return Decision(payment, touched=True)


def close(conn: Connection, payment: Payment, fact: Close, cause: Cause) -> Decision:
    if payment.closing_as or payment.state in PAID | ENDED:
        return Decision(payment)
    for charge in operations.open_of(conn, payment.id, CHARGING):
        operations.set_status(conn, charge, Status.WAITING)
    cancel = operations.create(conn, payment, Kind.CANCEL, cause)
    closing = replace(payment, closing_as=fact.as_state, failure=fact.failure)
    if payment.state is State.CREATED:
        # The first attempt commits together with `submitted`, so the provider has heard nothing.
        return Decision(entered(closing, fact.as_state, fact.failure))
    operations.make_due(conn, cancel.id, payment.provider_id, off_session=payment.off_session)
    return Decision(closing)


def had_no_effect(conn: Connection, payment: Payment, fact: NoEffect, cause: Cause) -> Decision:
    operation = fact.operation
    if operation.kind in CHARGING:
        if payment.provider_reference is None:
            return Decision(entered(payment, fact.ends_as, fact.failure))
        return close(conn, payment, Close(fact.ends_as, fact.failure), cause)

    operations.set_status(conn, operation, Status.FAILED, fact.failure)
    if operation.kind is Kind.CANCEL:
        payment = replace(payment, closing_as=None, failure=None)
    if not operation.internal:
        return Decision(payment, touched=True, payment_event="operation_failed")
    summary = f"{payment.id} should end, but the provider would not cancel it, so it could still take the money."
    problem = Problem(CaseKind.CANCEL_REFUSED, payment.id, summary, {"failure": fact.failure})
    return Decision(payment, problems=[problem])


def _captured(conn: Connection, payment: Payment, fact: PaymentFact, *, ours: bool, vouched_for: bool) -> Decision:
    reference = fact.payment_reference or payment.provider_reference
    amount, currency = fact.amount_captured, fact.currency or payment.currency
    if reference is None or amount <= 0:
        return unexpected(payment, _awaiting_answer(conn, payment), fact, "The provider reports an empty capture.")

    if ours and payment.state in PAID:
        journal = postings.posted(conn, payment, "capture", reference)
        booked = journal.entries[0] if journal else None
        if booked and (booked.amount, booked.currency) != (amount, currency):
            summary = f"The provider now reports a capture of {money.display(amount, currency)}."
            return unexpected(payment, None, fact, summary)
        return Decision(_paid_with(payment, fact))
    if ours and payment.failure == _CAPTURE_FAILED:
        # If the failure came first, the money's way in and out is still to be booked.
        late = postings.capture(conn, payment, reference, amount, currency, {})
        both = [late, late.reversal(kind="capture_failure", reason=_CAPTURE_FAILED["message"])]
        return Decision(payment, [] if postings.posted(conn, payment, "capture", reference) else both)
    if not ours or payment.state in ENDED:
        # Refunds and disputes of this money carry no tag, so they find the payment by its reference.
        stray = postings.capture(conn, payment, reference, amount, currency, {})
        return Decision(_identified(payment, fact), [stray])

    operation = _awaiting_answer(conn, payment)
    difference = _difference(payment, fact) or _capture_difference(payment, operation, amount)
    if difference and not (vouched_for and currency == payment.currency):
        return unexpected(payment, operation, fact, difference)
    kept = min(amount, payment.amount)
    paid = replace(_paid_with(entered(_identified(payment, fact), State.CAPTURED), fact), amount_captured=kept)
    shares = recipients.of_capture(payment, kept, operation)
    return Decision(paid, [postings.capture(conn, paid, reference, amount, currency, shares)])


def _capture_failed(conn: Connection, payment: Payment, fact: PaymentFact) -> Decision:
    """A late failure outranks the success, whichever of the two arrives first."""
    payment = _identified(payment, fact)
    reference = payment.provider_reference or ""
    if postings.posted(conn, payment, "capture_failure", reference):
        return Decision(payment)
    if payment.state in (State.PARTIALLY_REFUNDED, State.REFUNDED):
        return Decision(payment, [postings.capture_taken_back(conn, payment, reference)])

    capture = postings.posted(conn, payment, "capture", reference)
    journals = [capture.reversal(kind="capture_failure", reason=_CAPTURE_FAILED["message"])] if capture else []
    if payment.state in ENDED:
        return Decision(payment, journals)
    failed = replace(entered(payment, State.FAILED, _CAPTURE_FAILED), amount_captured=0)
    summary = f"The capture of {payment.id} failed after the provider had accepted it. The order is unpaid."
    problem = Problem(CaseKind.CAPTURE_FAILED, payment.id, summary, {"fact": fact})
    return Decision(failed, journals, [problem], late_failure=True)


def _identified(payment: Payment, fact: PaymentFact) -> Payment:
    return replace(payment, provider_reference=payment.provider_reference or fact.payment_reference)


def _paid_with(payment: Payment, fact: PaymentFact) -> Payment:
    return replace(
        payment,
        charge_reference=payment.charge_reference or fact.charge_reference,
        saved_payment_method=fact.saved_payment_method or payment.saved_payment_method,
    )


def _awaiting_answer(conn: Connection, payment: Payment) -> Operation | None:
    return next(iter(operations.open_of(conn, payment.id, (*CHARGING, Kind.CAPTURE))), None)


def _difference(payment: Payment, fact: PaymentFact) -> str | None:
    amount, currency = payment.amount if fact.amount is None else fact.amount, fact.currency or payment.currency
    if (amount, currency) == (payment.amount, payment.currency):
        return None
    asked = money.display(payment.amount, payment.currency)
    return f"The provider reports {money.display(amount, currency)} for a payment of {asked}."


def _capture_difference(payment: Payment, operation: Operation | None, amount: int) -> str | None:
    if operation and operation.kind is Kind.CAPTURE:
        expected = operation.amount
    elif payment.capture == "manual":
        # Somebody captured it at the provider, where a part may be taken.
        expected = min(amount, payment.amount)
    else:
        expected = payment.amount
    if amount == expected:
        return None
    taken, asked = (money.display(value, payment.currency) for value in (amount, expected))
    return f"The provider captured {taken} where we expected {asked}."
