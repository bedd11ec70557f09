"""The shared rate limit and outage backoff."""

from dataclasses import fields, replace
from datetime import timedelta

import fakeredis
import pytest
import redis
import time_machine

from app.ids import new_id
from app.merchants.provider_accounts import ProviderAccount
from tests.cases.troubles import run_once
from tests.together import gather
from tests.world import in_parallel
from workers.throttle import OUTAGE_AFTER_FAILURES, RedisThrottle

CAP_SECONDS = 30


@pytest.fixture
def client():
    with fakeredis.FakeRedis(server=fakeredis.FakeServer()) as connected:
        yield connected


@pytest.fixture
def account():
    unused = dict.fromkeys(field.name for field in fields(ProviderAccount))
    return ProviderAccount(**unused | {"id": new_id("prov"), "rate_limit": 1000})


def worker(client):
    return RedisThrottle(client, probe_cap_seconds=CAP_SECONDS)


def gate(account):
    return f"payonce:gate:{account.id}"


def fail(throttle, account, times):
    for _ in range(times):
        throttle.report(account, healthy=False)


def test_workers_share_one_rate_limit_for_each_account(client, account):
    account, workers = replace(account, rate_limit=3), [worker(client) for _ in range(8)]

    waits = in_parallel(8, lambda index: workers[index].permit(account))

    assert waits.count(0) == 3
    assert max(waits) <= 1
    assert workers[0].permit(replace(account, id=new_id("prov"))) == 0


@pytest.mark.parametrize(
    ("left", "failures", "granted"), [(9, 0, 8), (8, 0, 8), (3, 0, 3), (9, OUTAGE_AFTER_FAILURES, 1)]
)
def test_threads_that_ask_together_get_what_they_would_one_by_one(client, account, left, failures, granted):
    account, throttle = replace(account, rate_limit=left + 1), worker(client)
    assert throttle.permit(account) == 0
    fail(throttle, account, failures)
    gather(throttle._askers[account.id], 8)

    assert in_parallel(8, lambda _: throttle.permit(account)).count(0) == granted
    client.delete(f"payonce:outage:{account.id}")
    assert [throttle.permit(account) for _ in range(10)].count(0) == left - granted


def test_failures_with_a_success_between_them_are_no_outage(client, account):
    throttle = worker(client)
    fail(throttle, account, OUTAGE_AFTER_FAILURES - 1)
    throttle.report(account, healthy=True)
    fail(throttle, account, OUTAGE_AFTER_FAILURES - 1)

    assert [throttle.permit(account) for _ in range(5)] == [0] * 5


def test_in_an_outage_one_worker_probes_at_growing_intervals(client, account):
    workers = [worker(client) for _ in range(4)]
    fail(workers[0], account, OUTAGE_AFTER_FAILURES)

    gaps = []
    for _ in range(9):
        client.delete(gate(account))
        assert workers[1].permit(account) == 0
        gaps.append(client.pttl(gate(account)) / 1000)

    assert gaps[0] < gaps[3] < gaps[6] <= CAP_SECONDS
    assert max(gaps) <= CAP_SECONDS
    client.delete(gate(account))
    assert in_parallel(4, lambda index: workers[index].permit(account)).count(0) == 1
    workers[2].report(account, healthy=True)
    assert [each.permit(account) for each in workers] == [0] * 4


def test_without_redis_calls_wait(tmp_path, account):
    throttle = worker(redis.Redis.from_url(f"unix://{tmp_path}/absent"))

    throttle.report(account, healthy=False)

    assert throttle.permit(account) > 0


def test_an_outage_cuts_calls_to_one_probe_a_turn_and_all_recover(world, shop, client):
    world.configure(throttle=worker(client))
    shop.change_account(rate_limit=1000)
    for _ in range(10):
        shop.start_payment()
    shop.provider.inject("*", "503", times=None)
    # The test ends each wait between probes itself, so that the counts do not depend on the clock.
    client.set(gate(shop.account), 1)
    client.hset(f"payonce:outage:{shop.account.id}", "probes", 10)

    def calls_in_a_turn():
        before = len(shop.calls())
        world.sql("DELETE FROM outbox_lane_holds")
        world.sql("UPDATE outbox SET due_at = now()")
        run_once(world)
        client.delete(gate(shop.account))
        return len(shop.calls()) - before

    assert [calls_in_a_turn() for _ in range(4)] == [OUTAGE_AFTER_FAILURES, 1, 1, 1]

    shop.provider.clear_faults()
    world.settle()
    assert (world.count("payments", "state = 'captured'"), len(shop.provider.movements())) == (10, 10)
    shop.assert_books_agree()


def test_a_shopper_overtakes_a_backlog_of_billing(world, shop, client):
    world.configure(throttle=worker(client), in_flight_per_provider=4)
    shop.start_payment(off_session=True)
    copies = "generate_series(2, 2000) n"
    world.sql(f"""
        INSERT INTO payments SELECT (jsonb_populate_record(p, jsonb_build_object('id', p.id || n))).*
        FROM payments p, {copies};
        INSERT INTO operations
        SELECT (jsonb_populate_record(o, jsonb_build_object('id', o.id || n, 'payment_id', payment_id || n))).*
        FROM operations o, {copies};
        INSERT INTO outbox (topic, subject, queue, lane, priority)
        SELECT topic, subject || n, queue, lane, priority FROM outbox, {copies}
    """)
    in_flight = world.relay()

    shop.start_payment(amount=777)
    for row_id in in_flight:
        world.runner.run(row_id)
    run_once(world)

    assert [movement.amount for movement in shop.provider.movements()][:5] == [1999] * 4 + [777]
    assert world.count("payments", "state = 'created'") > 1990


def test_a_worker_whose_clock_is_behind_holds_an_account_for_a_second_at_most(client, account):
    account = replace(account, rate_limit=1)
    assert worker(client).permit(account) == 0

    with time_machine.travel(timedelta(minutes=-7)):
        assert 0 < worker(client).permit(account) <= 1
