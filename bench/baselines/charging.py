"""What both baselines write. Each is safe to repeat."""

import os

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from app.ids import new_id
from bench.baselines.models import CLEARING, SALES, Account, Entry, Event, InboxRow, Journal, Payment

_account_ids: dict[tuple[str, str, str], int] = {}


def record_capture(session: Session, payment_id: str, intent_id: str) -> Event | None:
    """Returns the event for the shop, unless the reply or the webhook has been here first."""
    payment = session.get_one(Payment, payment_id, with_for_update=True)
    if payment.state == "captured":
        return None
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
    shown = {name: getattr(payment, name) for name in ("id", "state", "amount", "currency", "payment_method")}
    event = Event(id=new_id("evt"), data=shown)
    session.add_all([journal, event])
    return event


def apply_webhook(session: Session, webhook_id: str) -> Event | None:
    stored = session.get_one(InboxRow, webhook_id)
    intent = stored.body["data"]["object"]
    event = record_capture(session, intent["metadata"]["payment"], intent["id"])
    stored.processed_at = func.now()
    return event


def record_delivery(session: Session, event_id: str) -> None:
    session.execute(update(Event).filter_by(id=event_id).values(delivered_at=func.now()))


def _account_id(session: Session, payment: Payment, code: str) -> int:
    key = (payment.merchant_id, code, payment.currency)
    if key not in _account_ids:
        account = select(Account.id).filter_by(merchant_id=payment.merchant_id, code=code, currency=payment.currency)
        _account_ids[key] = session.scalars(account).one()
    return _account_ids[key]
