"""Idempotency keys, faults and restarts in the simulator, driven through Stripe's own SDK."""

import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests
import stripe

from payonce.sandbox.simulator import Control, ControlError, Simulator
from tests.sandbox.stripe_calls import moved, pay


def connect(url):
    return stripe.StripeClient("sk_test_1", base_addresses={"api": url}).v1, Control(url, "sk_test_1")


def wait_until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_replay_is_the_first_reply_and_not_the_present_state(api, control):
    first = pay(api, key="k", capture_method="manual")
    api.payment_intents.capture(first.id)

    replay = pay(api, key="k", capture_method="manual")

    assert replay.last_response.body == first.last_response.body
    assert replay.last_response.headers["Idempotent-Replayed"] == "true"
    assert "Idempotent-Replayed" not in first.last_response.headers


def test_decline_is_replayed(api):
    with pytest.raises(stripe.CardError):
        pay(api, "pm_card_chargeDeclined", key="k")
    with pytest.raises(stripe.CardError) as replay:
        pay(api, "pm_card_chargeDeclined", key="k")

    assert replay.value.headers["Idempotent-Replayed"] == "true"


def test_key_cannot_be_used_for_another_request(api):
    pay(api, key="k")

    with pytest.raises(stripe.IdempotencyError):
        pay(api, key="k", amount=2001)


def test_forgotten_key_charges_again(api, control):
    first = pay(api, key="k")
    control.advance(23 * 3600)
    assert pay(api, key="k").id == first.id

    control.advance(3600)
    pay(api, key="k")
    control.forget_keys()
    pay(api, key="k")

    assert len(moved(control)) == 3


def test_slow_reply_takes_the_money_at_once_and_holds_its_key():
    with ThreadPoolExecutor() as pool, Simulator() as simulator:
        api, control = connect(simulator.url)
        first = pool.submit(pay, api, "pm_sandbox_slowReply", key="k")
        wait_until(control.movements)

        with pytest.raises(stripe.APIError) as caught:
            pay(api, "pm_sandbox_slowReply", key="k")

        assert (caught.value.http_status, caught.value.error.code) == (409, "idempotency_key_in_use")
        assert not first.done()


def test_racing_copies_of_a_request_charge_once(api, control):
    start = threading.Barrier(8)

    def race(_):
        start.wait()
        with suppress(stripe.APIError):
            pay(api, key="k")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(race, range(8)))

    assert moved(control) == [("capture", 2000)]


@pytest.mark.parametrize(
    ("fault", "status", "charges"),
    [
        ("lost_request", None, 0),
        ("lost_reply", None, 1),
        ("401", 401, 0),
        ("429", 429, 0),
        ("503", 503, 0),
        ("502_before", 502, 0),
        ("502_after", 502, 1),
        ("garbage", 200, 1),
    ],
)
def test_retry_after_a_fault_ends_in_one_charge(api, control, fault, status, charges):
    control.inject("create", fault)

    with pytest.raises(stripe.StripeError) as caught:
        pay(api, key="k")

    assert (caught.value.http_status, len(moved(control))) == (status, charges)
    assert pay(api, key="k").status == "succeeded"
    assert (len(moved(control)), control.fault_count()) == (1, 1)


@pytest.mark.parametrize(("fault", "charges"), [("500_before", 0), ("500_after", 1)])
def test_500_is_replayed_whatever_happened_behind_it(api, control, fault, charges):
    control.inject("create", fault)
    with pytest.raises(stripe.APIError):
        pay(api, key="k")

    with pytest.raises(stripe.APIError) as replay:
        pay(api, key="k")

    assert (replay.value.http_status, replay.value.headers["Stripe-Should-Retry"]) == (500, "false")
    assert len(moved(control)) == charges


def test_500_during_a_replay_keeps_the_first_result(api, control):
    first = pay(api, key="k")
    control.inject("create", "500_after")
    with pytest.raises(stripe.APIError):
        pay(api, key="k")

    assert pay(api, key="k").id == first.id


def test_lost_reply_token_loses_only_the_first_confirm(api, control):
    intent = pay(api, "pm_sandbox_lostReply", confirm=False, return_url=None)
    confirm = (intent.id, {"off_session": True}, {"idempotency_key": "k"})

    with pytest.raises(stripe.APIConnectionError):
        api.payment_intents.confirm(*confirm)

    assert api.payment_intents.retrieve(intent.id).status == "succeeded"
    assert api.payment_intents.confirm(*confirm).status == "succeeded"
    assert moved(control) == [("capture", 2000)]
    calls = control.calls()
    assert [call.action for call in calls] == ["create", "confirm", "lookup", "confirm"]
    assert (calls[1].idempotency_key, calls[1].body) == ("k", "off_session=true")


def test_fault_spares_other_actions_and_can_last_until_cleared(api, control):
    control.inject("lookup", "429", times=None)
    pay(api)
    for _ in range(3):
        with pytest.raises(stripe.RateLimitError):
            api.balance.retrieve()

    control.clear_faults()

    assert api.balance.retrieve().object == "balance"


def test_latency_and_slow_add_up(api, control):
    control.latency(0.05)
    control.inject("*", "slow", seconds=0.05)
    started = time.monotonic()

    api.balance.retrieve()

    assert time.monotonic() - started >= 0.1


def test_same_seed_gives_the_same_faults(control):
    def statuses(seed):
        control.fault_rates(seed, {"429": 0.3, "503": 0.3})
        headers = {"Authorization": f"Bearer {control.api_key}"}
        return [requests.get(f"{control.url}/v1/balance", headers=headers).status_code for _ in range(20)]

    first = statuses(1)

    assert set(first) == {200, 429, 503}
    assert statuses(1) == first != statuses(2)


def test_tampering_changes_one_reply_and_not_the_intent(api, control):
    control.tamper("create", status="levitating", amount_received=1)

    intent = pay(api)

    assert (intent.status, intent.amount_received) == ("levitating", 1)
    assert control.intent(intent.id)["amount_received"] == 2000
    assert pay(api).status == "succeeded"


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("inject", ("confirm", "gremlins")),
        ("inject", ("charge", "429")),
        ("inject", ("confirm", "429", 0)),
        ("fault_rates", (1, {"429": 0.6, "503": 0.6})),
        ("latency", ("long",)),
        ("advance", ("long",)),
        ("intent", ("pi_nope",)),
    ],
)
def test_mistaken_command_is_refused(control, command, arguments):
    with pytest.raises(ControlError):
        getattr(control, command)(*arguments)


def test_hooks_run_on_either_side_of_the_effect_with_no_lock_held(simulator, api, control, monkeypatch):
    seen = []
    for hook in ("before_call", "after_call"):
        monkeypatch.setattr(simulator, hook, lambda call: seen.append((call.action, len(moved(control)))))

    pay(api)

    assert seen == [("create", 0), ("create", 1)]


def test_stopping_drops_open_connections_and_starting_again_keeps_the_state():
    with Simulator() as simulator:
        api, _ = connect(simulator.url)
        intent = pay(api)

        simulator.stop()
        with pytest.raises(stripe.APIConnectionError):
            api.payment_intents.retrieve(intent.id)
        simulator.start()

        assert api.payment_intents.retrieve(intent.id).status == "succeeded"


@contextmanager
def simulator_process(state_file):
    command = [sys.executable, "-m", "payonce.sandbox.simulator", "--state-file", state_file]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stderr.readline().split()[-1]
        finally:
            process.kill()


def test_state_file_survives_a_kill(tmp_path):
    with simulator_process(tmp_path / "state") as (_, url):
        api, control = connect(url)
        control.webhooks(None, "whsec_1", hold=True)
        pay(api, key="forgotten")
        control.forget_keys()
        intent = pay(api, "pm_card_refundFail", key="k")
        refund = api.refunds.create({"payment_intent": intent.id})
        before = control.movements()

    with simulator_process(tmp_path / "state") as (process, url):
        api, control = connect(url)
        wait_until(lambda: api.refunds.retrieve(refund.id).status == "failed")

        assert control.movements()[:3] == before[:3]
        assert pay(api, "pm_card_refundFail", key="k").id == intent.id
        assert [each.id for each in api.refunds.list({"payment_intent": intent.id})] == [refund.id]
        assert pay(api, key="forgotten").id != before[0].reference
        assert "payment_intent.succeeded" in [webhook.type for webhook in control.held_webhooks()]
        assert requests.get(f"{url}/_sandbox/health").status_code == 200
        process.send_signal(signal.SIGTERM)
        assert process.wait(10) == 0
