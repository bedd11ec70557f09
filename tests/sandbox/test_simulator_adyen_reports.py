"""The simulator's Adyen side: settlement reports."""

import time

import pytest
import requests

from payonce.sandbox.simulator import Control
from tests.sandbox.adyen_calls import DAY, euros, items, modify, moved, net, new_account, paid, pay, rows


@pytest.fixture
def control(simulator):
    return new_account(simulator)


def test_each_batch_closes_at_zero(control):
    psp = paid(control)
    control.account_fee(12, "EUR")
    assert (rows(control.report()), control.payout()) == ([], {"EUR": 1900})
    refund = modify(control, psp, "refunds", reference="op_1", **euros(520))
    assert control.payout() == {}
    control.advance(DAY)
    control.balance_line("ReserveAdjustment", 1000, "EUR")
    control.payout()

    found = rows(control.report())

    assert [(row["Batch Number"], row["Type"], str(net(row))) for row in found] == [
        ("1", "Settled", "19.12"),
        ("1", "Fee", "-0.12"),
        ("1", "MerchantPayout", "-19"),
        ("2", "Refunded", "-5.2"),
        ("2", "Balancetransfer", "5.2"),
        ("3", "Balancetransfer", "-5.2"),
        ("3", "ReserveAdjustment", "10"),
        ("3", "MerchantPayout", "-4.8"),
    ]
    names = ("Psp Reference", "Merchant Reference", "Modification Reference", "Modification Merchant Reference")
    assert [found[3][name] for name in names] == [psp, "pay_1", refund, "op_1"]
    assert rows(control.report(first=time.time() + 60)) == found[5:]


@pytest.mark.parametrize(
    ("currency", "value", "gross", "rate"),
    [("CLP", 100_000, "1000", "0.01"), ("IDR", 1000, "1000", "0.01"), ("KWD", 2500, "2.5", "4")],
)
def test_report_has_gross_in_the_shoppers_currency(control, currency, value, gross, rate):
    control.settle_in("EUR", {currency: rate})
    pay(control, amount={"value": value, "currency": currency})
    control.payout()

    row = rows(control.report())[0]

    assert (row["Gross Currency"], row["Gross Credit (GC)"], row["Exchange Rate"]) == (currency, gross, rate)
    assert (row["Net Currency"], row["Net Credit (NC)"], row["Commission (NC)"]) == ("EUR", "9.41", "0.59")
    assert moved(control) == [("capture", value)]


def test_report_is_served_only_to_its_account(control):
    paid(control)
    control.payout()
    other = Control(control.url, f"{control.api_key}_other")
    other.payout()
    [item] = items(control)

    mine, *others = (
        requests.get(item["reason"], headers={"X-API-Key": key}) for key in (control.api_key, other.api_key, None)
    )

    assert (item["eventCode"], item["merchantAccountCode"], mine.text) == ("REPORT_AVAILABLE", "Shop", control.report())
    assert [reply.status_code for reply in others] == [404, 401]
