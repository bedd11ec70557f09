"""Running an operation: commit an attempt, call the provider with no transaction open, record the outcome."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import structlog
from sqlalchemy import Connection, Engine
from tenacity import Retrying, retry_if_result, stop_after_attempt, stop_before_delay, wait_random_exponential

import outbox
from app import cases, db
from app.cases import CaseKind, Problem
from app.db.batches import Batches, Served
from app.frozen import replace
from app.merchants import provider_accounts
from app.merchants.provider_accounts import Keyring, ProviderAccount
from app.operations.planning import Call, Next, Turn, without_details
from app.providers.contract import Accepted, Answered, Done, Kind, NotSent, Outcome, Refused, Unknown
from app.providers.facts import Transfer
from app.settings import Settings
from outbox import Lease

log = structlog.get_logger()

_TRIES_PER_LEASE = 3
_PAUSE_RECHECK_SECONDS = 2

# Locks each turn's subject, and writes what its rules decide. The flag is that of `Batches`.
TakeTurns = Callable[[Connection, list[Turn], bool], Sequence[Served[Next]]]


class Throttle(Protocol):
    """Shared by all workers."""

    def permit(self, account: ProviderAccount) -> float:
        """Take a permit for one call and return 0, or return the seconds to wait. Never blocks."""

    def report(self, account: ProviderAccount, *, healthy: bool, reached: bool = True) -> None: ...

    def is_unreachable(self, account: ProviderAccount) -> bool:
        """Whether, as of the last permit asked for, there is an outage whose last call found no connection."""


@dataclass(frozen=True)
class _Ask:
    lease: Lease
    wait_seconds: float  # Until the throttle allows a call.
    answered: tuple[Call, Outcome] | None = None
    wants_a_call: bool = True


@dataclass(frozen=True)
class _Committed:
    """A call that is now ours to make, until the lease runs out."""

    call: Call
    account: ProviderAccount
    lease: Lease
    renewed_at: float


_Over = Literal["done", "again"]


class Dispatcher:
    def __init__(
        self, engine: Engine, settings: Settings, keyring: Keyring, throttle: Throttle, take_turns: TakeTurns
    ) -> None:
        self._engine, self._settings, self._keyring, self._throttle = engine, settings, keyring, throttle
        self._take_turns = take_turns
        self.turns = Batches(engine, self._serve)
        # As last read.
        self._accounts: dict[str, ProviderAccount] = {}
        self._installation = ""
        # A few tries here. A longer wait goes back to the outbox, where it holds no thread.
        self._retrying = Retrying(
            retry=retry_if_result(lambda result: result == "again"),
            wait=wait_random_exponential(multiplier=0.1, max=2),
            stop=stop_after_attempt(_TRIES_PER_LEASE) | stop_before_delay(settings.lease_seconds / 2),
            retry_error_callback=lambda _: "again",
        )

    def run(self, lease: Lease) -> None:
        def try_once() -> _Over:
            nonlocal lease
            step = self.turns(_Ask(lease, self._throttle.permit(self._account(lease.lane))))
            while isinstance(step, _Committed):
                lease = step.lease
                step = self.turns(self._call(step))
            return step

        if self._retrying(try_once) == "again":
            delay = outbox.backoff_seconds(lease.attempt, cap_seconds=self._settings.retry_cap_seconds)
            db.transact(self._engine, lambda conn: outbox.release(conn, lease, delay_seconds=delay))

    def _call(self, committed: _Committed) -> _Ask:
        call, account, operation = committed.call, committed.account, committed.call.situation.operation
        structlog.contextvars.bind_contextvars(request_id=operation.request_id, payment_id=operation.subject_id)
        adapter = self._keyring.adapter(account)
        if time.time() - committed.renewed_at > committed.lease.seconds:
            raise outbox.LeaseLost("the worker was frozen before its call")
        outcome = adapter.send(call.request, call.situation.key) if call.request else adapter.look_up(call.order)
        outcome = without_details(call, outcome)
        made = {"operation_id": operation.id, "operation": operation.kind, "call": call.attempt.kind}
        log.info("provider_called", **made, outcome=type(outcome).__name__)

        if not (isinstance(outcome, Unknown) and outcome.may_be_stored and operation.is_in_doubt):
            self._throttle.report(account, healthy=_is_healthy(outcome), reached=not _found_no_connection(outcome))
        # The call that follows a preparation begins in the transaction that ends it, and needs its own permit.
        one_follows = operation.kind in (Kind.CUSTOMER, Kind.PREPARE) and isinstance(outcome, Answered | Done)
        wait_seconds = self._throttle.permit(account) if one_follows else 0
        return _Ask(committed.lease, wait_seconds, (call, outcome), wants_a_call=one_follows)

    def _serve(self, conn: Connection, asks: list[_Ask], together: bool) -> list[Served[_Committed | _Over]]:
        # Afresh before any call, since an account can be paused or given new secrets at any time.
        self._accounts |= provider_accounts.get_each(conn, {ask.lease.lane for ask in asks if ask.wants_a_call})
        accounts = {ask.lease.lane: self._accounts[ask.lease.lane] for ask in asks}
        turns = [self._turn(ask, accounts[ask.lease.lane]) for ask in asks]
        steps = self._take_turns(conn, turns, together)

        served: list[Served[_Committed | _Over]] = []
        kept: list[Lease] = []
        finished: list[Lease] = []
        for ask, turn, step in zip(asks, turns, steps, strict=True):
            lease, account = ask.lease, accounts[ask.lease.lane]
            if isinstance(step, Exception):
                served.append(step)
                continue
            if ask.answered:
                _review_credentials(conn, account, *ask.answered)
            # An operation that follows another takes over its row, which saves a trip through the broker.
            lease, then = replace(lease, subject=step.operation_id), step.then
            if then == "not_now":
                wait_seconds = ask.wait_seconds if account.paused_reason is None else _PAUSE_RECHECK_SECONDS
                # What cannot move to a fallback must not stand in the way of what can.
                outbox.put_back(conn, lease, hold_seconds=wait_seconds, gives_way=turn.is_unreachable)
                served.append("done")
            else:
                (finished if then == "done" else kept).append(lease)
                served.append(_Committed(then, account, lease, time.time()) if isinstance(then, Call) else then)
        outbox.renew_each(conn, kept)
        outbox.finish_each(conn, finished)
        return served

    def _turn(self, ask: _Ask, account: ProviderAccount) -> Turn:
        may_call = ask.wants_a_call and not ask.wait_seconds and account.paused_reason is None
        adapter, decrypt = self._keyring.adapter(account), self._keyring.vault.decrypt
        is_unreachable = account.paused_reason is None and (
            _found_no_connection(ask.answered[1])
            if ask.answered
            else bool(ask.wait_seconds) and self._throttle.is_unreachable(account)
        )
        return Turn(
            operation_id=ask.lease.subject,
            adapter=adapter,
            installation=self._installation,
            may_call=may_call,
            answered=ask.answered,
            decrypt=decrypt,
            is_unreachable=is_unreachable,
            in_flight=self._settings.in_flight,
        )

    def _account(self, account_id: str) -> ProviderAccount:
        if account_id not in self._accounts:
            with self._engine.connect() as conn:
                self._installation = provider_accounts.installation_id(conn)
                self._accounts[account_id] = provider_accounts.get(conn, account_id)
        return self._accounts[account_id]


def _found_no_connection(outcome: Outcome) -> bool:
    return isinstance(outcome, NotSent) and outcome.unreachable


def _is_healthy(outcome: Outcome) -> bool:
    """A spent key is one operation's trouble, and no sign of an outage."""
    return outcome.key_spent if isinstance(outcome, Unknown) else not isinstance(outcome, NotSent)


def _review_credentials(conn: Connection, account: ProviderAccount, call: Call, outcome: Outcome) -> None:
    if isinstance(outcome, NotSent) and outcome.bad_credentials:
        summary = f"The provider refuses the credentials of {account.id}. Its payments are waiting."
        problem = Problem(CaseKind.CREDENTIALS_REFUSED, account.id, summary, {"answer": outcome.detail})
        cases.open_case(conn, problem, merchant_id=account.merchant_id)
    elif call.attempt.number > 1 and isinstance(outcome, Answered | Accepted | Done | Transfer | Refused):
        cases.settle(conn, [account.id], "A call went through.", kind=CaseKind.CREDENTIALS_REFUSED)
