"""Waking the relay."""

from contextlib import closing

import pytest

from app import db
from outbox import bell
from outbox.bell import Bell, Listener
from tests.world import make_settings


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


def test_a_lost_connection_is_reported_and_then_replaced(world, listener):
    world.sql(
        """
        SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
        WHERE datname = current_database() AND pid = :pid
    """,
        pid=listener._connection.info.backend_pid,
    )
    with pytest.raises(db.UNAVAILABLE):
        listener.wait(10)

    assert (listener.wait(0), listener.wait(0)) == (True, False)
    Bell(world.engine).ring()
    assert listener.wait(10)


def test_with_no_database_a_ring_is_dropped_and_listening_fails(tmp_path):
    engine = db.connect(make_settings(database_url=f"postgresql:///none?host={tmp_path}"))

    Bell(engine).ring()

    with pytest.raises(db.UNAVAILABLE):
        Listener(engine).wait(0)
