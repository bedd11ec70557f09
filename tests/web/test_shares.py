"""One merchant's locks, waiting and rate leave the threads and the connections to the others."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from itertools import islice
from types import SimpleNamespace

import httpx
import pytest
from sqlalchemy import event, text

from app.web import shares
from payonce_client import Payonce, Retries, sessions
from tests.world import in_parallel

BODY = {"amount": 1999, "currency": "USD", "payment_method": "pm_card_visa"}
CLIENTS, SEATS = 12, 3


def restart_patient(world):
    """Nobody gives up on a lock, so only the test ends a wait."""
    world.configure(web_threads=4)
    world.app.extensions["payonce"].turns._patience_seconds = 600
    event.listen(world.engine, "checkout", lambda connection, *_: connection.pgconn.exec_(b"SET lock_timeout = 0"))


def locked_payment(shop, conn):
    payment_id = shop.pay()["id"]
    conn.execute(text("SELECT FROM payments WHERE id = :id FOR UPDATE"), {"id": payment_id})
    return lambda _: shop.post(f"/v1/payments/{payment_id}/refunds", {"amount": 1})


def locked_wallet(shop, conn):
    transfer = {"from": "user:1", "to": "user:2", "amount": 1, "currency": "USD"}
    shop.ok("/v1/transfers", transfer | {"from": "bank", "to": "user:1", "amount": 100})
    conn.execute(text("SELECT FROM accounts WHERE code = 'user:1' FOR NO KEY UPDATE"))
    return lambda _: shop.post("/v1/transfers", transfer)


def locked_keys(shop, conn, keys):
    claim = text("INSERT INTO idempotency_keys (merchant_id, key, fingerprint) VALUES (:id, :key, sha256(''))")
    conn.execute(claim, [{"id": shop.id, "key": str(key)} for key in range(keys)])
    return lambda number: shop.post("/v1/payments", BODY, str(number % keys))


@pytest.mark.parametrize(
    ("lock", "connections", "refusal"),
    [
        (locked_payment, 2, (503, "database_unavailable", "2")),
        (locked_wallet, 3, (503, "database_unavailable", "2")),
        # One more for a payment, since the first in a quiet process goes by itself.
        (lambda *args: locked_keys(*args, keys=1), 3, (409, "request_in_flight", "1")),
        (lambda *args: locked_keys(*args, keys=CLIENTS), 4, (503, "database_unavailable", "2")),
    ],
    ids=["payment", "wallet", "key", "many keys"],
)
def test_a_lock_holds_up_no_other_merchant(world, shop, lock, connections, refusal):
    neighbour = world.add_shop()
    paid = neighbour.pay()["id"]
    with ThreadPoolExecutor(CLIENTS) as pool, world.owner.connect() as conn:
        send = lock(shop, conn)
        restart_patient(world)
        replies = as_completed([pool.submit(send, number) for number in range(CLIENTS)], timeout=60)
        refused = [reply.result() for reply in islice(replies, CLIENTS - connections - SEATS)]

        assert {(each.status_code, each.json["code"], each.headers["Retry-After"]) for each in refused} == {refusal}
        assert neighbour.post("/v1/payments", BODY).status_code == 202
        assert neighbour.post(f"/v1/payments/{paid}/refunds").status_code == 202
        assert world.engine.pool.checkedout() <= connections

        conn.rollback()
        assert [reply.result().status_code // 100 for reply in replies] == [2] * (connections + SEATS)


def test_a_queue_that_moves_refuses_nobody(world, shop, monkeypatch):
    monkeypatch.setattr(shares, "STUCK_AFTER_SECONDS", 600)
    world.configure(web_threads=1)
    payment_id = shop.pay()["id"]

    replies = in_parallel(20, lambda _: shop.post(f"/v1/payments/{payment_id}/refunds", {"amount": 1}))

    assert [reply.status_code for reply in replies] == [202] * 20


def test_many_merchants_together_leave_connections_free(world, monkeypatch):
    monkeypatch.setattr(shares, "STUCK_AFTER_SECONDS", 0)
    turns = shares.Turns(world.settings.model_copy(update={"database_connections": 4}), shares.Waiters(0))
    with ExitStack() as held:
        for merchant in "abc":
            held.enter_context(turns.take(merchant, "pay_1"))
        with pytest.raises(shares.Busy):
            held.enter_context(turns.take("d", "pay_1"))

    assert turns._queues == {}


def test_the_merchant_with_the_most_waiters_gives_seats_up_until_it_is_even():
    waiters = shares.Waiters(4)
    with ExitStack() as seated:
        greedy = [seated.enter_context(waiters.seat("greedy")) for _ in range(5)]
        assert [must_leave.is_set() for must_leave in greedy] == [False] * 4 + [True]
        other = [seated.enter_context(waiters.seat("other")) for _ in range(3)]

        assert [must_leave.is_set() for must_leave in greedy] == [False, False, True, True, True]
        assert [must_leave.is_set() for must_leave in other] == [False, False, True]
    assert waiters._seated == {}


def test_a_neighbour_can_wait_while_one_merchant_has_every_seat(world, shop):
    world.configure(web_threads=4)
    neighbour = world.add_shop()
    payment_id, neighbours_id = shop.start_payment(), neighbour.start_payment()

    with ThreadPoolExecutor(5) as pool:
        replies = as_completed([pool.submit(shop.get, f"/v1/payments/{payment_id}", wait=25) for _ in range(4)])
        without_a_seat = next(replies)
        neighbours = pool.submit(neighbour.get, f"/v1/payments/{neighbours_id}", wait=25)
        unseated = next(replies)
        world.work()

    statuses = [each.result().json["status"] for each in (without_a_seat, unseated, *replies, neighbours)]
    assert statuses == ["pending"] * 2 + ["captured"] * 3


@pytest.fixture
def clock(monkeypatch):
    """The seconds that have passed, which only the test adds to."""
    passed = []
    monkeypatch.setattr(shares, "monotonic", lambda: sum(passed))
    return passed


def test_a_merchant_past_the_rate_limit_is_refused_and_keeps_its_key(world, shop, clock):
    world.configure(requests_per_second=2, redis_url=None)
    assert [shop.get("/v1/payments").status_code for _ in range(2)] == [200, 200]

    refused = shop.post("/v1/payments", BODY, "k")

    assert (refused.status_code, refused.json["code"], refused.headers["Retry-After"]) == (429, "rate_limited", "1")
    assert (world.count("idempotency_keys"), world.count("payments")) == (0, 0)
    assert world.add_shop().get("/v1/payments").status_code == 200
    assert world.app.test_client().get("/healthz").status_code == 200
    clock.append(0.5)
    assert [shop.post("/v1/payments", BODY | {"amount": 5}, "k").status_code for _ in range(2)] == [202, 429]


def test_a_quiet_hour_saves_up_only_a_seconds_requests(world, shop, clock):
    world.configure(requests_per_second=3)
    shop.get("/v1/payments")
    clock.append(3600)

    assert [shop.get("/v1/payments").status_code for _ in range(4)] == [200, 200, 200, 429]


def test_the_client_waits_as_long_as_the_rate_limit_asks(world, shop, clock, monkeypatch):
    world.configure(requests_per_second=0.25)
    monkeypatch.setattr(sessions, "time", SimpleNamespace(sleep=clock.append))
    http = httpx.Client(transport=httpx.WSGITransport(world.app))

    with Payonce("http://127.0.0.1", shop.api_key, retries=Retries(first_pause_seconds=0), http=http) as client:
        for key in "ab":
            client.payments.create(**BODY, idempotency_key=key)

    assert (clock, world.count("payments")) == ([4], 2)
