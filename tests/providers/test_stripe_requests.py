"""Every request that the Stripe adapter makes, checked against the parameter types in Stripe's SDK."""

import ast
import inspect
import itertools
import json
import re
import secrets
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
import stripe

from app.errors import Invalid
from app.providers.contract import Answered, Credentials, Kind, NotFound, Order
from app.providers.facts import Prompt, Tag
from app.providers.stripe import StripeAdapter, calls, listing
from app.providers.stripe.client import Client
from payonce.sandbox.simulator import Control
from tests.providers.stripe_types import listed, request_problems

OPTIONS = {
    "customer": (None, "cus_1"),
    "save_payment_method": (False, True),
    "manual_capture": (False, True),
    "off_session": (False, True),
    "return_url": (None, "https://shop.test/done"),
    "description": (None, "", "Order 7"),
}
PLAIN = Order(
    kind=Kind.PREPARE,
    tag=Tag("installation", "pay_1", "op_1"),
    amount=2000,
    currency="USD",
    payment_method="pm_card_visa",
    payment_reference="pi_1",
    refund_reference=None,
    details=None,
    **{name: values[0] for name, values in OPTIONS.items()},
)
ORDERS = [replace(PLAIN, **dict(zip(OPTIONS, each, strict=True))) for each in itertools.product(*OPTIONS.values())]
SENT_KINDS = (Kind.PREPARE, Kind.CHARGE, Kind.CAPTURE, Kind.CANCEL, Kind.REFUND)
ADDRESS = dict.fromkeys(("line1", "line2", "city", "postal_code", "state", "country"), "NL")
PASSED_ON = {
    "statement_descriptor": "ORDER 7",
    "receipt_email": "ada@example.com",
    "shipping": {"address": ADDRESS} | dict.fromkeys(("name", "phone", "carrier", "tracking_number"), "1"),
    "provider_metadata": {"order": "7"},
    "shopper": {"email": "ada@example.com"},
}
PAGE = {"kind": Kind.PAGE, "hosted": True, "payment_method": "", "cancel_url": "https://shop.test/cart"}
FORM = {"payment_method": "", "confirmation_token": "ctoken_1"}
FOR_NEW_SHOPPERS = [
    {"kind": Kind.CUSTOMER, "customer_id": "cst_1", "contact": {"name": "Ada", "email": "ada@example.com"}},
    {"kind": Kind.REMOVE_METHOD},
    {"kind": Kind.CANCEL, "page_reference": "cs_1", "payment_reference": None},
    {"kind": Kind.CANCEL, "amount": 0},
    {"kind": Kind.SETUP, "amount": 0},
    PAGE | PASSED_ON,
    PAGE | {"amount": 0},
    FORM | {"kind": Kind.SETUP, "amount": 0},
    *(FORM | PASSED_ON | {"kind": kind} for kind in (Kind.PREPARE, Kind.CHARGE, Kind.REFUND)),
]


@pytest.fixture
def control(shared_simulator):
    return Control(shared_simulator.url, f"sk_test_{secrets.token_hex(8)}")


@pytest.fixture
def adapter(control):
    return StripeAdapter(Credentials(control.api_key, control.url, 5))


def built_problems():
    orders = [replace(order, kind=kind) for order in ORDERS for kind in SENT_KINDS]
    orders += [replace(order, **changes) for order in ORDERS for changes in FOR_NEW_SHOPPERS]
    requests = [("post", each["path"], each["params"]) for each in map(calls.build_request, orders)]
    requests += [("get", *calls.look_up(order)) for order in (*orders, replace(PLAIN, kind=Kind.READ_METHOD))]
    return {problem for each in requests for problem in request_problems(*each)}


def send(adapter, order, **changes):
    stored = json.dumps(adapter.build_request(replace(order, **changes)))
    outcome = adapter.send(json.loads(stored), secrets.token_hex(8))
    assert isinstance(outcome, Answered), (order, outcome)
    return outcome.fact


def charge(adapter, order):
    order = replace(order, payment_reference=send(adapter, order).payment_reference)
    send(adapter, order, kind=Kind.CHARGE)
    return order


def test_the_adapter_speaks_the_version_that_the_sdk_describes():
    assert stripe.api_version == calls.API_VERSION


def test_every_request_fits_with_every_combination_of_options():
    assert built_problems() == set()


def test_every_combination_that_intake_takes_is_paid(adapter, control):
    refused = []
    for order in ORDERS:
        try:
            adapter.check_payment(order)
        except Invalid:
            refused.append(order)
            continue
        charged = charge(adapter, order)
        if order.manual_capture:
            send(adapter, charged, kind=Kind.CAPTURE)

    assert refused == [order for order in ORDERS if order.off_session and order.save_payment_method]
    assert len(control.movements()) == len(ORDERS) - len(refused)


def test_every_call_in_the_adapter_fits(adapter, control, monkeypatch):
    problems, reached, call = [], set(), Client.call

    def checked(client, method, path, **params):
        caller = inspect.currentframe().f_back
        reached.add((Path(caller.f_code.co_filename).name, caller.f_lineno))
        problems.extend(request_problems(method, path, params))
        return call(client, method, path, **params)

    monkeypatch.setattr(Client, "call", checked)
    monkeypatch.setattr(listing, "PAGE_SIZE", 60)

    paid, held = charge(adapter, PLAIN), charge(adapter, replace(PLAIN, manual_capture=True))
    for order in (paid, held):
        assert isinstance(adapter.look_up(order), Answered)
    send(adapter, held, kind=Kind.CANCEL)
    refund = replace(paid, kind=Kind.REFUND, amount=100)
    assert adapter.look_up(refund) == NotFound()
    reference = send(adapter, refund).reference
    for _ in range(100):  # so that lists have a second page
        control.dashboard_refund(paid.payment_reference, 1)
    for order in (refund, replace(refund, refund_reference=reference)):
        assert adapter.look_up(order).fact.reference == reference
    for last in (None, datetime(2100, 1, 1, tzinfo=UTC)):
        assert len(list(adapter.settled_lines(datetime(2020, 1, 1, tzinfo=UTC), last))) == 102
    assert adapter.check_credentials() is None
    dispute = control.open_dispute(paid.payment_reference, 100)
    for kind, name in {"payment_intent": paid.payment_reference, "refund": reference, "dispute": dispute}.items():
        assert isinstance(adapter.read_object(Prompt(kind, name)), Answered)
    for description in OPTIONS["description"]:
        transfer = replace(PLAIN, kind=Kind.TRANSFER, amount=100, destination="acct_7", description=description)
        control.balance_line("topup", 2000, "USD")
        made = adapter.send(adapter.build_request(transfer), secrets.token_hex(8))
        assert adapter.look_up(transfer) == made
    reversals = [control.reverse_transfer(made.reference, 1) for _ in range(11)]
    assert list(adapter.read_object(Prompt("transfer", made.reference)).reversals) == reversals
    control.add_history(50)
    assert sum(map(len, adapter.past_payments(datetime(2020, 1, 1, tzinfo=UTC), None, lambda: None))) == 52

    assert problems == []
    assert call_sites() - reached == set(), "make this test reach the adapter's new call"


def call_sites():
    return {
        (path.name, node.lineno)
        for path in Path(calls.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "call"
    }


def test_a_misspelt_field_in_the_adapter_is_found(monkeypatch):
    monkeypatch.setattr(calls, "_expansion", lambda order: {"expnad": ["latest_charge"]})

    assert "PaymentIntentConfirmParams.expnad is unknown" in built_problems()


@pytest.mark.parametrize(
    ("params", "problem"),
    [
        ({"amount": None}, "amount is missing"),
        ({"amount": "2000"}, "amount cannot be '2000'"),
        ({"amount": True}, "amount cannot be True"),
        ({"capture_method": "later"}, "capture_method cannot be 'later'"),
        ({"description": ""}, "description cannot be ''"),
        ({"expand": "latest_charge"}, "expand cannot be 'latest_charge'"),
        ({"metadata": {"order": {"id": "7"}}}, "metadata.order cannot be an object"),
        ({"automatic_payment_methods": {"allow_redirects": "never"}}, "automatic_payment_methods.enabled is missing"),
        ({"payment_method_types": ["card"]}, "payment_method_types is unknown"),
    ],
)
def test_the_check_finds_each_kind_of_mistake(params, problem):
    found = request_problems("post", "/v1/payment_intents", {"amount": 2000, "currency": "usd"} | params)

    assert found == [f"PaymentIntentCreateParams.{problem}"]


def test_the_manual_gives_the_version_and_events_that_stripe_has():
    steps = (Path(__file__).parents[2] / "docs/stripe.md").read_text()
    events = set(re.findall(r"`((?:[a-z]+_intent|payment_method|checkout|refund|charge)\.[a-z_.]+)`", steps))

    assert set(re.findall(r"\d{4}-\d\d-\d\d\.[a-z]+", steps)) == {calls.API_VERSION}
    assert {"payment_intent.succeeded", "refund.failed"} < events <= listed(stripe.Event, "type")
