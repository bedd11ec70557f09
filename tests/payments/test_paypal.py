"""Payments at PayPal, where nothing moves until we capture an order, and no order can be cancelled."""

import json
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from app.providers.contract import Unknown
from app.providers.facts import PaymentFact, Reported
from app.providers.paypal.adapter import PayPalAdapter
from app.providers.paypal.refusals import Error
from tests.cases import troubles
from tests.payments.at_paypal import HOUR, approved, assert_ends, come_back, lose_for_seven_hours
from tests.web.console.browsing import logged_in
from tests.world import in_parallel


@pytest.fixture
def shop(world):
    return world.add_shop(kind="paypal")


# The page


@pytest.mark.parametrize("news", ["return", "webhook", "sweep"])
def test_an_approved_order_is_captured_whoever_brings_the_news(world, shop, news):
    payment = approved(shop)
    assert shop.moved() == []

    {"return": lambda: come_back(shop, payment), "webhook": shop.hear_webhooks, "sweep": world.ask_again}[news]()

    assert shop.states(payment["id"])[2:] == ["requires_action", "processing", "captured"]
    assert_ends(shop, payment, "captured", [1999])


def test_the_shoppers_return_racing_the_webhook_captures_once(world, shop):
    payments = [approved(shop) for _ in range(3)]
    for webhook in shop.provider.held_webhooks():
        shop.deliver(webhook)
    for payment in payments:
        shop.ok(f"/v1/payments/{payment['id']}/refresh")
    rows = world.relay()
    # Each of the six has read its order as approved before any says so.
    gate = threading.Barrier(len(rows), timeout=10)
    world.simulator.after_call = lambda call: call.action == "lookup" and gate.wait()

    in_parallel(len(rows), lambda index: world.runner.run(rows[index]))
    world.simulator.after_call = None
    world.work()

    assert (len(rows), len(shop.calls("confirm"))) == (6, 3)
    assert_ends(shop, payments[0], "captured", [1999] * 3)


def test_an_order_that_is_already_captured_is_read_and_not_failed(world, shop):
    payment_id = shop.start_payment()
    shop.provider.inject("confirm", "lost_reply")
    shop.provider.inject("lookup", "503")
    world.once("after_call", "confirm", shop.provider.forget_keys)

    world.settle()

    assert (shop.payment(payment_id)["state"], len(shop.calls("confirm")), shop.moved()) == ("captured", 2, [1999])


def test_a_decline_reopens_the_page_and_the_next_approval_gets_a_new_key(world, shop):
    payment = approved(shop, "pm_card_chargeDeclined")

    declined = come_back(shop, payment)
    world.ask_again()

    assert (declined["status"], declined["next_action"]) == ("requires_action", payment["next_action"])
    assert declined["last_operation"]["failure"]["decline_code"] == "instrument_declined"
    assert len(shop.calls("confirm")) == 1
    shop.provider.pay_on_page(payment["provider_reference"])
    assert come_back(shop, payment)["status"] == "captured"
    assert len({call.idempotency_key for call in shop.calls("confirm")}) == 2
    assert_ends(shop, payment, "captured", [1999])


@pytest.mark.parametrize("ending", ["cancelled", "expired", "expired before the sweep"])
def test_an_order_that_has_ended_here_is_never_captured(world, shop, ending):
    payment = approved(shop, expires_at=(datetime.now(UTC) + timedelta(minutes=1)).isoformat())

    if ending == "cancelled":
        shop.ok(f"/v1/payments/{payment['id']}/cancel")
    else:
        world.age(61)
    if ending == "expired":
        world.sweep()

    assert_ends(shop, payment, ending.split()[0], [])
    assert shop.calls("confirm", "cancel") == []


@pytest.mark.parametrize(
    ("capture", "state", "moved"), [("automatic", "captured", [1999]), ("manual", "authorised", [])]
)
def test_a_pending_capture_or_hold_outlives_its_order(world, shop, capture, state, moved):
    shop.provider.configure(old_orders=False)
    payment = come_back(shop, approved(shop, "pm_sandbox_processing", capture=capture))
    assert (payment["status"], shop.post(f"/v1/payments/{payment['id']}/cancel").status_code) == ("pending", 409)

    shop.provider.advance(7 * HOUR)
    world.ask_again()
    assert shop.payment(payment["id"])["state"] == "processing"
    shop.provider.finish_processing(payment["provider_reference"])
    world.ask_again()

    assert shop.payment(payment["id"])["state"] == state
    assert_ends(shop, payment, state, moved)


# Lost replies


def test_the_order_is_on_record_before_any_call_can_take_money(world, shop):
    payment_id, known = shop.start_payment(), []
    shop.provider.inject("create", "lost_reply")
    world.once("before_call", "confirm", lambda: known.append(shop.payment(payment_id)["provider_reference"]))

    world.settle()

    [order], [confirm] = shop.provider.pages(), shop.calls("confirm")
    assert (known, order["purchase_units"][0]["invoice_id"]) == ([order["id"]], payment_id)
    assert ["vault_id" in call.body for call in (*shop.calls("create"), confirm)] == [False, False, True]


@pytest.mark.parametrize("way_in", ["saved", "hosted"])
def test_a_reply_lost_past_the_six_hours_is_settled_by_reading_the_order(world, shop, way_in):
    payment_id = shop.start_payment() if way_in == "saved" else approved(shop)["id"]
    shop.ok(f"/v1/payments/{payment_id}/refresh")
    if way_in == "hosted":
        world.runner.run(*world.relay())
    lose_for_seven_hours(shop, "confirm", "lost_reply")
    sent = len(shop.calls("confirm"))
    assert shop.payment(payment_id)["state"] == "unknown"

    world.settle()

    assert (shop.payment(payment_id)["state"], len(shop.calls("confirm")), shop.moved()) == ("captured", sent, [1999])


@pytest.mark.parametrize(("fault", "moved"), [("lost_request", []), ("lost_reply", [1999])])
def test_an_order_that_is_gone_after_a_capture_was_sent_is_a_case_and_no_failure(world, shop, fault, moved):
    shop.provider.configure(old_orders=False)
    payment = approved(shop)
    shop.ok(f"/v1/payments/{payment['id']}/refresh")
    world.runner.run(*world.relay())
    lose_for_seven_hours(shop, "confirm", fault)

    world.ask_again()

    assert (shop.payment(payment["id"])["state"], world.open_cases()) == ("unknown", ["unknown_outcome"])
    if not moved:
        troubles.resolve(shop, "unknown_outcome", "mark_failed")
    assert_ends(shop, payment, "captured" if moved else "failed", moved)


def declined_twice(shop, way_in="saved", **fields):
    """The first decline is lost, and the replay's comes while the first call could still be on its way."""
    shop.provider.inject("confirm", "lost_reply")
    if way_in == "hosted":
        payment_id = come_back(shop, approved(shop, "pm_card_chargeDeclined", **fields))["id"]
    else:
        payment_id = shop.start_payment(payment_method="pm_card_chargeDeclined", **fields)
    shop.world.settle()
    return payment_id


@pytest.mark.parametrize("declines_remembered", [False, True])
@pytest.mark.parametrize(("way_in", "state"), [("saved", "failed"), ("hosted", "requires_action")])
def test_a_decline_after_a_lost_call_counts_once_that_call_can_no_longer_arrive(
    world, shop, way_in, state, declines_remembered
):
    shop.provider.configure(declines_remembered=declines_remembered)
    payment_id = declined_twice(shop, way_in)
    world.ask_again()
    early = shop.payment(payment_id)
    assert (early["state"], early["next_action"], len(shop.calls("confirm"))) == ("unknown", None, 2)

    world.ask_again()

    late = shop.payment(payment_id)
    assert (late["state"], late["last_operation"]["failure"]["decline_code"]) == (state, "instrument_declined")
    first, *replays = (call.idempotency_key for call in shop.calls("confirm"))
    assert replays == [first, first]
    assert (shop.moved(), world.count("cases")) == ([], 0)


def test_a_call_that_arrives_after_its_replay_was_declined_pays_the_payment(world, shop, monkeypatch):
    payment_id, delayed = shop.start_payment(), []
    send, declined = PayPalAdapter.send, Error(name="INSTRUMENT_DECLINED").outcome()

    def delay_the_first_charge(adapter, request, key):
        if request["kind"] != "charge":
            return send(adapter, request, key)
        delayed.append(partial(send, adapter, request, key))
        return Unknown("timeout") if len(delayed) == 1 else replace(declined, covers_arrived=True)

    monkeypatch.setattr(PayPalAdapter, "send", delay_the_first_charge)
    world.settle()
    assert (shop.payment(payment_id)["state"], len(delayed)) == ("unknown", 2)

    delayed[0]()
    world.ask_again()

    assert_ends(shop, {"id": payment_id}, "captured", [1999])


def test_a_declined_replay_of_an_order_that_cannot_be_read_is_a_case(world, shop):
    payment_id = declined_twice(shop)
    shop.provider.inject("lookup", "503", times=None)

    for _ in range(5):
        world.ask_again()

    assert (shop.payment(payment_id)["state"], world.open_cases()) == ("unknown", ["unknown_outcome"])
    assert len(shop.calls("confirm")) == 2


@pytest.mark.parametrize(("way_in", "state"), [("saved", "failed"), ("hosted", "cancelled")])
def test_a_hold_that_appears_after_a_doubtful_charge_was_declined_is_a_case(world, shop, way_in, state):
    payment_id = declined_twice(shop, way_in, capture="manual")
    world.ask_again()
    world.ask_again()
    if way_in == "hosted":
        shop.ok(f"/v1/payments/{payment_id}/cancel")
    payment = shop.payment(payment_id)

    late = PaymentFact(payment_reference=payment["provider_reference"], status=Reported.AUTHORISED, hold_reference="H")
    world.apply(payment_id, late)

    assert (payment["state"], world.open_cases()) == (state, ["stray_hold"])


def test_a_payment_that_a_person_marked_as_paid_can_be_refunded(world, shop):
    payment_id = shop.start_payment()
    lose_for_seven_hours(shop, "confirm", "lost_reply")
    world.sweep()
    troubles.resolve(shop, "unknown_outcome", "mark_succeeded")

    assert shop.refund(payment_id, amount=500)["status"] == "succeeded"
    assert_ends(shop, {"id": payment_id}, "partially_refunded", [1999, -500])


# Holds and refunds


def test_a_capture_is_final_and_each_refund_has_its_own_key_and_invoice(world, shop):
    shop.provider.configure(old_orders=False)
    payment = come_back(shop, approved(shop, capture="manual"))
    assert (payment["status"], bool(payment["capture_before"])) == ("authorised", True)
    shop.provider.advance(7 * HOUR)

    shop.ok(f"/v1/payments/{payment['id']}/capture", {"amount": 1500})
    world.work()
    for _ in range(2):
        shop.refund(payment["id"], amount=500)

    capture, *refunds = calls = shop.calls("capture", "refund")
    assert json.loads(capture.body)["final_capture"] is True
    assert [json.loads(call.body)["invoice_id"] for call in calls] == [call.idempotency_key for call in calls]
    assert len({call.idempotency_key for call in refunds}) == 2
    assert_ends(shop, payment, "partially_refunded", [1500, -500, -500])


@pytest.mark.parametrize("action", ["capture", "refund"])
def test_a_replay_whose_key_is_forgotten_moves_nothing_more(world, shop, action):
    payment_id = shop.queue(action)
    shop.provider.inject(action, "lost_reply")
    shop.provider.inject("lookup", "503")
    world.once("after_call", action, shop.provider.forget_keys)

    world.settle()

    assert len(shop.calls(action)) == 2
    end = ("captured", [1999]) if action == "capture" else ("partially_refunded", [1999, -500])
    assert shop.payment(payment_id)["state"] == end[0]
    assert_ends(shop, {"id": payment_id}, *end)


@pytest.mark.parametrize(
    ("first", "action", "state", "moved"),
    [
        ("dashboard_capture", "cancel", "captured", [1999]),
        ("dashboard_cancel", "capture", "cancelled", []),
        ("lapse_hold", "capture", "expired", []),
    ],
)
def test_a_hold_that_has_changed_at_paypal_is_read(world, shop, first, action, state, moved):
    payment = shop.payment(shop.queue(action))
    getattr(shop.provider, first)(payment["provider_reference"])

    world.work()

    assert shop.payment(payment["id"])["state"] == state
    assert_ends(shop, payment, state, moved)


def test_a_pending_refund_is_asked_about_until_it_is_made(world, shop):
    payment = shop.pay()
    shop.provider.hold_refunds()
    refund = shop.refund(payment["id"])
    assert (refund["status"], shop.moved()) == ("pending", [1999])

    shop.provider.finish_refund(refund["provider_reference"])
    world.ask_again()

    assert shop.refunds(payment["id"])[0]["status"] == "succeeded"
    assert_ends(shop, payment, "refunded", [1999, -1999])


# Disputes


@pytest.mark.parametrize(("won", "status", "refundable"), [(True, "won", 1999), (False, "lost", 1299)])
def test_a_dispute_is_followed_and_neither_it_nor_its_reversal_books_anything(world, shop, won, status, refundable):
    shop.provider.configure(reversals_in_orders=True)
    payment = shop.pay()
    reference = shop.provider.open_dispute(payment["provider_reference"], 700)
    shop.hear_webhooks()
    [opened] = shop.get("/v1/disputes").json["data"]
    assert (opened["status"], opened["amount"], bool(opened["respond_by"])) == ("open", 700, True)

    shop.provider.close_dispute(reference, won)
    shop.hear_webhooks()

    assert [each["status"] for each in shop.get("/v1/disputes").json["data"]] == [status]
    assert (shop.payment(payment["id"])["amount_refundable"], shop.refunds(payment["id"])) == (refundable, [])
    assert [each["kind"] for each in shop.timeline(payment["id"], "journal")] == ["capture"]
    assert (world.open_cases(), world.audit().violations) == ([], [])


# The console


def test_the_console_shows_a_payment_and_finds_it_by_paypals_transaction_id(world, shop):
    payment = approved(shop, "pm_card_chargeDeclined")
    come_back(shop, payment)
    visitor, path = logged_in(world), f"/payments/{payment['id']}"
    assert "The last charge failed." in visitor.get(path).text

    shop.provider.pay_on_page(payment["provider_reference"])
    come_back(shop, payment)

    page, [capture] = visitor.get(path).text, shop.provider.movements()
    assert ("paypal (PayPal)" in page, "Paypal" in page, "charge failed" in page) == (True, False, False)
    assert capture.reference in page
    found = visitor.client.get("/console/payments", query_string={"q": capture.reference}, follow_redirects=True)
    assert payment["id"] in found.text
