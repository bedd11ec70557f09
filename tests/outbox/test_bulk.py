"""Statements that serve many callers."""

import gc
import importlib
import pkgutil
import weakref
from datetime import UTC, datetime

import pytest
from greenlet import getcurrent
from sqlalchemy import text

import app
import outbox
from outbox.bulk import Bulk, Collision, Work, claim, in_step
from outbox.prepared import Prepared

COUNT_TO = Bulk.select("SELECT n FROM generate_series(1, :last) n", last="integer")
ECHO = Bulk.select(
    "SELECT :words, :number, :document, :time, decode(:raw, 'hex')",
    number="bigint",
    document="jsonb",
    time="timestamptz",
)


def run_in_step(world, *functions):
    with world.engine.begin() as conn:
        return in_step(conn, [Work(function, None) for function in functions])


def test_values_come_back_as_they_were_given(world):
    values = {
        "words": "a :name $1 %s \\u0000 \" ' {x,y} é \U0001f4b3",
        "number": 2**63 - 1,
        "document": {"null": None, "list": [1, "two"], "large": 2**70},
        "time": datetime(2026, 1, 2, 3, 4, 5, 678901, UTC),
        "raw": bytes(range(256)),
    }
    with world.engine.connect() as conn:
        assert ECHO.for_each(conn, [values, dict.fromkeys(values)]) == [[tuple(values.values())], [(None,) * 5]]


def test_functions_share_each_statement_and_get_only_their_own_rows(world, monkeypatch):
    sent, original = [], Prepared.all
    monkeypatch.setattr(Prepared, "all", lambda *args: sent.append(args[0]) or original(*args))

    def count(*lasts):
        return lambda conn: [[n for (n,) in COUNT_TO.all(conn, {"last": last})] for last in lasts]

    results = run_in_step(world, count(2, 1), count(), count(0, 3), count(1))

    assert results == [[[1, 2], [1]], [], [[], [1, 2, 3]], [[1]]]
    assert len(sent) == 2


def test_a_statement_on_another_connection_does_not_join_in(world):
    transaction = Bulk.select("SELECT CAST(pg_current_xact_id() AS text), :unused")

    def both(conn):
        with world.engine.begin() as other:
            return [transaction.first(each, {"unused": None}) for each in (conn, other)]

    [(ours, theirs)] = run_in_step(world, both)

    assert ours != theirs


def test_two_functions_cannot_hold_one_lock_and_the_error_ends_both(world):
    ended = []

    def hold(conn):
        try:
            claim(conn, "lock")
            claim(conn, "lock")
            COUNT_TO.run(conn, {"last": 1})
        finally:
            ended.append(True)

    assert run_in_step(world, hold) == [None]
    with pytest.raises(Collision):
        run_in_step(world, hold, hold)

    assert len(ended) == 3


def test_nothing_is_kept_of_a_function_that_has_ended(world):
    def hold(conn):
        claim(conn, "lock")
        COUNT_TO.run(conn, {"last": 1})
        return weakref.ref(getcurrent())

    [member] = run_in_step(world, hold)
    gc.collect()

    assert member() is None


def bulk_statements():
    found = [*pkgutil.walk_packages(app.__path__, "app."), *pkgutil.walk_packages(outbox.__path__, "outbox.")]
    values = [value for module in found for value in vars(importlib.import_module(module.name)).values()]
    return {value.prepared.text for value in values if type(value) is Bulk}


def scans(plan):
    if "Index Name" in plan or plan["Node Type"] == "Seq Scan":
        yield plan
    for child in plan.get("Plans", ()):
        yield from scans(child)


@pytest.mark.parametrize("payments", [0, 1, 30])
def test_a_plan_made_on_small_tables_still_finds_each_row_by_its_key(world, shop, payments):
    """A connection keeps its plans while the tables grow."""
    for _ in range(payments):
        shop.pay()
    with world.owner.connect().execution_options(isolation_level="AUTOCOMMIT") as conn:
        conn.execute(text("VACUUM ANALYZE"))
    statements = bulk_statements()

    with world.engine.connect() as conn:
        plans = [conn.scalar(text(f"EXPLAIN (FORMAT JSON) {sql}"), {"callers": "[]"})[0]["Plan"] for sql in statements]

    found = [scan for plan in plans for scan in scans(plan)]
    assert len(found) > 20
    assert [scan for scan in found if "Index Cond" not in scan] == []
    keyed_by_merchant_first = [scan for scan in found if scan["Index Name"].startswith(("idempotency", "accounts"))]
    assert [scan for scan in keyed_by_merchant_first if "Filter" in scan] == []
