"""A payment moves to its next account when the first cannot be reached, and never when that might have the money."""

import socket
from dataclasses import replace

import fakeredis
import pytest

import outbox
from app.providers import ADAPTERS
from app.providers.contract import Kind
from tests.web.console.browsing import logged_in, words_of
from tests.world import HOSTED
from workers.throttle import RedisThrottle

KINDS = list(ADAPTERS)
PAGE_KINDS = [kind for kind in KINDS if Kind.PAGE in ADAPTERS[kind].also_does]


@pytest.fixture
def deaf_url():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{deaf.getsockname()[1]}"


@pytest.fixture
def second(shop):
    return shop.with_another_account("second", "adyen")


def at(*shops):
    return [{"provider": each.account.name, "payment_method": "pm_card_visa", "customer": "cus_1"} for each in shops]


def with_real_throttle(world, **settings):
    client = fakeredis.FakeRedis(server=fakeredis.FakeServer())
    world.configure(throttle=RedisThrottle(client, probe_cap_seconds=30), **settings)


def assert_paid_at(shop, payment_id, *others):
    payment = shop.payment(payment_id)
    assert (payment["state"], payment["provider"], shop.moved()) == ("captured", shop.account.id, [1999])
    assert [other.moved() for other in others] == [[] for _ in others]
    assert shop.world.open_cases() == []
    shop.assert_books_agree()


@pytest.mark.parametrize(("one", "other"), list(zip(KINDS, KINDS[1:] + KINDS[:1], strict=True)))
def test_a_payment_moves_and_is_refunded_where_it_was_paid(world, deaf_url, one, other):
    first = world.add_shop(kind=one)
    second = first.with_another_account("second", other)
    first.change_account(base_url=deaf_url)

    payment = first.pay(fallbacks=at(second))
    second.hear_webhooks()

    assert_paid_at(second, payment["id"], first)
    assert [each["provider"] for each in payment["fallbacks"]] == [second.account.id]
    [moved] = first.timeline(payment["id"], "fallback")
    assert (moved["from"], moved["to"]) == (first.account.id, second.account.id)
    assert f"{one} could not be reached" in moved["reason"]
    first.refund(payment["id"], amount=500)
    assert second.moved() == [1999, -500]


def test_the_console_says_why_it_moved(world, shop, second, deaf_url):
    shop.change_account(base_url=deaf_url)
    payment_id = shop.pay(fallbacks=at(second))["id"]

    page = words_of(logged_in(world, "sam").get(f"/payments/{payment_id}"))

    assert "stripe could not be reached and had not been asked for money, so the payment moved to second." in page


def test_accounts_are_tried_in_order_and_the_last_one_is_waited_for(world, shop, second, deaf_url):
    third = shop.with_another_account("third", "stripe")
    for each in (shop, second, third):
        each.change_account(base_url=deaf_url)
    payment = shop.pay(fallbacks=at(second, third))
    assert (payment["status"], payment["provider"]) == ("pending", third.account.id)

    for each in (shop, second, third):
        each.change_account(base_url=world.simulator.url)
    world.settle()

    assert_paid_at(third, payment["id"], shop, second)
    assert [each["to"] for each in shop.timeline(payment["id"], "fallback")] == [second.account.id, third.account.id]


def test_a_prepared_payment_moves_and_late_news_of_it_changes_nothing(world, shop, second, deaf_url):
    payment_id = shop.start_payment(fallbacks=at(second))
    world.once("after_call", "create", lambda: shop.change_account(base_url=deaf_url))
    world.work()
    shop.hear_webhooks()

    assert [call.action for call in shop.calls()] == ["create"]
    assert_paid_at(second, payment_id, shop)


@pytest.mark.parametrize("kind", PAGE_KINDS)
def test_a_page_moves_until_it_has_been_shown(world, shop, deaf_url, kind):
    other = shop.with_another_account("other", kind)
    shown = shop.pay(**HOSTED, fallbacks=[{"provider": "other"}])
    shop.change_account(base_url=deaf_url)

    moved = shop.pay(**HOSTED, fallbacks=[{"provider": "other"}])
    world.ask_again()

    assert shop.payment(shown["id"])["provider"] == shop.account.id
    other.provider.pay_on_page(moved["next_action"]["url"])
    other.hear_webhooks()
    assert_paid_at(other, moved["id"], shop)


@pytest.mark.parametrize("fault", ["lost_reply", "lost_request", "502_after", "503"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_charge_in_doubt_stays_even_when_its_account_then_goes_away(world, deaf_url, kind, fault):
    first = world.add_shop(kind=kind)
    second = first.with_another_account("second", "stripe")
    first.provider.inject("confirm", fault, times=None)
    first.provider.inject("lookup", "503", times=None)
    payment_id = first.pay(fallbacks=at(second))["id"]

    first.change_account(base_url=deaf_url)
    world.settle(rounds=2)

    assert (first.payment(payment_id)["state"], second.calls()) == ("unknown", [])


@pytest.mark.parametrize("trouble", ["401", "429", "503", "declined", "paused", "cancelled", "expired"])
def test_nothing_else_moves_a_payment(world, shop, second, deaf_url, trouble):
    token = "pm_card_chargeDeclined" if trouble == "declined" else "pm_card_visa"
    payment_id = shop.start_payment(payment_method=token, fallbacks=at(second), expires_at="2099-01-01T00:00:00Z")
    if trouble.isdigit():
        shop.provider.inject("*", trouble, times=None)
    elif trouble != "declined":
        shop.change_account(base_url=deaf_url)
    if trouble == "paused":
        world.cli("providers", "pause", shop.account.id)
    elif trouble == "cancelled":
        shop.ok(f"/v1/payments/{payment_id}/cancel")
    elif trouble == "expired":
        world.sql("UPDATE payments SET expires_at = now()")

    world.settle(rounds=2)

    assert (shop.payment(payment_id)["provider"], second.calls()) == (shop.account.id, [])


def test_in_an_outage_payments_move_without_a_call_and_past_those_that_cannot(world, shop, second, deaf_url):
    with_real_throttle(world, in_flight_per_provider=4)
    shop.change_account(base_url=deaf_url)
    for _ in range(10):
        shop.start_payment()
    movable = [shop.start_payment(fallbacks=at(second)) for _ in range(10)]

    for _ in range(10):
        world.sql("DELETE FROM outbox_lane_holds")
        world.work()

    assert {shop.payment(each)["state"] for each in movable} == {"captured"}
    assert any(shop.timeline(each, "attempt")[0]["outcome"] == "answered" for each in movable)
    assert second.moved() == [1999] * 10


def test_an_outage_of_lost_replies_moves_nothing(world, shop, second):
    with_real_throttle(world)
    shop.provider.inject("confirm", "lost_reply", times=None)
    shop.provider.inject("lookup", "lost_reply", times=None)
    for _ in range(10):
        shop.start_payment(fallbacks=at(second))

    world.settle(rounds=2)

    assert shop.moved() != []
    assert second.calls() == []


def test_a_worker_frozen_across_a_fallback_sends_nothing(world, shop, second, deaf_url):
    payment_id = shop.start_payment(fallbacks=at(second))
    [row_id] = world.relay()
    frozen = world.runner.takes(row_id)
    shop.change_account(base_url=deaf_url)
    world.settle()
    shop.change_account(base_url=world.simulator.url)

    with pytest.raises(outbox.LeaseLost):
        world.runner.dispatcher.run(frozen)

    assert shop.calls() == []
    assert_paid_at(second, payment_id, shop)


@pytest.mark.parametrize("kind", ["stripe", "adyen"])
def test_a_worker_frozen_after_committing_its_attempt(world, deaf_url, monkeypatch, kind):
    """If that attempt could take money, the payment stays. If not, it moves, and the worker wakes to send nothing."""
    first = world.add_shop(kind=kind)
    second = first.with_another_account("second", "stripe")
    payment_id, dispatcher = first.start_payment(fallbacks=at(second)), world.runner.dispatcher
    call = dispatcher._call

    def frozen(committed):
        monkeypatch.undo()
        first.change_account(base_url=deaf_url)
        world.settle(rounds=2)
        return call(replace(committed, renewed_at=committed.renewed_at - committed.lease.seconds - 1))

    monkeypatch.setattr(dispatcher, "_call", frozen)
    world.runner.run(*world.relay())

    assert first.calls() == []
    assert (first.payment(payment_id)["state"], second.moved()) == {
        "stripe": ("captured", [1999]),
        "adyen": ("unknown", []),
    }[kind]


def restore_to_before_the_fallback(world, shop, second, deaf_url):
    """A payment that was paid at its fallback, in a database that shows it as just accepted."""
    shop.change_account(base_url=deaf_url)
    paid = shop.pay(fallbacks=at(second))["id"]
    shop.change_account(base_url=world.simulator.url)
    tables = ("entries", "journals", "transitions", "operations", "payments")
    world.sql(
        f"""
        {"".join(f"ALTER TABLE {table} DISABLE TRIGGER USER;" for table in tables)}
        DELETE FROM attempts; DELETE FROM operations WHERE provider_id <> '{shop.account.id}';
        DELETE FROM entries; DELETE FROM unsealed_journals; DELETE FROM journals;
        DELETE FROM transitions WHERE version > 1;
        UPDATE operations SET status = 'queued', closed_at = NULL, failure = NULL, request = NULL;
        UPDATE payments SET state = 'created', version = 1, provider_id = '{shop.account.id}', amount_captured = 0,
                            provider_reference = NULL, charge_reference = NULL;
        {"".join(f"ALTER TABLE {table} ENABLE TRIGGER USER;" for table in tables)}
        """,
        as_owner=True,
    )
    return paid


@pytest.mark.parametrize("news", ["webhook", "report"])
@pytest.mark.parametrize("kind", ["stripe", "adyen"])
def test_money_at_another_of_its_accounts_goes_to_suspense_and_stops_it(world, shop, deaf_url, tmp_path, kind, news):
    second = shop.with_another_account("second", kind)
    payment_id = restore_to_before_the_fallback(world, shop, second, deaf_url)

    if news == "webhook":
        second.hear_webhooks()
    else:
        second.provider.payout()
        (path := tmp_path / "report.csv").write_text(second.provider.report())
        world.cli("settlements", "import", str(path), "--provider", second.account.id)
    world.ask_again()

    payment = shop.payment(payment_id)
    assert (payment["state"], payment["failure"]["advice"]) == ("failed", "do_not_retry")
    assert (shop.calls(), shop.balance("suspense"), shop.balance("psp_clearing:stripe")) == ([], 1999, 0)
    assert (world.open_cases(), world.audit().violations) == (["money_in_suspense"], [])


@pytest.mark.parametrize("news", ["webhook", "report"])
def test_money_at_paypal_after_a_restore_opens_a_case_for_its_payment(world, shop, deaf_url, news):
    second = shop.with_another_account("second", "paypal")
    second.provider.configure(report_lag=False)
    payment_id = restore_to_before_the_fallback(world, shop, second, deaf_url)

    if news == "webhook":
        second.hear_webhooks()
    else:
        world.cli("settlements", "pull", "--provider", second.account.id)
    world.ask_again()

    assert (shop.calls(), second.moved()) == ([], [1999])
    assert world.sql("SELECT DISTINCT payment_id FROM cases WHERE status = 'open'") == [(payment_id,)]


def test_a_report_adds_no_case_for_money_at_paypal_that_its_webhook_has_booked(world, shop, deaf_url):
    second = shop.with_another_account("second", "paypal")
    second.provider.configure(report_lag=False)
    restore_to_before_the_fallback(world, shop, second, deaf_url)
    second.hear_webhooks()

    world.cli("settlements", "pull", "--provider", second.account.id)

    assert world.open_cases() == ["money_in_suspense"]


def test_a_refund_at_that_other_account_empties_suspense(world, shop, second, deaf_url):
    restore_to_before_the_fallback(world, shop, second, deaf_url)
    second.provider.dashboard_refund(second.provider.movements()[0].payment_reference, 1999)

    second.hear_webhooks()

    assert (shop.balance("suspense"), world.open_cases()) == (0, [])
    second.assert_books_agree()


def test_two_names_for_one_account_at_the_provider_book_once(world, shop, deaf_url):
    twin = shop.with_another_account("twin", "stripe")
    twin.change_account(api_key=shop.provider.api_key, webhook_secret=shop.webhook_secret)
    payment_id = shop.start_payment(fallbacks=at(twin))
    world.once("after_call", "create", lambda: shop.change_account(base_url=deaf_url))
    world.work()

    for webhook in shop.provider.held_webhooks():
        for each in (shop, twin):
            each.deliver(webhook)
    world.work()

    assert (shop.payment(payment_id)["state"], shop.moved()) == ("captured", [1999])
    assert (shop.balance("psp_clearing:twin"), shop.balance("suspense"), world.open_cases()) == (1999, 0, [])


def test_a_saved_method_is_the_fallback_of_a_form(world, shop, second, deaf_url):
    customer_id = shop.add_customer(email="kim@example.com")
    saved = second.set_up(customer_id, provider="second", **second.form())["payment_method_id"]
    form = shop.form()
    shop.change_account(base_url=deaf_url)

    payment = shop.pay(**form, customer_id=customer_id, fallbacks=[{"payment_method_id": saved}])

    assert (payment["payment_method_id"], payment["confirmation_token"]) == (saved, None)
    assert_paid_at(second, payment["id"], shop)


def test_a_fallback_that_could_not_be_used_is_refused_at_intake(world, shop, second):
    saved = second.set_up(shop.add_customer(), provider="second", **second.form())["payment_method_id"]
    token = {"payment_method": "pm_card_visa"}
    refusals = [
        (token, [{"provider": "second"}], "fallbacks.0 needs a provider and its payment_method"),
        (token, [token], "fallbacks.0 needs a provider and its payment_method"),
        (token, at(shop), "fallbacks.0: The payment names the provider stripe already"),
        (token, at(second, second), "fallbacks.1: The payment names the provider second already"),
        (token, at(second) * 4, "at most 3"),
        (token, [token | {"provider": "third"}], "fallbacks.0: provider is not the id or name"),
        (token, [{"provider": "second", "payment_method": "4242424242424242"}], "card number"),
        (token, [{"payment_method_id": saved}], "needs its customer as the payment's customer_id"),
        (token | {"currency": "IDR"}, at(second), "fallbacks.0: amount"),
        (HOSTED, at(second), "fallbacks.0 needs a provider alone"),
        (HOSTED, [{"provider": "second"}], "fallbacks.0: The provider second does not take checkout"),
    ]

    for fields, fallbacks, told in refusals:
        response = shop.post("/v1/payments", {"amount": 1999, "currency": "USD", **fields, "fallbacks": fallbacks})
        assert (response.status_code, told in response.text) == (422, True), response.text
    assert world.count("payments") == 0
