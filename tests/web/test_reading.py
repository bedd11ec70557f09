"""Lists, `wait`, and the logs that a payment leaves."""

import json
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from app.logs import configure_logging
from app.web import shares
from app.web.api import common
from tests.module_world import one_world_per_module  # noqa: F401


def ids(response):
    return [payment["id"] for payment in response.json["data"]]


def test_a_payment_shows_what_it_was_created_with(shop):
    given = {
        "reference": "'; --",
        "description": "<b>café</b> 😀",
        "metadata": {"%s": ":x"},
        "customer": "cus_1",
    }

    payment = shop.payment(shop.start_payment(currency="eur", **given))

    assert payment | given == payment
    assert (payment["currency"], payment["state"], payment["status"]) == ("EUR", "created", "pending")
    assert payment["created_at"].endswith("Z")


def test_pages_neither_skip_nor_repeat_while_payments_arrive(shop):
    made = [shop.start_payment() for _ in range(4)]
    shop.world.sql("UPDATE payments SET created_at = now() WHERE merchant_id = :id", id=shop.id)

    first = shop.get("/v1/payments", limit=2)
    shop.start_payment()
    second = shop.get("/v1/payments", limit=2, cursor=first.json["next_cursor"])

    assert ids(first) + ids(second) == sorted(made, reverse=True)
    assert second.json["next_cursor"] is None


def test_filters_narrow_the_list(shop):
    old = shop.pay(reference="order-1")
    new = shop.payment(shop.start_payment(reference="order-2", customer="cus_2"))

    for query, expected in [
        ({}, [new, old]),
        ({"state": "captured"}, [old]),
        ({"reference": "order-2"}, [new]),
        ({"reference": "order-%"}, []),
        ({"customer": "cus_2"}, [new]),
        ({"customer": "cus_2", "state": "captured"}, []),
        ({"created_from": new["created_at"]}, [new]),
        ({"created_to": new["created_at"]}, [old]),
        ({"created_to": new["created_at"].replace("Z", "-01:00")}, [new, old]),
    ]:
        assert shop.get("/v1/payments", **query).json["data"] == expected, query


@pytest.fixture
def clock(monkeypatch):
    """Time passes only when a waiter sleeps, and then `meanwhile` runs."""
    clock = SimpleNamespace(now=0.0, meanwhile=lambda: None, monotonic=lambda: clock.now)

    def sleep(seconds):
        clock.now += seconds
        clock.meanwhile()

    monkeypatch.setattr(shares.Waiters, "seat", lambda *_: nullcontext(SimpleNamespace(wait=sleep)))
    monkeypatch.setattr(common, "time", clock)
    return clock


def test_wait_ends_at_its_deadline_and_holds_no_connection(shop, clock):
    in_use = set()
    clock.meanwhile = lambda: in_use.add(shop.world.engine.pool.checkedout())

    payment = shop.get(f"/v1/payments/{shop.start_payment()}", wait=2).json

    assert (payment["status"], clock.now, in_use) == ("pending", pytest.approx(2), {0})


def test_wait_ends_with_the_payment_and_then_with_its_last_operation(shop, clock):
    clock.meanwhile = shop.world.work
    url = f"/v1/payments/{shop.start_payment(capture='manual')}"

    assert shop.get(url, wait=25).json["status"] == "authorised"
    shop.ok(f"{url}/capture")
    assert shop.get(url, wait=25).json["status"] == "captured"
    assert clock.now < 1


def test_wait_holds_a_refund_and_a_set_up_until_they_are_decided(shop, clock):
    refund = shop.ok(f"/v1/payments/{shop.pay()['id']}/refunds")
    clock.meanwhile = shop.world.work
    assert shop.get(f"/v1/refunds/{refund['id']}", wait=25).json["status"] == "succeeded"

    setup = shop.ok("/v1/setups", {"customer_id": shop.add_customer(), **shop.form()})
    assert shop.get(f"/v1/setups/{setup['id']}", wait=25).json["status"] == "succeeded"
    assert clock.now < 1


def test_web_and_worker_logs_carry_the_request_and_payment_ids(shop, capsys):
    shop.world.work()
    configure_logging()
    capsys.readouterr()
    body = {"amount": 500, "currency": "USD", "payment_method": "pm_card_visa", "capture": "manual"}

    def post(url, request_id, body):
        response = shop.request("POST", url, {"Idempotency-Key": request_id, "X-Request-Id": request_id}, json=body)
        shop.world.work()
        return response.json["id"]

    payment_id = post("/v1/payments", "checkout-1", body)
    post(f"/v1/payments/{payment_id}/capture", "shipping-1", {})

    logged = capsys.readouterr().err
    assert {
        (line["event"], line["request_id"], line.get("payment_id")) for line in map(json.loads, logged.splitlines())
    } >= {
        (event, request_id, payment_id)
        for event in ("request", "provider_called")
        for request_id in ("checkout-1", "shipping-1")
    }
    assert shop.api_key not in logged
