import pytest

from outbox.bell import GAP_SECONDS
from outbox.relay import Pass
from workers.relay import pause_after


@pytest.mark.parametrize(
    ("done", "rang", "milliseconds", "until_rung"),
    [
        pytest.param(Pass(0, saw_work=False), False, 250, True, id="idle"),
        pytest.param(Pass(1, saw_work=True), True, 30, True, id="a lone payment"),
        pytest.param(Pass(0, saw_work=True, untaken=4), False, 30, True, id="one full lane"),
        pytest.param(Pass(5, saw_work=True), True, 30, False, id="workers that keep up"),
        pytest.param(Pass(100, saw_work=True, untaken=100), True, 30, False, id="workers that would run dry"),
        pytest.param(Pass(12, saw_work=True, untaken=100), True, 120, False, id="workers that are behind"),
    ],
)
def test_the_relay_rests_longer_only_when_no_thread_would_wait_for_it(done, rang, milliseconds, until_rung):
    assert pause_after(done, rang=rang) == (pytest.approx(milliseconds / 1000), until_rung)


def test_after_a_ring_the_relay_looks_again_for_work_that_the_silenced_bell_did_not_announce():
    assert GAP_SECONDS < pause_after(Pass(0, saw_work=False), rang=True).seconds < 2 * GAP_SECONDS
