"""The textbook version: an outbox, a polling relay and a Celery task for each payment and each webhook."""

import os
import sys
import time

import stripe
from celery import Celery, signals
from flask import Flask
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from bench.baselines import charging, intake, talking
from bench.baselines.connections import sessions
from bench.baselines.models import Event, OutboxRow, Payment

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
    return intake.create_app(
        lambda session, payment: session.add(OutboxRow(task="charge", subject=payment.id)),
        lambda session, webhook_id: session.add(OutboxRow(task="hear", subject=webhook_id)),
    )


@celery.task(name="charge", autoretry_for=(stripe.APIConnectionError,), retry_backoff=True)  # type: ignore[untyped-decorator]
def charge(payment_id: str) -> None:
    with sessions() as session:
        payment = session.get_one(Payment, payment_id)
        session.commit()
        if payment.intent_id is None:
            payment.intent_id = talking.create_intent(
                payment.id, payment.amount, payment.currency, payment.payment_method
            )
            session.commit()
    if talking.confirm_intent(payment_id, payment.intent_id):
        with sessions.begin() as session:
            _announce(session, charging.record_capture(session, payment_id, payment.intent_id))


@celery.task(name="hear")  # type: ignore[untyped-decorator]
def hear(webhook_id: str) -> None:
    with sessions.begin() as session:
        _announce(session, charging.apply_webhook(session, webhook_id))


@celery.task(name="deliver", autoretry_for=(ConnectionError,), retry_backoff=True)  # type: ignore[untyped-decorator]
def deliver(event_id: str) -> None:
    with sessions() as session:
        data = session.get_one(Event, event_id).data
        session.commit()
        talking.tell_shop(event_id, data)
        charging.record_delivery(session, event_id)
        session.commit()


def _announce(session: Session, event: Event | None) -> None:
    if event:
        session.add(OutboxRow(task="deliver", subject=event.id))


def relay_once() -> int:
    oldest = select(OutboxRow).order_by(OutboxRow.id).limit(_BATCH).with_for_update(skip_locked=True)
    with sessions.begin() as session:
        if rows := session.scalars(oldest).all():
            with celery.producer_or_acquire() as producer, producer.batch():
                for row in rows:
                    celery.tasks[row.task].apply_async([row.subject], producer=producer)
            session.execute(delete(OutboxRow).where(OutboxRow.id.in_([row.id for row in rows])))
    return len(rows)


def relay() -> None:
    while True:
        if relay_once() < _BATCH:
            time.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    talking.serve(web) if sys.argv[1] == "web" else relay()
