"""`providers certify`, over HTTP, against the simulator."""

import json
import socket
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest
from werkzeug.serving import make_server

from app.merchants import provider_accounts
from app.providers import ADAPTERS
from app.providers.certifying import Scenario
from app.providers.contract import Adapter
from app.providers.facts import RefundFact
from payonce.certify import comparing, flows, shoppers
from payonce.certify.session import Session
from payonce.sandbox.ports import HOST
from payonce.sandbox.simulator import cards
from tests.module_world import one_world_per_module  # noqa: F401

FLOWS = {
    *("success", "decline", "repeated_request", "hold", "partial_capture", "cancel", "challenge", "refund"),
    *("late_refund_failure", "dispute", "webhook", "provider_record", "settlement"),
    *("hosted_page", "saved_method", "erasure"),
}


@pytest.fixture(scope="module")
def url(world):
    server = make_server(HOST, 0, world.app, threaded=True)
    thread = threading.Thread(target=server.serve_forever)
    thread.start()
    yield f"http://{HOST}:{server.port}"
    server.shutdown()
    thread.join()


@contextmanager
def working(world):
    stop = threading.Event()

    def work():
        while not stop.wait(0.02):
            world.work()

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.fixture
def open_shop(world, url):
    def open_shop(kind="stripe"):
        shop = world.add_shop(kind=kind)
        shop.provider.webhooks(url + shop.account.webhook_path, shop.webhook_secret)
        return shop

    return open_shop


@pytest.fixture
def certify(world, url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def certify(shop, *options):
        result = world.cli("providers", "certify", shop.account.id, *options, "--json", PAYONCE_URL=url)
        result.checks = {check["name"]: check for check in result.json["checks"]} if result.json else {}
        result.failed, result.skipped = (
            {name for name, check in result.checks.items() if check["result"] == wanted}
            for wanted in ("failed", "skipped")
        )
        assert world.count("api_keys", f"merchant_id = '{shop.id}' AND revoked_at IS NULL") == 1
        return result

    return certify


def keep_tokens(monkeypatch, kind, *scenarios, **changes):
    """As at a provider that lacks the others."""
    whole = ADAPTERS[kind].certify_plan

    def fewer(credentials):
        plan = whole(credentials)
        return replace(plan, tokens={each: plan.tokens[each] for each in scenarios}, **changes)

    monkeypatch.setattr(ADAPTERS[kind], "certify_plan", staticmethod(fewer))


def give_up_soon(monkeypatch, awaited):
    """Only on what the test keeps from coming, so that a slow machine fails nothing else."""
    tries = Session.tries
    monkeypatch.setattr(
        Session, "tries", lambda session, what, seconds=None: tries(session, what, 0.3 if awaited in what else seconds)
    )


def states(shop):
    return sorted(payment["state"] for payment in shop.get("/v1/payments", limit=100).json["data"])


@pytest.mark.parametrize(
    ("kind", "skipped", "challenges"), [("stripe", set(), 0), ("adyen", {"settlement", "hosted_page", "erasure"}, 1)]
)
def test_a_sandbox_account_passes_and_its_transcript_holds_no_secret(
    world, open_shop, certify, tmp_path, monkeypatch, kind, skipped, challenges
):
    shop, actions, read = open_shop(kind), [], Session.payment

    def read_and_keep_the_challenge(session, payment_id):
        payment = read(session, payment_id)
        actions.append(payment["next_action"])
        return payment

    monkeypatch.setattr(Session, "payment", read_and_keep_the_challenge)

    with working(world):
        result = certify(shop)

    assert (result.exit_code, result.json["ok"], result.failed, result.skipped) == (0, True, set(), skipped), (
        result.json
    )
    assert set(result.checks) >= FLOWS
    assert all(f" {name}\n" in result.stderr for name in FLOWS)
    assert sorted(shop.moved()) == [-2000, -2000, -1000, 1000, *[2000] * 7]
    shop.assert_books_agree()
    assert (states(shop).count("authorised"), states(shop).count("requires_action")) == (0, challenges)
    (case,) = shop.get("/v1/cases").json["data"]
    assert (case["kind"], case["status"], "on purpose" in case["reason"]) == ("refund_failed", "closed", True)
    assert [each["id"] for each in result.json["cases"]] == [case["id"]]

    (path,) = tmp_path.iterdir()
    assert json.loads(path.read_text())["checks"] == result.json["checks"]
    opens_the_challenge = {action[name] for action in actions if action for name in ("url", "client_secret")} - {None}
    assert opens_the_challenge
    for secret in (shop.provider.api_key, shop.webhook_secret, "payonce_sk_", "postgresql:", *opens_the_challenge):
        assert secret not in path.read_text() + result.output


def test_a_paypal_account_passes_all_that_needs_no_buyer(world, open_shop, certify, tmp_path):
    shop = open_shop("paypal")

    with working(world):
        result = certify(shop)

    assert (result.exit_code, result.failed) == (0, set()), result.json
    assert result.skipped == {"challenge", "dispute", "erasure", "late_refund_failure"}
    assert sorted(shop.moved()) == [-1000, 1000, 2000, 2000, 2000]
    shop.assert_books_agree()
    (path,) = tmp_path.iterdir()
    for secret in (shop.provider.api_key, shop.provider.api_key.encode().hex(), shop.webhook_secret):
        assert secret not in path.read_text() + result.output


def test_a_provider_that_approves_the_decline_token_fails(world, open_shop, certify, monkeypatch):
    shop = open_shop()
    keep_tokens(monkeypatch, "stripe", Scenario.SUCCESS, Scenario.DECLINE)
    monkeypatch.setitem(cards.CARDS, "pm_card_chargeDeclined", cards.Card())

    with working(world):
        result = certify(shop)

    assert (result.exit_code, result.json["ok"], result.failed) == (1, False, {"decline"})
    assert "is captured, and should be failed" in result.checks["decline"]["detail"]
    assert result.skipped == {"challenge", "late_refund_failure", "dispute"}
    assert "--token dispute=TOKEN" in result.checks["dispute"]["detail"]


@pytest.mark.parametrize(("kind", "live_key"), [("stripe", "sk_live_123"), ("adyen", "AQE123")])
def test_a_live_account_is_refused_before_any_call(world, open_shop, certify, tmp_path, monkeypatch, kind, live_key):
    shop, calls = open_shop(kind), []
    shop.change_account(api_key=live_key)
    # The simulator records nothing for a key that it does not know, so watch its door too.
    route = world.simulator._server.route
    monkeypatch.setattr(world.simulator._server, "route", lambda request: calls.append(request) or route(request))

    with working(world):
        result = certify(shop)

    assert (result.exit_code, "may be live" in result.stderr, live_key in result.output) == (2, True, False)
    assert (calls, states(shop), list(tmp_path.iterdir())) == ([], [], [])
    assert shop.calls() == []


def test_an_adapter_with_no_test_mode_is_refused(open_shop, certify, monkeypatch):
    monkeypatch.setattr(ADAPTERS["stripe"], "certify_plan", Adapter.certify_plan)

    result = certify(open_shop())

    assert (result.exit_code, "cannot be certified" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--token", "pm_card_visa"), "WHAT=TOKEN"),
        (("--token", "success=4242424242424242"), "payment_method"),
        (("--currency", "XYZ"), "currency"),
        (("--url", "127.0.0.1:8000"), "PAYONCE_URL"),
        (("--transcript", "no/such/folder.json"), "Cannot write"),
    ],
)
def test_bad_input_is_refused_before_any_call(open_shop, certify, options, complaint):
    shop = open_shop()

    result = certify(shop, *options)

    assert (result.exit_code, complaint in result.stderr, "4242" in result.output) == (2, True, False), result.stderr
    assert shop.calls() == []


def test_a_run_with_no_token_skips_every_flow_and_certifies_nothing(open_shop, certify, monkeypatch):
    shop = open_shop("adyen")
    keep_tokens(monkeypatch, "adyen", customer=None)

    result, without_customer = certify(shop), certify(shop, "--token", "success=8415718415172200")

    assert (result.exit_code, result.json["ok"], result.failed) == (1, False, set())
    assert result.skipped >= FLOWS
    assert "--token success=TOKEN" in result.checks["success"]["detail"]
    assert (without_customer.exit_code, "--customer" in without_customer.stderr) == (2, True)


def test_each_fault_of_the_set_up_is_named_with_its_mend_and_nothing_is_paid(world, open_shop, certify):
    shop = open_shop()
    shop.provider.inject("lookup", "401")
    with world.engine.begin() as conn:
        provider_accounts.pause(conn, shop.account.id, "a test")

    with socket.socket() as not_listening:
        not_listening.bind((HOST, 0))
        result = certify(shop, "--url", f"http://{HOST}:{not_listening.getsockname()[1]}")

    mends = {"account": "providers resume", "credentials": "providers update", "api": "payonce web"}
    assert (result.exit_code, result.failed) == (1, set(mends))
    assert all(mend in result.checks[name]["detail"] for name, mend in mends.items())
    assert result.skipped >= FLOWS
    assert states(shop) == []


def test_with_no_worker_the_one_payment_is_taken_back_and_a_second_run_works(world, open_shop, certify, monkeypatch):
    shop = open_shop()
    keep_tokens(monkeypatch, "stripe", Scenario.SUCCESS)

    with monkeypatch.context() as patch:
        give_up_soon(patch, "a worker")
        result = certify(shop)
    world.work()

    assert (result.exit_code, result.failed, states(shop), shop.moved()) == (1, {"worker"}, ["cancelled"], [])
    assert "payonce worker" in result.checks["worker"]["detail"]
    assert result.skipped >= FLOWS
    with working(world):
        assert certify(shop).exit_code == 0


def test_without_webhooks_nothing_that_needs_one_is_started(world, open_shop, certify, monkeypatch):
    shop = open_shop("adyen")
    shop.change_account(webhook_secret="ab" * 32, forget_old_webhook_secret=True)
    give_up_soon(monkeypatch, "a webhook")

    with working(world):
        result = certify(shop)

    assert result.failed == {"webhook"}
    assert "the secret is wrong" in result.checks["webhook"]["detail"]
    assert result.skipped >= {"hold", "partial_capture", "cancel", "refund", "dispute", "provider_record"}
    assert states(shop) == ["captured", "captured", "captured", "failed"]


def test_a_providers_refusal_comes_with_the_adapters_advice(world, open_shop, certify):
    with working(world):
        result = certify(open_shop("adyen"), "--token", "success=unknown")

    assert result.failed == {"success"}
    assert "Check --customer" in result.checks["success"]["detail"]


def test_a_hold_left_by_a_failed_check_is_cancelled_and_books_that_differ_are_found(
    world, open_shop, certify, monkeypatch
):
    shop = open_shop()
    # With no webhook secret, nothing tells Payonce of a refund made at the provider.
    shop.provider.webhooks(None, shop.webhook_secret, hold=True)
    monkeypatch.setattr(provider_accounts.Keyring, "webhook_secrets", lambda *_: [])
    keep_tokens(monkeypatch, "stripe", Scenario.SUCCESS)

    def partial_capture(session):
        """Leave the hold alone, and have money move behind Payonce's back."""
        paid = session.payment(session.payments["success"])
        shop.provider.dashboard_refund(paid["provider_reference"], 300)
        raise flows.Failed("On purpose.")

    monkeypatch.setattr(flows, "partial_capture", partial_capture)
    give_up_soon(monkeypatch, "settlement lines")

    with working(world):
        result = certify(shop)

    assert result.failed == {"webhook_secret", "partial_capture", "settlement"}
    assert "lines come to 17.00 USD, and its journals to 20.00 USD" in result.checks["settlement"]["detail"]
    assert "authorised" not in states(shop)
    assert "Cancelled pay_" in result.checks["clean_up"]["detail"]


def test_an_interrupted_run_cancels_the_hold_that_was_on_its_way(world, open_shop, certify, monkeypatch, tmp_path):
    shop = open_shop()
    keep_tokens(monkeypatch, "stripe", Scenario.SUCCESS)
    in_flight, cleaning, read = threading.Event(), threading.Event(), Session.payment

    def hold(session):
        world.once("before_call", "confirm", lambda: (in_flight.set(), cleaning.wait(30)))
        session.pay("hold", capture="manual")
        in_flight.wait(30)
        raise KeyboardInterrupt

    def read_and_let_it_through(session, payment_id):
        payment = read(session, payment_id)
        if payment["capture"] == "manual":
            cleaning.set()
        return payment

    def not_run(session):
        raise flows.Skipped("Not in this test.")

    monkeypatch.setattr(flows, "hold", hold)
    monkeypatch.setattr(Session, "payment", read_and_let_it_through)
    for name in ("repeated_request", "cancel", "refund"):
        monkeypatch.setattr(flows, name, not_run)
    for name in ("hosted_page", "saved_method"):
        monkeypatch.setattr(shoppers, name, not_run)

    with working(world):
        result = certify(shop)

    assert (result.exit_code, states(shop), shop.moved()) == (1, ["cancelled", "captured"], [2000])
    assert len(shop.calls("cancel")) == 1
    (path,) = tmp_path.iterdir()
    assert {"success", "clean_up"} <= {check["name"] for check in json.loads(path.read_text())["checks"]}


def test_a_refund_that_the_webhooks_do_not_bear_out_is_found(world, open_shop, certify, monkeypatch):
    shop = open_shop("adyen")
    keep_tokens(monkeypatch, "adyen", Scenario.SUCCESS)
    heard = comparing._heard
    monkeypatch.setattr(
        comparing, "_heard", lambda *args: [fact for fact in heard(*args) if not isinstance(fact, RefundFact)]
    )
    give_up_soon(monkeypatch, "signed webhooks")

    with working(world):
        result = certify(shop)

    assert result.failed == {"provider_record"}
    assert "we have it paid (captures 20.00 USD, refunds -10.00 USD)" in result.checks["provider_record"]["detail"]
