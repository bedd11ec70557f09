"""The simulator's Transaction Search and Activity download."""

import csv
import time
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from payonce.sandbox.simulator.paypal import search
from tests.sandbox.paypal_calls import DAY, HOUR, Merchant, issue, usd
from tests.sandbox.paypal_specification import SPECS


@pytest.fixture
def shop(simulator):
    return Merchant(simulator.url)


def look(shop, since=-DAY, until=DAY, **query):
    now = int(time.time())
    start, end = (datetime.fromtimestamp(now + each, UTC).isoformat() for each in (since, until))
    return shop.get("/v1/reporting/transactions", start_date=start, end_date=end, **query)


def found(shop, **query):
    return [each["transaction_info"] for each in look(shop, **query).json()["transaction_details"]]


def busy_day(shop):
    shop.control.configure(report_lag=False)
    shop.control.settle_in("USD", {"EUR": "1.10"})
    order_id, capture = shop.paid(**usd("2000.00"), invoice_id="pay_1")
    shop.post(f"{capture}/refund", usd("5.00"))
    shop.control.close_dispute(shop.control.open_dispute(order_id, 1000), won=False)
    shop.paid(amount={"currency_code": "EUR", "value": "100.00"})
    shop.control.account_fee(300, "USD")
    shop.control.balance_line("T1500", -100, "USD")
    return shop.control.payout()


def test_the_search_is_up_to_three_hours_late(shop):
    shop.paid()
    refreshed = datetime.fromisoformat(look(shop).json()["last_refreshed_datetime"])
    assert (found(shop), 2 * HOUR <= time.time() - refreshed.timestamp() < 3 * HOUR + 60) == ([], True)
    assert look(shop, since=-HOUR).status_code == 404
    assert shop.get("/v1/reporting/balances").json()["balances"] == []

    shop.advance(3 * HOUR)

    assert [row["transaction_event_code"] for row in found(shop)] == ["T0003"]
    assert shop.get("/v1/reporting/balances").json()["balances"][0]["total_balance"]["value"] == "19.12"


def test_the_search_is_bounded_and_paged(shop, monkeypatch):
    busy_day(shop)
    assert issue(look(shop, since=-31 * DAY)) == issue(look(shop, page_size=501)) == "INVALID_PARAMETER_VALUE"
    assert look(shop, page_size=5).json()["total_pages"] == 3
    assert [row for page in (1, 2, 3) for row in found(shop, page_size=5, page=page)] == found(shop)

    monkeypatch.setattr(search, "MOST_ROWS", 5)
    assert look(shop).json()["name"] == "RESULTSET_TOO_LARGE"
    shop.control.configure(transaction_search=False)
    assert look(shop).status_code == 403


def test_every_change_of_a_balance_is_a_row(shop):
    assert busy_day(shop) == {"USD": 201_418}

    rows = found(shop)
    assert [(row["transaction_event_code"], *row["transaction_amount"].values()) for row in rows] == [
        ("T0003", "USD", "2000.00"),
        ("T1107", "USD", "-5.00"),
        ("T1110", "USD", "-10.00"),
        ("T1111", "USD", "10.00"),
        ("T1201", "USD", "-10.00"),
        ("T0106", "USD", "-15.00"),
        ("T0003", "EUR", "100.00"),
        ("T0200", "EUR", "-96.80"),
        ("T0200", "USD", "106.48"),
        ("T0100", "USD", "-3.00"),
        ("T1500", "USD", "-1.00"),
        ("T0400", "USD", "-2014.18"),
    ]
    assert {row["paypal_reference_id"] for row in rows[1:6]} == {rows[0]["transaction_id"]}
    assert (rows[0]["fee_amount"]["value"], rows[2]["transaction_id"]) == ("-58.30", rows[3]["transaction_id"])


def test_a_row_that_moves_nothing_shares_its_id_with_the_one_that_does(shop):
    shop.control.configure(report_lag=False)
    order_id, capture = shop.paid("pm_sandbox_processing")
    shop.control.finish_processing(order_id)
    shop.post(f"{capture}/refund")

    rows = found(shop, balance_affecting_records_only="N", transaction_id=capture.split("/")[-1])

    assert ([row["transaction_status"] for row in rows], len(found(shop))) == (["P", "V"], 2)


def test_the_download_has_a_running_balance_in_each_currency(shop):
    busy_day(shop)
    rows, totals = list(csv.DictReader(shop.control.report().splitlines())), {"USD": 0, "EUR": 0}

    for row in rows:
        gross, fee, net, balance = (Decimal(row[name].replace(",", "")) for name in ("Gross", "Fee", "Net", "Balance"))
        totals[row["Currency"]] += net
        assert (gross + fee, balance) == (net, totals[row["Currency"]])
    assert (rows[0]["Gross"], rows[0]["Invoice Number"], totals) == ("2,000.00", "pay_1", {"USD": 0, "EUR": 0})
    assert (rows[-1]["Type"], rows[-1]["Status"]) == ("General Withdrawal", "Pending")


def test_the_download_has_the_columns_of_a_real_one(shop):
    if not (real := SPECS.parent / "reports" / "paypal_activity_en.csv").exists():
        pytest.skip("needs a real Activity download")

    assert shop.control.report().splitlines() == real.read_text().splitlines()[:1]
