"""Refunds, which can wait, succeed, and fail even after succeeding."""

from functools import partial

from payonce.sandbox.simulator import books
from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.cards import CARDS, REFUND_FAILS_AFTER_SECONDS
from payonce.sandbox.simulator.records import ControlError, Json
from payonce.sandbox.simulator.stripe import amounts, balance, objects, paging
from payonce.sandbox.simulator.stripe.errors import ApiError, InvalidParameter
from payonce.sandbox.simulator.stripe.form import Form

CREATE_PARAMETERS = {"amount", "charge", "metadata[]", "payment_intent", "reason"}
LIST_PARAMETERS = {"charge", "payment_intent", *paging.PARAMETERS}


def create(account: Account, form: Form) -> Json:
    intent = _named_intent(account, form)
    if intent is None:
        raise InvalidParameter("Pass either payment_intent or charge.", code="parameter_missing")
    reason = form.choice("reason", "duplicate", "fraudulent", "requested_by_customer")
    return _issue(account, intent, form.positive("amount"), reason, form.metadata())


def list_page(account: Account, form: Form) -> Json:
    intent = _named_intent(account, form)
    found = objects.children(account, intent["id"], "refund") if intent else objects.every(account, "refund")
    return paging.page(form, "refund", found)


def dashboard_refund(account: Account, intent_id: str, amount: int) -> str:
    books.check_amount(amount)
    intent = objects.find(account, "payment_intent", intent_id)
    return str(_issue(account, intent, amount, reason=None, metadata={})["id"])


def finish_refund(account: Account, refund_id: str) -> None:
    refund = objects.find(account, "refund", refund_id)
    if refund["status"] != "pending":
        raise ControlError(f"{refund_id} is {refund['status']}, not pending")
    _pay(account, refund)
    objects.announce(account, "refund.updated", refund)


def fail_refund(account: Account, refund_id: str) -> None:
    refund = objects.find(account, "refund", refund_id)
    if refund["status"] == "failed":
        raise ControlError(f"{refund_id} has already failed")
    _fail(account, refund)


def schedule_failure(account: Account, refund: Json) -> None:
    """Arrange for a paid refund to bounce, if its card is the kind that does."""
    charge = objects.find(account, "charge", refund["charge"])
    if refund["status"] == "succeeded" and CARDS[charge["payment_method"]].refunds_fail:
        account.later(REFUND_FAILS_AFTER_SECONDS, partial(_fail, account, refund))


def _issue(account: Account, intent: Json, amount: int | None, reason: str | None, metadata: Json) -> Json:
    if intent["status"] != "succeeded":
        raise ApiError(f"PaymentIntent {intent['id']} has no captured charge to refund.")
    charge = objects.find(account, "charge", intent["latest_charge"])
    if not all(each["is_charge_refundable"] for each in objects.children(account, intent["id"], "dispute")):
        raise ApiError(f"Charge {charge['id']} is disputed and cannot be refunded.", code="charge_disputed")
    left = charge["amount_captured"] - charge["amount_refunded"]
    if left == 0:
        raise ApiError(f"Charge {charge['id']} has already been refunded.", code="charge_already_refunded")
    amount = amount or left
    amounts.check_step(amount, charge["currency"], "amount")
    if amount > left:
        raise ApiError(f"Only {left} is left to refund.", code="amount_too_large", param="amount")

    refund = objects.new(
        account,
        "refund",
        amount=amount,
        balance_transaction=None,
        charge=charge["id"],
        currency=charge["currency"],
        metadata=metadata,
        payment_intent=intent["id"],
        reason=reason,
        status="pending",
    )
    objects.attach(account, refund)
    _count_as_refunded(account, charge, amount)
    if not account.settings.rows.get("hold_refunds"):
        _pay(account, refund)
    objects.announce(account, "refund.created", refund)
    return refund


def _pay(account: Account, refund: Json) -> None:
    transaction = balance.move(account, "refund", refund, -refund["amount"])
    objects.update(account, refund, status="succeeded", balance_transaction=transaction["id"])
    schedule_failure(account, refund)


def _fail(account: Account, refund: Json) -> None:
    if refund["status"] == "failed":
        return
    if refund["status"] == "succeeded":
        transaction = balance.move(account, "refund_failure", refund, refund["amount"])
        objects.update(account, refund, failure_balance_transaction=transaction["id"])
    objects.update(account, refund, status="failed", failure_reason="expired_or_canceled_card")
    _count_as_refunded(account, objects.find(account, "charge", refund["charge"]), -refund["amount"])
    # Two events for one fact, as at Stripe.
    objects.announce(account, "refund.updated", refund)
    objects.announce(account, "refund.failed", refund)


def _count_as_refunded(account: Account, charge: Json, amount: int) -> None:
    total = charge["amount_refunded"] + amount
    objects.update(account, charge, amount_refunded=total, refunded=total == charge["amount_captured"])


def _named_intent(account: Account, form: Form) -> Json | None:
    intent_id = form.text("payment_intent")
    if charge_id := form.text("charge"):
        intent_id = objects.find(account, "charge", charge_id, param="charge")["payment_intent"]
    return objects.find(account, "payment_intent", intent_id, param="payment_intent") if intent_id else None
