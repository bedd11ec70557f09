"""Payments that share a transaction end as they would alone, and one's trouble stays its own."""

import itertools
import random
import signal
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

import psycopg
import pytest
from sqlalchemy import text

import outbox
from app import db, topics
from app.db.batches import Batches
from app.payments import guard, loading
from tests.doomed import accept_until_killed, processes, work_until_killed
from tests.together import gather_batch, gather_rows
from tests.world import in_parallel

ORDER = {"amount": 1999, "currency": "USD", "payment_method": "pm_card_visa"}


def run_together(world, row_ids):
    takes, turns = gather_rows(world.runner, len(row_ids))
    in_parallel(len(row_ids), lambda index: world.runner.run(row_ids[index]))
    assert takes[0] == turns[0] == len(row_ids)


def post_together(shop, *requests):
    """Each request is a shop, a key and a body."""
    sizes = gather_batch(shop.world.app.extensions["payonce"].accept, len(requests))

    def post(index):
        sender, key, body = requests[index]
        return sender.post("/v1/payments", body, key)

    responses = in_parallel(len(requests), post)
    assert sizes[0] == len(requests)
    return responses


def states(shop, payment_ids):
    return [shop.payment(payment_id)["state"] for payment_id in payment_ids]


def test_requests_share_a_commit_and_each_keeps_its_merchant_reply_and_request_id(world, shop):
    shops = [shop, world.add_shop("Other"), shop]
    requests = [(shops[n], f"key-{n // 2}", ORDER | {"amount": 100 + n}) for n in range(3)]

    responses = post_together(shop, *requests)

    assert len(world.sql("SELECT DISTINCT CAST(xmin AS text) FROM payments")) == 1
    request_ids = dict(world.sql("SELECT payment_id, request_id FROM operations"))
    for (sender, key, body), response in zip(requests, responses, strict=True):
        assert sender.payment(response.json["id"]) == response.json
        assert response.json["amount"] == body["amount"]
        assert request_ids[response.json["id"]] == response.headers["X-Request-Id"]
        world.configure()
        assert sender.post("/v1/payments", body, key).data == response.data


def test_one_key_twice_in_a_batch_is_one_payment(shop):
    first, second, other = post_together(shop, (shop, "a", ORDER), (shop, "a", ORDER), (shop, "b", ORDER))

    assert first.data == second.data != other.data
    assert shop.world.count("payments") == 2


def test_a_refusal_in_a_batch_keeps_nothing_and_costs_the_others_nothing(shop):
    unique = ORDER | {"unique_reference": "order-1"}
    bodies = [unique, unique, ORDER | {"provider": "none"}, ORDER]

    responses = post_together(shop, *[(shop, str(n), body) for n, body in enumerate(bodies)])

    assert sorted(response.status_code for response in responses) == [202, 202, 409, 422]
    assert [shop.world.count(table) for table in ("payments", "idempotency_keys", "outbox")] == [2, 2, 2]


@pytest.mark.parametrize("kind", ["stripe", "adyen"])
def test_different_work_in_a_batch_ends_as_it_does_alone(world, kind):
    def outcome(run):
        shop = world.add_shop(kind=kind)
        made = [shop.pay(capture=capture)["id"] for capture in ("manual", "manual", "automatic")]
        for payment_id, route in zip(made, ("capture", "cancel", "refunds"), strict=True):
            shop.ok(f"/v1/payments/{payment_id}/{route}")
        methods = ["pm_card_visa", "pm_card_chargeDeclined", "pm_card_authenticationRequired"]
        made += [shop.start_payment(amount=100 + n, payment_method=methods[n % 3]) for n in range(9)]
        made.append(shop.start_payment(splits=[{"account": "user:1"}], platform_fee={"basis_points": 300}))
        run(world.relay())
        world.settle()
        shop.hear_webhooks()
        shop.assert_books_agree()
        return [shop.states(each) for each in made], sorted(shop.moved()), shop.balance("user:1")

    alone = outcome(lambda row_ids: [world.runner.run(row_id) for row_id in row_ids])

    assert outcome(lambda row_ids: run_together(world, row_ids)) == alone
    assert world.sql("SELECT FROM attempts GROUP BY CAST(xmin AS text) HAVING count(DISTINCT operation_id) > 2")


def test_two_refunds_of_one_payment_in_a_batch_are_both_counted(world, shop):
    payment_id = shop.pay()["id"]
    for amount in (500, 700):
        shop.ok(f"/v1/payments/{payment_id}/refunds", {"amount": amount})

    run_together(world, world.relay())

    assert (shop.payment(payment_id)["amount_refunded"], sorted(shop.moved())) == (1200, [-700, -500, 1999])
    shop.assert_books_agree()


def test_webhooks_share_a_commit_and_two_for_one_payment_take_turns(world, shop):
    payments = [shop.pay(payment_method="pm_sandbox_processing") for _ in range(3)]
    shop.hear_webhooks()
    for payment in payments:
        shop.provider.finish_processing(payment["provider_reference"])
    shop.provider.dashboard_refund(payments[0]["provider_reference"], 500)
    for webhook in shop.provider.held_webhooks():
        shop.deliver(webhook)
    row_ids = world.relay()
    gather_batch(world.runner.inbox.batches, len(row_ids))

    in_parallel(len(row_ids), lambda index: world.runner.run(row_ids[index]))
    world.settle()

    assert states(shop, [each["id"] for each in payments]) == ["partially_refunded", "captured", "captured"]
    assert world.sql("SELECT FROM journals GROUP BY CAST(xmin AS text) HAVING count(*) > 1")
    shop.assert_books_agree()


def test_a_locked_payment_holds_up_no_other(world, shop):
    locked, *others = [shop.start_payment() for _ in range(4)]
    row_ids = world.relay()
    gather_rows(world.runner, 4)

    with ThreadPoolExecutor(4) as pool, world.engine.begin() as conn:
        loading.lock(conn, [locked])
        running = [pool.submit(world.runner.run, row_id) for row_id in row_ids]
        list(itertools.islice(as_completed(running), 3))
        assert states(shop, [locked, *others]) == ["created", "captured", "captured", "captured"]

    assert shop.payment(locked)["state"] == "captured"


@pytest.mark.parametrize("trouble", ["its rule raises", "its lease is lost"])
def test_a_payment_that_fails_in_a_batch_is_not_sent_and_the_others_are(world, shop, monkeypatch, trouble):
    broken, *others = [shop.start_payment(amount=100 + n) for n in range(4)]
    [(operation_id,)] = world.sql("SELECT id FROM operations WHERE payment_id = :id", id=broken)
    decide = guard.decide

    def fail_for_one(record, *args):
        if record.payment.id == broken:
            if trouble == "its rule raises":
                raise ValueError
            world.sql("UPDATE outbox SET token = gen_random_uuid() WHERE subject = :id", id=operation_id)
        return decide(record, *args)

    monkeypatch.setattr(guard, "decide", fail_for_one)

    run_together(world, world.relay())

    assert states(shop, [broken, *others]) == ["created", "captured", "captured", "captured"]
    assert (sorted(shop.moved()), world.count("attempts"), len(shop.calls())) == ([101, 102, 103], 6, 6)


def test_work_is_not_done_again_after_a_commit_whose_answer_was_lost(world, monkeypatch):
    def insert(conn, asks, together):
        return [conn.execute(text("INSERT INTO outbox_lane_holds VALUES (random(), now())")) for _ in asks]

    batches, commit = Batches(world.engine, insert), world.engine.dialect.do_commit
    gather_batch(batches, 2)

    def lose_the_answer(connection):
        monkeypatch.undo()
        commit(connection)
        raise psycopg.OperationalError("the connection was lost")

    def write(_):
        with pytest.raises(db.UNAVAILABLE):
            batches(None)

    monkeypatch.setattr(world.engine.dialect, "do_commit", lose_the_answer)
    in_parallel(2, write)

    assert world.count("outbox_lane_holds") == 2


def test_a_worker_killed_at_any_commit_of_a_batch_charges_each_payment_once(world, shop):
    for point in itertools.count():
        payment_ids = [shop.start_payment(amount=100 + n) for n in range(4)]
        worker = processes.Process(target=work_until_killed, args=(world.settings, world.relay(), point))
        worker.start()
        worker.join()

        world.settle()

        assert states(shop, payment_ids) == ["captured"] * 4, point
        assert sorted(shop.moved()) == sorted([100, 101, 102, 103] * (point + 1))
        if worker.exitcode != -signal.SIGKILL:
            break

    assert (worker.exitcode, point >= 8) == (0, True)
    shop.assert_books_agree()


@pytest.mark.parametrize(("point", "committed"), [(0, False), (1, True)])
def test_requests_repeated_after_the_web_process_died_at_their_commit_are_charged_once(world, shop, point, committed):
    orders = {f"key-{n}": ORDER | {"amount": 100 + n} for n in range(3)}
    web = processes.Process(target=accept_until_killed, args=(world.settings, shop.api_key, orders, point))
    web.start()
    web.join()
    assert (web.exitcode, world.count("payments")) == (-signal.SIGKILL, 3 if committed else 0)

    replies = [shop.post("/v1/payments", order, key) for key, order in orders.items()]
    world.settle()

    assert ["Idempotent-Replayed" in reply.headers for reply in replies] == [committed] * 3
    assert states(shop, [reply.json["id"] for reply in replies]) == ["captured"] * 3
    assert sorted(shop.moved()) == [100, 101, 102]


def test_a_message_that_is_repeated_within_a_batch_gets_one_lease(world, shop):
    shop.start_payment()

    first, second = db.transact(world.engine, partial(outbox.take_each, row_ids=world.relay() * 2, lease_seconds=60))

    assert (first.attempt, second) == (1, None)


def test_repeated_messages_among_work_in_progress_charge_each_payment_once(world, shop):
    amounts = list(range(100, 130))
    for amount in amounts:
        shop.start_payment(amount=amount)
    messages = world.relay() * 5
    random.Random(1).shuffle(messages)

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(world.runner.run, messages))

    assert sorted(shop.moved()) == amounts
    assert (world.count("outbox"), world.count("attempts")) == (0, 2 * len(amounts))
    shop.assert_books_agree()


def test_another_queues_row_does_not_wait_for_a_batch_of_payments(world, shop):
    for _ in range(2):
        shop.start_payment()
    first, second = world.relay()
    db.transact(world.engine, lambda conn: outbox.enqueue(conn, topics.PRUNE, "now"))
    [job] = world.relay()
    sizes = gather_batch(world.runner.dispatcher.turns, 2)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(world.runner.run, first)
        world.runner.run(job)
        assert (world.sql("SELECT state FROM outbox WHERE id = :id", id=job), sizes) == ([], [])
        world.runner.run(second)

    assert shop.moved() == [1999, 1999]


def test_only_the_charge_of_an_off_session_payment_waits_behind_shoppers(world, shop):
    paid = shop.pay(off_session=True)["id"]
    shop.start_payment(off_session=True)
    shop.post(f"/v1/payments/{paid}/refunds", {})

    assert world.sql("SELECT priority FROM outbox WHERE topic = 'operation' ORDER BY id") == [(1,), (0,)]
