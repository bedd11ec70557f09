"""The relay's pace."""

from unittest.mock import Mock

import pytest
import redis

from outbox.bell import GAP_SECONDS
from outbox.relay import Pass
from workers import relay
from workers.relay import pause_after

IDLE = Pass(0, saw_work=False)


def busy(published, **untaken):
    return Pass(published, saw_work=True, untaken=untaken)


@pytest.mark.parametrize(
    ("done", "milliseconds", "until_rung"),
    [
        pytest.param(IDLE, 250, True, id="idle"),
        pytest.param(busy(1, provider=0), 30, True, id="a lone payment"),
        pytest.param(busy(0, provider=4), 30, True, id="one full lane"),
        pytest.param(busy(0, webhooks=100), 30, True, id="only webhooks are behind"),
        pytest.param(busy(5, provider=0), 30, False, id="workers keep up"),
        pytest.param(busy(100, provider=100), 30, False, id="workers would run dry"),
        pytest.param(busy(12, provider=100, inbox=0), 120, False, id="workers are behind"),
    ],
)
def test_the_relay_rests_longer_only_when_no_payment_would_wait_for_it(done, milliseconds, until_rung):
    assert pause_after(done, rang=False) == (pytest.approx(milliseconds / 1000), until_rung)


def test_webhooks_are_gathered_only_under_load_and_calls_never(monkeypatch):
    monkeypatch.setattr(relay, "time", clock := Mock(**{"monotonic.return_value": 0}))
    load = relay.Load()
    load.add(3)
    assert not load.gather_seconds

    load.add(100)
    assert set(load.gather_seconds) == {"inbox", "webhooks"}

    clock.monotonic.return_value = 2
    load.add(0)
    assert not load.gather_seconds


def test_after_a_ring_the_relay_looks_again_for_work_that_the_silenced_bell_did_not_announce():
    assert GAP_SECONDS < pause_after(IDLE, rang=True).seconds < 2 * GAP_SECONDS


def test_the_loop_listens_when_it_is_quiet_and_sleeps_when_it_is_busy_or_cut_off(world, monkeypatch):
    passes, waits = [IDLE, IDLE, busy(5, provider=0), redis.ConnectionError()], Mock()
    waits.is_set.side_effect = [False] * len(passes) + [True]
    waits.listen.side_effect = [True, False, False, False]
    monkeypatch.setattr(relay, "relay_once", Mock(side_effect=passes))
    monkeypatch.setattr(relay, "threading", Mock(Event=lambda: Mock(is_set=waits.is_set, wait=waits.sleep)))
    monkeypatch.setattr(relay.bell, "Listener", lambda _: Mock(wait=waits.listen))
    for name in ("signal", "CeleryBroker"):
        monkeypatch.setattr(relay, name, Mock())

    relay.run_relay(world.engine, world.settings)

    waited = [(name, round(1000 * args[0])) for name, args, _ in waits.mock_calls if any(args)]
    assert waited == [("listen", 250), ("listen", 30), ("sleep", 30), ("sleep", 1000)]
