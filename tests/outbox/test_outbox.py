"""Leases and the relay, on real PostgreSQL with a list for a broker."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import outbox
from outbox import LeaseLost, Topic, rows
from outbox.relay import MAX_CRASHES, OWN_PLACES, Bounds, Pass, relay_once
from tests.module_world import one_world_per_module  # noqa: F401
from tests.world import ListBroker, in_parallel

WORK, OTHER = Topic("work", queue="first"), Topic("other", queue="second")


class Box:
    """The outbox, one transaction a call."""

    def __init__(self, world):
        self.world, self.broker, self.parked = world, ListBroker(), []

    def do(self, function, *args, **options):
        with self.world.engine.begin() as conn:
            return function(conn, *args, **options)

    def add(self, *subjects, topic=WORK, **options):
        for subject in subjects:
            self.do(outbox.enqueue, topic, subject, **options)

    def take(self, subject):
        (row_id,) = self.world.sql("SELECT max(id) FROM outbox WHERE subject = :subject", subject=subject)[0]
        return self.do(outbox.take, row_id, lease_seconds=60)

    def publish(self, per_queue=100, per_lane=100, **more):
        bounds = Bounds(per_queue, per_lane, republish_cap_seconds=30, **more)
        return relay_once(self.world.engine, self.broker, bounds, lambda _, row: self.parked.append(row))

    def relay(self, **bounds):
        """One pass, whose messages are then read. Returns their subjects, joined."""
        self.publish(**bounds)
        subjects = dict(self.world.sql("SELECT id, subject FROM outbox"))
        return "".join(subjects[row_id] for row_id in self.broker.pop_all())

    def expire(self):
        self.world.sql("UPDATE outbox SET held_until = now() WHERE held_until IS NOT NULL")

    def lose_worker(self):
        self.expire()
        self.publish(per_queue=0)
        self.world.sql("UPDATE outbox SET due_at = now()")

    def column(self, name):
        return [value for (value,) in self.world.sql(f"SELECT {name} FROM outbox ORDER BY id")]


@pytest.fixture
def box(world):
    world.sql("DELETE FROM outbox; DELETE FROM outbox_lane_holds")
    return Box(world)


def test_a_row_that_commits_after_a_later_one_is_not_skipped(world, box):
    with world.engine.begin() as slow:
        outbox.enqueue(slow, WORK, "a")
        box.add("b")
        assert box.relay() == "b"
        box.do(outbox.finish, box.take("b"))

    assert box.relay() == "a"
    assert box.column("subject") == ["a"]


def test_of_many_workers_one_takes_the_row(box):
    box.add("a")

    leases = in_parallel(8, lambda _: box.take("a"))

    assert [lease.attempt for lease in leases if lease] == [1]


@pytest.mark.parametrize(
    "end", [outbox.finish, lambda *args: outbox.release(*args, delay_seconds=60)], ids=["finished", "not due"]
)
def test_a_late_message_does_nothing(box, end):
    box.add("a")
    box.do(end, box.take("a"))

    assert (box.take("a"), box.relay()) == (None, "")


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (outbox.finish, {}),
        (outbox.renew, {}),
        (outbox.hand_over, {"subject": "b"}),
        (outbox.release, {"delay_seconds": 0}),
        (outbox.put_back, {"hold_seconds": 60}),
        (outbox.crash, {"error": "late"}),
    ],
)
def test_a_stale_token_writes_nothing_and_undoes_its_effect(box, write, options):
    box.add("a")
    stale = box.take("a")
    box.lose_worker()
    fresh = box.take("a")

    def effect_then_write(conn):
        outbox.enqueue(conn, OTHER, "effect")
        write(conn, stale, **options)

    with pytest.raises(LeaseLost):
        box.do(effect_then_write)

    box.do(outbox.finish, fresh)
    assert (box.column("state"), fresh.attempt) == ([], 2)


def test_a_renewed_lease_is_not_taken_back(box):
    box.add("a")
    lease = box.take("a")
    box.expire()

    box.do(outbox.renew, lease)

    assert (box.relay(), box.column("token")) == ("", [lease.token])


def test_asking_again_during_a_run_runs_it_once_more(box):
    box.add("a", "a")
    lease = box.take("a")
    box.add("a", "a")

    box.do(outbox.finish, lease)
    assert box.relay() == "a"
    box.do(outbox.finish, box.take("a"))

    assert box.column("state") == []


def test_asking_again_in_a_transaction_that_the_finish_waits_for_is_not_lost(world, box):
    box.add("a")
    lease = box.take("a")

    with ThreadPoolExecutor(1) as worker:
        with world.engine.begin() as conn:
            outbox.enqueue(conn, WORK, "a")
            finishing = worker.submit(box.do, outbox.finish, lease)
            while not (finishing.done() or world.count("pg_locks", "NOT granted")):
                pass
        finishing.result()

    assert box.relay() == "a"


def test_a_finished_row_is_kept_if_it_has_crashed(box):
    box.add("a")
    box.do(outbox.crash, box.take("a"), "a fault")
    box.lose_worker()

    box.do(outbox.finish, box.take("a"))

    assert (box.column("state"), box.column("last_error")) == (["finished"], ["a fault"])


def test_asking_again_cuts_a_wait_short(box):
    box.add("a")
    box.do(outbox.release, box.take("a"), delay_seconds=3600)

    box.add("a")

    assert box.relay() == "a"


def test_each_queue_has_its_own_bound_and_finishing_makes_room(box):
    box.add(*"abcd")
    box.add(*"xyz", topic=OTHER)
    assert sorted(box.relay(per_queue=2)) == list("abxy")

    lease = box.take("a")
    assert box.relay(per_queue=2) == ""
    box.do(outbox.finish, lease)

    assert box.relay(per_queue=2) == "c"


def test_a_busy_lane_leaves_room_for_the_others(box):
    box.add(*"abcd", lane="busy")
    box.add("z", lane="quiet")

    assert [box.relay(per_queue=4, per_lane=2) for _ in range(2)] == ["abz", ""]


def test_a_lane_has_places_of_its_own_when_hung_lanes_have_taken_all_the_room(box):
    for lane in ("hung", "dripping"):
        box.add(*(f"{lane}{number}" for number in range(12)), lane=lane)
    box.publish(per_queue=16)
    assert len(box.broker.pop_all()) == 16

    box.add(*"abcdef", lane="healthy")

    assert box.relay(per_queue=16) == "abcdef"[:OWN_PLACES]


def test_room_goes_to_the_lane_that_has_least_in_flight(box):
    box.add(*"abcdefghijkl", lane="first")
    assert box.relay(per_lane=8) == "abcdefgh"
    box.add(*"stuvwxyz", lane="second")

    assert box.relay(per_queue=15) == "stuvwxy"


def test_a_lower_priority_number_goes_first_within_and_across_lanes(box):
    box.add(*"abc", lane="one", priority=1)
    box.add("y", lane="two")
    box.add("z", lane="one")

    assert box.relay(per_queue=3) == "yza"


def test_a_held_lane_waits_and_keeps_its_order(world, box):
    box.add(*"ab", lane="held")
    box.add("z", lane="free")

    box.do(outbox.put_back, box.take("a"), hold_seconds=60)
    assert box.relay() == "z"
    world.sql("UPDATE outbox_lane_holds SET until = now()")

    assert box.relay() == "ab"
    assert box.take("a").attempt == 1


def test_with_the_workers_away_the_backlog_neither_multiplies_nor_parks(box):
    box.add(*"abcdefgh")

    for _ in range(3 * MAX_CRASHES):
        box.publish(per_queue=3)
        box.expire()

    assert box.broker.depth(WORK.queue) == 3
    assert (box.parked, set(box.column("crashes"))) == ([], {0})


def test_a_wiped_broker_frees_the_bound_however_often(box):
    box.add(*"abcd")

    for _ in range(2 * MAX_CRASHES):
        assert box.relay(per_queue=2) == "ab"
        box.expire()

    assert box.parked == []


def test_a_row_whose_worker_keeps_dying_is_parked_until_it_is_retried(box):
    box.add("a")
    for _ in range(MAX_CRASHES):
        assert box.take("a")
        box.lose_worker()

    box.add("a")
    assert ([row.subject for row in box.parked], box.relay(), box.take("a")) == (["a"], "", None)
    assert box.do(rows.backlog).parked == 1

    box.do(rows.unpark)
    assert box.relay() == "a"


def test_a_run_that_ends_well_forgives_earlier_crashes(box):
    box.add("a")
    box.take("a")
    box.lose_worker()
    assert box.column("crashes") == [1]

    box.do(outbox.release, box.take("a"), delay_seconds=0)

    assert box.column("crashes") == [0]


def test_rival_relays_publish_each_row_once_and_share_one_bound(box):
    box.add(*"abcdefghijklmnop")
    relays = [Box(box.world) for _ in range(4)]

    published = in_parallel(4, lambda index: relays[index].relay(per_queue=10))

    assert sorted("".join(published)) == list("abcdefghij")


def test_the_broker_is_called_with_no_transaction_open(world, box):
    box.add("a")
    seen = []
    box.broker.publish = lambda *_: seen.append((world.engine.pool.checkedout(), box.column("state")))

    box.publish()

    assert seen == [(0, ["published"])]


def test_a_tick_runs_once_and_never_beside_the_last_one(box):
    box.do(outbox.enqueue_tick, WORK, 1)
    box.do(outbox.enqueue_tick, WORK, 2)
    box.do(outbox.finish, box.take(WORK.name))
    box.do(outbox.enqueue_tick, WORK, 1)
    box.do(outbox.enqueue_tick, WORK, 3)

    assert box.column("tick") == [1, 3]


@pytest.mark.parametrize(("attempt", "most"), [(1, 2), (4, 16), (10**6, 60)])
def test_backoff_doubles_up_to_its_cap_with_full_jitter(monkeypatch, attempt, most):
    monkeypatch.setattr(rows.random, "uniform", lambda *limits: limits)

    assert outbox.backoff_seconds(attempt, cap_seconds=60) == (0, most)


def test_a_pass_says_when_rows_wait_for_room_or_for_a_hold_that_is_about_to_end(world, box):
    assert box.publish() == Pass(0, saw_work=False)
    box.add("a")
    assert box.publish(per_lane=0) == Pass(0, saw_work=True, untaken={"first": 0})
    assert box.publish() == Pass(1, saw_work=True, untaken={"first": 0})
    assert box.publish() == Pass(0, saw_work=False)

    box.do(outbox.put_back, box.take("a"), hold_seconds=60)
    assert box.publish() == Pass(0, saw_work=False)

    def pass_with_a_second_left():
        world.sql("UPDATE outbox_lane_holds SET until = now() + interval '1 second'")
        return box.publish(per_lane=0)

    # Several tries, since on a busy machine the second may be over before the pass.
    assert any(pass_with_a_second_left() == Pass(0, saw_work=True) for _ in range(5))


def test_a_gathered_queue_goes_out_whole_once_its_oldest_row_has_waited(world, box):
    box.add("a")
    box.add("z", topic=OTHER)
    assert box.relay(gather_seconds={"first": 600}) == "z"
    assert box.publish(gather_seconds={"first": 600}).saw_work

    world.sql("UPDATE outbox SET due_at = now() - interval '10 minutes' WHERE subject = 'a'")
    box.add("b")
    assert box.relay(gather_seconds={"first": 600}) == "ab"


def test_a_pass_counts_the_rows_that_wait_for_a_thread_in_each_queue_that_has_more(box):
    box.add(*"abcde")
    assert box.publish(per_lane=3) == Pass(3, saw_work=True, untaken={"first": 0})
    box.take("a")
    box.add("z", topic=OTHER)

    assert box.publish(per_lane=4) == Pass(2, saw_work=True, untaken={"first": 2, "second": 0})
