"""All that the Stripe simulator says, checked against the types in Stripe's SDK and Stripe's own example objects."""

import json
import re
import uuid
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import stripe
from stripe.params.reporting import ReportRunCreateParamsParameters

from payonce.sandbox.simulator import Control, gateway
from payonce.sandbox.simulator.cards import CARDS
from payonce.sandbox.simulator.stripe import api as routes
from payonce.sandbox.simulator.stripe import errors
from payonce.sandbox.simulator.stripe.commands import COMMANDS
from payonce.sandbox.simulator.stripe.objects import EVENT_TYPES
from tests.providers.stripe_types import fields, listed, params_type, reply_problems
from tests.sandbox.stripe_calls import BANK, RETURN_URL, SHIPPING, open_page, pay, set_up, transfer

ACACIA = "2025-02-24.acacia"
FIXTURES = Path(__file__).parents[3] / "shared/data/webhooks/stripe_object_fixtures.json"
ONLY_AFTER_A_FAILURE = {"refund.failure_balance_transaction", "refund.failure_reason"}
# The SDK's open list lacks these. Stripe's changelog for 2026-09-30 names the first, and Connect users meet the second.
NOT_YET_LISTED = {
    f"error.code cannot be {code!r}"
    for code in ("payment_method_types_no_longer_supported", "insufficient_capabilities_for_transfer")
}


@pytest.fixture(scope="module")
def said(simulator):
    """Every flow is driven three times: as it is, with releases as refunds, and with thin events."""
    said = SimpleNamespace(bodies=[], routes=set(), commands=set())
    serve, send = gateway.serve, Control._send

    def served(provider, accounts, request, hooks):
        reply = serve(provider, accounts, request, hooks)
        said.bodies.append(json.loads(reply.body))
        if reply.status == 200:
            said.routes.add(routes._parse_path(request)[0])
        return reply

    def sent(control, command, **arguments):
        said.commands.add(command)
        return send(control, command, **arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gateway, "serve", served)
        patch.setattr(Control, "_send", sent)
        for version, thin in ((None, False), (ACACIA, False), (ACACIA, True)):
            control = Control(simulator.url, f"sk_test_{uuid.uuid4().hex}")
            control.webhooks(None, "whsec_test", hold=True)
            control.pin_version(version, thin)
            client = stripe.StripeClient(control.api_key, base_addresses={"api": control.url})
            for flow in (payments, pages, saving, holds, refunds, disputes, transfers, settlement):
                flow(client.v1, control)
            said.bodies.extend(json.loads(webhook.body) for webhook in control.held_webhooks())
        mistakes(client, control)
    said.bodies.append(json.loads(errors.refusal(409).body))  # only a race brings it out
    return said


def payments(api, control):
    for token in (token for token, card in CARDS.items() if card.type == "card" and not card.fault):
        for off_session in (False, True):
            with suppress(stripe.CardError):
                pay(api, token, off_session=off_session, expand=["latest_charge", "payment_method"])
    saving = {"customer": "cus_1", "setup_future_usage": "off_session", "description": "7", "metadata": {"a": "b"}}
    no_redirects = {"return_url": None, "automatic_payment_methods": {"enabled": True, "allow_redirects": "never"}}
    for succeed in (True, False):
        challenged = pay(api, "pm_card_authenticationRequired", confirm=False, **saving, **no_redirects)
        api.payment_intents.confirm(challenged.id)
        control.authenticate(challenged.id, succeed)
        debit = pay(api, "pm_sandbox_processing")
        control.finish_processing(debit.id, succeed)
        api.charges.retrieve(debit.latest_charge, {"expand": ["balance_transaction", "payment_intent"]})
    api.payment_intents.retrieve(control.intent(control.pay_again(debit.id))["id"])
    api.payment_intents.cancel(debit.id, {"cancellation_reason": "abandoned"})
    control.add_history(25)
    api.payment_intents.list({"limit": 100, "expand": sorted(routes.OF_INTENTS)})
    api.disputes.list()


def pages(api, control):
    customer = api.customers.create({"email": "ada@example.com", "name": "Ada", "metadata": {"a": "b"}}).id
    terms = {"setup_future_usage": "off_session", "shipping": SHIPPING, "receipt_email": "ada@example.com"}
    expand = {"expand": sorted(routes.OF_SESSION)}
    control.challenges_outlive_pages(False)
    for setup in (False, True):
        for last_try in ("pm_card_visa", "pm_sandbox_ideal", "pm_sandbox_sepaDebit", None):
            page = open_page(api, setup, customer=customer, payment_intent_data=None if setup else terms)
            page = control.pay_on_page(control.pay_on_page(page.id, "pm_card_chargeDeclined")["id"], last_try or BANK)
            if last_try == "pm_sandbox_ideal":
                control.authenticate(page["payment_intent"] or page["setup_intent"])
            elif last_try is None:
                api.checkout.sessions.expire(page["id"])
            api.checkout.sessions.retrieve(page["id"], expand)
    for succeed in (True, False):
        page = control.pay_on_page(open_page(api).id, "pm_sandbox_sepaDebit")
        control.finish_processing(page["payment_intent"], succeed)
    control.pages()
    api.customers.retrieve(customer)


def saving(api, control):
    token = control.confirmation_token()
    api.confirmation_tokens.retrieve(token)
    method = set_up(api, confirmation_token=token).payment_method
    control.update_card(method, "1881", 1, 2040)
    api.payment_methods.retrieve(method)
    api.payment_methods.detach(method)
    api.payment_methods.attach("pm_sandbox_sepaDebit", {"customer": "cus_1"})
    control.dashboard_remove_method(control.saved_methods()[0]["token"])
    setup = set_up(api, confirm=False, return_url=None)
    with suppress(stripe.CardError):
        api.setup_intents.confirm(setup.id, {"payment_method": "pm_card_chargeDeclined", "return_url": RETURN_URL})
    api.setup_intents.confirm(setup.id, {"payment_method": BANK, "return_url": RETURN_URL})
    control.authenticate(setup.id, succeed=False)
    api.setup_intents.retrieve(setup.id, {"expand": sorted(routes.OF_SETUP)})
    api.setup_intents.cancel(setup.id)
    with suppress(stripe.InvalidRequestError):
        api.setup_intents.cancel(setup.id)


def holds(api, control):
    first, second, third, fourth = (pay(api, capture_method="manual").id for _ in range(4))
    api.payment_intents.capture(first, {"amount_to_capture": 1500, "expand": ["latest_charge"]})
    control.dashboard_capture(second)
    control.dashboard_cancel(third)
    control.lapse_hold(fourth)


def refunds(api, control):
    intent = pay(api)
    refund = api.refunds.create({"payment_intent": intent.id, "amount": 100, "reason": "duplicate"})
    control.fail_refund(refund.id)
    api.refunds.retrieve(refund.id, {"expand": sorted(routes.OF_REFUND)})
    control.hold_refunds(True)
    control.finish_refund(control.dashboard_refund(intent.id, 100))
    control.hold_refunds(False)
    api.refunds.list({"expand": ["data.charge"], "limit": 100})


def disputes(api, control):
    control.settle_in("GBP", {"EUR": "0.86"})
    for inquiry, won in ((True, False), (False, False), (False, True)):
        dispute_id = control.open_dispute(pay(api, currency="eur").id, inquiry=inquiry)
        control.close_dispute(dispute_id, won)
    control.move_disputed_funds(dispute_id, -50)
    api.disputes.retrieve(dispute_id, {"expand": sorted(routes.OF_DISPUTE)})


def transfers(api, control):
    control.connected_account("acct_8", "restricted")
    for wrong in ({"destination": "acct_8"}, {"destination": "seller"}, {"amount": 10**9}):
        with pytest.raises(stripe.InvalidRequestError):
            transfer(api, **wrong)
    made = transfer(api, description="Week 1", transfer_group="week-1", metadata={"a": "b"})
    control.reverse_transfer(made.id, 100)
    control.reversals_name_transfers()
    control.reverse_transfer(control.dashboard_transfer("acct_7", 100, "USD"))
    api.transfers.retrieve(made.id)
    api.transfers.reversals.list(made.id)
    api.transfers.list()


def settlement(api, control):
    control.account_fee(100, "USD")
    for category in ("tax", "risk_reserved_funds", "other_adjustment", "payout_reversal"):
        control.balance_line(category, 10, "USD")
    api.balance.retrieve()
    control.payout()
    control.report()
    assert control.holds()
    api.balance_transactions.list({"expand": ["data.source"], "limit": 100})


def mistakes(client, control):
    api = client.v1
    refunded, disputed = pay(api, key="used"), pay(api, "pm_card_createDispute")
    api.refunds.create({"payment_intent": refunded.id})
    wrong = [{"colour": "red"}, {"payment_method_types": ["card"]}, {"description": ""}, {"return_url": "nowhere"}]
    wrong += [{"amount": amount} for amount in (None, "1.5", 1, 10**12)] + [{"key": "used", "amount": 100}]
    wrong += [{"receipt_email": "nobody"}, {"currency": "eur", "allowed_payment_method_types": ["ideal"]}]
    for params in wrong:
        with pytest.raises(stripe.StripeError):
            pay(api, **params)
    for intent_id in (refunded.id, disputed.id, "pi_0"):
        with pytest.raises(stripe.InvalidRequestError):
            api.refunds.create({"payment_intent": intent_id})
    for path in (f"/v1/payment_intents/{refunded.id}/cancel", "/v1/nothing"):
        with pytest.raises(stripe.InvalidRequestError):
            client.raw_request("post", path)
    for fault in ("401", "429", "503", "500_before"):
        control.inject("lookup", fault)
        with pytest.raises(stripe.StripeError):
            api.balance.retrieve()


def objects_in(value):
    if isinstance(value, dict) and isinstance(value.get("object"), str):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(inner)


def test_the_flows_leave_nothing_out(said):
    source = "".join(path.read_text() for path in Path(routes.__file__).parent.glob("*.py"))
    codes = {body["error"].get("code") for body in said.bodies if "error" in body}
    events = {body["type"] for body in said.bodies if body.get("object") in ("event", "v2.core.event")}

    assert said.routes == set(routes.ROUTES)
    assert set(COMMANDS) - said.commands == set()
    assert events == EVENT_TYPES | {f"v1.{each}" for each in EVENT_TYPES}
    assert set(re.findall(r'\bcode="(\w+)"', source)) - codes == set()


def test_every_object_error_and_event_fits_the_sdk(said):
    assert {problem for body in said.bodies for problem in reply_problems(body)} - NOT_YET_LISTED == set()


def test_every_parameter_that_the_simulator_takes_is_one_of_stripes():
    for name, route in routes.ROUTES.items():
        method, path = name.split()
        taken = {parameter.partition("[")[0] for parameter in route.parameters}

        assert taken - set(fields(params_type(method, path))) == set(), name


def test_every_reporting_category_is_one_of_stripes(said):
    used = {each["reporting_category"] for each in objects_in(said.bodies) if each["object"] == "balance_transaction"}

    assert used - listed(ReportRunCreateParamsParameters, "reporting_category") == set()


def test_objects_have_the_fields_and_types_of_stripes_examples(said):
    if not FIXTURES.exists():
        pytest.skip("Stripe's object fixtures are not here")
    examples = json.loads(FIXTURES.read_text())
    ours = [each for each in objects_in(said.bodies) if each["object"] in examples]

    assert {each["object"] for each in ours} == set(examples)
    assert {
        problem for each in ours for problem in differences(each, examples[each["object"]], each["object"])
    } == set()


def differences(ours, example, where):
    """Examples leave out much of what is nested, so only the top level can show an unknown field."""
    for name, value in ours.items():
        theirs, path = example.get(name), f"{where}.{name}"
        if name not in example and "object" in ours and path not in ONLY_AFTER_A_FAILURE:
            yield f"{path} is not in the example"
        elif value is None or theirs is None or (isinstance(value, dict) and "object" in value):
            continue
        elif type(value) is not type(theirs):
            yield f"{path} is {type(value).__name__}"
        elif isinstance(value, dict):
            yield from differences(value, theirs, path)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"amount_recieved": 1}, "payment_intent.amount_recieved is unknown"),
        ({"status": "failed"}, "payment_intent.status cannot be 'failed'"),
        ({"amount": "2000"}, "payment_intent.amount cannot be '2000'"),
        ({"livemode": None}, "payment_intent.livemode cannot be None"),
        ({"next_action": {}}, "payment_intent.next_action.type is missing"),
    ],
)
def test_the_check_finds_each_kind_of_mistake(api, control, change, problem):
    assert reply_problems(control.intent(pay(api).id) | change) == [problem]
