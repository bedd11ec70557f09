"""The control routes: `POST /_sandbox/COMMAND`, with the account's key and JSON arguments."""

import json
from collections.abc import Sequence
from typing import Any

from payonce.sandbox.simulator import books
from payonce.sandbox.simulator.account import Account, Accounts
from payonce.sandbox.simulator.faults import SLOW_SECONDS, Fault, check_seconds
from payonce.sandbox.simulator.provider import Command, Provider
from payonce.sandbox.simulator.records import ControlError, Json
from payonce.sandbox.simulator.webhooks import Endpoint
from payonce.sandbox.simulator.wire import Reply, Request, json_reply

PREFIX = "/_sandbox/"


def serve(providers: Sequence[Provider], accounts: Accounts, request: Request) -> Reply:
    name = request.path.removeprefix(PREFIX)
    if name == "health":
        return json_reply(200, {"ok": True})
    provider = next((each for each in providers if each.accepts(request.bearer)), None)
    if provider is None:
        return json_reply(401, {"error": "no provider accepts this key"})
    command = provider.commands.get(name) or COMMANDS.get(name)
    if command is None or request.method != "POST":
        return json_reply(404, {"error": f"no such command: {request.method} {request.path}"})

    account = accounts.for_key(request.bearer)
    try:
        with account.transaction():
            reply = json_reply(200, command(account, **json.loads(request.body or "{}")))
            if command is advance:
                provider.catch_up(account)
    except ControlError as error:
        return json_reply(400, {"error": str(error)})
    except (TypeError, json.JSONDecodeError) as error:
        return json_reply(400, {"error": f"bad arguments for {name}: {error}"})
    return reply


def movements(account: Account) -> list[Json]:
    return list(account.movements.rows.values())


def payouts(account: Account) -> list[Json]:
    return list(account.tables["payouts"].rows.values())


def calls(account: Account) -> list[Json]:
    return [vars(call) for call in account.calls]


def inject(account: Account, action: str, fault: str, times: int | None = 1, seconds: float = SLOW_SECONDS) -> None:
    account.faults.inject(action, Fault(fault, seconds), times)


def fault_rates(account: Account, seed: int, rates: dict[str, float], seconds: float = SLOW_SECONDS) -> None:
    account.faults.set_rates(seed, {Fault(name, seconds): rates[name] for name in sorted(rates)})


def latency(account: Account, seconds: float) -> None:
    check_seconds(seconds)
    account.faults.latency_seconds = seconds


def tamper(account: Account, action: str, fields: Json) -> None:
    account.faults.tamper(action, {**fields})


def clear_faults(account: Account) -> None:
    account.faults.clear()


def fault_count(account: Account) -> int:
    return account.faults.count


def webhooks(account: Account, **endpoint: Any) -> None:
    account.register(Endpoint(**endpoint))


def held_webhooks(account: Account) -> list[Json]:
    return [vars(held) | {"body": held.body.decode()} for held in account.webhooks.take_held()]


def hold_refunds(account: Account, hold: bool = True) -> None:
    account.settings.put("hold_refunds", hold)


def forget_keys(account: Account) -> None:
    account.keys.clear()


def advance(account: Account, seconds: float) -> None:
    check_seconds(abs(seconds))
    if seconds < 0 and (account.objects.rows or account.tables["balance"].rows):
        raise ControlError("the clock can only go back on a fresh account")
    account.advance(seconds)


COMMANDS: dict[str, Command] = {
    "movements": movements,
    "payouts": payouts,
    "calls": calls,
    "inject": inject,
    "fault_rates": fault_rates,
    "latency": latency,
    "tamper": tamper,
    "clear_faults": clear_faults,
    "fault_count": fault_count,
    "webhooks": webhooks,
    "held_webhooks": held_webhooks,
    "hold_refunds": hold_refunds,
    "forget_keys": forget_keys,
    "advance": advance,
    "settle_in": books.settle_in,
    "balance": books.balance,
}
