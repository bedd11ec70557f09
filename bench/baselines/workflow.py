"""The same job as a DBOS workflow, enqueued in the payment's transaction. Run it for a worker."""

import os
import threading

from dbos import DBOS, DBOSClient, SQLAlchemyDatasource
from flask import Flask
from sqlalchemy.orm import Session

from bench.baselines import charging, intake
from bench.baselines.connections import DATABASE_URL, POOL_SIZE, engine
from bench.baselines.models import Payment

_NAME = "payments"
# The default is a second. This is as often as the two relays poll.
_POLL_SECONDS = 0.03


def web() -> Flask:
    client = DBOSClient(system_database_engine=engine, application_name=_NAME)

    def enqueue(session: Session, payment: Payment) -> None:
        client.enqueue_in_transaction(
            session,
            {"queue_name": _NAME, "workflow_name": "charge", "workflow_id": payment.id},
            *(payment.id, payment.amount, payment.currency, payment.payment_method),
        )

    return intake.create_app(enqueue)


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
    create_intent = DBOS.step(retries_allowed=True)(charging.create_intent)
    confirm_intent = DBOS.step(retries_allowed=True)(charging.confirm_intent)

    # The row lock is enough, and the default of SERIALIZABLE would cost retries.
    @datasource.transaction(isolation_level="READ COMMITTED")
    def record_capture(payment_id: str, intent_id: str) -> None:
        charging.record_capture(datasource.sql_session(), payment_id, intent_id)

    @DBOS.workflow(name="charge")
    def charge(payment_id: str, amount: int, currency: str, payment_method: str) -> None:
        # The step's checkpoint is what commits the intent's id between the two calls.
        intent_id = create_intent(payment_id, amount, currency, payment_method)
        if confirm_intent(payment_id, intent_id):
            record_capture(payment_id, intent_id)

    DBOS.launch()
    DBOS.register_queue(_NAME, worker_concurrency=concurrency, polling_interval_sec=_POLL_SECONDS)
    print("ready.", flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    work(int(os.environ["CONCURRENCY"]))
