"""What pruning takes, and what it must leave."""

from functools import partial

import pytest

import outbox
from app import cases, db, topics
from app.cases import CaseKind, Problem
from app.reconciliation import pruning


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(pruning, "BATCH", 2)


def prune_after(world, days):
    for table, columns in {"outbox": ["created_at", "finished_at"], "inbox": ["received_at", "processed_at"]}.items():
        world.sql(f"UPDATE {table} SET " + ", ".join(f"{each} = {each} - interval '{days} days'" for each in columns))
    return pruning.prune(world.engine, world.settings)


def test_only_rows_that_finished_before_the_retention_go(world, shop):
    waiting = shop.start_payment()
    world.sql("UPDATE outbox SET due_at = now() + interval '1 hour'")
    for _ in range(3):
        shop.pay()
    shop.hear_webhooks()
    for number in range(3):
        db.transact(world.engine, partial(outbox.enqueue, topic=topics.SEAL, subject=str(number)))
    world.sql("UPDATE outbox SET last_error = 'a crash' WHERE topic = 'seal'")
    world.work()
    finished, heard = world.count("outbox", "state = 'finished'"), world.count("inbox")
    assert min(finished, heard) > pruning.BATCH

    assert prune_after(world, days=13) == pruning.Pruned(0, 0)
    shop.pay()
    assert prune_after(world, days=2) == pruning.Pruned(finished, heard)
    assert prune_after(world, days=0) == pruning.Pruned(0, 0)

    assert world.count("outbox") == 1
    world.settle()
    assert shop.payment(waiting)["status"] == "captured"


def test_the_timeline_is_whole_and_a_duplicate_is_still_dropped(world, shop):
    payment_id = shop.pay()["id"]
    shop.refund(payment_id, amount=500)
    webhooks = shop.provider.held_webhooks()

    def hear_them():
        assert {shop.deliver(webhook).status_code for webhook in webhooks} == {200}
        world.work()
        return [(item["id"], item["event"], item["result"]) for item in shop.timeline(payment_id, "webhook")]

    before = hear_them()
    prune_after(world, days=15)

    assert world.count("inbox", "body <> '' OR payment_id IS NULL") == 0
    assert hear_them() == before != []
    shop.assert_books_agree()


def test_a_tick_cannot_run_twice_however_long_its_period(world):
    def offer(tick):
        with world.engine.begin() as conn:
            outbox.enqueue_tick(conn, topics.SEAL, tick)
        return world.count("outbox", "state = 'waiting'")

    for tick in (1, 2, 3):
        offer(tick)
        world.work()

    assert prune_after(world, days=400).outbox_rows == 2
    assert (offer(3), offer(4)) == (0, 1)


def test_a_webhook_is_kept_whole_for_as_long_as_anything_needs_it(world, shop):
    disputed = shop.pay()["id"]
    rows = {
        "unprocessed": (None, None),
        "report_to_fetch": ("applied", None),
        "subject_of_a_case": ("applied", None),
        "payment_has_a_case": ("applied", disputed),
        "stranger": ("case", None),
        "not_ours": ("not_ours", None),
        "not_understood": ("not_understood", None),
    }
    for name, (result, payment_id) in rows.items():
        world.sql(
            """
            INSERT INTO inbox (id, provider_id, event_key, type, body, payment_id, result, processed_at)
            VALUES (:id, :provider, :id, 'x', '{}', :payment_id, :result, CASE WHEN :processed THEN now() END)
            """,
            **{"id": name, "provider": shop.account.id, "payment_id": payment_id},
            **{"result": result, "processed": result is not None},
        )
    with world.engine.begin() as conn:
        outbox.enqueue(conn, topics.REPORT, "report_to_fetch")
        for problem, payment_id in [
            (Problem(CaseKind.SETTLEMENT_FAILED, "subject_of_a_case", "."), None),
            (Problem(CaseKind.PAID_BACK_TWICE, disputed, "."), disputed),
            (Problem(CaseKind.UNKNOWN_PAYMENT, "pi_lost", ".", {"provider": shop.account.id}), None),
        ]:
            cases.open_case(conn, problem, merchant_id=shop.id, payment_id=payment_id)

    def has_body_after_pruning():
        prune_after(world, days=15)
        return dict(world.sql("SELECT id, body <> '' FROM inbox"))

    kept = rows.keys() - {"not_ours", "not_understood"}
    assert has_body_after_pruning() == dict.fromkeys(kept, True)

    with world.engine.begin() as conn:
        cases.settle(conn, ["subject_of_a_case", disputed, "pi_lost"], "Looked into.")
    world.sql("DELETE FROM outbox")
    assert has_body_after_pruning() == {name: name == "unprocessed" for name in kept}
