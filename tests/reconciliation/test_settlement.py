"""Importing reports, and matching them with the ledger."""

import csv
import io
import itertools
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from app.reconciliation.settlements import differences, pulling
from tests.world import in_parallel

DAY = 86400
CLEARING = "psp_clearing:stripe"
FOREIGN = dict.fromkeys(("payment_metadata[payonce_payment]", "payment_metadata[payonce_installation]"), "")
numbers = itertools.count()


def rows_of(shop, **options):
    return list(csv.DictReader(io.StringIO(shop.provider.report(**options))))


def changed(row, gross, **cells):
    return row | {"gross": gross, "net": str(Decimal(gross) - Decimal(row["fee"])), **cells}


def stranger(row, **cells):
    """A charge like `row` that we never made."""
    number = next(numbers)
    ids = {"balance_transaction_id": f"txn_x{number}", "payment_intent_id": f"pi_x{number}"}
    return row | FOREIGN | ids | dict.fromkeys(("source_id", "charge_id"), f"ch_x{number}") | cells


def days_pass(shop, days):
    """Something that makes the reports reach that far."""
    shop.provider.advance(days * DAY)
    shop.provider.account_fee(1, "USD")


@pytest.fixture
def as_file(tmp_path):
    def write(rows):
        with (path := tmp_path / f"report-{next(numbers)}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        return str(path)

    return write


@pytest.fixture
def settle(world, shop, as_file):
    def run(rows=None, *options):
        path = as_file(rows or rows_of(shop))
        return world.cli("settlements", "import", path, "--provider", shop.account.id, *options, "--json")

    return run


def pull(shop, *options):
    return shop.world.cli("settlements", "pull", "--provider", shop.account.id, *options, "--json")


def found(result):
    return sorted((mismatch["kind"], mismatch["reference"]) for mismatch in result.json["mismatches"])


def resolve(shop, action, *options):
    (case,) = shop.world.cli("cases", "list", "--json").json
    return shop.world.cli("cases", "resolve", case["id"], "--action", action, "--reason", "Checked", *options)


def assert_clearing_is_the_providers_balance(shop):
    at_provider = shop.provider.balance()
    assert {currency: shop.balance(CLEARING, currency) for currency in ("USD", "EUR", "JPY")} == {
        currency: at_provider.get(currency, 0) for currency in ("USD", "EUR", "JPY")
    }
    assert shop.world.audit().violations == []


def test_a_capture_a_payout_and_a_refund(world, shop, settle):
    payment = shop.pay(amount=1999)
    shop.provider.payout()

    result = settle()
    shop.refund(payment["id"], amount=500)

    assert result.exit_code == 0
    assert [result.json[name] for name in ("lines", "matched", "mismatches", "net")] == [2, 1, [], {"USD": 1911}]
    assert [shop.balance(code) for code in ("bank", "psp_fees", "revenue", CLEARING)] == [1911, 88, 1499, -500]
    assert world.cli("ledger", "trial-balance", "--merchant", shop.id, "--json").json["totals"] == {"USD": 0}


def play_a_month(shop):
    shop.provider.settle_in("USD", {"EUR": "1.0843"})
    paid = []
    for day in range(30):
        paid.append(payment := shop.pay(amount=2000 + 37 * day, currency=("USD", "EUR", "USD", "JPY")[day % 4]))
        if day % 5 == 1:
            refund = shop.refund(payment["id"], amount=300)
            if day == 6:
                shop.provider.fail_refund(refund["provider_reference"])
        if day in (8, 9, 12):
            dispute_id = shop.provider.open_dispute(payment["provider_reference"])
            shop.provider.close_dispute(dispute_id, won=day != 12)
        if day == 14:
            shop.provider.dashboard_refund(payment["provider_reference"], 111)
            shop.provider.balance_line("risk_reserved_funds", -500, "USD")
            shop.provider.balance_line("other_adjustment", 12, "USD")
        if day % 7 == 6:
            shop.provider.payout()
        shop.provider.advance(DAY)
    shop.hear_webhooks()
    assert resolve(shop, "dismiss").exit_code == 0  # The refund that failed.
    days_pass(shop, 5)
    shop.provider.payout()
    return paid


@pytest.mark.parametrize("route", ["file", "dashboard", "api"])
def test_a_month_reconciles_with_no_case_and_clearing_at_zero(world, shop, settle, route):
    play_a_month(shop)

    result = pull(shop) if route == "api" else settle(rows_of(shop, format="balance" if route == "file" else route))

    assert (result.exit_code, found(result), world.open_cases()) == (0, [], [])
    assert result.json["matched"] == len(shop.provider.movements())
    assert [shop.balance(CLEARING, currency) for currency in ("USD", "EUR", "JPY")] == [0, 0, 0]
    assert shop.balance("asset:reserve:stripe") == 500
    assert shop.balance("fx", "EUR") < 0 < shop.balance("fx", "USD")
    assert world.audit().violations == []


def test_ten_planted_differences_are_reported_exactly_and_close_when_explained(world, shop, settle):
    play_a_month(shop)
    true_rows = rows_of(shop)
    rows = list(true_rows)
    charges = [row for row in rows if (row["reporting_category"], row["customer_facing_currency"]) == ("charge", "usd")]
    refunds = [row for row in rows if (row["reporting_category"], row["customer_facing_currency"]) == ("refund", "jpy")]
    dropped = [charges[0], charges[1], refunds[0]]
    altered = [
        changed(charges[2], "1.00"),
        changed(charges[3], str(Decimal(charges[3]["gross"]) + Decimal("0.01"))),
        charges[4] | {"currency": "eur", "customer_facing_currency": "eur"},
    ]
    extra = [
        charges[5] | {"balance_transaction_id": "txn_twice"},
        stranger(charges[0]),
        stranger(charges[1]),
        refunds[0] | {"balance_transaction_id": "txn_r", "source_id": "re_x", "refund_metadata[payonce_operation]": ""},
    ]
    rows = [row for row in rows if row not in dropped + charges[2:5]] + altered + extra

    result = settle(rows)

    assert result.exit_code == 1
    assert found(result) == sorted(
        [("missing_at_provider", row["payment_intent_id"]) for row in charges[:2]]
        + [("missing_at_provider", refunds[0]["source_id"])]
        + [("amount_differs", row["payment_intent_id"]) for row in charges[2:6]]
        + [("missing_in_ledger", row["payment_intent_id"]) for row in extra[1:3]]
        + [("missing_in_ledger", "re_x")]
    )
    assert found(settle(rows)) == found(result)
    assert world.count("cases", "status = 'open'") == 10
    assert sum(world.cli("status", "--json").json["unmatched_lines_per_day"].values()) == 8

    assert settle(true_rows).json["open_differences"] == 4
    assert sorted(world.open_cases()) == ["amount_differs"] + 3 * ["missing_in_ledger"]


def test_a_capture_that_settles_in_the_next_report_raises_nothing(world, shop, settle):
    shop.pay()
    shop.pay()
    days_pass(shop, 1)
    first, late, fee = sorted(rows_of(shop), key=lambda row: row["reporting_category"])

    assert found(settle([first, fee])) == []
    days_pass(shop, 30)
    assert found(settle([row for row in rows_of(shop) if row not in (first, fee)])) == []
    assert world.count("cases") == 0
    assert world.count("settlement_lines", f"key = '{late['balance_transaction_id']}' AND status = 'matched'") == 1


def test_nothing_is_posted_twice_whatever_the_route(world, shop, settle):
    for _ in range(4):
        shop.pay()
        shop.provider.payout()
    rows = rows_of(shop)

    settle(rows[:5])
    assert settle(rows[3:] + rows[3:]).json["new_lines"] == 3
    journals = world.count("journals")
    for again in (settle(rows), settle(rows_of(shop, format="dashboard")), pull(shop)):
        assert [again.json[name] for name in ("lines", "new_lines", "matched", "mismatches")] == [8, 0, 4, []]

    assert (world.count("journals"), shop.balance("psp_fees")) == (journals, 4 * 88)
    assert_clearing_is_the_providers_balance(shop)


def test_imports_that_run_together_post_once(world, shop):
    shop.pay()

    in_parallel(4, lambda _: pulling.pull(world.engine, world.settings, shop.account.id, actor="test"))

    assert shop.balance("psp_fees") == 88


def test_an_import_killed_halfway_leaves_nothing_and_can_be_run_again(world, shop, as_file, settle):
    shop.pay()
    shop.provider.payout()
    die_after_booking = (
        "import os, signal; from app.reconciliation.settlements import differences; from payonce.cli import main; "
        "differences.review = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL); main()"
    )
    command = ["settlements", "import", as_file(rows_of(shop)), "--provider", shop.account.id]

    killed = subprocess.run([sys.executable, "-c", die_after_booking, *command], env=os.environ | world.environment())

    assert (killed.returncode, world.count("settlement_lines"), shop.balance("bank")) == (-signal.SIGKILL, 0, 0)
    assert settle().json["new_lines"] == 2
    assert_clearing_is_the_providers_balance(shop)


def test_a_dry_run_reports_the_same_and_stores_nothing(world, shop, settle):
    shop.pay()
    rows = [*rows_of(shop), stranger(rows_of(shop)[0])]

    dry = settle(rows, "--dry-run")

    assert [world.count(table) for table in ("settlement_lines", "settlement_imports", "cases")] == [0, 0, 0]
    assert (dry.exit_code, shop.balance("psp_fees")) == (1, 0)
    assert settle(rows).json | {"id": None, "dry_run": True} == dry.json


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda row: row | {"balance_transaction_id": "txn_b", "gross": "19.999"}, "19.999"),
        (lambda row: changed(row, "5.00"), "Lines 2 and 3 have the same id"),
    ],
)
def test_one_bad_row_refuses_the_whole_file(world, shop, settle, spoil, message):
    shop.pay()
    (row,) = rows_of(shop)

    result = settle([row, spoil(row)])

    assert (result.exit_code, world.count("settlement_lines"), shop.balance("psp_fees")) == (2, 0, 0)
    assert message in result.stderr


def test_a_settled_line_resolves_an_unknown_payment_and_refund(world, shop, settle):
    paid = shop.pay()
    for action, fault in [("confirm", "500_after"), ("refund", "500_after"), ("lookup", "503")]:
        shop.provider.inject(action, fault, times=None)
    unknown, refund = shop.pay(), shop.refund(paid["id"], amount=500)
    assert (unknown["state"], refund["status"]) == ("unknown", "pending")

    assert found(settle()) == []

    assert shop.timeline(unknown["id"], "transition")[-1].items() >= {"to": "captured", "source": "settlement"}.items()
    assert shop.get(f"/v1/refunds/{refund['id']}").json["status"] == "succeeded"
    assert_clearing_is_the_providers_balance(shop)


def test_a_line_does_not_capture_a_payment_that_is_still_processing(world, shop, settle):
    shop.pay()
    slow = shop.pay(payment_method="pm_sandbox_processing")
    line = stranger(rows_of(shop)[0], payment_intent_id=slow["provider_reference"])

    assert found(settle([line])) == []

    assert (shop.payment(slow["id"])["state"], world.count("cases")) == ("processing", 0)


def test_money_for_a_failed_payment_goes_to_suspense(world, shop, settle):
    shop.pay()
    failed = shop.pay(payment_method="pm_card_chargeDeclined")

    result = settle([stranger(rows_of(shop)[0], payment_intent_id=failed["provider_reference"])])

    assert found(result) == [("money_in_suspense", failed["provider_reference"])]
    assert (shop.payment(failed["id"])["state"], shop.balance("suspense")) == ("failed", 1999)


def test_refund_lines_that_only_name_their_charge_match_by_amount(shop, settle):
    payment = shop.pay()
    for amount in (100, 100, 250):
        shop.refund(payment["id"], amount=amount)
    unnamed = ("source_id", "refund_metadata[payonce_operation]")

    result = settle([{name: cell for name, cell in row.items() if name not in unnamed} for row in rows_of(shop)])

    assert (result.json["matched"], found(result)) == (4, [])


def test_a_late_webhook_closes_a_difference(world, shop, settle):
    refund_id = shop.provider.dashboard_refund(shop.pay()["provider_reference"], 500)
    assert found(settle()) == [("missing_in_ledger", refund_id)]

    shop.hear_webhooks()
    pulling.review_differences(world.engine, world.settings)

    assert (world.open_cases(), world.count("settlement_lines", "status = 'open'")) == ([], 0)


@pytest.mark.parametrize("lost", ["dashboard_refund", "open_dispute"])
def test_accepting_a_line_books_it_once_even_if_its_webhook_follows(world, shop, settle, lost):
    getattr(shop.provider, lost)(shop.pay()["provider_reference"], 500)
    settle()

    assert resolve(shop, "accept").exit_code == 0
    shop.hear_webhooks()

    assert (found(settle()), world.open_cases()) == ([], [])
    assert_clearing_is_the_providers_balance(shop)


@pytest.mark.parametrize(
    ("plant", "written_off"),
    [
        (lambda row: [], 1999),
        (lambda row: [changed(row, "19.00")], 99),
        (lambda row: [row, stranger(row)], -1999),
        (lambda row: [row, stranger(row, payment_intent_id="")], -1999),
        (lambda row: [row, changed(stranger(row), "-7.00", reporting_category="levy")], 700),
    ],
)
def test_reclassifying_a_difference_brings_clearing_to_what_the_reports_say(world, shop, settle, plant, written_off):
    shop.pay()
    days_pass(shop, 10)
    charge, fee = sorted(rows_of(shop), key=lambda row: row["reporting_category"])
    rows = [*plant(charge), fee, fee | {"balance_transaction_id": "txn_early", "created": charge["created"]}]
    net = settle(rows).json["net"]["USD"]

    assert resolve(shop, "reclassify", "--account", "expense:differences").exit_code == 0

    assert [shop.balance(code) for code in (CLEARING, "expense:differences", "suspense")] == [net, written_off, 0]
    assert (found(settle(rows)), world.open_cases(), world.audit().violations) == ([], [], [])


def test_a_matched_line_that_comes_again_with_other_amounts_is_a_case_and_changes_nothing(world, shop, settle):
    payment = shop.pay()
    settle()
    journals = world.count("journals")

    result = settle([changed(rows_of(shop)[0], "19.00")])

    assert found(result) == [("amount_differs", payment["provider_reference"])]
    assert (world.count("journals"), world.open_cases()) == (journals, ["amount_differs"])


@pytest.mark.parametrize("set_first", [True, False])
@pytest.mark.parametrize("option", [["--shared"], ["--books-from", "2020-01-02"]])
def test_other_systems_lines_go_to_external(world, shop, settle, option, set_first):
    shop.pay()
    (ours,) = rows_of(shop)
    theirs = stranger(ours, created="2020-01-01 23:59:59", customer_facing_currency="eur")
    payout = changed(stranger(ours, fee="0"), "-38.22", reporting_category="payout", source_id="po_1")
    if not set_first:
        assert len(found(settle([ours, theirs, payout]))) == 1

    world.cli("providers", "update", shop.account.id, *option)
    result = settle([ours, theirs, payout])

    assert (found(result), result.json["external"], world.open_cases()) == ([], 1, [])
    assert [shop.balance(code) for code in (CLEARING, "external:stripe", "psp_fees", "bank")] == [0, 1911, 88, 3822]
    assert (shop.balance(CLEARING, "EUR"), shop.balance("fx")) == (0, 0)


def test_our_own_tag_on_an_unknown_payment_is_a_difference_even_on_a_shared_account(world, shop, settle):
    shop.pay()
    world.cli("providers", "update", shop.account.id, "--shared")
    (ours,) = rows_of(shop)
    tag = {name: ours[name] for name in FOREIGN} | {"payment_metadata[payonce_payment]": "pay_lost"}
    lost, elsewhere = stranger(ours, **tag), stranger(ours, **tag | {"payment_metadata[payonce_installation]": "other"})

    assert found(settle([ours, lost, elsewhere])) == [("missing_in_ledger", lost["payment_intent_id"])]


def test_past_the_limit_one_case_stands_for_the_rest(world, shop, settle, monkeypatch):
    monkeypatch.setattr(differences, "MAX_CASES", 3)
    shop.pay()
    rows = [stranger(rows_of(shop)[0]) for _ in range(5)]

    settle(rows)
    result = settle(rows)

    assert (len(found(result)), result.json["open_differences"]) == (3, 5)
    assert sorted(world.open_cases()) == 3 * ["missing_in_ledger"] + ["too_many_differences"]


def test_the_daily_pull_fetches_finished_days_once_and_reports_failure(world, shop):
    shop.provider.advance(-2 * DAY)
    shop.pay()
    world.cli("providers", "update", shop.account.id, "--books-from", f"{datetime.now(UTC) - timedelta(days=3):%F}")
    shop.provider.inject("lookup", "401", times=None)
    pulling.pull_finished_days(world.engine, world.settings)
    assert world.open_cases() == ["settlement_failed"]
    assert pull(shop).exit_code == 1

    shop.provider.clear_faults()
    for _ in range(2):
        pulling.pull_finished_days(world.engine, world.settings)

    assert (world.open_cases(), world.count("settlement_imports"), shop.balance("psp_fees")) == ([], 1, 88)


def test_the_summary_reads_well(world, shop, as_file):
    shop.pay()
    rows = [*rows_of(shop), stranger(rows_of(shop)[0], payment_intent_id="pi_unknown")]

    shown = world.cli("settlements", "import", as_file(rows), "--provider", shop.account.id).stdout

    assert "2 new, 1 matched with the ledger" in shown
    assert "38.22 USD" in shown
    assert "For the capture pi_unknown, the reports show 19.99 USD and the ledger nothing." in shown
