"""The three steps of a payment, which both baselines share. Each is safe to repeat."""

import os

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.ids import new_id
from bench.baselines.connections import sdk
from bench.baselines.models import CLEARING, SALES, Account, Entry, Journal, Payment

_account_ids: dict[tuple[str, str, str], int] = {}


def create_intent(payment_id: str, amount: int, currency: str, payment_method: str) -> str:
    intent = sdk.v1.payment_intents.create(
        {
            "amount": amount,
            "currency": currency.lower(),
            "payment_method": payment_method,
            "automatic_payment_methods": {"enabled": True, "allow_redirects": "never"},
            "metadata": {"payment": payment_id},
        },
        {"idempotency_key": f"{payment_id}-create"},
    )
    return intent.id


def confirm_intent(payment_id: str, intent_id: str) -> bool:
    intent = sdk.v1.payment_intents.confirm(intent_id, options={"idempotency_key": f"{payment_id}-confirm"})
    return intent.status == "succeeded"


def record_capture(session: Session, payment_id: str, intent_id: str) -> None:
    payment = session.get_one(Payment, payment_id, with_for_update=True)
    if payment.state == "captured":
        return
    payment.state, payment.intent_id = "captured", intent_id
    entries = [
        Entry(line=line, account_id=_account_id(session, payment, code), amount=amount, currency=payment.currency)
        for line, code, amount in [(1, CLEARING, payment.amount), (2, SALES, -payment.amount)]
    ]
    journal = Journal(
        id=new_id("jrn"),
        merchant_id=payment.merchant_id,
        kind="capture",
        reason="The provider captured the payment.",
        actor="worker",
        reference=intent_id,
        provider_id=os.environ["PROVIDER_ID"],
        payment_id=payment.id,
        entry_count=len(entries),
        entries=entries,
    )
    session.add(journal)


def _account_id(session: Session, payment: Payment, code: str) -> int:
    key = (payment.merchant_id, code, payment.currency)
    if key not in _account_ids:
        account = select(Account.id).filter_by(merchant_id=payment.merchant_id, code=code, currency=payment.currency)
        _account_ids[key] = session.scalars(account).one()
    return _account_ids[key]
