"""Refunding, capturing and cancelling: a form, a review of what the guard would do, and then doing it."""

from collections.abc import Iterator

from flask import Blueprint, g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection

from app.errors import Conflict, Invalid
from app.ids import new_id
from app.merchants import provider_accounts
from app.payments import guard, loading
from app.payments.requests import CaptureRequest, RefundRequest
from app.payments.rules.deciding import decide
from app.payments.rules.draft import Decision
from app.payments.rules.inputs import Cancel
from app.payments.rules.model import Cause, Payment, Record
from app.payments.states import ENDED, State
from app.web.console import acting, formats, naming, pages
from app.web.console.access import is_form, needs, operator_name
from app.web.console.formats import grouped_money
from app.web.context import services

blueprint = Blueprint("payment_actions", __name__)

Ask = RefundRequest | CaptureRequest | Cancel

ACTIONS: dict[str, Ask] = {"refund": RefundRequest(), "capture": CaptureRequest(), "cancel": Cancel()}


@blueprint.route("/payments/<payment_id>/<any(refund, capture, cancel):action>", methods=["GET", "POST"])
@needs("support")
def act(payment_id: str, action: str) -> ResponseReturnValue:
    step = request.form.get("step") if is_form() else None
    error, status, effects = None, 200, None
    try:
        if step == "confirm":
            acting.once(
                action, payment_id, lambda conn: _summary(_apply(conn, payment_id, action)), why=acting.reason()
            )
            return redirect(url_for("payments.show", payment_id=payment_id), 303)
        if step == "review":
            # Never committed. Only the guard can tell whether a wallet still holds its share.
            with services().engine.connect() as conn:
                effects = list(_effects(conn, _apply(conn, payment_id, action)))
    except (Conflict, Invalid) as refusal:
        error, status = refusal.detail, refusal.status

    with pages.reading() as conn:
        record = loading.read_one(conn, payment_id)
        context = {
            "action": action,
            "payment": record.payment,
            "most": _most(record.payment, action),
            "is_split": _is_split(record),
            "obstacle": obstacle(record, action),
            # A form counts as having seen another person's refund only once it has been refused for it.
            "refunds_seen": len(record.refunds) if status == 409 or not step else request.form.get("refunds_seen", ""),
        }
        return naming.render(conn, "payment_action.html", effects=effects, error=error, **context), status


def obstacle(record: Record, action: str) -> str | None:
    """Why the rules would refuse it as things stand, whatever the amount."""
    try:
        decide(record, ACTIONS[action], Cause("console"), new_id)
    except Conflict as refusal:
        return refusal.detail.replace("_", " ")
    except Invalid:
        return None if _most(record.payment, action) else "Nothing is left to refund."
    return None


def _most(payment: Payment, action: str) -> int:
    return payment.amount_refundable if action == "refund" else payment.amount


def _is_split(record: Record) -> bool:
    captures = (each.details or {} for each in record.operations if each.kind == "capture")
    return bool(record.payment.splits) or any(asked.get("splits") for asked in captures)


def _apply(conn: Connection, payment_id: str, action: str) -> Decision:
    loading.lock(conn, [payment_id])
    record, why = loading.read_one(conn, payment_id), acting.reason()
    if action == "refund" and request.form.get("refunds_seen") != str(len(record.refunds)):
        raise Conflict("refunded_meanwhile", _refunded_meanwhile(record))
    if refused := obstacle(record, action):
        raise Conflict("invalid_state", refused)
    ask = ACTIONS[action]
    if action == "capture":
        ask = CaptureRequest(amount=_amount(record.payment, action))
    elif action == "refund":
        ask = RefundRequest(amount=_amount(record.payment, action), reason=why, funded_by=_funded_by())
    return guard.apply(conn, payment_id, ask, Cause("console", g.request_id, operator_name(), why))


def _amount(payment: Payment, action: str) -> int:
    amount, most = formats.typed_amount(request.form.get("amount", ""), payment.currency), _most(payment, action)
    if not 0 < amount <= most:
        detail = f"The amount must be above zero, and at most {grouped_money(most, payment.currency)}."
        raise Invalid("invalid_amount", detail)
    return amount


def _funded_by() -> str | None:
    return "revenue" if request.form.get("from_revenue") else None


def _refunded_meanwhile(record: Record) -> str:
    if not record.refunds:
        return "This form is out of date, so nothing was changed. Send it again."
    refund = record.refunds[-1]
    who = next((each.actor for each in record.operations if each.part_id == refund.id), "the provider's dashboard")
    amount = grouped_money(refund.amount, refund.currency)
    if who == operator_name():
        # The back button leads here, and "not made" would have them make it again.
        return f"You have already asked for a refund of {amount} with this form. Go on only to make another."
    return f"Yours was not made: since you opened this form, a refund of {amount} came from {who}."


def _effects(conn: Connection, decision: Decision) -> Iterator[str]:
    before, payment, operation = decision.before.payment, decision.payment, decision.after.operations[-1]
    account = provider_accounts.get(conn, payment.provider_id)

    def shown(amount: int) -> str:
        return grouped_money(amount, payment.currency)

    method = formats.method(payment.method) if payment.method else "the shopper's payment method"
    if operation.kind == "refund":
        yield f"{shown(operation.amount)} goes back to {method}. This cannot be undone."
        for code, share in decision.after.refunds[-1].shares.items():
            yield f"{shown(share)} is taken from the account {code}."
        yield f"{shown(payment.amount_refundable)} can still be refunded afterwards."
        if any(each.status == "open" for each in decision.before.disputes):
            yield "The payment has an open dispute, so the provider may refuse the refund."
    elif operation.kind == "capture":
        yield f"{shown(operation.amount)} is taken from {method}."
        if rest := payment.amount - operation.amount:
            yield f"The other {shown(rest)} of the hold is released, and cannot be captured later."
    elif before.state is State.AUTHORISED:
        yield f"The hold of {shown(payment.amount)} is released, and cannot be captured later."
    elif payment.state in ENDED:
        yield "Nothing has reached the provider, so the payment ends at once and nothing is taken."
    elif before.state is State.REQUIRES_ACTION and not decision.before.adapter.can_cancel_challenge:
        yield "This provider cannot cancel a challenge. It is asked all the same, but the shopper may still pay."
    else:
        yield "The provider is asked to cancel it. If the shopper pays first, it stays paid."
    if account.paused_reason is not None and operation.is_open:
        yield f"Calls to {account.name} are paused, so this waits until they are resumed."
        if operation.kind != "cancel":
            yield "If it waits for about a day or more, it may fail unsent, and must then be asked for again."


def _summary(decision: Decision) -> str:
    """Asked, and not done: the provider has yet to answer."""
    operation = decision.after.operations[-1]
    what = "to cancel the payment" if operation.kind == "cancel" else f"for a {operation.kind}"
    return f"Asked {what} of {grouped_money(operation.amount, decision.payment.currency)}."
