"""Webhooks to merchants, against a receiver on loopback."""

import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from app.events import posting, sending
from workers import relay


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        self.received, self.reply, self.closing = [], (200, {}), threading.Event()
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)))
        if isinstance(self.server.reply, bytes):
            # The start of a reply that never ends.
            self.wfile.write(self.server.reply)
            with suppress(OSError):
                while not self.server.closing.wait(0.02):
                    self.wfile.write(b"x")
            return
        status, headers = self.server.reply
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(world):
    world.configure(webhook_networks="loopback")
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


def subscribe(shop, receiver, **fields):
    return shop.ok("/v1/webhook_endpoints", {"url": receiver.url, **fields})


def log_of(shop, **query):
    return shop.get("/v1/webhook_deliveries", **query).json["data"]


def test_the_reference_library_verifies_a_delivery_which_is_the_feeds_event(world, shop, receiver):
    endpoint = subscribe(shop, receiver)

    shop.pay(description="Zoë's order")

    ((body, headers),) = receiver.received
    assert [Webhook(endpoint["secret"]).verify(body, headers)] == shop.get("/v1/events").json["data"]
    (delivery,) = log_of(shop)
    assert (delivery["status"], delivery["event_id"]) == ("succeeded", headers["webhook-id"])
    assert "secret" not in shop.get(f"/v1/webhook_endpoints/{endpoint['id']}").json
    assert endpoint["secret"][6:] not in str(world.sql("SELECT * FROM webhook_endpoints, idempotency_keys"))


def test_an_endpoint_gets_only_its_own_merchants_events_that_it_asked_for(world, shop, receiver):
    subscribe(shop, receiver, events=["refund.*", "payment.failed"])

    shop.refund(shop.pay()["id"])
    shop.pay(payment_method="pm_card_chargeDeclined")
    world.add_shop("Other").pay(payment_method="pm_card_chargeDeclined")

    assert [delivery["event_type"] for delivery in log_of(shop)] == ["payment.failed", "refund.succeeded"]
    assert len(receiver.received) == 2


def test_a_receiver_that_was_down_gets_every_event_afterwards(world, shop, receiver):
    subscribe(shop, receiver)
    receiver.reply = (503, {})
    for _ in range(6):
        shop.pay()
    world.settle(rounds=3)
    receiver.received.clear()

    receiver.reply = (204, {})
    world.settle()

    heard = sorted(headers["webhook-id"] for _, headers in receiver.received)
    assert heard == [event["id"] for event in shop.get("/v1/events").json["data"]]
    assert {(each["attempts"][0]["status_code"], each["status"]) for each in log_of(shop)} == {(503, "succeeded")}


def test_after_three_days_a_delivery_fails_and_can_be_resent(world, shop, receiver):
    subscribe(shop, receiver)
    receiver.reply = (500, {})
    shop.pay()
    world.sql("UPDATE webhook_deliveries SET created_at = now() - interval '73 hours'")
    world.settle()
    (failed,) = log_of(shop, status="failed")

    receiver.reply = (200, {})
    shop.ok(f"/v1/webhook_deliveries/{failed['id']}/resend")
    world.work()

    assert [delivery["status"] for delivery in log_of(shop)] == ["succeeded", "failed"]
    assert {headers["webhook-id"] for _, headers in receiver.received} == {failed["event_id"]}


def test_waits_are_jittered_and_fill_three_days_with_a_few_dozen_attempts():
    assert len({sending.wait_seconds(5) for _ in range(5)}) == 5
    assert sum(map(sending.wait_seconds, range(1, 22))) < 3 * 86400 < sum(map(sending.wait_seconds, range(1, 40)))


def test_no_wait_is_longer_than_the_cap(world, shop, receiver):
    subscribe(shop, receiver)
    receiver.reply = (500, {})
    world.configure(webhook_retry_cap_seconds=30)
    shop.pay()

    world.settle(rounds=10)

    assert world.count("outbox", "topic = 'delivery' AND attempts > 8 AND due_at < now() + interval '30 s'") == 1


def test_retry_after_is_respected(world, shop, receiver):
    subscribe(shop, receiver)
    receiver.reply = (429, {"Retry-After": "600"})

    shop.pay()

    assert world.count("outbox", "topic = 'delivery' AND due_at > now() + interval '9 minutes'") == 1


def test_both_secrets_sign_for_a_day_after_a_rotation(world, shop, receiver, monkeypatch):
    old = subscribe(shop, receiver)
    new = shop.ok(f"/v1/webhook_endpoints/{old['id']}/rotate_secret")
    shop.pay()
    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda now=time.time(): now + 25 * 3600)  # noqa: B008
        shop.pay()

    soon, after_a_day = receiver.received
    assert Webhook(old["secret"]).verify(*soon) == Webhook(new["secret"]).verify(*soon)
    Webhook(new["secret"]).verify(*after_a_day)
    with pytest.raises(WebhookVerificationError):
        Webhook(old["secret"]).verify(*after_a_day)


def test_gone_disables_the_endpoint_until_it_is_enabled_again(shop, receiver):
    path = f"/v1/webhook_endpoints/{subscribe(shop, receiver)['id']}"
    receiver.reply = (410, {})
    shop.pay()
    shop.pay()
    assert (len(receiver.received), shop.get(path).json["enabled"]) == (1, False)

    shop.request("PATCH", path, json={"enabled": True})
    shop.pay()

    assert len(receiver.received) == 2


def test_gone_from_a_url_that_was_just_replaced_loses_nothing(world, shop, receiver, monkeypatch):
    path = f"/v1/webhook_endpoints/{subscribe(shop, receiver)['id']}"

    def move_meanwhile(*_):
        monkeypatch.undo()
        shop.request("PATCH", path, json={"url": f"{receiver.url}/new"})
        return posting.Answer(410)

    monkeypatch.setattr(posting, "post", move_meanwhile)
    shop.pay()
    world.settle()

    assert shop.get(path).json["enabled"]
    assert ([delivery["status"] for delivery in log_of(shop)], len(receiver.received)) == (["succeeded"], 1)


def test_deleting_an_endpoint_gives_up_its_deliveries(world, shop, receiver):
    path = f"/v1/webhook_endpoints/{subscribe(shop, receiver)['id']}"
    receiver.reply = (500, {})
    shop.pay()

    shop.request("DELETE", path)
    world.settle()

    assert (len(receiver.received), log_of(shop)[0]["status"], shop.get(path).status_code) == (1, "failed", 404)


def test_a_redirect_is_not_followed(shop, receiver):
    subscribe(shop, receiver)
    receiver.reply = (307, {"Location": receiver.url})

    shop.pay()

    assert (len(receiver.received), log_of(shop)[0]["status"]) == (1, "pending")


def test_a_private_address_is_refused_at_creation_and_again_at_delivery(world, shop, receiver):
    subscribe(shop, receiver)
    world.configure(webhook_networks="public")

    refused = shop.post("/v1/webhook_endpoints", {"url": receiver.url})
    shop.pay()

    assert (refused.status_code, refused.json["code"], receiver.received) == (422, "invalid_url", [])
    assert "private address" in log_of(shop)[0]["attempts"][0]["error"]


def test_bad_endpoints_are_refused(world, shop, receiver):
    with_login = receiver.url.replace("//", "//user:password@")
    for fields in [
        {"url": "ftp://127.0.0.1/"},
        {"url": with_login},
        {"url": "http://[/"},
        {"events": ["payment.paid"]},
    ]:
        assert shop.post("/v1/webhook_endpoints", {"url": receiver.url, **fields}).status_code == 422, fields

    statuses = Counter(shop.post("/v1/webhook_endpoints", {"url": receiver.url}).status_code for _ in range(17))
    assert statuses == {201: 16, 409: 1}


@pytest.mark.parametrize(
    ("endless", "expected"),
    [
        (b"HTTP/1.1 200 OK\r\nX-Drip: ", (None, True)),
        (b"HTTP/1.1 200 OK\r\n\r\n", (200, False)),
        (b"HTTP/1.1 302 Found\r\nLocation: /\r\n\r\n", (302, False)),
    ],
)
def test_a_reply_that_never_ends_does_not_hold_the_thread(receiver, monkeypatch, endless, expected):
    monkeypatch.setattr(posting, "TIMEOUT_SECONDS", 1)
    receiver.reply = endless

    answer = posting.post(receiver.url, b"{}", {}, "loopback")

    assert (answer.status_code, answer.timed_out) == expected


def test_a_silent_endpoint_has_few_deliveries_in_flight_and_is_then_held_back(world, shop, receiver, monkeypatch):
    monkeypatch.setattr(posting, "TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(relay, "_IN_FLIGHT_PER_ENDPOINT", 4)
    subscribe(shop, receiver)
    receiver.reply = b"HTTP/1.1 2"
    world.sql("UPDATE webhook_endpoints SET silent_since = now() - interval '1 hour'")
    for _ in range(10):
        shop.start_payment()
    for row_id in world.relay():
        world.runner.run(row_id)

    world.work()

    assert len(receiver.received) == 4
    assert shop.pay()["state"] == "captured"
