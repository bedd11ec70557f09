"""A marketplace's month, from its sales to its bank's statements."""

from datetime import timedelta

import pytest
from beancount import loader
from beancount.core.data import Transaction

from payonce.sandbox.simulator import BankAccount
from tests.disbursements.connect import by_connect, transfers
from tests.disbursements.sellers import IN_PROGRESS, OUR_IBAN, SELLERS_IBAN, add_bank, by_bank, make_file
from tests.months.closing import month_of, report
from tests.months.test_report import FIGURES, by_beancount

CLOSED_IBAN = "FR1420041010050500013M02606"


@pytest.fixture
def run(world, tmp_path):
    """Checks a command's exit code. With `file`, that text is its last argument."""

    def command(*args, file=None, exit_code=0):
        (path := tmp_path / "download").write_text(file or "", newline="")
        result = world.cli(*args, *([str(path)] if file else []))
        assert result.exit_code == exit_code, result.output
        return result

    return command


def sell(world, shop):
    """Leaves 3600 for seller:7, 2700 for seller:8, and 1800 for seller:9."""
    terms = {"currency": "EUR", "disputes_borne_by": "recipients"}
    waiting = {"account": "seller:9", "available_at": "2099-01-01T00:00:00Z"}
    shares = [waiting, {"account": "seller:7", "amount": 4000}, {"account": "seller:8", "amount": 3000}]
    sale = shop.pay(amount=10_000, platform_fee={"basis_points": 1000}, splits=shares, **terms)
    shop.refund(sale["id"], amount=1000)
    disputed = shop.pay(amount=2000, splits=[{"account": "seller:7", "amount": 500}, {"account": "seller:8"}], **terms)
    shop.provider.close_dispute(shop.provider.open_dispute(disputed["provider_reference"]), won=False)
    shop.hear_webhooks()

    due = "UPDATE payments SET splits = jsonb_set(splits, '{0,available_at}', to_jsonb(now())) WHERE id = :id"
    world.sql(due, id=sale["id"])
    world.sql("UPDATE waiting_shares SET release_at = now()")
    assert shop.balance("seller:9:pending", "EUR") == 1800
    world.sweep()


@pytest.mark.parametrize(("format", "as_batch"), [("camt", False), ("mt940", True), ("csv", False)])
def test_a_month_ends_with_nothing_in_clearing_or_in_transit(world, shop, run, format, as_batch):
    month, bank, bank_id = month_of(0), BankAccount(OUR_IBAN, opening=50_000), add_bank(shop)
    sell(world, shop)
    for destination in (by_connect(currency="EUR"), by_bank("seller:8"), by_bank("seller:9", iban=CLOSED_IBAN)):
        shop.ok("/v1/destinations", destination)
    run("disbursements", "run", "--merchant", shop.id, "--currency", "EUR")
    world.work()
    shop.provider.reverse_transfer(transfers(shop)[0].reference, 600)
    shop.hear_webhooks()
    shop.provider.payout()
    run("settlements", "import", "--provider", shop.account.id, file=shop.provider.report())
    bank.upload(run("disbursements", "download", make_file(shop, bank_id)["id"]).stdout_bytes, as_batch=as_batch)
    before = report(shop, month, "--json").json["on_its_way"]
    bank.receive(shop.provider.payouts())
    bank.send_back(CLOSED_IBAN)
    bank.book(-9000, "Landlord", "Rent")

    for _ in range(2):
        run("banks", "import", "--bank", bank_id, file=bank.statement(format))

    ended = report(shop, month, "--json").json
    assert (before, ended["on_its_way"]) == ([{"currency": "EUR", "payouts": 4092, "disbursements": 4500}], [])
    [figures] = [[row[name] for name in FIGURES] for row in ended["accounts"]]
    assert (ended["ok"], figures) == (True, [0, 12_000, -1000, -2000, -1908, -4092, -3000, 0])
    entries, errors, _ = loader.load_string(
        run("ledger", "export", "--merchant", shop.id, "--format", "beancount").stdout
    )
    assert (errors, by_beancount([each for each in entries if isinstance(each, Transaction)], str(month))) == (
        [],
        {"EUR": figures},
    )

    expected = {"seller:7": 600, "seller:8": 0, "seller:9": 1800, "seller:9:pending": 0, "revenue:fees": 900}
    expected |= dict.fromkeys((shop.account.clearing_account, IN_PROGRESS, "suspense", "disputes"), 0)
    assert {code: shop.balance(code, "EUR") for code in expected} == expected
    assert (shop.provider.balance(), shop.balance("bank", "EUR")) == ({"EUR": 0}, bank.balance - bank.opening + 9000)
    assert [each.amount for each in bank.payments() if each.iban == SELLERS_IBAN] == [-2700]
    assert (world.open_cases(), world.audit().violations) == (["disbursement_returned"] * 2, [])


@pytest.mark.parametrize("kind", ["stripe", "adyen", "paypal"])
def test_a_payout_that_is_left_off_the_statement_is_a_case_until_it_arrives(world, run, kind):
    shop = world.add_shop(kind=kind)
    bank, bank_id = BankAccount(OUR_IBAN), add_bank(shop)
    if kind == "adyen":
        shop.change_account(merchant_account="SandboxMerchant")
    shop.provider.advance(-5 * 86400)
    for amount in (700, 800):
        shop.provider.balance_line(
            {"stripe": "other_adjustment", "adyen": "MiscCosts", "paypal": "T1900"}[kind], amount, "EUR"
        )
        shop.provider.payout()
    order = ["--date-order", "dmy"] if kind == "paypal" else []
    run("settlements", "import", "--provider", shop.account.id, *order, file=shop.provider.report())
    today, payouts = bank.today, shop.provider.payouts()
    bank.today -= timedelta(days=4)
    bank.receive(payouts, leave_off=[payouts[1].id])

    def import_statement(last, exit_code):
        statement = bank.statement(first=today - timedelta(days=7), last=last)
        return run("banks", "import", "--bank", bank_id, "--json", file=statement, exit_code=exit_code).json

    [missing] = import_statement(today - timedelta(days=1), 1)["mismatches"]
    assert (world.open_cases(), "8.00" in missing["summary"]) == (["payout_missing"], True)
    bank.today = today
    bank.receive(payouts)
    assert (import_statement(today, 0)["matched"], world.open_cases()) == (2, [])
