"""What the PayPal adapter sends and how it reads the answers, with no database."""

import copy
import json
import re
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from app.errors import Invalid
from app.providers.contract import Answered, Credentials, Kind, NotFound, NotSent, Order, Refused, Unknown
from app.providers.facts import Prompt, Puzzle, Rejection, Tag
from app.providers.paypal import PayPalAdapter, access, client
from app.providers.paypal.disputes import Dispute
from app.providers.paypal.orders import OrderObject, order_fact
from app.providers.paypal.refusals import Error
from payonce.sandbox.simulator import Control
from tests.sandbox import paypal_specification as specification
from tests.world import RETURN_URL, in_parallel, sandbox_account

USD = {"currency_code": "USD", "value": "19.99"}
ADDRESS = {
    "line1": "1 High St",
    "line2": "Flat 2",
    "city": "Bath",
    "state": "Avon",
    "postal_code": "BA1",
    "country": "GB",
}
PLAIN = Order(
    kind=Kind.PREPARE,
    tag=Tag("0" * 32, f"pay_{1:026}", f"op_{1:026}"),
    amount=1999,
    currency="USD",
    payment_method="pm_card_visa",
    **dict.fromkeys(("save_payment_method", "manual_capture", "off_session"), False),
    **dict.fromkeys(("customer", "return_url", "description", "refund_reference", "details")),
    **dict.fromkeys(("payment_reference", "page_reference"), "ORDER1"),
    hold_reference="HOLD1",
    charge_reference="CAPTURE1",
)
PAGE = replace(PLAIN, kind=Kind.PAGE, hosted=True, payment_method="", return_url=RETURN_URL)
EXTRAS = {
    "description": "Mugs " * 50,
    "statement_descriptor": "ORDER 7",
    "shipping": {"name": "Ada", "address": ADDRESS},
    "billing_address": ADDRESS,
    "shopper": {"email": "ada@example.com"},
    "customer": "customer-1",
    "manual_capture": True,
}
ORDERS = {
    **{kind: replace(PLAIN, kind=Kind(kind)) for kind in ("prepare", "charge", "capture", "cancel", "refund")},
    "prepare with everything": replace(PLAIN, **EXTRAS),
    "prepare in forints": replace(PLAIN, amount=12300, currency="HUF"),
    "hold": replace(PLAIN, kind=Kind.CHARGE, manual_capture=True),
    "page": PAGE,
    "page with everything": replace(PAGE, **EXTRAS, save_payment_method=True, cancel_url=RETURN_URL),
    "charge of a page": replace(PAGE, kind=Kind.CHARGE),
    "set-up page": replace(PAGE, amount=0, save_payment_method=True, customer="customer-1"),
    "set-up": replace(PAGE, amount=0, kind=Kind.SETUP),
    "removal": replace(PLAIN, kind=Kind.REMOVE_METHOD),
}
needs_specification = pytest.mark.skipif(not specification.at_hand(), reason="needs PayPal's OpenAPI files")


@pytest.fixture
def account(shared_simulator):
    key = sandbox_account("paypal", shared_simulator.url).api_key
    adapter = PayPalAdapter(Credentials(key, shared_simulator.url, 5, client_id="app"))
    provider = Control(shared_simulator.url, key)
    return SimpleNamespace(
        adapter=adapter,
        provider=provider,
        prepare=lambda: adapter.send(adapter.build_request(PLAIN), "key"),
        actions=lambda: [call.action for call in provider.calls()],
    )


# Requests


def faults(request):
    name = next(name for prefix, name in specification.FILES.items() if request["path"].startswith(prefix))
    paths = specification._document(name)["paths"]
    [path] = [each for each in paths if re.fullmatch(re.sub("{.*?}", "[^/]+", each), request["path"])]
    if (takes := paths[path][request["method"].lower()].get("requestBody")) is None:
        return [] if request["body"] is None else ["it takes no body"]
    schema = takes["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
    # PayPal's guide swaps a set-up token with this type, and its file lacks it.
    return [each for each in specification._faults(name, schema, request["body"]) if '"SETUP_TOKEN" is not' not in each]


def misspellings(node):
    """Copies, each with one field's name wrong."""
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        if isinstance(node, dict):
            yield {f"{name}x" if name == key else name: value for name, value in node.items()}
        for wrong in misspellings(child):
            changed = copy.copy(node)
            changed[key] = wrong
            yield changed


@needs_specification
@pytest.mark.parametrize("name", ORDERS)
def test_a_request_fits_paypals_specification_and_no_misspelling_of_it_does(account, name):
    request = account.adapter.build_request(ORDERS[name])

    assert faults(request) == []
    assert [body for body in misspellings(request["body"]) if not faults(request | {"body": body})] == []


@needs_specification
def test_a_wrong_value_fails_the_specification(account):
    request = json.dumps(account.adapter.build_request(ORDERS["page with everything"]))

    for right, wrong in [("AUTHORIZE", "AUTHORISE"), ('"19.99"', "19.99"), ("PAY_NOW", "PAY"), ('"GB"', '"GBR"')]:
        assert faults(json.loads(request.replace(right, wrong))), wrong


@pytest.mark.parametrize(("currency", "value"), [("USD", "123.00"), ("HUF", "123"), ("TWD", "123"), ("JPY", "12300")])
def test_an_amount_has_the_decimals_that_paypal_takes(account, currency, value):
    request = account.adapter.build_request(replace(ORDERS["refund"], amount=12300, currency=currency))

    assert request["body"]["amount"] == {"currency_code": currency, "value": value}


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"currency": "KWD"}, "currency"),
        ({"currency": "HUF"}, "amount"),
        ({"save_payment_method": True}, "hosted"),
        ({"payment_method": "a/b"}, "payment_method"),
        ({"statement_descriptor": "x" * 23}, "statement_descriptor"),
        ({"receipt_email": "ada@example.com"}, "receipt_email"),
        ({"provider_metadata": {"order": "7"}}, "provider_metadata"),
        ({"shipping": {"name": "Ada", "address": {"city": "Bath"}}}, "shipping.address.country"),
        ({"billing_address": ADDRESS | {"postal_code": "1" * 61}}, "billing_address.postal_code"),
    ],
)
def test_what_paypal_cannot_take_is_refused_by_name(terms, cause):
    with pytest.raises(Invalid, match=cause):
        PayPalAdapter.check_payment(replace(PLAIN, **terms))


# Access tokens


def test_all_threads_share_one_token(account):
    outcomes = in_parallel(8, lambda _: account.adapter.look_up(PLAIN))

    assert (outcomes, account.actions().count("token")) == ([NotFound()] * 8, 1)


def test_a_token_is_renewed_before_it_expires(account, monkeypatch):
    account.prepare()
    for module in (access, client):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 9 * 3600 - 60))

    assert isinstance(account.prepare(), Answered)
    assert account.actions() == ["token", "create", "token", "create"]


def test_a_revoked_token_is_replaced_without_blaming_the_credentials(account):
    account.prepare()
    account.provider.revoke_tokens()

    refused, again = account.prepare(), account.prepare()

    assert (type(refused), refused.bad_credentials, type(again)) == (NotSent, False, Answered)


@pytest.mark.parametrize("fault", ["lost_reply", "garbage", "503", "429", "401"])
def test_without_a_token_nothing_was_sent(account, fault):
    account.provider.inject("token", fault)

    outcome = account.prepare()

    assert (type(outcome), outcome.bad_credentials, outcome.unreachable) == (NotSent, fault == "401", False)
    assert account.actions() == ["token"]


# Answers


def order(status="COMPLETED", **parts):
    def made(kind, statuses):
        return [{"id": f"{kind}{n}", "status": each, "amount": USD} for n, each in enumerate(statuses.split())]

    unit = {"amount": USD, "payments": {kind: made(kind, statuses) for kind, statuses in parts.items()}}
    return {"id": "ORDER1", "status": status, "purchase_units": [unit]}


@pytest.mark.parametrize(
    ("reply", "means"),
    [
        (order("APPROVED"), "agreed"),
        (order("APPROVED", captures="DECLINED"), "agreed"),
        (order("VOIDED"), "cancelled"),
        (order(), None),
        (order("NEW_TO_US"), None),
        (order(captures="NEW_TO_US"), None),
        (order(captures="PENDING"), "processing"),
        (order(captures="DECLINED"), "failed"),
        (order(captures="REFUNDED"), "captured"),
        (order(captures="DECLINED COMPLETED"), "captured"),
        (order(authorizations="PENDING"), "processing"),
        (order(authorizations="DENIED"), "failed"),
        (order(authorizations="CAPTURED"), None),
        (order(authorizations="CREATED", captures="DECLINED"), "authorised"),
        (order(authorizations="CAPTURED", captures="DECLINED"), "failed"),
        (order(authorizations="VOIDED", captures="COMPLETED"), "captured"),
    ],
)
def test_an_orders_capture_or_hold_decides_and_anything_else_is_a_puzzle(reply, means):
    fact = order_fact(OrderObject.model_validate(reply), hosted=True)

    assert isinstance(fact, Puzzle) if means is None else fact.status == means


def test_a_declined_capture_of_a_hold_that_stands_fails_only_the_capture(account, monkeypatch):
    held = order(authorizations="CREATED", captures="DECLINED")
    [capture] = held["purchase_units"][0]["payments"]["captures"]
    capture |= {"invoice_id": PLAIN.tag.operation_id, "supplementary_data": {"related_ids": {"order_id": "ORDER1"}}}
    monkeypatch.setattr(client.Client, "call", lambda _, method, path, **__: held if "/orders/" in path else capture)

    sent = account.adapter.send(account.adapter.build_request(ORDERS["capture"]), "key")
    reads = [account.adapter.look_up(ORDERS["capture"]), account.adapter.read_object(Prompt("captures", "C1"))]

    assert (type(sent), sent.definite, sent.fact) == (Refused, True, None)
    assert [type(each.fact) for each in reads] == [Rejection, Rejection]


@pytest.mark.parametrize(
    ("issue", "outcome", "flag"),
    [
        ("ORDER_COMPLETION_IN_PROGRESS", Unknown, False),
        ("DUPLICATE_INVOICE_ID", Unknown, True),
        ("INSTRUMENT_DECLINED", Refused, True),
        ("TRANSACTION_REFUSED", Refused, False),
        ("NEW_TO_US", Refused, False),
    ],
)
def test_an_error_is_told_by_its_issue(issue, outcome, flag):
    """The flag says that the key is spent, or that the shopper may choose again."""
    read = Error(name="UNPROCESSABLE_ENTITY", details=[{"issue": issue}]).outcome()

    assert (type(read), read.key_spent if outcome is Unknown else read.reopens_page) == (outcome, flag)


@pytest.mark.parametrize(
    ("stage", "status", "outcome", "means"),
    [
        ("INQUIRY", "OPEN", "NONE", "inquiry"),
        ("INQUIRY", "RESOLVED", "RESOLVED_BUYER_FAVOUR", "closed"),
        ("CHARGEBACK", "UNDER_REVIEW", "NONE", "open"),
        ("CHARGEBACK", "RESOLVED", "RESOLVED_BUYER_FAVOUR", "lost"),
        ("ARBITRATION", "RESOLVED", "CANCELED_BY_BUYER", "won"),
        ("CHARGEBACK", "RESOLVED", "NEW_TO_US", None),
    ],
)
def test_a_dispute_has_a_status_and_no_movement(stage, status, outcome, means):
    fact = Dispute(
        dispute_id="PP-D-1",
        status=status,
        dispute_life_cycle_stage=stage,
        dispute_outcome={"outcome_code": outcome},
        dispute_amount=USD,
        disputed_transactions=[{"seller_transaction_id": "C1"}],
        update_time="2026-01-01T00:00:00.000Z",
    ).fact("ORDER1", None)

    assert isinstance(fact, Puzzle) if means is None else (fact.status, fact.movements) == (means, ())
