"""Waking the relay."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event
from unittest.mock import Mock

import pytest

from app import db
from outbox import bell
from outbox.bell import Bell, Listener
from tests.world import make_settings
from workers import relay


@pytest.fixture
def listener(world):
    with closing(Listener(world.engine)) as listening:
        assert listening.wait(0), "work may have come before it listened"
        yield listening


def test_an_accepted_request_rings_and_others_do_not(shop, listener):
    shop.get("/v1/payments").close()
    shop.post("/v1/payments", {"amount": -1}).close()
    assert not listener.wait(0.05)

    shop.post("/v1/payments", {"amount": 1999, "currency": "USD", "payment_method": "pm_card_visa"}).close()

    assert listener.wait(10)


def test_the_bell_rings_once_in_each_gap(world, listener, monkeypatch):
    monkeypatch.setattr(bell, "GAP_SECONDS", 3600)
    ours = Bell(world.engine)
    ours.ring()
    assert listener.wait(10)

    ours.ring()

    assert not listener.wait(0.05)


def test_a_lost_connection_is_replaced(world, listener, monkeypatch):
    monkeypatch.setattr(bell, "_RETRY_SECONDS", 0)
    world.sql("SELECT pg_terminate_backend(:pid, 5000)", pid=listener._connection.info.backend_pid)

    assert [listener.wait(seconds) for seconds in (10, 0, 0)] == [False, True, False]
    Bell(world.engine).ring()
    assert listener.wait(10)


def test_with_no_database_neither_ringing_nor_listening_fails(tmp_path):
    engine = db.connect(make_settings(database_url=f"postgresql:///none?host={tmp_path}"))
    listener = Listener(engine)

    Bell(engine).ring()

    assert (listener.wait(0), listener.wait(0)) == (False, False)


def test_a_relay_that_cannot_listen_still_publishes(world, shop, monkeypatch):
    stops, published = [], Event()
    monkeypatch.setattr(bell, "_CHANNEL", "not a channel")
    monkeypatch.setattr(relay, "CeleryBroker", lambda _: world.broker)
    monkeypatch.setattr(relay, "signal", Mock(signal=lambda _, stop: stops.append(stop)))
    monkeypatch.setattr(world.broker, "publish", lambda *_: published.set())

    with ThreadPoolExecutor(1) as pool:
        pool.submit(relay.run_relay, world.engine, world.settings)
        shop.start_payment()
        in_time = published.wait(10)
        stops[0]()

    assert in_time


def test_a_connection_that_has_long_been_silent_is_replaced(listener, monkeypatch):
    silent = listener._connection
    monkeypatch.setattr(bell, "_LONGEST_SILENCE_SECONDS", 0)

    assert (listener.wait(0), silent.closed, listener._connection.closed) == (True, True, False)
