"""Accounts, statements and journals."""

import html
import itertools
import random
import re
from datetime import UTC, datetime

import pytest

from app.ledger import sealing, statements
from app.money import MAX_AMOUNT
from app.web.console import downloads
from tests.web.console.browsing import furnish, logged_in, words_of
from tests.web.console.exports import rows_of


@pytest.fixture
def ada(world):
    return logged_in(world)


def test_a_statements_dates_include_both_ends(ada, world):
    ids = furnish(world)
    (day,) = world.sql("SELECT CAST(effective_at AS date) FROM journals WHERE id = :id", id=ids["journal_id"])[0]
    path = f"/accounts/{ids['merchant_id']}/revenue/USD"

    assert ids["journal_id"] in ada.get(path, **{"from": str(day), "to": str(day)}).text
    assert ids["journal_id"] in ada.get(path, **{"from": "0001-01-01", "to": "9999-12-31"}).text
    assert "No entries" in ada.get(path, to="2001-01-01").text


def post(shop, amount, at=None, account="revenue:other", reason="A sale"):
    """Credits the account and debits the bank, or the other way round if the amount is negative."""
    sides = ("credit", "debit") if amount > 0 else ("debit", "credit")
    entries = [
        {"account": code, "direction": side, "amount": abs(amount), "currency": "USD"}
        for code, side in zip((account, "bank"), sides, strict=True)
    ]
    return shop.ok("/v1/journals", {"reason": reason, "effective_at": at, "entries": entries})["id"]


def cents(shown):
    return int(re.sub(r"[,.]", "", shown))


def test_balances_at_a_date_are_those_at_the_end_of_that_utc_day(ada, world, shop, monkeypatch):
    monkeypatch.setattr(downloads, "_ROWS_A_FETCH", 1)
    post(shop, -100, "2026-01-31T23:59:59.999999Z")
    post(shop, 5000, "2026-02-01T00:00:00Z")
    sealing.seal(world.engine)
    post(shop, -20, "2026-01-31T23:30:00Z")
    post(shop, 7000, "2026-02-01T00:00:00Z")

    page = ada.get("/accounts", at="2026-01-31")

    assert "bank Debit -1.20 USD revenue:other Credit -1.20 USD" in words_of(page)
    assert "/bank/USD?to=2026-01-31" in page.text
    assert "bank Debit 118.80 USD" in words_of(ada.get("/accounts"))
    assert rows_of(ada.get("/accounts", at="2026-01-31", format="csv")) == [
        ["Account", "Currency", "Normal side", "Balance at the end of 2026-01-31 (UTC)"],
        ["bank", "USD", "debit", "-1.20"],
        ["revenue:other", "USD", "credit", "-1.20"],
    ]


def test_every_page_of_a_statement_has_the_right_balances(ada, world, shop):
    """Posted out of order and half sealed, with pages that end inside an hour and inside an instant."""
    times = ["01-09T23:59:59", "01-10T00:00:00", *["01-11T10:20:00", "01-11T10:40:00"] * 3, "01-12T00:00:00"]
    chance, posted = random.Random(1), []
    for number in range(150):
        amount, at = chance.choice([-1, 1]) * chance.randint(1, 10**6), f"2026-{chance.choice(times)}Z"
        posted.append((at, post(shop, amount, at), amount))
        if number == 75:
            sealing.seal(world.engine)
    posted.sort()
    opening = sum(amount for at, _, amount in posted if at < "2026-01-10")
    inside = [amount for at, _, amount in posted if "2026-01-10" <= at < "2026-01-12"]
    expected = list(itertools.accumulate(inside, initial=opening))

    for code in ("revenue:other", "bank"):
        path = f"/console/accounts/{shop.id}/{code}/USD?from=2026-01-10&to=2026-01-11"
        exported, running = rows_of(ada.client.get(f"{path}&format=csv")), []
        while path:
            page = ada.client.get(path).text
            assert [cents(each) for each in re.findall(r"<strong>(\S+) USD", page)] == [opening, expected[-1]]
            running += map(cents, re.findall(r'data-label="Balance">(\S+)', page))
            path = html.unescape("".join(re.findall(r'rel="next" href="([^"]+)', page)))

        assert len(running) > 100
        assert running == expected[:0:-1]
        assert [cents(row[5]) for row in exported[1:]] == [*expected, expected[-1]]
        assert (exported[1][1], exported[-1][1]) == ("Opening balance", "Closing balance")


def test_a_statement_reads_no_history(world, shop):
    """With the old entries and hourly snapshots out of sight, the latest day's figures are the same."""
    post(shop, 100, "2026-01-01T10:00:00Z")
    post(shop, 20, "2026-01-02T10:00:00Z")
    sealing.seal(world.engine)
    of = statements.Statement(shop.id, "bank", "USD", datetime(2026, 1, 2, tzinfo=UTC))

    with world.engine.connect() as conn:
        for table, time in (("entries", "effective_at"), ("hourly_snapshots", "hour")):
            conn.exec_driver_sql(
                f"CREATE TEMP VIEW {table} AS SELECT * FROM public.{table} WHERE {time} > '2026-01-02'"
            )
        ((_, after),) = statements.running_page(conn, of, None).rows

        assert (statements.opening_balance(conn, of), after, statements.closing_balance(conn, of)) == (100, 120, 120)


def test_exported_text_is_never_a_formula_and_amounts_are_numbers(ada, shop):
    post(shop, -1250, reason="=1+1")
    post(shop, -1, reason="-2+3")

    _, _, first, second, _ = rows_of(ada.get(f"/accounts/{shop.id}/bank/USD", format="csv"))

    assert (first[2:6], second[2]) == (["'=1+1", "", "12.50", "-12.50"], "'-2+3")
    assert ",'=1+1," in ada.get("/ledger", format="csv").text


@pytest.mark.parametrize("form", ["csv", "beancount"])
def test_the_ledger_downloads_as_the_command_exports_it_and_holds_no_connection(world, shop, form):
    inside, outside = post(shop, 1, "2026-01-31T23:59:59Z"), post(shop, 2, "2026-02-01T00:00:00Z")
    post(world.add_shop("Other"), 3, "2026-01-15T00:00:00Z")
    period = ("--from", "2026-01-01", "--to", "2026-01-31")
    exported = world.cli("ledger", "export", "--merchant", shop.id, *period, "--format", form).stdout
    viewer = logged_in(world, "vic", "viewer")

    reply = viewer.get("/ledger", merchant=shop.id, format=form, to="2026-01-31", **{"from": "2026-01-01"})

    assert world.engine.pool.checkedout() == 0
    assert reply.text.splitlines() == exported.splitlines()
    assert (inside in reply.text, outside in reply.text, reply.content_length) == (True, False, len(reply.data))


def test_a_bad_date_shows_the_form_again(ada, shop):
    post(shop, 1)
    backwards = {"from": "2026-02-01", "to": "2026-01-01", "format": "csv"}
    for path, query, cause, kept in [
        ("/accounts", {"at": "soon", "prefix": "rev"}, "like 2026-01-31", "rev"),
        (f"/accounts/{shop.id}/bank/USD", {"from": "2026-01-01", "to": "2026-02-30"}, "not a date", "2026-01-01"),
        (f"/accounts/{shop.id}/bank/USD", backwards, "is after the last", "2026-02-01"),
        ("/ledger", backwards, "is after the last", "2026-02-01"),
    ]:
        reply = ada.get(path, **query)
        assert (reply.status_code, cause in reply.text, f'value="{kept}"' in reply.text) == (422, True, True), path


def test_long_codes_and_huge_amounts_stay_on_the_screen(screen, shop):
    code = "revenue:" + "w" * 192
    for amount in (MAX_AMOUNT, MAX_AMOUNT, -MAX_AMOUNT):
        post(shop, amount, "2026-01-05T10:00:00Z", code, "A" * 150)
    post(shop, 1, account=code)

    assert "Balances at the end of 2026-01-31" in screen.open("/accounts?at=2026-01-31")
    statement = screen.click(code, "link")
    assert "Closing balance At the end of 2026-01-31 9,999,999,999.99 USD" in statement
    assert "19,999,999,999.98 USD" in statement
    screen.fill("First day", "2026-02-01")
    assert "is after the last" in screen.click("Show")
    assert "Balances at the end of 2026-01-31" in screen.click("Back to the list", "link")
    screen.click("Download the ledger", "link")
    with screen.page.expect_download() as started:
        screen.page.get_by_role("button", name="Download").click()
    assert started.value.suggested_filename == "ledger-2026-01-31.csv"


def test_a_reversed_journal_is_marked_and_linked_with_its_reversal(screen, shop):
    shop.pay()
    original = post(shop, 500, account="revenue")
    reversal = shop.ok(f"/v1/journals/{original}/reverse", {"reason": "Wrong account"})["id"]

    assert screen.open(f"/accounts/{shop.id}/revenue/USD").count("Reversed") == 1
    assert reversal in screen.click("Reversed", "link")
    assert f"{original} Reversed." in screen.click("the original journal", "link")
    assert reversal in screen.click("its reversal", "link")
