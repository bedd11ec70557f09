"""The path of one API call: recorded, perhaps spoiled by a fault, and answered by the provider."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from payonce.sandbox.simulator.account import Account, Accounts
from payonce.sandbox.simulator.provider import Provider
from payonce.sandbox.simulator.records import Action, Call
from payonce.sandbox.simulator.wire import HTML, Reply, Request

Hook = Callable[[Call], object]

HANG_UP = None
BAD_GATEWAY = Reply(502, "<html><body><h1>502 Bad Gateway</h1></body></html>", HTML)
GARBAGE = Reply(200, '{"id": "\x00\x00')

# What the caller gets instead of the provider's answer, before the call has any effect or after.
NO_EFFECT = {"lost_request": HANG_UP, "502_before": BAD_GATEWAY}
REFUSALS = {"401": 401, "429": 429, "503": 503}
AFTER_EFFECT = {"lost_reply": HANG_UP, "502_after": BAD_GATEWAY, "garbage": GARBAGE}


class Hooks(Protocol):
    before_call: Hook | None
    after_call: Hook | None


def serve(provider: Provider, accounts: Accounts, request: Request, hooks: Hooks) -> Reply | None:
    """Returns None when the connection is to be closed without an answer."""
    api_key = provider.api_key(request)
    account = accounts.for_key(api_key) if provider.accepts(api_key) else provider.keyless_account(accounts, request)
    if account is None:
        return provider.refusal(401, request)
    action = provider.action(request)
    if action is None:
        return provider.refusal(404, request)

    call = Call(api_key, action, request.path, request.idempotency_key, request.body, time.time())
    with account.lock:
        account.calls.append(call)

    # The hooks stand outside the claim: a call that a test has frozen does not block its own retry.
    if before_call := hooks.before_call:
        before_call(call)
    with _claim(account, request.idempotency_key) as claimed:
        reply = _run(provider, account, request, action) if claimed else provider.refusal(409, request)
    if after_call := hooks.after_call:
        after_call(call)
    return reply


def _run(provider: Provider, account: Account, request: Request, action: Action) -> Reply | None:
    stopping = account.site.stopping
    with account.lock:
        fault = account.faults.draw(action)
    if stopping.wait(account.faults.latency_seconds):
        return HANG_UP
    if fault and fault.name in NO_EFFECT:
        return NO_EFFECT[fault.name]
    if fault and fault.name in REFUSALS:
        return provider.refusal(REFUSALS[fault.name], request)

    with account.transaction(request.idempotency_key):
        answer = provider.answer(account, request, fault)

    fault = fault or answer.fault
    if fault and fault.name in AFTER_EFFECT:
        return AFTER_EFFECT[fault.name]
    if fault and fault.name == "slow":
        stopping.wait(fault.seconds)
    with account.lock:
        return account.faults.tampered(action, answer.reply)


@contextmanager
def _claim(account: Account, key: str | None) -> Iterator[bool]:
    """Yields False if another call with this idempotency key is still running."""
    with account.lock:
        claimed = key not in account.running_keys
        if key is not None:
            account.running_keys.add(key)
    try:
        yield claimed
    finally:
        if claimed and key is not None:
            with account.lock:
                account.running_keys.remove(key)
