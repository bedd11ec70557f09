"""The textbook version: an outbox, a polling relay and one Celery task for each payment. Run it for the relay."""

import os
import time

import stripe
from celery import Celery, signals
from flask import Flask
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from bench.baselines import charging, intake
from bench.baselines.connections import sessions
from bench.baselines.models import OutboxRow, Payment

_POLL_SECONDS = 0.03
_BATCH = 100

celery = Celery("textbook", broker=os.environ["REDIS_URL"])
celery.conf.update(
    # The outbox row is gone once it is published, so only the broker can recover a dead worker's task.
    task_acks_late=True,
    task_ignore_result=True,
    # A thread pool on Redis pauses for up to a second whenever it has reached its prefetch limit.
    worker_prefetch_multiplier=64,
    worker_enable_remote_control=False,
    worker_redirect_stdouts=False,
)
signals.worker_ready.connect(lambda **_: print("ready.", flush=True), weak=False)


def web() -> Flask:
    return intake.create_app(enqueue)


def enqueue(session: Session, payment: Payment) -> None:
    session.add(OutboxRow(payment_id=payment.id))


@celery.task(name="charge", autoretry_for=(stripe.APIConnectionError,), retry_backoff=True)  # type: ignore[untyped-decorator]
def charge(payment_id: str) -> None:
    with sessions() as session:
        payment = session.get_one(Payment, payment_id)
        session.commit()
        if payment.intent_id is None:
            payment.intent_id = charging.create_intent(
                payment.id, payment.amount, payment.currency, payment.payment_method
            )
            session.commit()
    if charging.confirm_intent(payment_id, payment.intent_id):
        with sessions.begin() as session:
            charging.record_capture(session, payment_id, payment.intent_id)


def relay_once() -> int:
    oldest = select(OutboxRow).order_by(OutboxRow.id).limit(_BATCH).with_for_update(skip_locked=True)
    with sessions.begin() as session:
        if rows := session.scalars(oldest).all():
            with celery.producer_or_acquire() as producer, producer.batch():
                for row in rows:
                    charge.apply_async([row.payment_id], producer=producer)
            session.execute(delete(OutboxRow).where(OutboxRow.id.in_([row.id for row in rows])))
    return len(rows)


if __name__ == "__main__":
    while True:
        if relay_once() < _BATCH:
            time.sleep(_POLL_SECONDS)
