"""A row that is locked or broken does not stop a periodic pass over the others."""

from contextlib import contextmanager
from datetime import date

import pytest
from sqlalchemy import text

import outbox
from app import db, topics
from app.ledger import chain
from app.payments import guard
from app.reconciliation import pruning, sweep
from app.reconciliation.settlements import explaining, pulling
from outbox.relay import MAX_CRASHES
from tests.cases.troubles import DAY, lose_the_outbox, run_once
from workers.jobs import jobs


@contextmanager
def locked(world, table, row_id, mode="UPDATE"):
    with world.owner.begin() as conn:
        conn.execute(text(f"SELECT FROM {table} WHERE id = :id FOR {mode}"), {"id": row_id})
        yield


@contextmanager
def broken(module, name, is_the_row):
    works = getattr(module, name)

    def fails_for_one(*args):
        if is_the_row(*args):
            raise RuntimeError("a bug")
        return works(*args)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, name, fails_for_one)
        yield


def in_trouble(world, trouble, payment_id):
    if trouble == "locked":
        return locked(world, "payments", payment_id, "NO KEY UPDATE")
    return broken(guard, "apply", lambda _, each, *__: each == payment_id)


@pytest.fixture
def run(world):
    """Runs a periodic job once, with a wait for a lock that is a tenth of a second."""
    engine = db.connect(world.settings.model_copy(update={"lease_seconds": 8}))
    with engine.connect() as conn:
        conn.execute(text("SET lock_timeout = '100ms'"))
        conn.commit()
    yield lambda topic: next(job for job in jobs(engine, world.settings) if job.topic == topic).run()
    engine.dispose()


def failed_rows(world):
    open_cases = world.sql("SELECT evidence FROM cases WHERE status = 'open' AND kind = 'job_failed'")
    return [case.evidence.get("row") for case in open_cases]


def test_a_pull_that_crashes_for_one_account_is_a_case_and_the_next_is_pulled(world, monkeypatch):
    broken, healthy = shops = [world.add_shop(name) for name in ("Broken", "Healthy")]
    for shop in shops:
        shop.change_account(books_from=date(2020, 1, 1))
    pull, pulled = pulling.pull, []

    def crash_for_one(engine, settings, account_id, **options):
        if account_id == broken.account.id:
            raise RuntimeError("a bug")
        pulled.append(account_id)
        return pull(engine, settings, account_id, **options)

    monkeypatch.setattr(pulling, "pull", crash_for_one)
    pulling.pull_finished_days(world.engine, world.settings)

    assert (pulled, world.open_cases()) == ([healthy.account.id], ["job_failed"])


@pytest.mark.parametrize("trouble", ["locked", "broken"])
def test_the_sweep_goes_past_a_payment_and_comes_back_to_it(world, shop, run, trouble):
    first, *rest = [shop.pay(capture="manual")["id"] for _ in range(3)]
    world.age(8 * DAY)

    with in_trouble(world, trouble, first):
        assert run(topics.SWEEP).expiring == len(rest)
    assert failed_rows(world) == [first]

    assert (run(topics.SWEEP).expiring, failed_rows(world)) == (1, [])


def test_a_step_that_cannot_list_its_rows_and_an_account_of_an_unknown_kind_stop_no_other(world, shop, monkeypatch):
    shop.pay(capture="manual")
    world.age(8 * DAY)
    world.sql("UPDATE provider_accounts SET kind = 'newer' WHERE id = :id", id=world.add_shop("Other").account.id)
    monkeypatch.setattr(sweep, "_STUCK", text("SELECT 1 / 0"))

    swept = world.sweep()

    assert (swept.expiring, swept.failed, world.open_cases()) == (1, 2, ["job_failed"])


def test_a_job_that_keeps_failing_is_a_case_and_is_never_parked(world):
    db.transact(world.engine, lambda conn: outbox.enqueue_tick(conn, topics.SWEEP, 1))

    with broken(sweep, "Swept", lambda *_: True):
        world.settle(rounds=MAX_CRASHES + 1)
    assert (world.open_cases(), world.count("outbox", "state = 'parked'")) == (["job_failed"], 0)

    world.settle()
    assert (world.open_cases(), world.count("outbox", "state <> 'finished'")) == ([], 0)


@pytest.mark.parametrize("trouble", ["locked", "broken"])
def test_sealing_goes_past_a_journal_and_comes_back_to_it(world, shop, run, trouble):
    for _ in range(3):
        shop.pay()
    [[first]] = world.sql("SELECT min(id) FROM journals")
    is_first = lambda _, journal: journal.id == first  # noqa: E731

    with locked(world, "journals", first) if trouble == "locked" else broken(chain, "link", is_first):
        run(topics.SEAL)
    assert (world.sql("SELECT id FROM unsealed_journals"), failed_rows(world)) == ([(first,)], [first])
    shop.assert_books_agree()

    run(topics.SEAL)
    assert (world.count("seals"), failed_rows(world)) == (3, [])
    shop.assert_books_agree()


def test_the_feed_goes_past_a_locked_event_and_one_that_is_placed_already(world, shop, run):
    for _ in range(3):
        shop.pay()
    first, second, third = (row.id for row in world.sql("SELECT id FROM events ORDER BY id"))
    world.sql("INSERT INTO event_feed (event_id, merchant_id) VALUES (:id, :merchant)", id=second, merchant=shop.id)

    with locked(world, "unsequenced_events", first):
        run(topics.FEED)
        assert [event["id"] for event in shop.events()] == [second, third]

    assert [event["id"] for event in shop.events()] == [second, third, first]


def test_pruning_goes_past_a_locked_row_and_a_broken_one(world, shop, run, monkeypatch):
    for _ in range(4):
        shop.start_payment()
    world.sql("UPDATE outbox SET last_error = 'kept for this'")
    world.work()
    world.sql("UPDATE outbox SET created_at = now() - interval '1 year', finished_at = now() - interval '1 year'")
    first, second, *_ = (row.id for row in world.sql("SELECT id FROM outbox ORDER BY id"))
    monkeypatch.setattr(pruning, "_OUTBOX", text(f"{pruning._OUTBOX.text} WHERE 1 / (id - {second}) < 2"))

    with locked(world, "outbox", first):
        assert run(topics.PRUNE).outbox_rows == 2

    assert failed_rows(world) == [str(second)]


@pytest.mark.parametrize("trouble", ["locked", "broken"])
def test_settlement_goes_past_a_payment_and_a_review_comes_back_to_it(world, shop, run, trouble, monkeypatch):
    monkeypatch.setattr(explaining, "_FIRST_WAIT", "10ms")
    shop.provider.inject("confirm", "500_after", times=None)
    shop.provider.inject("lookup", "503", times=None)
    payment_ids = [shop.start_payment() for _ in range(2)]
    run_once(world)
    lose_the_outbox(world)
    shop.provider.clear_faults()

    with in_trouble(world, trouble, payment_ids[0]):
        pulling.pull(world.engine, world.settings, shop.account.id, actor="test")
    assert [shop.payment(each)["status"] for each in payment_ids] == ["pending", "captured"]
    assert "missing_in_ledger" in world.open_cases()

    run(topics.SETTLEMENT_REVIEW)
    assert (shop.payment(payment_ids[0])["status"], world.open_cases()) == ("captured", [])
