"""How a worker's threads are shared among lanes. A row ends only when its test lets it."""

import resource
import threading
from queue import SimpleQueue

import pytest

from outbox.relay import OWN_PLACES
from payonce.cli import processes
from workers import pools, worker
from workers.pools import Pool

THREADS = 8


class Rows:
    def __init__(self):
        self._started = SimpleQueue()
        self.ends = {row_id: threading.Event() for row_id in range(400)}
        self.pool = Pool("test", self._run, THREADS)

    def _run(self, row_id):
        self._started.put(row_id)
        self.ends[row_id].wait()
        if row_id == 0:
            raise RuntimeError("a crash")

    def submit(self, lane, row_ids):
        self.pool.submit(dict.fromkeys(row_ids, lane))

    def started(self, count):
        return sorted(self._started.get(timeout=30) for _ in range(count))

    def stop(self):
        """Returns the rows that started besides."""
        self.pool.close()
        for end in self.ends.values():
            end.set()
        self.pool.join()
        return self.started(self._started.qsize())


@pytest.fixture
def rows():
    made = Rows()
    yield made
    made.stop()


def test_a_healthy_lane_runs_while_hung_ones_hold_every_thread(rows):
    for lane in range(3):
        rows.submit(f"hung {lane}", range(100 * lane, 100 * lane + 70))
    assert len(rows.started(THREADS + 2 * OWN_PLACES)) == THREADS + 2 * OWN_PLACES

    rows.submit("healthy", [300])

    assert rows.started(1) == [300]
    assert rows.stop() == []


def test_a_freed_thread_goes_to_the_lane_with_fewest_even_after_a_crash(rows):
    rows.submit("first", range(20))
    rows.submit("second", range(100, 120))
    rows.started(THREADS + OWN_PLACES)

    for row_id in (1, 2, 3):
        rows.ends[row_id].set()
    rows.ends[100].set()
    assert rows.started(1) == [100 + OWN_PLACES]
    rows.ends[0].set()
    rows.ends[4].set()

    assert rows.started(1) == [THREADS]


def test_extra_threads_are_bounded(rows, monkeypatch):
    monkeypatch.setattr(pools, "MOST_EXTRA_THREADS", 5)

    for lane in range(40):
        rows.submit(str(lane), [lane])

    assert len(rows.started(THREADS + 5)) == THREADS + 5
    assert rows.stop() == []


def test_a_worker_may_open_a_socket_for_every_extra_thread(world, monkeypatch):
    usual, allowed = resource.getrlimit(resource.RLIMIT_NOFILE), []
    monkeypatch.setattr(processes, "_spare_the_collector", lambda: None)
    monkeypatch.setattr(worker, "run_worker", lambda *_: allowed.append(resource.getrlimit(resource.RLIMIT_NOFILE)[0]))
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, usual[1]))
    try:
        world.cli("worker")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)

    assert allowed[0] > 3 * pools.MOST_EXTRA_THREADS


def test_a_row_that_is_sent_again_while_it_waits_runs_once(rows):
    rows.submit("one", range(THREADS + 1))
    rows.submit("one", [THREADS, THREADS + 1])
    rows.started(THREADS)

    rows.ends[1].set()
    rows.ends[2].set()

    assert rows.started(2) == [THREADS, THREADS + 1]
