"""A month's report."""

from collections import Counter, defaultdict

from beancount import loader
from beancount.core.data import Transaction

from app.reconciliation.banks import payouts
from tests.cases import troubles
from tests.disbursements.sellers import add_bank, disburse, seller_by_bank
from tests.ledger.books import journal, tamper
from tests.months.closing import CLEARING, close, hear_of_it, month_of, report, trade_long_ago

FIGURES = ("opening", "captures", "refunds", "disputes", "fees", "payouts", "other", "closing")
COLUMNS = {"capture": "captures", "refund": "refunds", "dispute": "disputes", "provider": "fees", "payout": "payouts"}


def by_beancount(transactions, month):
    """By currency. Only the export's dates, kinds and amounts are used."""
    sums = defaultdict(Counter)
    for each in (each for each in transactions if f"{each.date:%Y-%m}" <= month):
        column = COLUMNS.get(each.meta["kind"].partition("_")[0], "other")
        for posting in (posting for posting in each.postings if ":Psp-clearing:" in posting.account):
            minor = int(posting.units.number * (1 if posting.units.currency == "JPY" else 100))
            sums[posting.units.currency]["opening" if f"{each.date:%Y-%m}" < month else column] += minor
            sums[posting.units.currency]["closing"] += minor
    return {
        currency: [figures[name] for name in FIGURES] for currency, figures in sums.items() if any(figures.values())
    }


def test_every_months_report_agrees_with_beancount(world, shop):
    trade_long_ago(shop, payments=80, days=70, until_days_ago=35)
    hear_of_it(shop)
    shop.pay(amount=1250, currency="JPY")
    troubles.refund_failed(shop)
    shop.ok("/v1/journals", journal("expense:found", CLEARING, 300))
    unsealed = report(shop, month_of(0), "--json").json

    exported = world.cli("ledger", "export", "--merchant", shop.id, "--format", "beancount").stdout
    entries, errors, _ = loader.load_string(exported)
    transactions = [each for each in entries if isinstance(each, Transaction)]
    reports = [report(shop, month_of(0).plus(-back), "--json").json for back in range(6)]

    assert (errors, reports[0]) == ([], unsealed)
    for each in reports:
        rows = {row["currency"]: [row[name] for name in FIGURES] for row in each["accounts"]}
        assert (each["ok"], rows) == (True, by_beancount(transactions, each["month"]))
        assert shop.get(f"/v1/months/{each['month']}/report").json == each
    assert {name for each in reports for row in each["accounts"] for name in FIGURES if row[name]} == set(FIGURES)
    assert reports[0]["accounts"][-1]["other_by_kind"] == {"general": -300}


def test_a_month_runs_from_its_first_to_its_last_microsecond_in_utc(shop):
    for amount, at in enumerate(("01-31T23:59:59.999999", "02-01T00:00:00", "02-28T23:59:59.999999", "03-01T00:00:00")):
        shop.ok("/v1/journals", journal("equity", CLEARING, 10**amount, "KWD", effective_at=f"2026-{at}Z"))

    assert report(shop, "2026-02", "--format", "csv").stdout.splitlines() == [
        "month,account,currency,opening,captures,refunds,disputes,fees,payouts,other,closing",
        "2026-02,psp_clearing:stripe,KWD,-0.001,0.000,0.000,0.000,0.000,0.000,-0.110,-0.111",
    ]
    assert report(shop, "2026-02").stdout.endswith("-0.111\n2026-02 is open, so these figures can change.\n")


def test_disbursements_in_progress_are_on_their_way(shop):
    add_bank(shop)
    disburse(shop, seller_by_bank(shop), amount=700)
    month = month_of(0)

    assert report(shop, month, "--json").json["on_its_way"] == [{"currency": "EUR", "payouts": 0, "disbursements": 700}]
    assert f"{month},disbursements in progress,EUR,,,,,,,,7.00\n" in report(shop, month, "--format", "csv").stdout
    assert report(shop, month.plus(-1), "--json").json["on_its_way"] == []


def test_a_payout_is_in_transit_until_it_arrives_and_a_closed_month_keeps_what_was_known(world, shop):
    month = month_of(100)
    trade_long_ago(shop, payments=2, until_days_ago=100)
    hear_of_it(shop)
    in_transit = [{"currency": "USD", "payouts": shop.balance("bank"), "disbursements": 0}]

    def arrives(day):
        with world.engine.begin() as conn:
            payouts.record_arrival(conn, *payouts.of_merchant(conn, shop.id), day, None)

    def on_its_way(of):
        return report(shop, of, "--json").json["on_its_way"]

    assert [on_its_way(month.plus(months)) for months in (-1, 0, 1)] == [[], in_transit, []]
    assert "Payouts that no statement shows: 1" in close(shop, month, "--dry-run").stdout
    arrives(month.last_instant.date())
    assert on_its_way(month) == []
    arrives(month.ends_at.date())
    assert (on_its_way(month), "Payouts" in close(shop, month, "--dry-run").stdout) == (in_transit, False)

    close(shop, month.plus(1))
    arrives(month.last_instant.date())
    assert [on_its_way(month.plus(months)) for months in (-1, 0, 1)] == [[], in_transit, []]


def test_entries_that_differ_from_the_balances_do_not_add_up(world, shop):
    shop.pay()
    world.cli("ledger", "head")
    tamper(world, "entries", "UPDATE entries SET amount = amount * 2")

    result = report(shop, month_of(0), "--json")

    assert (result.exit_code, result.json["ok"], "payonce audit" in result.stderr) == (1, False, True)
    assert [result.json["accounts"][0][name] for name in ("captures", "closing")] == [3998, 1999]
