"""The trial balance and the exports."""

import csv
import io
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.ledger.books import fund, peak_megabytes, tamper

AWKWARD_REASONS = ["=SUM(A1:A9)", " +1", "-2", "@x", "\tTab", "'quoted", 'Say "hi" \\ to\nZoë, 世界']


@pytest.fixture
def books(shop):
    """Accounts whose names Beancount would confuse, in currencies of every exponent."""
    fund(shop, "revenue", 1499, effective_at="2026-01-15T10:00:00Z")
    fund(shop, "revenue:fees", 300, effective_at="2026-01-31T23:59:59.5Z")
    fund(shop, "revenue:USD", 7, effective_at="2026-02-01T00:00:00Z")
    for number, (account, reason) in enumerate(
        zip(["a_b", "a-b", "A_b", "a.b", "@", "42", "a"], AWKWARD_REASONS, strict=True)
    ):
        currency = ("JPY", "KWD", "USD")[number % 3]
        fund(
            shop,
            f"user:{account}",
            1001,
            currency=currency,
            reason=reason,
            effective_at="2026-02-10T00:00:00Z",
        )
    return shop


def export(shop, *options):
    result = shop.world.cli("ledger", "export", "--merchant", shop.id, *options)
    assert result.exit_code == 0, result.output
    return result.stdout_bytes.decode()


def rows(shop, *options):
    return list(csv.DictReader(io.StringIO(export(shop, *options), newline="")))


def bean_check(text, tmp_path):
    (path := tmp_path / "books.beancount").write_text(text, encoding="utf-8")
    return subprocess.run([Path(sys.executable).with_name("bean-check"), "--no-cache", path], capture_output=True)


def test_the_trial_balance_is_zero_now_and_at_a_date(world, books):
    now = world.cli("ledger", "trial-balance", "--merchant", books.id, "--json")
    january = world.cli("ledger", "trial-balance", "--merchant", books.id, "--at", "2026-01-31")

    assert (now.exit_code, now.json["totals"]) == (0, {"JPY": 0, "KWD": 0, "USD": 0})
    assert re.search(r"USD +Total +17\.99 +17\.99", january.stdout)


def test_the_trial_balance_does_not_hold_every_account(world, shop):
    def trial_balance():
        assert world.cli("ledger", "trial-balance", "--merchant", shop.id).exit_code == 0

    trial_balance()
    wallets = "SELECT :id, 'user:' || n, 'USD', 2 FROM generate_series(1, 8000) n"
    world.sql(f"INSERT INTO accounts (merchant_id, code, currency, exponent) {wallets}", id=shop.id)

    assert peak_megabytes(trial_balance) < 3.5


def test_a_trial_balance_that_is_off_exits_with_1(world, shop):
    fund(shop, "revenue", 5)
    tamper(world, "entries", "UPDATE entries SET amount = 6 WHERE line = 1")

    result = world.cli("ledger", "trial-balance", "--merchant", shop.id, "--json")

    assert (result.exit_code, result.json["totals"]) == (1, {"USD": 1})


def test_a_date_range_includes_both_of_its_days(world, books):
    fund(world.add_shop("Other"), "revenue", 9, effective_at="2026-01-20T00:00:00Z")

    january = rows(books, "--from", "2026-01-15", "--to", "2026-01-31")

    assert [(row["account"], row["direction"], row["amount"]) for row in january] == [
        ("bank", "debit", "14.99"),
        ("revenue", "credit", "14.99"),
        ("bank", "debit", "3.00"),
        ("revenue:fees", "credit", "3.00"),
    ]


def test_no_cell_starts_like_a_formula(books):
    exported = rows(books)

    assert not [cell for row in exported for cell in row.values() if re.match(r"\s*[=+\-@\t]", cell)]
    assert {row["reason"].removeprefix("'") for row in exported} == {"Test", *AWKWARD_REASONS}


def test_the_manuals_script_recomputes_the_chain_from_the_csv_alone(world, books, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "ledger.md").read_text()
    (script,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)

    def recompute(text):
        (tmp_path / "books.csv").write_bytes(text.encode())
        return subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True).stdout

    exported, head = export(books), world.cli("ledger", "head").stdout
    assert recompute(exported) == head
    assert recompute(exported.replace(",1499,", ",1500,")) != head


@pytest.mark.parametrize("period", [[], ["--from", "2026-02-01"], ["--to", "2026-01-31"], ["--to", "2020-01-01"]])
def test_beancount_accepts_the_export_and_its_assertions_are_our_balances(books, tmp_path, period):
    exported = export(books, "--format", "beancount", *period)

    checked = bean_check(exported, tmp_path)
    assert (checked.returncode, checked.stdout, checked.stderr) == (0, b"", b"")
    at = {"at": f"{period[1]}T23:59:59.999999Z"} if "--to" in period else {}
    for account, name in [("revenue", "Income:Revenue:USD"), ("revenue:fees", "Income:Revenue:Fees:USD")]:
        asserted = re.search(rf"balance {name} +-?(\d+)\.(\d\d) ", exported)
        assert int(asserted[1] + asserted[2]) == books.balance(account, **at)


def test_beancount_rejects_a_snapshot_that_is_one_unit_off(world, books, tmp_path):
    world.cli("ledger", "head")
    world.sql("UPDATE snapshots SET amount = amount + 1")

    assert b"Balance failed" in bean_check(export(books, "--format", "beancount"), tmp_path).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from", "01/02/2026"], "like 2026-01-31"),
        (["--from", "2026-02-01", "--to", "2026-01-01"], "--from is after --to"),
        (["--merchant", "mer_none"], "no such merchant"),
    ],
)
def test_bad_options_are_named(world, shop, options, message):
    result = world.cli("ledger", "export", "--merchant", shop.id, *options)

    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
