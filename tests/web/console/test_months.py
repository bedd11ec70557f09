"""Months in the console."""

import csv
import io

from tests.cases import troubles
from tests.ledger.books import journal
from tests.months.closing import CLEARING, close, hear_of_it, month_of, report, trade_long_ago
from tests.web.console.browsing import LONG, logged_in, words_of
from tests.web.console.exports import rows_of


def test_an_admin_reads_a_report_and_closes_its_month(world, screen):
    shop, month = world.add_shop(LONG), month_of(70)
    then = month.starts_at.isoformat()
    shop.ok("/v1/journals", journal(f"{CLEARING}:{'x' * 120}", "suspense", 98_765_432_100, effective_at=then))
    shop.ok("/v1/journals", journal(CLEARING, "equity", 1250, "JPY", effective_at=then))
    troubles.unknown_charge(shop)
    world.sql("UPDATE payments SET created_at = CAST(:then AS timestamptz)", then=then)

    screen.open("/months")
    assert "Other 1,250 JPY General 1,250 JPY Closing balance 1,250 JPY" in screen.click(str(month), "link")
    listed = screen.click("Close the month", "link")
    for expected in ("Open cases: 1.", "Undecided payments: 1", "987654321.00 USD", "or in any month before it"):
        assert expected in listed
    screen.fill("Reason", "Signed off.")

    closed = screen.click_twice("Confirm")

    assert (f"Closed {month} for" in closed, "Left open Open cases: 1." in closed) == (True, True)
    assert "ada · left open: 4" in screen.click("Months", "link")
    assert world.sql("SELECT ends_at, actor FROM closed_months") == [(month.ends_at, "ada")]


def test_a_month_that_cannot_close_says_why_and_keeps_the_reason(world, shop):
    ada = logged_in(world)
    close(shop, "2026-01")

    for month, cause in [
        ("2025-12", "closed already"),
        ("2026-03", "Close 2026-02 first"),
        (month_of(0), "a day after"),
    ]:
        refused = ada.post(f"/months/{shop.id}/{month}/close", reason="Signed off.")
        assert (refused.status_code, cause in refused.text, "Signed off.</textarea>" in refused.text) == (
            409,
            True,
            True,
        )
    assert ada.get("/months").text.count('/close"') == 1
    assert [ada.get(path).status_code for path in (f"/months/{shop.id}/soon", "/months/x/2026-01/close")] == [422, 404]


def test_a_late_fact_shows_when_it_occurred_and_the_csv_is_the_commands(world, shop):
    ada, month = logged_in(world), month_of(70)
    trade_long_ago(shop, payments=2)
    close(shop, month)
    hear_of_it(shop)
    [(journal_id, at)] = world.sql("SELECT id, occurred_at FROM journals WHERE kind = 'payout'")
    statement = f"/accounts/{shop.id}/bank/USD"

    assert f"in a month that was closed {at:%F %T}" in words_of(ada.get(f"/journals/{journal_id}"))
    assert f"Occurred {at:%F}" in words_of(ada.get(statement))
    assert rows_of(ada.get(statement, format="csv"))[2][-1] == f"{at:%F %T}"
    printed = list(csv.reader(io.StringIO(report(shop, month.plus(1), "--format", "csv").stdout)))
    assert (rows_of(ada.get(f"/months/{shop.id}/{month.plus(1)}", format="csv")), printed[1][4]) == (printed, "20.03")
