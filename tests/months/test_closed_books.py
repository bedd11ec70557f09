"""A closed month never changes, whoever tries and whenever."""

import csv
import io
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from sqlalchemy import exc, text

from app.errors import Conflict
from app.ids import new_id
from app.reconciliation.months import closing
from app.reconciliation.months.month import Month
from tests.ledger.books import fund, journal
from tests.months.closing import CLEARING, close, hear_of_it, month_of, report, trade_long_ago

JANUARY, LAST_INSTANT = Month(2026, 1), "2026-01-31T23:59:59.999999Z"
RAW_JOURNAL = text("""
    WITH made AS (
        INSERT INTO journals (id, merchant_id, kind, reason, actor, entry_count, effective_at)
        VALUES (:id, :merchant_id, 'general', 'Raw', 'sql', 2, CAST(:at AS timestamptz)) RETURNING id, effective_at
    )
    INSERT INTO entries (journal_id, effective_at, account_id, currency, amount, line)
    SELECT made.*, a.id, 'USD', CASE code WHEN 'suspense' THEN -5 ELSE 5 END, row_number() OVER ()
    FROM made, accounts a WHERE merchant_id = :merchant_id
""")
RAW_CLOSING = text("INSERT INTO closed_months (merchant_id, ends_at, actor) VALUES (:id, :ends_at, 'sql')")


@pytest.fixture
def books(shop):
    fund(shop, "suspense", 1)
    return shop


def post_raw(conn, shop, at=LAST_INSTANT):
    conn.execute(RAW_JOURNAL, {"id": (journal_id := new_id("jnl")), "merchant_id": shop.id, "at": at})
    return journal_id


def committed(world, work):
    with world.engine.begin() as conn:
        return work(conn)


def until_one_waits(world):
    deadline = time.monotonic() + 5
    while not world.count("pg_locks", "locktype = 'advisory' AND NOT granted"):
        assert time.monotonic() < deadline, "nobody waited"
        time.sleep(0.002)


def test_a_temporary_table_cannot_hide_a_closing(world, books):
    close(books, JANUARY)

    with world.engine.connect() as conn:
        conn.exec_driver_sql("CREATE TEMPORARY TABLE closed_months (LIKE closed_months) ON COMMIT DROP")
        with pytest.raises(exc.IntegrityError, match="closed month"):
            post_raw(conn, books)


def test_raw_sql_cannot_date_a_journal_in_a_closed_month_or_reopen_one(world, books):
    other = world.add_shop("Other")
    fund(other, "suspense", 1)
    close(books, JANUARY)

    for at in (LAST_INSTANT, "2026-02-01T00:30:00+01:00", "1999-01-01T00:00:00Z"):
        for engine in (world.engine, world.owner):
            with engine.connect() as conn:
                conn.exec_driver_sql("SET LOCAL TimeZone = 'Pacific/Auckland'")
                with pytest.raises(exc.IntegrityError, match="closed month"):
                    post_raw(conn, books, at)
    for change in ("DELETE FROM closed_months", "UPDATE closed_months SET ends_at = '2025-01-01Z'"):
        for as_owner in (False, True):
            with pytest.raises(exc.DBAPIError):
                world.sql(change, as_owner=as_owner)
    committed(world, lambda conn: (post_raw(conn, books, "2026-02-01T00:00:00Z"), post_raw(conn, other)))

    assert (books.balance("suspense", at=LAST_INSTANT), books.balance("suspense")) == (0, 6)
    assert other.balance("suspense", at=LAST_INSTANT) == 5


def test_raw_sql_cannot_close_a_month_early(world, shop):
    with pytest.raises(exc.IntegrityError, match="a day after"), world.engine.begin() as conn:
        conn.execute(RAW_CLOSING, {"id": shop.id, "ends_at": month_of(0).ends_at})


@pytest.mark.parametrize("closer", ["payonce", "raw"])
def test_closing_waits_for_a_journal_in_flight_and_counts_it(world, books, closer):
    def close_it(conn):
        if closer == "raw":
            return conn.execute(RAW_CLOSING, {"id": books.id, "ends_at": JANUARY.ends_at})
        return closing.close(conn, books.id, JANUARY, actor="ada")

    with ThreadPoolExecutor(1) as pool, world.engine.connect() as posting:
        post_raw(posting, books)
        closed = pool.submit(committed, world, close_it)
        until_one_waits(world)
        assert world.count("closed_months") == 0
        posting.commit()

    if closer == "payonce":
        assert [item.summary for item in closed.result().left_open] == ["In suspense at the month's end: 0.05 USD."]
    assert (world.count("closed_months"), world.audit().violations) == (1, [])


def test_journals_that_arrive_while_a_month_closes_wait_and_then_fail(world, books):
    with ThreadPoolExecutor(2) as pool, world.engine.connect() as closer:
        closing.close(closer, books.id, JANUARY, actor="ada")
        raw = pool.submit(committed, world, lambda conn: post_raw(conn, books))
        until_one_waits(world)
        fund(books, "equity", 7)  # One that is not back-dated does not wait.
        asked = pool.submit(books.post, "/v1/journals", journal("bank", "suspense", 5, effective_at=LAST_INSTANT))
        closer.commit()

    with pytest.raises(exc.IntegrityError, match="closed month"):
        raw.result()
    assert (asked.result().status_code, asked.result().json["code"]) == (422, "month_closed")
    assert books.balance("suspense") == 1


@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
def test_a_snapshot_from_before_the_closing_cannot_get_a_journal_in(world, books, level):
    with world.engine.connect().execution_options(isolation_level=level) as old:
        assert old.scalar(text("SELECT count(*) FROM closed_months")) == 0
        assert close(books, JANUARY).exit_code == 0

        with pytest.raises(exc.IntegrityError, match="READ COMMITTED"):
            post_raw(old, books)


def test_closing_gives_up_behind_a_long_import(world, books):
    with world.engine.connect() as importing, world.engine.connect() as closer:
        post_raw(importing, books)
        closer.exec_driver_sql("SET LOCAL lock_timeout = 20")

        with pytest.raises(Conflict, match="when that has finished"):
            closing.close(closer, books.id, JANUARY, actor="ada")


def test_a_request_dated_in_a_closed_month_is_refused_and_keeps_its_key(shop):
    original = fund(shop, "equity", 5, effective_at="2026-01-10T00:00:00Z")["id"]
    close(shop, JANUARY)
    late = journal("bank", "equity", 5, effective_at="2026-02-01T00:30:00+01:00")

    refused = [
        shop.post("/v1/journals", late, key="one"),
        shop.post(f"/v1/journals/{original}/reverse", {"reason": "Wrong", "effective_at": LAST_INSTANT}),
    ]
    again = shop.post("/v1/journals", late | {"effective_at": "2026-02-01T00:00:00Z"}, key="one")
    shop.ok(f"/v1/journals/{original}/reverse", {"reason": "Wrong"})

    assert {(each.status_code, each.json["code"]) for each in refused} == {(422, "month_closed")}
    assert refused[0].json["detail"] == "2026-01 is closed. The books are open from 2026-02-01, in UTC."
    assert (again.status_code, again.json["occurred_at"], shop.balance("equity", at=LAST_INSTANT)) == (201, None, 5)


def test_late_facts_are_booked_in_the_first_open_month_and_still_match(world, shop):
    month = month_of(70)
    shop.ok("/v1/journals", journal(CLEARING, "equity", 9, effective_at=month.starts_at.isoformat()))
    trade_long_ago(shop)
    close(shop, month)
    before = report(shop, month, "--json").stdout

    hear_of_it(shop)
    hear_of_it(shop)
    shop.with_another_account("later", "stripe").pay(provider="later", currency="EUR")

    late = world.sql("SELECT id, kind, effective_at, occurred_at FROM journals WHERE occurred_at IS NOT NULL")
    assert {row.kind for row in late} == {"capture", "refund", "dispute", "dispute_reversal", "provider_fees", "payout"}
    assert {(row.effective_at, row.occurred_at < month.ends_at) for row in late} == {(month.ends_at, True)}
    assert report(shop, month, "--json").stdout == before
    assert report(shop, month.plus(1), "--json").json["accounts"][0]["captures"] == sum(range(1001, 1031))
    assert (shop.balance(CLEARING), world.count("settlement_lines", "status IN ('open', 'external')")) == (9, 0)
    assert world.cli("ledger", "head").exit_code == 0
    assert (world.count("unsealed_journals"), world.open_cases(), world.audit().violations) == (0, [], [])

    payout = next(row for row in late if row.kind == "payout")
    [line] = shop.get("/v1/accounts/bank/entries").json["data"]
    as_csv, as_beancount = (
        world.cli("ledger", "export", "--merchant", shop.id, "--format", form).stdout for form in ("csv", "beancount")
    )
    exported = {row["journal_id"]: row["occurred_at"] for row in csv.DictReader(io.StringIO(as_csv))}
    shown = (shop.get(f"/v1/journals/{payout.id}").json["occurred_at"], line["occurred_at"], exported[payout.id])
    assert set(map(datetime.fromisoformat, shown)) == {payout.occurred_at}
    assert sum(map(bool, exported.values())) == as_beancount.count("  occurred_at: ") == len(late)


def test_the_audit_finds_a_journal_that_was_slipped_in_with_the_trigger_off(world, books):
    close(books, JANUARY)
    with world.owner.begin() as conn:
        conn.exec_driver_sql("ALTER TABLE journals DISABLE TRIGGER month_is_open")
        slipped = post_raw(conn, books)
        conn.exec_driver_sql("SET CONSTRAINTS ALL IMMEDIATE; ALTER TABLE journals ENABLE TRIGGER month_is_open")

    assert [(each.invariant, each.subject) for each in world.audit().violations] == [
        ("closed_month_is_unchanged", slipped)
    ]
