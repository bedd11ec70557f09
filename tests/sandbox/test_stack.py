"""Outages of real processes, judged by the provider's own record."""

import signal

import pytest

from payonce.sandbox.comparison import charged
from payonce.sandbox.stack import Stack

# The timeout outlasts the sandbox's slow reply, so that a worker can see that call through.
SETTINGS = {"PAYONCE_LEASE_SECONDS": "10", "PAYONCE_PROVIDER_TIMEOUT_SECONDS": "5"}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack"), settings=SETTINGS, webhooks=False, durable=False) as stack:
        yield stack


def test_intake_outlasts_redis_the_relay_and_the_workers(stack):
    for name in ("redis", "relay", "worker"):
        stack.supervisor.kill(name)

    amounts = {}
    for amount in range(1000, 1020):
        body = {"amount": amount, "currency": "USD", "payment_method": "pm_card_visa"}
        response = stack.client.post("/v1/payments", body, key=f"outage-{amount}")
        assert response.status_code == 202
        amounts[response.json()["id"]] = amount
    assert not any(charged(stack.provider.movements(), payment_id) for payment_id in amounts)

    stack.servers.start_redis()
    stack.supervisor.start("relay")
    stack.supervisor.start("worker")
    for payment_id, amount in amounts.items():
        assert stack.client.outcome(payment_id)["state"] == "captured"
        assert charged(stack.provider.movements(), payment_id) == [amount]
    assert stack.call("audit", "--json")["ok"]


def test_a_worker_told_to_stop_finishes_its_call(stack):
    payment_id = stack.client.pay(700, "pm_sandbox_slowReply", key="graceful")
    stack.supervisor.wait_until(lambda: charged(stack.provider.movements(), payment_id), "the charge")
    assert stack.client.get(f"/v1/payments/{payment_id}")["status"] == "pending"

    stack.supervisor.signal("worker", signal.SIGTERM)
    assert stack.supervisor.wait("worker", timeout_seconds=20) == 0

    # No worker is running and no webhook is sent, so only that call can have brought the news.
    assert stack.client.get(f"/v1/payments/{payment_id}")["state"] == "captured"
    assert charged(stack.provider.movements(), payment_id) == [700]
    stack.supervisor.start("worker")


def test_running_processes_recover_when_both_servers_restart(stack):
    stack.client.outcome(stack.client.pay(800, "pm_card_visa", key="before-restart"))
    stack.supervisor.restart("postgres")
    stack.supervisor.restart("redis")
    body = {"amount": 900, "currency": "USD", "payment_method": "pm_card_visa"}
    stack.supervisor.wait_until(lambda: stack.client.post("/v1/payments", body, "after-restart").ok, "intake")

    payment_id = stack.client.pay(900, "pm_card_visa", key="after-restart")
    assert stack.client.outcome(payment_id)["state"] == "captured"
    assert charged(stack.provider.movements(), payment_id) == [900]
    stack.supervisor.check()
