"""What becomes of a row whose handler fails, and the periodic jobs."""

import pytest
from sqlalchemy import exc

import outbox
from app import topics
from outbox.leases import EXCUSED_ATTEMPTS
from outbox.relay import MAX_CRASHES
from tests.world import in_parallel
from workers import beat
from workers.jobs import jobs


def break_operations(world, monkeypatch, error):
    def handler(_lease):
        raise error

    monkeypatch.setitem(world.runner.handlers, topics.OPERATION.name, handler)


def test_a_row_that_keeps_crashing_is_parked_with_a_case_and_a_retry_completes_it(world, shop, monkeypatch):
    payment_id = shop.start_payment()
    break_operations(world, monkeypatch, ValueError("4242424242424242 \0 sk_test_abc"))

    world.settle(rounds=2 * MAX_CRASHES)

    (row,) = world.sql("SELECT id, attempts, last_error FROM outbox WHERE state = 'parked'")
    assert (row.attempts, row.last_error) == (MAX_CRASHES, r"ValueError('[card] \x00 [secret]')")
    cases = shop.get("/v1/cases").json["data"]
    assert [(case["kind"], case["payment_id"]) for case in cases] == [("parked", payment_id)]
    assert world.cli("status", "--json").json["parked"] == 1

    world.configure()
    assert world.cli("outbox", "retry", "--json").json == {"retried": [row.id]}
    world.work()
    assert (shop.payment(payment_id)["status"], world.open_cases()) == ("captured", [])
    shop.assert_books_agree()


def outlast_every_lease(world, monkeypatch, error):
    def handler(lease):
        world.sql("UPDATE outbox SET held_until = now() WHERE id = :id", id=lease.row_id)
        world.relay()
        world.sql("UPDATE outbox SET state = 'waiting', held_until = NULL WHERE state = 'published'")
        world.sql("UPDATE outbox SET due_at = now() + interval '1 minute'")
        raise error

    monkeypatch.setitem(world.runner.handlers, topics.OPERATION.name, handler)


@pytest.mark.parametrize(
    ("error", "tries"),
    [
        (outbox.LeaseLost(), EXCUSED_ATTEMPTS + MAX_CRASHES),
        (exc.TimeoutError("no connection is free"), EXCUSED_ATTEMPTS + MAX_CRASHES),
        (ValueError("a bug"), MAX_CRASHES),
    ],
)
def test_a_row_whose_worker_is_only_slow_gets_more_tries_before_it_is_parked(world, shop, monkeypatch, error, tries):
    shop.start_payment()
    outlast_every_lease(world, monkeypatch, error)

    world.settle(rounds=2 * tries)

    assert (world.sql("SELECT attempts FROM outbox WHERE state = 'parked'"), world.open_cases()) == (
        [(tries,)],
        ["parked"],
    )


def test_a_database_outage_in_a_handler_does_not_count_against_the_row(world, shop, monkeypatch):
    shop.start_payment()
    break_operations(world, monkeypatch, exc.TimeoutError("no connection is free"))

    world.settle(rounds=2 * MAX_CRASHES)

    (row,) = world.sql("SELECT attempts, crashes FROM outbox")
    assert row.attempts > MAX_CRASHES
    assert (row.crashes, world.open_cases()) == (0, [])


def test_beat_offers_no_job_that_a_worker_of_the_last_release_would_crash_on(world):
    known = "sweep seal feed audit_recent audit_full settlement_pull settlement_review prune"

    assert {job.topic.name for job in jobs(world.engine, world.settings)} <= set(known.split())


def test_two_beats_run_each_job_once_a_period(world, monkeypatch):
    every_job = jobs(world.engine, world.settings)

    def runs_after_beats_at(*times):
        for now in times:
            monkeypatch.setattr(beat, "_now_seconds", lambda _conn, now=now: 86400 + now)
            in_parallel(2, lambda _: [beat.offer(world.engine, job) for job in every_job])
            world.work()
        finished = dict(world.sql("SELECT topic, count(*) FROM outbox WHERE state = 'finished' GROUP BY topic"))
        return [finished[topic.name] for topic in (topics.SWEEP, topics.AUDIT_RECENT, topics.AUDIT_FULL)]

    assert runs_after_beats_at(1, 59) == [1, 1, 1]
    assert runs_after_beats_at(61, 121) == [2, 3, 1]
    assert world.cli("status", "--json").json["last_full_audit"]["result"]["ok"] is True
