"""Running an operation: commit an attempt, call the provider with no transaction open, record the outcome."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import structlog
from sqlalchemy import Connection, Engine
from tenacity import Retrying, retry_if_result, stop_after_attempt, stop_before_delay, wait_random_exponential

import outbox
from app.db import transact
from app.merchants import provider_accounts
from app.merchants.provider_accounts import Keyring, ProviderAccount
from app.payments import attempts, guard, operations, outcomes, refund_rows, store
from app.payments.decisions import Move, NoEffect
from app.payments.operations import Operation
from app.payments.outcomes import Call
from app.payments.planning import Situation, next_step
from app.payments.states import State
from app.payments.store import Cause, Payment
from app.providers.contract import Adapter, NotSent, Order, Outcome, Unknown
from app.providers.facts import Tag
from app.settings import Settings
from outbox import Lease

log = structlog.get_logger()

_CALLS_PER_LEASE = 3
_PAUSE_RECHECK_SECONDS = 2


class Throttle(Protocol):
    """Shared by all workers."""

    def permit(self, account: ProviderAccount) -> float:
        """Take a permit for one call and return 0, or return the seconds to wait. Never blocks."""

    def report(self, account: ProviderAccount, *, healthy: bool) -> None: ...


@dataclass(frozen=True)
class Dispatcher:
    engine: Engine
    settings: Settings
    keyring: Keyring
    throttle: Throttle

    def run(self, lease: Lease) -> None:
        """Retry briefly here; a longer wait goes back to the outbox, where it holds no thread."""
        retrying = Retrying(
            retry=retry_if_result(lambda result: result == "again"),
            wait=wait_random_exponential(multiplier=0.1, max=2),
            stop=stop_after_attempt(_CALLS_PER_LEASE) | stop_before_delay(lease.seconds / 2),
            retry_error_callback=lambda _: "again",
        )
        while isinstance(result := retrying(self._step, lease), Lease):
            lease = result
        if result == "again":
            delay = outbox.backoff_seconds(lease.attempt, cap_seconds=self.settings.retry_cap_seconds)
            transact(self.engine, lambda conn: outbox.release(conn, lease, delay_seconds=delay))

    def _step(self, lease: Lease) -> Lease | Literal["done", "again"]:
        with self.engine.connect() as conn:
            account = provider_accounts.get(conn, lease.lane)
            operation = operations.get(conn, lease.subject)
        structlog.contextvars.bind_contextvars(
            request_id=operation.request_id, payment_id=operation.payment_id, operation_id=operation.id
        )
        if operation.is_open and (wait_seconds := self._wait_seconds(account)):
            transact(self.engine, lambda conn: outbox.put_back(conn, lease, hold_seconds=wait_seconds))
            return "done"

        adapter, installation = self.keyring.adapter(account), self._installation
        renewed_at = time.time()
        call = transact(self.engine, lambda conn: _begin(conn, lease, operation.payment_id, adapter, installation))
        if call is None:
            return "done"
        if time.time() - renewed_at > lease.seconds:
            raise outbox.LeaseLost("the worker was frozen before its call")

        outcome = adapter.send(call.request, call.situation.key) if call.request else adapter.look_up(call.order)
        log.info("provider_called", operation=operation.kind, call=call.kind, outcome=type(outcome).__name__)
        result = transact(self.engine, lambda conn: _conclude(conn, lease, call, outcome))
        if not (isinstance(outcome, Unknown) and outcome.may_be_stored and call.situation.history.doubtful_sends):
            self.throttle.report(account, healthy=_is_healthy(outcome))
        return result

    def _wait_seconds(self, account: ProviderAccount) -> float:
        return _PAUSE_RECHECK_SECONDS if account.paused_reason is not None else self.throttle.permit(account)

    @cached_property
    def _installation(self) -> str:
        with self.engine.connect() as conn:
            return provider_accounts.installation_id(conn)


def _begin(conn: Connection, lease: Lease, payment_id: str, adapter: Adapter, installation: str) -> Call | None:
    """Commit to a call, or finish the row if there is none to make."""
    payment = store.lock(conn, payment_id)
    operation = operations.get(conn, lease.subject)
    if not operation.is_open:
        outbox.finish(conn, lease)
        return None

    cause = Cause("worker", operation.id)
    situation = Situation(payment, operation, attempts.history(conn, operation.id), type(adapter))
    if situation.history.doubtful_sends:
        outcomes.mark_unknown(conn, payment, operation, cause)
    step = next_step(situation)
    if isinstance(step, NoEffect) or step == "wait":
        if isinstance(step, NoEffect):
            guard.apply(conn, payment.id, step, cause)
        elif operation.status is not operations.Status.WAITING:
            outcomes.escalate(conn, payment, operation)
        outbox.finish(conn, lease)
        return None

    if payment.state is State.CREATED:
        # In one transaction with the attempt, so that a cancel comes wholly before or wholly after.
        guard.apply(conn, payment.id, Move(State.SUBMITTED), cause)
    order = _order(conn, payment, operation, installation)
    request = None
    if step == "send":
        request = operation.request or operations.freeze(conn, operation, adapter.build_request(order))
    call = Call(situation, step, situation.history.count + 1, order, request)
    attempts.start(conn, operation.id, call.number, step)
    outbox.renew(conn, lease)
    return call


def _conclude(conn: Connection, lease: Lease, call: Call, outcome: Outcome) -> Lease | Literal["done", "again"]:
    after = outcomes.record(conn, call, store.lock(conn, call.situation.payment.id), outcome)
    if isinstance(after, Operation):
        return outbox.hand_over(conn, lease, after.id)
    if after == "again":
        outbox.renew(conn, lease)
        return "again"
    outbox.finish(conn, lease)
    return "done"


def _is_healthy(outcome: Outcome) -> bool:
    """A spent key is one operation's trouble, and no sign of an outage."""
    return outcome.key_spent if isinstance(outcome, Unknown) else not isinstance(outcome, NotSent)


def _order(conn: Connection, payment: Payment, operation: Operation, installation: str) -> Order:
    refund = refund_rows.get(conn, operation.refund_id) if operation.refund_id else None
    return Order(
        kind=operation.kind,
        tag=Tag(installation, payment.id, operation.id),
        amount=operation.amount,
        currency=payment.currency,
        payment_method=payment.payment_method,
        customer=payment.customer,
        save_payment_method=payment.save_payment_method,
        manual_capture=payment.capture == "manual",
        off_session=payment.off_session,
        return_url=payment.return_url,
        description=payment.description,
        payment_reference=payment.provider_reference,
        refund_reference=refund.provider_reference if refund else None,
        details=operation.details,
    )
