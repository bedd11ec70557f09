"""Transfers and reversals in the provider's reports."""

import csv
import io

import pytest

from app.providers.lines import LineKind
from app.providers.stripe import categories
from tests.disbursements.connect import (
    WALLET,
    lose_the_answer,
    mark,
    pay_seller,
    resolve,
    seller_by_connect,
    send_and_lose,
)
from tests.disbursements.sellers import disburse, shown

ROUTES = ("pull", "balance", "dashboard")


@pytest.fixture
def destination(shop):
    return seller_by_connect(shop)


@pytest.fixture
def settle(world, tmp_path):
    def run(shop, route, edit=lambda rows: rows):
        source = ["pull"]
        if route != "pull":
            rows = list(edit(list(csv.DictReader(io.StringIO(shop.provider.report(route))))))
            with (tmp_path / "report.csv").open("w", newline="") as file:
                csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
            source = ["import", file.name]
        return world.cli("settlements", *source, "--provider", shop.account.id, "--json").json

    return run


def found(summary):
    return sorted((each["kind"], each["reference"]) for each in summary["mismatches"])


def assert_settled(shop, *, wallet, external=0, cases=()):
    assert shop.balance(shop.account.clearing_account) == shop.provider.balance()["USD"]
    assert (shop.balance(WALLET), shop.balance("external:stripe")) == (wallet, external)
    assert (shop.world.open_cases(), shop.world.count("settlement_lines", "status = 'open'")) == (list(cases), 0)
    assert shop.world.audit().violations == []


def reports_reach_past_the_grace_period(shop):
    shop.provider.advance(30 * 86400)
    shop.provider.account_fee(1, "USD")


@pytest.mark.parametrize("names_transfer", [False, True])
@pytest.mark.parametrize("route", ROUTES)
def test_ours_are_matched_and_anothers_are_external(shop, settle, destination, route, names_transfer):
    shop.provider.reversals_name_transfers(names_transfer)
    ours = pay_seller(shop, destination)["provider_reference"]
    for transfer in (ours, ours, shop.provider.dashboard_transfer("acct_9", 700, "USD")):
        shop.provider.reverse_transfer(transfer, 100)
    shop.hear_webhooks()
    reports_reach_past_the_grace_period(shop)

    summary = settle(shop, route)

    assert (summary["matched"], summary["external"], found(summary)) == (4, 2, [])
    assert_settled(shop, wallet=200, external=-600, cases=["disbursement_returned"])


@pytest.mark.parametrize("names_transfer", [False, True])
@pytest.mark.parametrize(
    "order",
    [
        "pull webhooks",
        "webhooks dashboard",
        "balance webhooks dashboard",
        "dashboard webhooks dashboard",
        "dashboard balance pull",
    ],
)
def test_clearing_ends_at_the_providers_balance_whichever_news_comes_first(
    shop, settle, destination, order, names_transfer
):
    shop.provider.reversals_name_transfers(names_transfer)
    unheard = disburse(shop, destination)
    shop.world.relay()  # No worker gets it, so no reply tells of the transfer.
    shop.provider.reverse_transfer(send_and_lose(shop, unheard), 300)

    for step in order.split():
        if step == "webhooks":
            shop.hear_webhooks()
        else:
            settle(shop, step)

    assert (shown(shop, unheard)["status"], len(shop.calls("transfer"))) == ("paid", 1)
    assert_settled(shop, wallet=300, cases=["disbursement_returned"])


@pytest.mark.parametrize("route", ["pull", "balance"])
def test_a_tagged_line_corrects_a_wrong_word(shop, settle, destination, route):
    lose_the_answer(shop, lost := disburse(shop, destination))
    mark(shop, lost, "failed")
    shop.provider.clear_faults()

    assert found(settle(shop, route)) == []

    assert shown(shop, lost)["status"] == "paid"
    assert_settled(shop, wallet=0, cases=["disbursement_differs"])


def test_a_word_that_it_was_paid_is_a_case_when_no_report_shows_it(shop, settle, destination):
    lose_the_answer(shop, never_made := disburse(shop, destination), "lost_request")
    shop.provider.clear_faults()
    mark(shop, never_made, "paid")
    assert found(settle(shop, "balance")) == []
    reports_reach_past_the_grace_period(shop)

    assert found(settle(shop, "balance")) == [("missing_at_provider", never_made)]

    assert "as failed" in resolve(shop, "missing_at_provider", "reclassify", "--account", WALLET).output
    mark(shop, never_made, "failed")
    settle(shop, "balance")
    assert_settled(shop, wallet=1000)


def test_a_transfer_that_the_reports_lack_or_tell_otherwise_is_a_case(shop, settle, destination):
    left_out, changed = (pay_seller(shop, destination, amount=500)["provider_reference"] for _ in range(2))
    reports_reach_past_the_grace_period(shop)

    def edit(rows):
        less = {"gross": "-4.00", "net": "-4.00"}
        return [row | less if row["source_id"] == changed else row for row in rows if row["source_id"] != left_out]

    assert found(settle(shop, "balance", edit)) == [("amount_differs", changed), ("missing_at_provider", left_out)]
    settle(shop, "pull")
    assert_settled(shop, wallet=0)


def test_a_transfers_fee_is_booked_from_its_line(shop, settle, destination):
    pay_seller(shop, destination)

    summary = settle(shop, "balance", lambda rows: [rows[-1] | {"fee": "0.25", "net": "-10.25"}])

    assert (summary["matched"], shop.balance("psp_fees"), shop.balance(WALLET)) == (1, 25, 0)


@pytest.mark.parametrize("routes", [["pull"], ["balance"], ["dashboard", "pull"]], ids="-".join)
def test_a_transfer_that_a_restore_lost_is_reclassified_to_its_wallet_once(world, shop, settle, destination, routes):
    lost = send_and_lose(shop, destination=destination)
    summaries = [settle(shop, route) for route in routes]
    assert found(summaries[-1]) == [("missing_in_ledger", lost)]
    assert shop.post("/v1/disbursements", {"destination": destination}).json["code"] == "disbursements_paused"

    assert resolve(shop, "missing_in_ledger", "reclassify", "--account", WALLET).exit_code == 0
    shop.hear_webhooks()
    assert resolve(shop, "unknown_disbursement", "dismiss").exit_code == 0

    assert [found(settle(shop, route)) for route in ROUTES] == [[], [], []]
    assert_settled(shop, wallet=0)
    reversal = shop.provider.reverse_transfer(lost, 300)
    assert found(settle(shop, routes[-1])) == [("missing_in_ledger", reversal)]
    resolve(shop, "missing_in_ledger", "reclassify", "--account", WALLET)
    assert_settled(shop, wallet=300)


@pytest.mark.parametrize("route", ["balance", "dashboard"])
def test_a_reversal_with_no_id_cannot_be_reclassified_ahead_of_its_webhook(shop, settle, destination, route):
    shop.provider.reversals_name_transfers()
    shop.provider.reverse_transfer(pay_seller(shop, destination)["provider_reference"], 300)
    settle(shop, route)

    assert "has no id yet" in resolve(shop, "missing_in_ledger", "reclassify", "--account", WALLET).output

    shop.hear_webhooks()
    settle(shop, route)
    assert_settled(shop, wallet=300, cases=["disbursement_returned"])


def test_a_reversal_that_never_gets_an_id_can_be_reclassified_after_30_days(shop, settle, destination):
    shop.provider.reversals_name_transfers()
    shop.provider.reverse_transfer(pay_seller(shop, destination)["provider_reference"], 300)
    settle(shop, "balance")
    shop.world.sql("UPDATE settlement_lines SET occurred_at = occurred_at - interval '31 days'", as_owner=True)

    assert resolve(shop, "missing_in_ledger", "reclassify", "--account", WALLET).exit_code == 0

    assert_settled(shop, wallet=300)


def test_two_accounts_that_are_one_at_the_provider_keep_their_own_transfers(shop, settle, destination):
    shop.provider.reverse_transfer(pay_seller(shop, destination)["provider_reference"], 300)
    other = shop.with_another_account("twin", "stripe")
    other.change_account(api_key=shop.provider.api_key, shared=True)
    other.provider = shop.provider
    shop.change_account(shared=True)

    summary = settle(other, "balance", lambda rows: rows[1:])

    assert (summary["external"], found(summary), shop.balance(WALLET)) == (2, [], 0)


@pytest.mark.parametrize(("first", "second"), [("pull", "balance"), ("balance", "pull"), ("dashboard", "pull")])
def test_lines_that_were_stored_as_external_by_kind_are_not_counted_again(
    world, shop, settle, monkeypatch, first, second
):
    """The last release stored every transfer's line with the kind `external`."""
    shop.pay()
    shop.provider.reverse_transfer(shop.provider.dashboard_transfer("acct_9", 700, "USD"), 100)
    with monkeypatch.context() as patch:
        for category in ("transfer", "transfer_reversal"):
            patch.setitem(categories._KINDS, category, LineKind.EXTERNAL)
        settle(shop, first)
    journals = world.count("journals")

    summary = settle(shop, second)

    assert (summary["new_lines"], summary["external"], world.count("journals")) == (0, 2, journals)
    assert_settled(shop, wallet=0, external=-600)
