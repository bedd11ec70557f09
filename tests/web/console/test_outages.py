"""Pausing a provider, and catching a merchant's endpoint up."""

import pytest

from app.events import deliveries, posting, resending
from app.merchants import provider_accounts
from tests.web.console.browsing import LONG, failed_delivery, logged_in, words_of
from tests.world import in_parallel

URL = f"https://shop.example/hooks/{'x' * 150}"


@pytest.fixture
def receiver(monkeypatch):
    """A merchant's endpoint that answers with `status`."""

    class Receiver:
        status, accepted = 503, 0

    def post(*_):
        Receiver.accepted += Receiver.status == 200
        return posting.Answer(Receiver.status)

    monkeypatch.setattr(posting, "post", post)
    return Receiver


def test_a_provider_is_paused_and_resumed_and_a_waiting_payment_says_why(screen, world, shop):
    screen.open("/providers")
    assert "No charge, capture, cancellation or refund is sent" in screen.click("Pause", "link")
    screen.fill("Reason", LONG)
    assert screen.click_twice("Confirm").startswith("Paused stripe for Shop.")
    payment_id = shop.pay()["id"]
    assert f"calls to stripe are paused. ada: {LONG}" in screen.open(f"/payments/{payment_id}")
    assert shop.calls() == []

    screen.click("calls to stripe", "link")
    assert "sent within seconds: 1." in screen.click("Resume", "link")
    screen.fill("Reason", "It is back.")
    assert "Running" in screen.click_twice("Confirm")

    world.settle()
    assert shop.moved() == [1999]
    logged = world.sql("SELECT operator, action, reason FROM operator_actions WHERE subject LIKE 'prov%' ORDER BY id")
    assert logged == [("ada", "pause", LONG), ("ada", "resume", "It is back.")]


def test_a_pause_that_the_operator_has_not_seen_is_neither_replaced_nor_lifted(world, shop):
    ada, path = logged_in(world), f"/providers/{shop.account.id}"
    with world.engine.begin() as conn:
        provider_accounts.pause(conn, shop.account.id, "The audit failed.")

    paused, resumed = ada.post(f"{path}/pause", reason="Mine."), ada.post(f"{path}/resume", reason="Mine.", seen="bob")

    assert "paused already. The audit failed." in words_of(paused)
    assert "paused again, for another reason" in words_of(resumed)
    assert all(">Mine.</textarea>" in reply.text for reply in (paused, resumed))
    assert world.sql("SELECT paused_reason FROM provider_accounts") == [("The audit failed.",)]


def test_an_outage_shows_as_failed_until_everything_is_sent_again(screen, world, shop, receiver):
    shop.ok("/v1/webhook_endpoints", {"url": URL, "events": ["payment.captured"]})
    shop.pay()
    assert "HTTP 503 Attempt 1 Retrying" in screen.open("/webhooks?status=failed")
    receiver.status = 410
    shop.pay()
    receiver.status = 200

    assert "Resend" not in screen.open("/webhooks?status=failed")
    assert "can then be resent: 2." in screen.click("Switch it back on", "link")
    screen.fill("Reason", "Their deploy is mended.")
    screen.click_twice("Confirm")
    assert f"Sent again now to {URL}: 2." in screen.click("Resend all failed", "link")
    screen.fill("Reason", "Their deploy is mended.")
    screen.click_twice("Confirm")
    world.work()

    assert "No failed deliveries" in screen.open("/webhooks?status=failed")
    assert receiver.accepted == 2
    assert "Resent" in screen.open("/webhooks")
    screen.click("payment.captured", "link")


def test_two_people_who_resend_all_at_once_send_each_once(world, shop):
    shop.pay()
    failed = [failed_delivery(shop) for _ in range(3)]
    people = [logged_in(world, name, "support") for name in ("sam", "sue")]

    replies = in_parallel(2, lambda number: people[number].post("/webhooks/resend", reason="It is back."))

    assert sorted(reply.status_code for reply in replies) == [303, 409]
    assert world.count("webhook_deliveries", "status = 'pending'") == 3
    with world.engine.connect() as conn:
        assert all(deliveries.get(conn, each).resent_as for each in failed)
        assert resending.count_failing(conn) == {}
