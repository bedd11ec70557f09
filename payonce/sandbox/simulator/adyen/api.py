"""The routes, and Adyen's memory of an idempotency key. Nothing here can read a payment."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.adyen import modifications, payments, settlement, shapes
from payonce.sandbox.simulator.adyen.errors import INTERNAL_ERROR, Rejected
from payonce.sandbox.simulator.cards import CARDS
from payonce.sandbox.simulator.faults import Fault
from payonce.sandbox.simulator.provider import Answer
from payonce.sandbox.simulator.records import Action, Json
from payonce.sandbox.simulator.wire import Reply, Request, json_reply

PREFIX = "/v72/"
KEY = re.compile(r"[ -~]{1,64}")
KEY_WINDOW_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Route:
    action: Action
    endpoint: Callable[..., Json]  # takes the account, the body, and the path's reference if it has one
    shape: shapes.Shape
    status: int = 200


ROUTES = {
    "payments": Route("confirm", payments.create, shapes.PAYMENT),
    "payments/details": Route("confirm", payments.details, shapes.DETAILS),
    "payments/PSP/captures": Route("capture", modifications.capture, shapes.CAPTURE_OR_REFUND, 201),
    "payments/PSP/cancels": Route("cancel", modifications.cancel, shapes.CANCEL, 201),
    "payments/PSP/refunds": Route("refund", modifications.refund, shapes.CAPTURE_OR_REFUND, 201),
    "cancels": Route("cancel", modifications.technical_cancel, shapes.TECHNICAL_CANCEL, 201),
    "paymentMethods": Route("lookup", payments.payment_methods, shapes.PAYMENT_METHODS),
}


def action(request: Request) -> Action | None:
    if request.path.startswith(settlement.PREFIX):
        return "lookup" if request.method == "GET" else None
    route = ROUTES.get(_parse_path(request)[0])
    return route.action if route and request.method == "POST" else None


def answer(account: Account, request: Request, fault: Fault | None) -> Answer:
    crash = fault.name if fault and fault.name in ("500_before", "500_after") else None
    if request.method == "GET":
        return Answer(INTERNAL_ERROR if crash else settlement.download(account, request.path))
    key = request.idempotency_key
    try:
        # A crash during a replay leaves the first result as it was.
        if key and (replay := _recall(account, key)):
            return Answer(_echo(key, INTERNAL_ERROR if crash else replay))
        result = Answer(INTERNAL_ERROR) if crash == "500_before" else _execute(account, request)
    except Rejected as error:
        return Answer(INTERNAL_ERROR if crash else error.reply)
    if crash:
        result = Answer(INTERNAL_ERROR)
    if key is None:
        return result
    account.keys.put(key, {"at": account.now(), "status": result.reply.status, "body": result.reply.body})
    return replace(result, reply=_echo(key, result.reply))


def _recall(account: Account, key: str) -> Reply | None:
    """The first response, with no mark of being a replay, and without a look at the new request."""
    if not KEY.fullmatch(key):
        raise Rejected("702", "An idempotency key has at most 64 printable characters")
    stored = account.keys.rows.get(key)
    if stored is None or account.now() >= stored["at"] + KEY_WINDOW_SECONDS:
        return None
    return Reply(stored["status"], stored["body"])


def _echo(key: str, reply: Reply) -> Reply:
    return replace(reply, headers=reply.headers | {"Idempotency-Key": key})


def _execute(account: Account, request: Request) -> Answer:
    name, references = _parse_path(request)
    route = ROUTES[name]
    body = shapes.read(request.body, route.shape)
    reply = json_reply(route.status, route.endpoint(account, body, *references))
    if "merchantAccount" in body:
        account.settings.put("merchant_account", body["merchantAccount"])
    return Answer(reply, CARDS[payments.card_token(account, body)].fault if name == "payments" else None)


def _parse_path(request: Request) -> tuple[str, list[str]]:
    """The route's name, and the payment's reference if the path has one."""
    match request.path.removeprefix(PREFIX).split("/"):
        case ["payments", psp_reference, modification]:
            return f"payments/PSP/{modification}", [psp_reference]
        case parts:
            return "/".join(parts), []
