"""Ways to get into each kind of trouble. Each leaves a case open and returns the payment's id."""

import hashlib
import hmac
import json
import time

from app.payments import guard
from app.payments.store import Cause
from app.providers.facts import PaymentFact, Reported
from payonce.sandbox.simulator.records import Webhook

MINUTE, HOUR, DAY = 60, 3600, 86400
REASON = "Checked the dashboard."
CHALLENGED = {"payment_method": "pm_card_authenticationRequired", "return_url": "https://shop.example/back"}


def sweep_after(world, seconds):
    """Let time pass, sweep, and do the work that is then due."""
    world.age(seconds)
    swept = world.sweep()
    world.work()
    return swept


def run_once(world):
    """One turn of every due row, leaving the retries undone."""
    for row_id in world.relay():
        world.runner.run(row_id)


def lose_the_outbox(world):
    world.sql("DELETE FROM outbox", as_owner=True)


def intent_of(shop, payment_id):
    return shop.payment(payment_id)["provider_reference"]


def open_case(shop, kind):
    (case,) = [case for case in shop.get("/v1/cases").json["data"] if (case["kind"], case["status"]) == (kind, "open")]
    return case


def resolve(shop, kind, action, *options):
    case_id = open_case(shop, kind)["id"]
    given = ("--action", action, "--reason", REASON, "--actor", "ada", *options)
    return shop.world.cli("cases", "resolve", case_id, *given, "--json")


def signed(body, secret, *, seconds_ago=0):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    at = int(time.time()) - seconds_ago
    digest = hmac.new(secret.encode(), f"{at}.".encode() + body, hashlib.sha256).hexdigest()
    return Webhook("", body, {"Stripe-Signature": f"t={at},v1={digest}"})


def hear(shop, stripe_object):
    event = {"id": f"evt_{time.monotonic_ns()}", "type": "some.event", "data": {"object": stripe_object}}
    assert shop.deliver(signed(event, shop.webhook_secret)).status_code == 200
    shop.world.work()


def in_doubt(shop, action, fault):
    """The call meets a stored 500, and look-ups are down for long enough to open a case."""
    shop.provider.inject(action, fault)
    shop.provider.inject("lookup", "503", times=None)
    run_once(shop.world)
    lose_the_outbox(shop.world)
    shop.world.age(11 * MINUTE)
    shop.world.sweep()


def unknown_charge(shop, fault="500_after", **fields):
    payment_id = shop.start_payment(**fields)
    in_doubt(shop, "confirm", fault)
    return payment_id


def unknown_hold(shop):
    return unknown_charge(shop, capture="manual")


def unknown_capture(shop, fault="500_after"):
    payment_id = shop.pay(capture="manual")["id"]
    shop.ok(f"/v1/payments/{payment_id}/capture", {"amount": 1500})
    in_doubt(shop, "capture", fault)
    return payment_id


def unknown_cancel(shop):
    payment_id = shop.pay(capture="manual")["id"]
    shop.ok(f"/v1/payments/{payment_id}/cancel")
    in_doubt(shop, "cancel", "500_after")
    return payment_id


def unknown_refund(shop, fault="500_after"):
    payment_id = shop.pay()["id"]
    shop.ok(f"/v1/payments/{payment_id}/refunds", {"amount": 500})
    in_doubt(shop, "refund", fault)
    return payment_id


def overdue_charge(shop):
    payment_id = shop.pay(payment_method="pm_sandbox_processing")["id"]
    sweep_after(shop.world, 8 * DAY)
    return payment_id


def overdue_refund(shop):
    payment_id = shop.pay()["id"]
    shop.provider.hold_refunds()
    shop.refund(payment_id, amount=500)
    sweep_after(shop.world, 8 * DAY)
    return payment_id


def wrong_amount(shop):
    shop.provider.tamper("confirm", amount_received=2500)
    return shop.pay()["id"]


def wrong_refund_amount(shop):
    payment_id = shop.pay()["id"]
    shop.provider.tamper("refund", amount=400)
    shop.refund(payment_id, amount=500)
    return payment_id


def strange_status(shop, action="confirm"):
    shop.provider.tamper(action, status="under_review")
    return shop.pay()["id"]


def strange_news_of_a_paid_payment(shop):
    payment = shop.pay()
    hear(shop, shop.provider.intent(payment["provider_reference"]) | {"status": "under_review"})
    return payment["id"]


def cancel_refused(shop):
    """Stripe is processing a payment that we think is an abandoned challenge."""
    shop.provider.tamper("confirm", status="requires_action")
    payment_id = shop.pay(payment_method="pm_sandbox_processing")["id"]
    shop.provider.inject("lookup", "503", times=3)
    sweep_after(shop.world, 2 * HOUR)
    shop.provider.clear_faults()
    return payment_id


def capture_failed(shop):
    """Stripe never says this, so it goes straight to the guard."""
    payment = shop.pay()
    fact = PaymentFact(payment_reference=payment["provider_reference"], status=Reported.CAPTURE_FAILED)
    with shop.world.engine.begin() as conn:
        guard.apply(conn, payment["id"], fact, Cause("webhook"))
    return payment["id"]


def unexpected_refund(shop):
    payment = shop.pay()
    tag = shop.provider.intent(payment["provider_reference"])["metadata"]
    refund = {"object": "refund", "id": "re_lost", "status": "succeeded", "amount": 300, "currency": "usd"}
    hear(shop, refund | {"payment_intent": payment["provider_reference"], "metadata": tag})
    return payment["id"]


def money_in_suspense(shop):
    """A second intent with our tag was paid."""
    payment = shop.pay()
    hear(shop, shop.provider.intent(payment["provider_reference"]) | {"id": "pi_second"})
    return payment["id"]


def paid_back_twice(shop):
    payment = shop.pay()
    shop.refund(payment["id"])
    shop.provider.open_dispute(payment["provider_reference"])
    shop.hear_webhooks()
    return payment["id"]


def refund_failed(shop):
    payment_id = shop.pay()["id"]
    shop.provider.fail_refund(shop.refund(payment_id)["provider_reference"])
    shop.hear_webhooks()
    return payment_id


def early_fact(shop):
    """A dashboard refund is heard of while the charge is still unknown."""
    payment_id = unknown_charge(shop)
    lose_the_outbox(shop.world)
    shop.provider.held_webhooks()
    shop.provider.dashboard_refund(intent_of(shop, payment_id), 300)
    (refund_created,) = [each for each in shop.provider.held_webhooks() if each.type == "refund.created"]
    shop.deliver(refund_created)
    shop.world.age(11 * MINUTE)
    run_once(shop.world)
    return payment_id


def unknown_payment(shop):
    intent = shop.provider.intent(shop.pay()["provider_reference"])
    hear(shop, intent | {"id": "pi_lost", "metadata": intent["metadata"] | {"payonce_payment": "pay_lost"}})


def credentials_refused(shop):
    shop.provider.inject("*", "401", times=None)
    payment_id = shop.start_payment()
    run_once(shop.world)
    return payment_id


def provider_stalled(shop):
    payment_id = shop.start_payment()
    shop.world.age(11 * MINUTE)
    shop.world.sweep()
    return payment_id


def crash_until_parked(world, topic):
    def crash(lease):
        raise RuntimeError("a bug")

    world.runner.handlers[topic] = crash
    world.settle(rounds=12)
    world.configure()


def parked(shop):
    payment_id = shop.start_payment()
    crash_until_parked(shop.world, "operation")
    return payment_id


def broken_invariant(shop):
    payment_id = shop.pay()["id"]
    shop.world.sql("UPDATE payments SET amount_captured = 1 WHERE id = :id", id=payment_id)
    shop.world.audit()
    return payment_id
