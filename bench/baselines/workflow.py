"""The same job as a DBOS workflow, enqueued in the payment's transaction."""

import os
import sys
import threading
from typing import Any

from dbos import DBOS, DBOSClient, SQLAlchemyDatasource
from flask import Flask
from sqlalchemy.orm import Session

from bench.baselines import charging, intake, talking
from bench.baselines.connections import DATABASE_URL, POOL_SIZE, engine
from bench.baselines.models import Event, Payment

_NAME = "payments"
# The default is a second. This is as often as the two relays poll.
_POLL_SECONDS = 0.03

_News = tuple[str, dict[str, Any]] | None


def web() -> Flask:
    client = DBOSClient(system_database_engine=engine, application_name=_NAME)

    def enqueue(session: Session, payment: Payment) -> None:
        client.enqueue_in_transaction(
            session,
            {"queue_name": _NAME, "workflow_name": "charge", "workflow_id": payment.id},
            *(payment.id, payment.amount, payment.currency, payment.payment_method),
        )

    def enqueue_webhook(session: Session, webhook_id: str) -> None:
        client.enqueue_in_transaction(
            session, {"queue_name": _NAME, "workflow_name": "hear", "workflow_id": webhook_id}, webhook_id
        )

    return intake.create_app(enqueue, enqueue_webhook)


def work(concurrency: int) -> None:
    DBOS(
        config={
            "name": _NAME,
            "system_database_url": DATABASE_URL,
            "sys_db_pool_size": POOL_SIZE,
            "executor_id": str(os.getpid()),
            "log_level": "WARNING",
        }
    )
    datasource = SQLAlchemyDatasource.create(DATABASE_URL, engine=engine)
    create_intent = DBOS.step(retries_allowed=True)(talking.create_intent)
    confirm_intent = DBOS.step(retries_allowed=True)(talking.confirm_intent)
    tell_shop = DBOS.step(retries_allowed=True)(talking.tell_shop)

    # The row lock is enough, and the default of SERIALIZABLE would cost retries.
    @datasource.transaction(isolation_level="READ COMMITTED")
    def record_capture(payment_id: str, intent_id: str) -> _News:
        return _news(charging.record_capture(datasource.sql_session(), payment_id, intent_id))

    @datasource.transaction(isolation_level="READ COMMITTED")
    def apply_webhook(webhook_id: str) -> _News:
        return _news(charging.apply_webhook(datasource.sql_session(), webhook_id))

    # The step's checkpoint is the record of the delivery.
    @DBOS.workflow(name="hear")
    def hear(webhook_id: str) -> None:
        if news := apply_webhook(webhook_id):
            tell_shop(*news)

    @DBOS.workflow(name="charge")
    def charge(payment_id: str, amount: int, currency: str, payment_method: str) -> None:
        # The step's checkpoint is what commits the intent's id between the two calls.
        intent_id = create_intent(payment_id, amount, currency, payment_method)
        if confirm_intent(payment_id, intent_id) and (news := record_capture(payment_id, intent_id)):
            tell_shop(*news)

    DBOS.launch()
    DBOS.register_queue(_NAME, worker_concurrency=concurrency, polling_interval_sec=_POLL_SECONDS)
    print("ready.", flush=True)
    threading.Event().wait()


def _news(event: Event | None) -> _News:
    return (event.id, event.data) if event else None


if __name__ == "__main__":
    talking.serve(web) if sys.argv[1] == "web" else work(int(os.environ["CONCURRENCY"]))
