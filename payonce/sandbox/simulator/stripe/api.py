"""The routes, and what they all share: parameter checks, expansion and idempotency."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from typing import Any

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.faults import Fault
from payonce.sandbox.simulator.provider import Answer
from payonce.sandbox.simulator.records import Action, Json
from payonce.sandbox.simulator.stripe import (
    balance,
    confirming,
    customers,
    idempotency,
    intents,
    methods,
    objects,
    paging,
    refunds,
    sessions,
    setups,
    transfers,
)
from payonce.sandbox.simulator.stripe.errors import INTERNAL_ERROR, ApiError, InvalidParameter
from payonce.sandbox.simulator.stripe.form import Form
from payonce.sandbox.simulator.wire import Request, json_reply


@dataclass(frozen=True)
class Route:
    action: Action
    endpoint: Callable[..., Json]  # takes the account, the form, and the path's id if it has one
    parameters: Set[str] = frozenset()
    expandable: Set[str] = frozenset()


def _reader(kind: str) -> Callable[[Account, Form, str], Json]:
    return lambda account, form, object_id: objects.find(account, kind, object_id)


def _lister(kind: str) -> Callable[[Account, Form], Json]:
    def endpoint(account: Account, form: Form) -> Json:
        of_one = form.text("payment_intent")
        return paging.page(
            form, kind, objects.children(account, of_one, kind) if of_one else objects.every(account, kind)
        )

    return endpoint


GENERATED_DEBIT = "payment_method_details.ideal.generated_sepa_debit"
OF_INTENT = {"latest_charge", "latest_charge.balance_transaction", f"latest_charge.{GENERATED_DEBIT}", "payment_method"}
OF_INTENTS = {f"data.{each}" for each in (*OF_INTENT - {f"latest_charge.{GENERATED_DEBIT}"}, "latest_charge.refunds")}
OF_SETUP = {"latest_attempt", f"latest_attempt.{GENERATED_DEBIT}", "payment_method"}
# Stripe expands four levels at most, which leaves out the generated debit.
OF_SESSION = {
    "payment_intent",
    "payment_intent.latest_charge",
    "payment_intent.latest_charge.balance_transaction",
    "payment_intent.payment_method",
    "setup_intent",
    "setup_intent.latest_attempt",
    "setup_intent.payment_method",
}
OF_CHARGE = {"balance_transaction", "payment_intent", GENERATED_DEBIT}
OF_DISPUTE = {"charge", "payment_intent"}
OF_REFUND = {"balance_transaction", "charge", "failure_balance_transaction", "payment_intent"}

ROUTES = {
    "POST checkout/sessions": Route("create", sessions.create, sessions.CREATE_PARAMETERS, OF_SESSION),
    "POST checkout/sessions/ID/expire": Route("cancel", sessions.expire, expandable=OF_SESSION),
    "POST customers": Route("customer", customers.create, customers.CREATE_PARAMETERS),
    "POST payment_intents": Route("create", intents.create, intents.CREATE_PARAMETERS, OF_INTENT),
    "POST payment_intents/ID/confirm": Route("confirm", intents.confirm, intents.CONFIRM_PARAMETERS, OF_INTENT),
    "POST payment_intents/ID/capture": Route("capture", intents.capture, {"amount_to_capture"}, OF_INTENT),
    "POST payment_intents/ID/cancel": Route("cancel", intents.cancel, {"cancellation_reason"}, OF_INTENT),
    "POST payment_methods/ID/attach": Route("setup", methods.attach, {"customer"}),
    "POST payment_methods/ID/detach": Route("detach", methods.detach),
    "POST refunds": Route("refund", refunds.create, refunds.CREATE_PARAMETERS, OF_REFUND),
    "POST setup_intents": Route("setup", setups.create, setups.CREATE_PARAMETERS, OF_SETUP),
    "POST setup_intents/ID/confirm": Route("setup", setups.confirm, confirming.CONFIRM_PARAMETERS, OF_SETUP),
    "POST setup_intents/ID/cancel": Route("cancel", setups.cancel, {"cancellation_reason"}, OF_SETUP),
    "POST transfers": Route("transfer", transfers.create, transfers.CREATE_PARAMETERS),
    "GET balance": Route("lookup", balance.retrieve),
    "GET balance_transactions": Route("lookup", _lister("balance_transaction"), paging.PARAMETERS, {"data.source"}),
    "GET charges/ID": Route("lookup", _reader("charge"), expandable=OF_CHARGE),
    "GET checkout/sessions/ID": Route("lookup", sessions.retrieve, expandable=OF_SESSION),
    "GET confirmation_tokens/ID": Route("lookup", _reader("confirmation_token")),
    "GET customers/ID": Route("lookup", _reader("customer")),
    "GET disputes": Route("lookup", _lister("dispute"), {"payment_intent", *paging.PARAMETERS}),
    "GET disputes/ID": Route("lookup", _reader("dispute"), expandable=OF_DISPUTE),
    "GET payment_intents": Route("lookup", _lister("payment_intent"), paging.PARAMETERS, OF_INTENTS),
    "GET payment_intents/ID": Route("lookup", intents.retrieve, expandable=OF_INTENT),
    "GET payment_methods/ID": Route("lookup", methods.retrieve),
    "GET refunds": Route("lookup", refunds.list_page, refunds.LIST_PARAMETERS, {f"data.{each}" for each in OF_REFUND}),
    "GET refunds/ID": Route("lookup", _reader("refund"), expandable=OF_REFUND),
    "GET setup_intents/ID": Route("lookup", setups.retrieve, expandable=OF_SETUP),
    "GET transfers": Route("lookup", transfers.list_page, {*transfers.FILTERS, *paging.PARAMETERS}),
    "GET transfers/ID": Route("lookup", _reader("transfer")),
    "GET transfers/ID/reversals": Route("lookup", transfers.list_reversals, paging.CURSORS),
}


def action(request: Request) -> Action | None:
    route = ROUTES.get(_parse_path(request)[0])
    return route.action if route else None


def answer(account: Account, request: Request, fault: Fault | None) -> Answer:
    form = Form(request.body if request.method == "POST" else request.query)
    crash = fault.name if fault and fault.name in ("500_before", "500_after") else None
    try:
        # A crash during a replay leaves the first result as it was.
        if replay := idempotency.recall(account, request, form):
            return Answer(INTERNAL_ERROR if crash else replay)
        result = Answer(INTERNAL_ERROR) if crash == "500_before" else _execute(account, request, form)
    except InvalidParameter as error:
        return Answer(INTERNAL_ERROR if crash else error.reply())
    except ApiError as error:
        result = Answer(error.reply())
    if crash:
        result = Answer(INTERNAL_ERROR)
    idempotency.remember(account, request, form, result.reply)
    return result


def _execute(account: Account, request: Request, form: Form) -> Answer:
    name, ids = _parse_path(request)
    route = ROUTES[name]
    form.allow({*route.parameters, "expand[]"})
    expand = form.array("expand")
    for field in expand:
        if field not in route.expandable:
            raise InvalidParameter(f"This property cannot be expanded ({field}).", param="expand")

    shown = item = route.endpoint(account, form, *ids)
    for field in expand:
        shown = _expanded(account, shown, field.split("."))
    was_tried = item.get("latest_charge") or item.get("latest_attempt")
    if route.action not in ("create", "confirm", "setup") or not was_tried:
        return Answer(json_reply(200, shown))

    if isinstance(shown.get("latest_charge"), dict) and item["capture_method"] == "automatic_async":
        # The fee is not known yet when an asynchronous capture answers.
        shown["latest_charge"] = shown["latest_charge"] | {"balance_transaction": None}
    return Answer(json_reply(200, shown), methods.behaviour(account, item["payment_method"]).fault)


def _expanded(account: Account, value: Any, path: list[str]) -> Any:
    """A copy in which each id along the path is its object."""
    if isinstance(value, list):
        return [_expanded(account, each, path) for each in value]
    if isinstance(value, str):
        value = account.objects.rows.get(value) or methods.find(account, value)
    if value and path == ["refunds"]:
        # A charge has this field only when it is asked for, and then with the first ten.
        return value | {
            "refunds": paging.page(Form(""), "refund", objects.children(account, value["payment_intent"], "refund"))
        }
    if not (value and path and value.get(path[0])):
        return value
    return value | {path[0]: _expanded(account, value[path[0]], path[1:])}


def _parse_path(request: Request) -> tuple[str, list[str]]:
    """The route's name, and the id in the path if there is one."""
    parts = request.path.removeprefix("/v1/").split("/")
    position = 2 if parts[0] == "checkout" else 1
    ids = parts[position : position + 1]
    if ids:
        parts[position] = "ID"
    return f"{request.method} {'/'.join(parts)}", ids
