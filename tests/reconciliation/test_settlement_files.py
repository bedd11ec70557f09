"""Files that were edited, are another account's or leave something out, and the journals that they lead to."""

from decimal import Decimal

import pytest

from tests.reconciliation.test_reports import ADYEN
from tests.reconciliation.test_settlement import changed, days_pass, found, resolve, rows_of, stranger
from tests.reconciliation.test_settlement_kinds import adyen, assert_settled, paid, settle
from tests.web.console.browsing import logged_in

__all__ = ["adyen", "settle"]

EDITS = {
    "MerchantPayout": {"Net Debit (NC)": "-0.50"},
    "Fee": {"Net Debit (NC)": "0.50"},
    "DepositCorrection": {"Net Debit (NC)": "0.50"},
    "Settled": {"Commission (NC)": "0.50", "Net Credit (NC)": "-0.50"},
    "Refunded": {"Gross Debit (GC)": "0.50", "Net Debit (NC)": "0.50"},
}


def batch(shop):
    shop.refund(paid(shop, amount=10000)["id"], amount=500)
    shop.hear_webhooks()
    for amount in (100, 200, 200):
        shop.provider.account_fee(amount, "USD")
    shop.provider.balance_line("DepositCorrection", -300, "USD")
    shop.provider.payout()
    return rows_of(shop)


def edited(rows, row_type):
    row = next(row for row in rows if row["Type"] == row_type)
    cells = {name: str(Decimal(row[name]) + Decimal(change)) for name, change in EDITS[row_type].items()}
    return [row | cells if each is row else each for each in reversed(rows)]


def test_an_edited_copy_books_nothing_and_is_a_difference(world, adyen, settle):
    rows = batch(adyen)
    assert_settled(adyen, settle(adyen, rows))
    journals = world.count("journals")

    for row_type in EDITS:
        copy = edited(rows, row_type)
        alone = [row for row in copy if row not in rows]
        # Of three fees with one label, a lone row could be any.
        for result in (settle(adyen, copy), *([settle(adyen, alone)] if row_type != "Fee" else [])):
            (difference,) = result.json["mismatches"]
            assert (result.exit_code, difference["kind"], result.json["new_lines"]) == (1, "amount_differs", 0)
            assert abs(difference["reported"]["USD"] - difference["booked"]["USD"]) == 50

    assert (world.count("journals"), world.open_cases()) == (journals, len(EDITS) * ["amount_differs"])


def test_if_the_edited_file_came_first_reclassifying_takes_the_true_amounts_once(world, adyen, settle):
    rows = batch(adyen)
    settle(adyen, edited(rows, "MerchantPayout"))
    settle(adyen, rows)

    assert resolve(adyen, "reclassify", "--account", "bank").exit_code == 0

    assert_settled(adyen, settle(adyen, rows))
    assert adyen.balance("bank") == Decimal(rows[-1]["Net Debit (NC)"]) * 100


def test_a_corrected_row_replaces_one_that_matched_nothing(adyen, settle):
    rows = batch(adyen)
    assert len(found(settle(adyen, edited(rows, "Refunded")))) == 1

    for _ in range(2):
        assert_settled(adyen, settle(adyen, rows))


def test_the_next_batch_may_repeat_a_fee(adyen, settle):
    first = batch(adyen)
    settle(adyen, first)
    adyen.provider.account_fee(150, "USD")
    paid(adyen)
    adyen.provider.payout()

    assert_settled(adyen, settle(adyen, first[:1] + rows_of(adyen)[len(first) :]))


def test_a_row_keeps_the_key_that_it_was_first_stored_under(world, adyen, settle):
    row = ADYEN | {"Merchant Account": "ShopECOM"}
    elsewhere = row | {"Type": "SettledExternally", "Net Credit (NC)": ""}

    settle(adyen, [row, row, row | {"Net Currency": "USD"}, elsewhere])

    assert {key for (key,) in world.sql("SELECT key FROM settlement_lines")} == {
        "2f8d377d0c7bc437b054771c30e1faee",
        "2f8d377d0c7bc437b054771c30e1faee#2",
        "ce4f226a0d3c53db339de530cbdfdeab",
        "72ff4ca997264dfee27ff2f99762ed8c",
    }


def test_a_changed_amount_in_the_customers_currency_is_a_difference(shop, settle):
    shop.provider.settle_in("USD", {"EUR": "1.0843"})
    payment = shop.pay(currency="EUR")
    settle(shop)

    result = settle(shop, [rows_of(shop)[0] | {"customer_facing_amount": "19.00"}])

    assert found(result) == [("amount_differs", payment["provider_reference"])]
    assert (result.json["mismatches"][0]["reported"], shop.balance("fx", "EUR")) == ({"EUR": 1900}, -1999)


def test_another_merchant_accounts_report_and_the_external_one_are_refused(world, adyen, settle):
    *rows, payout = batch(adyen)

    for result, message in [
        (settle(adyen, [*rows, payout | {"Merchant Account": "ShopPOS"}]), "'ShopPOS' is not ShopECOM"),
        (settle(adyen, [payout, rows[0] | {"Type": "SettledExternallyWithInfo"}]), "external settlement report"),
        (settle(adyen, rows, "external_settlement_detail_report_2026_01_30.csv"), "external settlement report"),
    ]:
        assert (result.exit_code, message in result.stderr) == (2, True)

    assert (world.count("settlement_imports"), adyen.balance("bank")) == (0, 0)


def test_a_file_that_shows_itself_to_be_another_accounts_is_refused(world, shop, settle):
    other = world.add_shop("Other")
    other.pay()
    other.provider.payout()
    charge, payout = rows_of(other)
    settle(other, [payout])
    elsewhere = stranger(charge) | {"payment_metadata[payonce_installation]": "ins_other"}

    for rows, message in [
        ("balance", f"payments of {other.account.id}"),
        (rows_of(other, format="dashboard"), f"payments of {other.account.id}"),
        ([payout], f"imported for {other.account.id}"),
        ([elsewhere], "another Payonce installation"),
    ]:
        result = settle(shop, rows_of(other) if rows == "balance" else rows)
        assert (result.exit_code, message in result.stderr) == (2, True)
    assert (shop.balance("bank"), world.count("settlement_imports"), world.open_cases()) == (0, 1, [])

    for each in (shop, other):
        each.change_account(shared=True)
    assert settle(shop, rows_of(other, format="dashboard")).json["external"] == 1


def test_an_import_says_what_is_still_within_the_grace_period(world, shop, settle):
    shop.pay()
    shop.provider.payout()
    rows = rows_of(shop)
    shop.pay(amount=700)

    result, shown = settle(shop, rows), settle(shop, rows, options=()).stdout
    ada = logged_in(world)
    page = ada.get(ada.upload(shop, shop.provider.report(last=0)).location.removeprefix("/console")).text

    assert (result.exit_code, result.json["within_grace"], result.json["clearing"]) == (0, 1, {"USD": 700})
    assert all(part in shown for part in ("agree so far", "grace period: 1.", "Left in clearing: 7.00 USD."))
    assert all(part in page for part in ("agreed so far", "within the grace period", "7.00 USD"))
    days_pass(shop, 10)
    late = settle(shop, rows + rows_of(shop)[-1:])
    assert (late.json["within_grace"], len(found(late))) == (0, 1)


def test_no_journal_of_an_import_or_a_fix_can_be_reversed(world, shop, settle):
    shop.pay()
    shop.provider.payout()
    rows = rows_of(shop)
    settle(shop, [*rows, changed(stranger(rows[0]), "-7.00", reporting_category="levy")])
    resolve(shop, "reclassify", "--account", "expense:levies")
    journals = world.sql("SELECT id, kind FROM journals WHERE payment_id IS NULL")

    answers = {(kind, shop.post(f"/v1/journals/{id}/reverse", {"reason": "Oops"}).status_code) for id, kind in journals}

    assert answers == {(kind, 409) for kind in ("provider_fees", "payout", "unknown_line", "write_off")}


@pytest.mark.parametrize("column", ["Batch Number", "Modification Reference"])
def test_a_payout_is_known_by_its_id_whatever_else_was_edited(adyen, settle, column):
    rows = batch(adyen)
    settle(adyen, rows)
    paid_out = adyen.balance("bank")

    edit = "7" if column == "Batch Number" else " checked"
    settle(adyen, [row | {column: row[column] + edit} if row["Type"] == "MerchantPayout" else row for row in rows])

    assert adyen.balance("bank") == paid_out > 0


def test_a_file_that_calls_a_missing_movement_an_adjustment_does_not_explain_it(world, shop, settle):
    shop.provider.dashboard_refund(shop.pay()["provider_reference"], 500)
    charge, refund = rows_of(shop)
    settle(shop, [charge, refund])

    settle(shop, [charge, refund | {"reporting_category": "other_adjustment"}])
    assert world.open_cases() == ["missing_in_ledger"]

    shop.hear_webhooks()
    assert shop.balance(shop.account.clearing_account) == shop.provider.balance()["USD"]
