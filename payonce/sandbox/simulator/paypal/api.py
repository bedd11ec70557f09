"""The routes, and PayPal's memory of a request id: it keeps the object, and not the reply."""

from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qsl

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.cards import CARDS
from payonce.sandbox.simulator.faults import Fault
from payonce.sandbox.simulator.paypal import (
    authorizations,
    disputes,
    errors,
    fields,
    oauth,
    objects,
    orders,
    refunds,
    search,
    settings,
    signing,
    vault,
    views,
)
from payonce.sandbox.simulator.paypal.errors import Refused
from payonce.sandbox.simulator.provider import Answer
from payonce.sandbox.simulator.records import Action, Json
from payonce.sandbox.simulator.wire import Reply, Request, json_reply

PREFIXES = (errors.TOKEN_PATH, signing.PREFIX, search.PATH, "/v1/reporting/balances", *views.PATHS.values())
HOUR, DAY = 3600, 86_400
LONGEST_KEY = 108
NO_CONTENT = Reply(204, headers={})


@dataclass(frozen=True)
class Write:
    action: Action
    endpoint: Callable[..., Json]  # takes the account, the body, and the path's id if it has one
    key_seconds: int


WRITES = {
    "/v2/checkout/orders": Write("create", orders.create, 6 * HOUR),
    "/v2/checkout/orders/ID/capture": Write("confirm", orders.capture, 6 * HOUR),
    "/v2/checkout/orders/ID/authorize": Write("confirm", orders.authorize, 6 * HOUR),
    "/v2/payments/authorizations/ID/capture": Write("capture", authorizations.capture, 45 * DAY),
    "/v2/payments/authorizations/ID/void": Write("cancel", authorizations.void, 45 * DAY),
    "/v2/payments/captures/ID/refund": Write("refund", refunds.create, 45 * DAY),
    "/v3/vault/setup-tokens": Write("setup", vault.create_setup, 3 * HOUR),
    "/v3/vault/payment-tokens": Write("setup", vault.create_token, 3 * HOUR),
}
FINDERS: dict[str, Callable[[Account, str], Json]] = {
    "order": orders.find,
    "authorization": authorizations.find,
    "capture": lambda account, record_id: objects.find(account, "capture", record_id),
    "refund": lambda account, record_id: objects.find(account, "refund", record_id),
    "dispute": lambda account, record_id: objects.find(account, "dispute", record_id),
    "setup_token": vault.find_setup,
    "payment_token": vault.find_token,
}
READS = {f"{path}/ID": FINDERS[kind] for kind, path in views.PATHS.items()}
LISTS: dict[str, Callable[[Account, Json], Reply]] = {
    search.PATH: search.transactions,
    "/v1/reporting/balances": search.balances,
    "/v1/customer/disputes": lambda account, query: json_reply(200, disputes.listing(account, query)),
    "/v3/vault/payment-tokens": lambda account, query: json_reply(200, vault.listing(account, query)),
}
ACTIONS: dict[tuple[str, str], Action] = {
    **{("POST", route): write.action for route, write in WRITES.items()},
    **{("GET", route): "lookup" for route in (*READS, *LISTS)},
    ("DELETE", "/v3/vault/payment-tokens/ID"): "detach",
    ("POST", errors.TOKEN_PATH): "token",
    ("GET", f"{signing.PREFIX}ID"): "certificate",
}


def action(request: Request) -> Action | None:
    return ACTIONS.get((request.method, _parse_path(request)[0]))


def answer(account: Account, request: Request, fault: Fault | None) -> Answer:
    """A 500 is not remembered: the same request id tries again, or finds what the first call did."""
    crash = fault.name if fault else None
    if crash == "500_before":
        return Answer(errors.error(500))
    try:
        result = _route(account, request)
    except Refused as refusal:
        result = Answer(refusal.reply)
    return Answer(errors.error(500)) if crash == "500_after" else result


def _route(account: Account, request: Request) -> Answer:
    route, ids = _parse_path(request)
    if route == errors.TOKEN_PATH:
        return Answer(oauth.issue(account, request))
    if route.startswith(signing.PREFIX):
        return Answer(signing.download(account))
    if not oauth.is_valid(account, request):
        return Answer(errors.refusal(401, request))
    if mock := request.headers.get("PayPal-Mock-Response"):
        return Answer(errors.mocked(mock))
    if request.method == "POST":
        return _write(account, request, route, ids)
    if request.method == "DELETE":
        vault.delete(account, *ids)
        return Answer(NO_CONTENT)
    if route in LISTS:
        return Answer(LISTS[route](account, dict(parse_qsl(request.query))))
    return Answer(json_reply(200, views.show(account, READS[route](account, *ids))))


def _write(account: Account, request: Request, route: str, ids: list[str]) -> Answer:
    write, key = WRITES[route], request.idempotency_key
    if request.headers.get_content_type() != "application/json":
        return Answer(errors.error(415))
    if key and len(key) > LONGEST_KEY and route.startswith(views.PATHS["order"]):
        raise Refused("INVALID_STRING_LENGTH", "PayPal-Request-Id")
    # A repeat is not compared with the first request.
    first = account.keys.rows.get(f"{route} {key}") if key else None
    if first and account.now() < first["at"] + write.key_seconds:
        if "issue" in first:
            raise Refused(first["issue"])
        return Answer(_reply(account, request, FINDERS[first["kind"]](account, first["id"]), 200))

    def remember(**what: str) -> None:
        if key:
            account.keys.put(f"{route} {key}", {"at": account.now(), **what})

    body = fields.parse(request.body)
    if write.action == "create" and not key and fields.read(body, f"{vault.WALLET}/vault_id", str):
        raise Refused("PAYPAL_REQUEST_ID_REQUIRED")
    try:
        record = write.endpoint(account, body, *ids)
    except Refused as refusal:
        if refusal.issue == "INSTRUMENT_DECLINED" and settings.is_on(account, "declines_remembered"):
            remember(issue=refusal.issue)
        raise
    remember(kind=record["kind"], id=record["id"])
    is_paid = record["kind"] == "order" and record["status"] == "COMPLETED"
    return Answer(_reply(account, request, record, 201), CARDS[record["funding"]].fault if is_paid else None)


def _reply(account: Account, request: Request, record: Json, status: int) -> Reply:
    in_full = "return=representation" in request.headers.get("Prefer", "") or request.path.startswith("/v3/")
    if request.path.endswith("/void"):
        return json_reply(200, views.show(account, record)) if in_full else NO_CONTENT
    return json_reply(status, (views.show if in_full else views.minimal)(account, record))


def _parse_path(request: Request) -> tuple[str, list[str]]:
    """The route, and the id if the path has one. It is always the fourth part."""
    parts = request.path.split("/")
    return "/".join([*parts[:4], "ID", *parts[5:]] if parts[4:] else parts), parts[4:5]
