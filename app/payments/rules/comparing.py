"""Checking a provider's fact against what we asked for, and keeping the ids that it brings."""

from app import money
from app.operations.model import Operation
from app.payments.rules.draft import Draft
from app.payments.rules.model import CHARGING
from app.providers.contract import Kind
from app.providers.facts import PaymentFact


def awaiting_answer(draft: Draft) -> Operation | None:
    return next(iter(draft.open_operations((*CHARGING, Kind.CAPTURE))), None)


def difference(draft: Draft, fact: PaymentFact) -> str | None:
    """A person who accepts a fact has seen its difference."""
    payment = draft.payment
    amount, currency = payment.amount if fact.amount is None else fact.amount, fact.currency or payment.currency
    if (amount, currency) == (payment.amount, payment.currency) or draft.cause.source == "operator":
        return None
    asked = money.display(payment.amount, payment.currency)
    return f"The provider reports {money.display(amount, currency)} for a payment of {asked}."


def capture_difference(draft: Draft, amount: int) -> str | None:
    payment, operation = draft.payment, awaiting_answer(draft)
    if operation and operation.kind is Kind.CAPTURE:
        expected = operation.amount
    elif payment.capture == "manual":
        # Somebody captured it at the provider, where a part may be taken.
        expected = min(amount, payment.amount)
    else:
        expected = payment.amount
    if amount == expected or draft.cause.source == "operator":
        return None
    taken, asked = (money.display(value, payment.currency) for value in (amount, expected))
    return f"The provider captured {taken} where we expected {asked}."


def identify(draft: Draft, fact: PaymentFact) -> None:
    """The first id stands, unless a person typed it."""
    payment = draft.payment
    if draft.elsewhere:
        return
    if fact.payment_reference and (payment.provider_reference is None or payment.vouched_for == "reference"):
        draft.change(provider_reference=fact.payment_reference)
    _note_method(draft, fact)


def paid_with(draft: Draft, fact: PaymentFact) -> None:
    draft.change(
        charge_reference=draft.payment.charge_reference or fact.charge_reference,
        hold_reference=draft.payment.hold_reference or fact.hold_reference,
        saved_payment_method=fact.saved_payment_method or draft.payment.saved_payment_method,
        vouched_for=None,
    )
    _note_method(draft, fact)


def _note_method(draft: Draft, fact: PaymentFact) -> None:
    if not draft.payment.is_not(fact.payment_reference):
        draft.change(**draft.payment.news_of_method(fact))
