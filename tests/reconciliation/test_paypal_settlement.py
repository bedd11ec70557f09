"""Settling a PayPal account, by file and by API."""

from datetime import UTC, datetime, timedelta

import pytest

from app.reconciliation.settlements import pulling
from tests.reconciliation.test_paypal_reports import REAL_FILE
from tests.reconciliation.test_settlement import DAY, found, pull
from tests.world import HOSTED

CLEARING, RESERVE = "psp_clearing:paypal", "asset:reserve:paypal"


@pytest.fixture
def shop(world):
    made = world.add_shop(kind="paypal")
    made.provider.configure(report_lag=False)
    return made


@pytest.fixture
def settle(world, shop, tmp_path):
    def run(way, edit=lambda text: text):
        if way == "api":
            return pull(shop)
        (path := tmp_path / "Download.CSV").write_text(edit(shop.provider.report()))
        options = ("--provider", shop.account.id, "--date-order", "dmy", "--json")
        return world.cli("settlements", "import", str(path), *options)

    return run


def dispute(shop, payment, won):
    dispute_id = shop.provider.open_dispute(payment["provider_reference"])
    shop.hear_webhooks()
    shop.provider.close_dispute(dispute_id, won=won)
    shop.hear_webhooks()
    return dispute_id


def assert_settled(shop):
    at_provider = shop.provider.balance()
    for currency in ("USD", "EUR", "JPY"):
        assert shop.balance(CLEARING, currency) == at_provider.get(currency, 0)
    assert shop.world.open_cases() == []
    assert shop.world.audit().violations == []


@pytest.mark.parametrize("ways", [("file", "api"), ("api", "file")])
def test_either_way_brings_clearing_to_the_balance_and_the_other_adds_nothing(shop, settle, ways):
    shop.provider.settle_in("USD", {"EUR": "1.08"})
    page = shop.pay(amount=500_000, **HOSTED)
    shop.provider.pay_on_page(page["next_action"]["url"])
    held = shop.pay(capture="manual")
    shop.ok(f"/v1/payments/{held['id']}/capture", {"amount": 1500})
    euros, won, lost, appealed = (shop.pay(currency=each) for each in ("EUR", "USD", "USD", "USD"))
    shop.pay(amount=12_000, currency="JPY")
    shop.refund(euros["id"])
    shop.provider.dashboard_refund(held["provider_reference"], 200)
    returned = shop.refund(held["id"], amount=300)
    shop.hear_webhooks()
    shop.provider.fail_refund(returned["provider_reference"])
    dispute(shop, won, won=True)
    dispute(shop, lost, won=False)
    shop.provider.reverse_chargeback(dispute(shop, appealed, won=False))
    shop.provider.balance_line("T2101", -700, "USD")
    paid_out = shop.provider.payout()
    shop.pay()
    shop.hear_webhooks()
    [case] = shop.world.cli("cases", "list", "--json").json
    shop.world.cli("cases", "resolve", case["id"], "--action", "dismiss", "--reason", "The failed refund")

    first = settle(ways[0])
    assert_settled(shop)
    second = settle(ways[1])
    assert_settled(shop)

    assert (first.exit_code, first.json["within_grace"], first.json["payouts"]["USD"]) == (0, 0, paid_out["USD"])
    assert (second.exit_code, second.json["lines"], second.json["new_lines"]) == (0, first.json["lines"], 0)
    assert [shop.balance(code) for code in ("bank", RESERVE, "disputes")] == [paid_out["USD"], 700, 1999]
    assert shop.balance("fx", "EUR") > 0 > shop.balance("fx", "USD")


def test_a_lost_dispute_is_one_loss_and_only_its_row_books_it(shop, settle):
    payment = shop.pay()
    dispute_id = shop.provider.open_dispute(payment["provider_reference"])
    shop.hear_webhooks()
    settle("api")
    assert [shop.balance(code) for code in (RESERVE, "disputes")] == [1999, 0]

    shop.provider.close_dispute(dispute_id, won=False)
    shop.hear_webhooks()
    assert [each["status"] for each in shop.get("/v1/disputes").json["data"]] == ["lost"]
    assert [shop.balance(code) for code in (RESERVE, "disputes")] == [1999, 0]

    for way in ("file", "api", "file"):
        settle(way)
        assert [shop.balance(code) for code in (RESERVE, "disputes", "revenue")] == [0, 1999, 1999]
    assert shop.payment(payment["id"])["amount_refunded"] == 0
    assert_settled(shop)


def test_a_chargeback_for_more_than_the_payment_is_a_case(shop, settle):
    payment = shop.pay()
    shop.provider.close_dispute(shop.provider.open_dispute(payment["provider_reference"], 2500), won=False)

    assert [kind for kind, _ in found(settle("api"))] == ["missing_in_ledger"]
    assert shop.balance("disputes") == 0


@pytest.mark.parametrize("way", ["file", "api"])
def test_a_row_settles_a_charge_whose_reply_was_lost(world, shop, settle, way):
    world.once("after_call", "confirm", lambda: shop.provider.inject("*", "503", times=None))
    payment = shop.pay(payment_method="pm_sandbox_lostReply")
    shop.provider.clear_faults()
    assert payment["state"] == "unknown"

    assert settle(way).json["matched"] == 1
    assert shop.payment(payment["id"])["state"] == "captured"
    assert_settled(shop)


def test_a_second_order_of_a_payment_matches_its_own_journal(world, shop, settle):
    shop.provider.pay_again(shop.pay()["provider_reference"])
    shop.hear_webhooks()

    assert settle("api").json["matched"] == 2
    assert (shop.balance("suspense"), shop.balance(CLEARING)) == (1999, shop.provider.balance()["USD"])
    assert world.open_cases() == ["money_in_suspense"]


@pytest.mark.parametrize("ways", [("file", "api"), ("api", "file")])
def test_a_row_counts_once_although_a_file_has_an_unknown_name_for_it(world, shop, settle, ways):
    shop.pay()
    shop.provider.payout()

    for way in ways:
        settle(way, lambda text: text.replace("General Withdrawal", "New").replace("PreApproved", "New"))

    assert (world.count("settlement_lines"), shop.balance("suspense")) == (2, 0)
    assert_settled(shop)


def test_a_pull_covers_no_more_than_paypal_has_refreshed(world, shop):
    shop.provider.configure(report_lag=True)
    shop.pay()

    assert (pull(shop).json["lines"], pull(shop, "--from", str(datetime.now(UTC).date())).json["lines"]) == (0, 0)
    [[covered]] = world.sql("SELECT max(covers_to) FROM settlement_imports")
    assert covered <= datetime.now(UTC) - timedelta(hours=2)

    shop.provider.advance(3 * 3600)
    assert pull(shop).json["matched"] == 1


def test_the_daily_pull_goes_back_over_sales_that_were_pending(world, shop):
    shop.change_account(books_from=datetime.now(UTC).date() - timedelta(days=40))
    shop.provider.advance(-8 * DAY)
    pull(shop, "--to", str(datetime.now(UTC).date() - timedelta(days=9)))
    world.sql("UPDATE settlement_imports SET covers_to = now() - interval '2 days'")
    shop.pay()
    shop.provider.advance(8 * DAY)

    pulling.pull_finished_days(world.engine, world.settings)

    assert world.count("settlement_lines", "status = 'matched'") == 1


def test_an_app_without_the_permission_is_told_what_to_switch_on(world, shop):
    shop.provider.configure(transaction_search=False)

    assert "Switch on Transaction search" in pull(shop).stderr
    assert world.count("settlement_imports") == 0


@pytest.mark.skipif(not REAL_FILE.exists(), reason="needs a report written by PayPal")
def test_a_real_file_leaves_its_closing_balances_in_clearing(world, shop):
    shop.change_account(shared=True)

    result = world.cli("settlements", "import", str(REAL_FILE), "--provider", shop.account.id, "--json")

    assert (result.exit_code, result.json["lines"]) == (0, 76)
    assert result.json["clearing"] == {"AUD": 0, "EUR": 4334, "USD": 190}
    assert (shop.balance("bank", "EUR"), shop.balance(RESERVE)) == (5938368, 0)
