"""Banks in the console."""

import io
import re

import pytest

from tests.banks.statements import camt, day
from tests.disbursements.sellers import add_bank, disburse, make_file, seller_by_bank, shown
from tests.months.closing import hear_of_it, trade_long_ago
from tests.web.console.browsing import LONG, logged_in, words_of

GERMAN = "Tag;Wert;Text\n01.02.2026;1.250,00;Miete\n"


@pytest.fixture
def ada(world):
    return logged_in(world)


def upload(visitor, bank_id, content, **form):
    return visitor.post(f"/banks/{bank_id}", file=(io.BytesIO(content.encode()), "statement"), **form)


def test_an_admin_tries_a_statement_and_then_imports_it(world, screen, tmp_path):
    shop = world.add_shop(LONG)
    bank_id, destination = add_bank(shop), seller_by_bank(shop)
    paid, other = (disburse(shop, destination, amount=amount) for amount in (700, 300))
    make_file(shop, bank_id)
    (earlier := tmp_path / "earlier.xml").write_text(camt([(day(-9), 98_765_432_100, "Capital")]))
    world.cli("banks", "import", str(earlier), "--bank", bank_id)
    rows = [(day(0), -700, paid.replace("_", "-")), (day(1), -299, other.replace("_", "-"))]
    (file := tmp_path / f"{LONG[:100]}.xml").write_text(camt(rows, opening=98_765_432_000))

    screen.open(f"/banks/{bank_id}")
    screen.page.get_by_label("Statements (").set_input_files(file)
    tried = screen.click("Upload")
    assert ("Matched 1" in tried, "Differences 1" in tried, shown(shop, paid)["status"]) == (True, True, "in_transit")
    done = screen.click_twice("Import this file")

    assert "Entries: 2, new: 2, matched: 1. Differences with an open case: 1." in done
    assert "the balances do not join up. They differ by -1.00 EUR." in done
    assert "Gaps: 1" in screen.click("Banks", "link")
    assert (shown(shop, paid)["status"], world.count("bank_imports"), world.open_cases()) == (
        "paid",
        2,
        ["entry_differs"],
    )


def test_a_csv_file_is_refused_in_the_forms_words_until_its_columns_are_named(world, shop, ada):
    bank_id = add_bank(shop)

    refusals = [upload(ada, bank_id, GERMAN, columns=columns) for columns in ("", "Tag", "date=Tag\r\namount=Betrag")]
    twice = [
        upload(ada, bank_id, GERMAN, columns="date=Tag\r\n amount = Wert", date_order="dmy", form_key="a") for _ in "ab"
    ]

    for refused in refusals:
        assert (refused.status_code, "Nothing was imported" in refused.text, "--" in words_of(refused)) == (
            422,
            True,
            False,
        )
    assert "amount=Betrag</textarea>" in refusals[2].text
    assert ([each.status_code for each in twice], world.count("bank_imports")) == ([303, 303], 1)
    assert world.sql("SELECT amount FROM bank_entries") == [(125_000,)]


def test_a_dry_run_is_only_for_its_own_bank_and_operator(world, shop, ada):
    bank_id, other_bank = add_bank(shop), add_bank(shop, "other", iban=None)
    tried = upload(ada, bank_id, camt([(day(0), 5, "Interest")]), dry_run="on").text
    kept = re.search(r'name="upload" value="(\w+)"', tried)[1]

    replies = [
        visitor.post(f"/banks/{bank}/confirm", upload=kept)
        for visitor, bank in ((ada, other_bank), (logged_in(world, "bob"), bank_id))
    ]

    assert ([each.status_code for each in replies], world.count("bank_imports")) == ([410, 410], 0)


def test_a_payout_is_in_transit_at_the_banks_of_its_currency(shop, ada):
    in_euros, in_dollars = add_bank(shop), add_bank(shop, "dollars", "USD")
    trade_long_ago(shop, payments=2)
    hear_of_it(shop)

    assert "None in EUR" in ada.get(f"/banks/{in_euros}").text
    assert f"yet: {shop.balance('bank') / 100:.2f} USD in all" in ada.get(f"/banks/{in_dollars}").text
