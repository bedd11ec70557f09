"""The simulator's webhooks, verified by Stripe's own SDK."""

import queue
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import stripe

from payonce.sandbox.simulator import ControlError
from tests.sandbox.stripe_calls import pay

SECRET = "whsec_test"


def verify(body, headers):
    return stripe.Webhook.construct_event(body, headers["Stripe-Signature"], SECRET)


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.events.put(verify(self.rfile.read(int(self.headers["Content-Length"])), self.headers))
        self.send_response(self.server.statuses.pop() if self.server.statuses else 200)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def receiver():
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/hook"
        server.events, server.statuses = queue.Queue(), []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def received(receiver, count):
    return [receiver.events.get(timeout=10) for _ in range(count)]


def test_events_arrive_signed_and_in_order(api, control, receiver):
    control.webhooks(receiver.url, SECRET)

    intent = pay(api, key="k")

    succeeded, updated = received(receiver, 2)
    assert (succeeded.type, updated.type) == ("payment_intent.succeeded", "charge.updated")
    assert (succeeded.data.object.id, succeeded.request.idempotency_key) == (intent.id, "k")


def test_held_events_show_each_step_as_it_was(api, control):
    control.webhooks(None, SECRET, hold=True)
    intent = pay(api, "pm_card_authenticationRequired", capture_method="manual")
    control.authenticate(intent.id)
    api.payment_intents.capture(intent.id)
    control.fail_refund(control.dashboard_refund(intent.id, 100))
    control.close_dispute(control.open_dispute(intent.id), won=True)
    with pytest.raises(stripe.CardError) as declined:
        pay(api, "pm_card_chargeDeclined")
    api.payment_intents.cancel(declined.value.error.payment_intent.id)
    pay(api, "pm_sandbox_processing")

    events = [verify(webhook.body, webhook.headers) for webhook in control.held_webhooks()]

    assert [(event.type, event.data.object.status) for event in events] == [
        ("payment_intent.requires_action", "requires_action"),
        ("payment_intent.amount_capturable_updated", "requires_capture"),
        ("payment_intent.succeeded", "succeeded"),
        ("charge.updated", "succeeded"),
        ("refund.created", "succeeded"),
        ("refund.updated", "failed"),
        ("refund.failed", "failed"),
        ("charge.dispute.created", "needs_response"),
        ("charge.dispute.funds_withdrawn", "needs_response"),
        ("charge.dispute.updated", "won"),
        ("charge.dispute.closed", "won"),
        ("charge.dispute.funds_reinstated", "won"),
        ("payment_intent.payment_failed", "requires_payment_method"),
        ("payment_intent.canceled", "canceled"),
        ("payment_intent.processing", "processing"),
    ]
    assert control.held_webhooks() == []


def test_nothing_is_kept_from_before_the_registration(api, control):
    pay(api)

    control.webhooks(None, SECRET, hold=True)

    assert control.held_webhooks() == []


def test_signatures_keep_to_the_real_clock(api, control):
    control.webhooks(None, SECRET, hold=True)
    control.advance(86_400)
    pay(api)

    webhook = control.held_webhooks()[0]

    signed_at = int(webhook.headers["Stripe-Signature"].split(",")[0].removeprefix("t="))
    assert verify(webhook.body, webhook.headers).created - signed_at == pytest.approx(86_400, abs=30)


def test_refused_event_is_sent_again(api, control, receiver):
    receiver.statuses.append(500)
    control.webhooks(receiver.url, SECRET)

    pay(api, capture_method="manual")

    first, second = received(receiver, 2)
    assert first.id == second.id


def test_early_event_arrives_before_the_reply(simulator, api, control, receiver, monkeypatch):
    control.webhooks(receiver.url, SECRET, early=1)
    arrived = []
    monkeypatch.setattr(simulator, "after_call", lambda call: arrived.append(receiver.events.qsize()))

    pay(api)

    assert arrived == [2]


def test_repeated_event_keeps_its_id(api, control, receiver):
    control.webhooks(receiver.url, SECRET, repeated=1)

    pay(api, capture_method="manual")

    first, second = received(receiver, 2)
    assert first.id == second.id


def test_lost_event_never_arrives(api, control, receiver):
    control.webhooks(receiver.url, SECRET, lost=1)
    intent = pay(api, capture_method="manual")
    control.webhooks(receiver.url, SECRET)

    api.payment_intents.cancel(intent.id)

    assert received(receiver, 1)[0].type == "payment_intent.canceled"


def test_reordered_events_overtake_each_other(api, control, receiver):
    control.webhooks(receiver.url, SECRET, seed=14, reordered=1)

    pay(api)

    assert [event.type for event in received(receiver, 2)] == ["charge.updated", "payment_intent.succeeded"]


@pytest.mark.parametrize("url", [None, "http://shop.test/hook", "http://127.0.0.1.shop.test/", "ftp://127.0.0.1/"])
def test_endpoint_must_be_on_loopback(control, url):
    with pytest.raises(ControlError):
        control.webhooks(url, SECRET)
