"""The simulator's Stripe balance: conversion, payouts, the list and the files."""

import csv
import time
from decimal import Decimal

import pytest

from payonce.sandbox.simulator import ControlError

DAY = 86_400


def pay(api, amount=1999, currency="usd", **params):
    card = {"payment_method": "pm_card_visa", "confirm": True, "off_session": True}
    return api.payment_intents.create({"amount": amount, "currency": currency} | card | params)


def rows(control, *arguments):
    return list(csv.DictReader(control.report(*arguments).splitlines()))


def test_payout_empties_only_positive_balances(api, control):
    pay(api)
    control.account_fee(300, "eur")

    assert control.payout() == {"USD": 1911}
    assert control.balance() == {"USD": 0, "EUR": -300}
    assert control.payout() == {}


def test_conversion_changes_the_balance_but_not_the_movement(api, control):
    control.settle_in("USD", {"JPY": "0.0065"})
    intent = pay(api, 1001, "jpy")

    [line] = api.balance_transactions.list({"expand": ["data.source"]}).data

    assert (line.amount, line.fee, line.currency, line.exchange_rate) == (651, 49, "usd", 0.65)
    assert (line.source.payment_intent, line.source.amount_captured) == (intent.id, 1001)
    assert [(each.amount, each.currency) for each in control.movements()] == [(1001, "JPY")]
    [row] = rows(control)
    assert (row["gross"], row["net"], row["customer_facing_amount"]) == ("6.51", "6.02", "1001")


def test_files_hold_the_same_lines_as_the_list(api, control):
    intent = pay(api, metadata={"payonce_payment": "pay_1", "payonce_installation": "ins_1"})
    api.refunds.create({"payment_intent": intent.id, "amount": 500, "metadata": {"payonce_operation": "op_2"}})
    control.balance_line("risk_reserved_funds", -100, "USD")
    control.payout()
    listed = api.balance_transactions.list({"limit": 3}).auto_paging_iter()
    expected = [(each.id, Decimal(each.net) / 100) for each in listed]

    assert [(row["id"], Decimal(row["Net"])) for row in rows(control, "dashboard")] == expected
    for name in ("balance", "payout"):
        found = rows(control, name)
        assert [(row["balance_transaction_id"], Decimal(row["net"])) for row in found] == expected[::-1]
        assert [row["net"] for row in found] == ["19.11", "-5.00", "-1.00", "-13.11"]
        assert [row["payment_metadata[payonce_payment]"] for row in found] == ["pay_1", "pay_1", "", ""]
        assert [row["refund_metadata[payonce_operation]"] for row in found] == ["", "op_2", "", ""]


def test_payout_file_goes_by_the_payouts_date(api, control):
    control.advance(-30 * DAY)
    pay(api, 1000)
    control.advance(30 * DAY)
    control.payout()
    pay(api, 2000)
    yesterday = time.time() - DAY

    assert [row["gross"] for row in rows(control, "balance", None, yesterday)] == ["10.00"]
    assert [row["gross"] for row in rows(control, "balance", yesterday)] == ["-9.41", "20.00"]
    assert [row["gross"] for row in rows(control, "payout", yesterday)] == ["10.00", "-9.41"]


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("advance", (-1,)),
        ("settle_in", ("USD", {"EUR": 1.08})),
        ("settle_in", ("USD", {"EUR": "much"})),
        ("settle_in", ("USD", {"usd": "1"})),
        ("account_fee", (-5, "USD")),
        ("balance_line", ("topup", 5, "dollars")),
        ("report", ("pdf",)),
    ],
)
def test_mistaken_command_changes_nothing(api, control, command, arguments):
    pay(api)

    with pytest.raises(ControlError):
        getattr(control, command)(*arguments)
    assert control.balance() == {"USD": 1911}
