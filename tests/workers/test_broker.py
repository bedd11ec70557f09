"""What the broker sends, and Celery on a real Redis that repeats, forgets and stops."""

import base64
import json
import os
import sys

import fakeredis
import pytest
from kombu.transport.redis import Channel

from app.reconciliation import parked
from outbox.relay import relay_once
from payonce.sandbox.servers import Servers
from payonce.sandbox.supervisor import Command
from tests.world import make_settings
from workers.broker import TASK_NAME, UNAVAILABLE, CeleryBroker, connect_redis
from workers.relay import bounds_for


@pytest.fixture
def servers(world, tmp_path):
    with Servers(tmp_path, skip=["postgres"]) as servers:
        world.configure(redis_url=servers.redis_url)
        yield servers


@pytest.fixture
def fake_redis(monkeypatch):
    client = fakeredis.FakeRedis(server=fakeredis.FakeServer())
    monkeypatch.setattr("workers.broker.connect_redis", lambda _settings: client)
    monkeypatch.setattr(Channel, "_get_pool", lambda *_, **__: client.connection_pool)
    return client


def test_rows_go_to_their_queue_in_order_and_sixteen_to_a_message(fake_redis):
    broker = CeleryBroker(make_settings(database_url="postgresql://unused", redis_url="redis://127.0.0.1"))

    broker.publish("provider", dict.fromkeys(range(17), ""))
    broker.publish("inbox", {99: ""})

    assert [broker.depth(queue) for queue in ("provider", "inbox", "webhooks")] == [2, 1, 0]
    messages = [json.loads(fake_redis.rpop("provider")) for _ in range(2)]
    assert {message["headers"]["task"] for message in messages} == {TASK_NAME}
    arguments = [json.loads(base64.b64decode(message["body"]))[0] for message in messages]
    assert arguments == [["provider", list(range(16))], ["provider", [16]]]


class RepeatingBroker(CeleryBroker):
    def publish(self, queue, lanes):
        for _ in range(2):
            super().publish(queue, lanes)


def test_each_payment_happens_once_though_messages_repeat_and_redis_is_wiped(world, shop, servers):
    broker, amounts = RepeatingBroker(world.settings), [101, 102, 103, 104, 105, 106]
    payment_ids = {shop.start_payment(amount=amount) for amount in amounts}

    def relay():
        return relay_once(world.engine, broker, bounds_for(world.settings), parked.report).published

    assert (relay(), broker.depth("provider")) == (6, 2)
    connect_redis(world.settings).flushall()
    command = Command([sys.executable, "-m", "payonce", "worker"], os.environ | world.environment())
    servers.supervisor.start("worker", command)
    servers.supervisor.wait_until(
        lambda: not (relay() or broker.depth("provider") or world.count("outbox", "state <> 'finished'")),
        "the payments",
    )
    logged = servers.supervisor.log_path("worker").read_text()
    servers.supervisor.stop("worker")

    assert sorted(movement.amount for movement in shop.provider.movements()) == amounts
    assert len(shop.calls("confirm")) == 6
    shop.assert_books_agree()
    calls = [line for line in map(json.loads, logged.splitlines()) if line["event"] == "provider_called"]
    assert {line["payment_id"] for line in calls} == payment_ids
    assert all(line["request_id"].startswith("req_") for line in calls)


def test_a_stopped_redis_raises_what_the_relay_expects_and_the_same_broker_recovers(world, servers):
    broker = CeleryBroker(world.settings)
    broker.publish("provider", {1: ""})

    servers.stop_redis()
    for call in 2 * [lambda: broker.depth("provider"), lambda: broker.publish("provider", {2: ""})]:
        with pytest.raises(UNAVAILABLE):
            call()
    servers.start_redis()

    broker.publish("provider", dict.fromkeys(range(17), ""))
    assert broker.depth("provider") == 2
