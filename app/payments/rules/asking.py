"""What a merchant asks for. Limits are checked here, since a request can be refused and a fact cannot."""

from app.errors import Conflict, Invalid
from app.payments.requests import CaptureRequest, RefundRequest
from app.payments.rules import endings, postings, recipients, refunds, splits, waiting
from app.payments.rules.draft import Draft, Mark
from app.payments.rules.inputs import Begin, Cancel, Close, Redact, Refresh
from app.payments.rules.model import Payment, Refund
from app.payments.rules.postings import Tries
from app.payments.states import ENDED, PAID, State
from app.providers.contract import Adapter, Kind


def begin(draft: Draft, _: Begin) -> None:
    draft.add_operation(first_kind(draft.payment, draft.record.adapter))


def first_kind(payment: Payment, adapter: type[Adapter]) -> Kind:
    if payment.needs_customer(adapter):
        return Kind.CUSTOMER
    return Kind.PAGE if payment.checkout else adapter.first_operation


def capture(draft: Draft, request: CaptureRequest) -> Mark:
    payment = draft.payment
    _require_idle(draft, "captured", allowed=payment.state is State.AUTHORISED)
    amount = request.amount or payment.amount
    if amount > payment.amount:
        raise Invalid("amount_exceeds_authorised", f"amount is more than the {payment.amount} that was authorised.")
    draft.record.adapter.check_amount(amount, payment.currency)
    splits.of_capture(payment.amount, amount, recipients.division_of(payment), request)
    splits.check_waiting(recipients.division_of(payment), request)
    division = request.model_dump(mode="json", include={"splits", "platform_fee"}, exclude_none=True) or None
    draft.add_operation(Kind.CAPTURE, amount=amount, details=division)
    return Mark.OPERATION_ADDED


def cancel(draft: Draft, _: Cancel) -> None:
    state = draft.payment.state
    unsent = state in (State.CREATED, State.SUBMITTED) and not endings.charge_may_have_arrived(draft)
    _require_idle(draft, "cancelled", allowed=unsent or state in (State.REQUIRES_ACTION, State.AUTHORISED))
    endings.close(draft, Close(State.CANCELLED))


def refresh(draft: Draft, request: Refresh) -> Mark | None:
    """A webhook often beats the shopper back, so having nothing left to ask is no error."""
    undecided = draft.payment.state in (State.REQUIRES_ACTION, State.PROCESSING, State.UNKNOWN)
    can_ask = draft.record.adapter.traits(Kind.REFRESH).can_look_up or request.details
    # A look-up that is already on its way may predate the shopper's return, so only an unsent one will do.
    unsent = [each.details for each in draft.open_operations([Kind.REFRESH]) if not each.attempts]
    if not (undecided and can_ask) or request.details in unsent:
        return None
    draft.add_operation(Kind.REFRESH, details=request.details)
    return Mark.OPERATION_ADDED


def refund(draft: Draft, request: RefundRequest) -> None:
    """Reserve the amount, so that a rival request sees it gone before the provider has been asked."""
    payment = draft.payment
    if payment.state not in PAID:
        raise _not_now(draft, "refunded")
    tries = Tries(draft, "capture", str(payment.provider_reference))
    if payment.failure or tries.has_failed(tries.count):
        raise Conflict("invalid_state", "The capture of this payment failed, so nothing is left to refund.")
    amount = request.amount or payment.amount_refundable
    if not 0 < amount <= payment.amount_refundable:
        raise Invalid(
            "amount_exceeds_refundable",
            f"amount can be at most {payment.amount_refundable}: {payment.amount_captured} was captured, "
            f"{payment.amount_refunded} is refunded, {payment.amount_reserved} is being refunded "
            f"and {payment.amount_disputed} is disputed.",
        )
    draft.record.adapter.check_refund(amount, payment.currency, request.provider_metadata)
    if request.funded_by:
        splits.require_recipient(request.funded_by)
    for share in waiting.shares_of(payment, draft.operations.values()):
        if request.funded_by == share.account:
            raise Invalid("invalid_account", f"Give {share.wallet} as funded_by. Its waiting share is taken first.")

    made = Refund(
        id=draft.new_id("ref"),
        merchant_id=payment.merchant_id,
        payment_id=payment.id,
        origin="api",
        amount=amount,
        currency=payment.currency,
        reason=request.reason,
        funded_by=request.funded_by,
        metadata=request.metadata,
        provider_metadata=request.provider_metadata,
        shares=recipients.to_reserve(draft, amount, request.funded_by),
        created_at=draft.record.now,
    )
    draft.refunds[made.id] = made
    draft.add_operation(Kind.REFUND, amount=amount, part_id=made.id)
    postings.review_reservation(draft, made)
    refunds.add_up(draft)


def redact(draft: Draft, _: Redact) -> None:
    """An open operation may have to send its request again, and that refers to the details."""
    payment = draft.payment
    if payment.state not in PAID | ENDED:
        raise Conflict("invalid_state", f"{payment.id} is {payment.state}, and can be erased once it has finished.")
    for running in draft.open_operations():
        raise Conflict("operation_in_progress", f"A {running.kind} of {payment.id} is still in progress.")
    draft.change(personal=None, redacted=True)


def _require_idle(draft: Draft, verb: str, *, allowed: bool) -> None:
    if not allowed:
        raise _not_now(draft, verb)
    for running in draft.open_operations((Kind.CAPTURE, Kind.CANCEL)):
        raise Conflict("operation_in_progress", f"A {running.kind} of this payment is still in progress.")


def _not_now(draft: Draft, verb: str) -> Conflict:
    return Conflict("invalid_state", f"A payment that is {draft.payment.state} cannot be {verb}.")
