"""The command that closes a month, and what it lists first."""

from datetime import timedelta

import pytest
from click.testing import CliRunner

from app.reconciliation.months import closing, store
from payonce.cli import cli, months
from tests.banks.statements import camt, day
from tests.cases import troubles
from tests.disbursements.sellers import add_bank, disburse, seller_by_bank
from tests.ledger.books import fund, journal
from tests.months.closing import CLEARING, close, month_of
from tests.world import in_parallel


def statuses(shop):
    listed = shop.world.cli("months", "list", "--merchant", shop.id, "--json").json
    return {each["month"]: (each["status"], each["closed_with"]) for each in listed}


def open_in(shop, month):
    return {item["kind"]: item for item in close(shop, month, "--dry-run", "--json").json["left_open"]}


def test_the_first_closing_closes_all_before_it_and_later_ones_go_in_order(world, shop):
    shop.ok("/v1/journals", journal(CLEARING, "equity", 9, effective_at="2025-12-31T23:59:59Z"))

    first, skipping, second = (close(shop, month) for month in ("2026-01", "2026-03", "2026-02"))

    assert (first.exit_code, skipping.exit_code, second.exit_code) == (0, 2, 0)
    assert first.stdout.endswith("Closed 2026-01 and every month before it.\n")
    assert "Close 2026-02 first." in skipping.stderr
    assert second.stdout == "Nothing is open in 2026-02.\nClosed 2026-02.\n"
    assert list(statuses(shop).items())[-4:] == [
        ("2026-03", ("open", None)),
        *(("2026-02", ("closed", None)), ("2026-01", ("closed", None)), ("2025-12", ("closed", "2026-01"))),
    ]
    assert "2026-02  closed" in world.cli("months", "list").stdout


def test_the_api_lists_months_a_page_at_a_time(world, shop):
    close(shop, month_of(100))

    first = shop.get("/v1/months", limit=1).json
    rest = shop.get("/v1/months", cursor=first["next_cursor"]).json

    assert first["data"] + rest["data"] == world.cli("months", "list", "--json").json
    assert (rest["data"][-1]["status"], rest["next_cursor"]) == ("closed", None)
    assert shop.get("/v1/months", cursor="soon").json["code"] == "invalid_cursor"


def test_closing_again_or_at_once_closes_once(world, shop):
    def close_it(_):
        with world.engine.begin() as conn:
            return closing.close(conn, shop.id, month_of(70), actor="ada")

    results = in_parallel(4, close_it)
    again = [close(shop, month) for month in (month_of(70), month_of(170))]

    assert (len({each.closed_at for each in results}), world.count("closed_months")) == (1, 1)
    assert {(each.exit_code, "was closed already" in each.stdout) for each in again} == {(0, True)}


def test_a_month_cannot_close_until_a_day_after_it_ends(shop, monkeypatch):
    month = month_of(70)
    monkeypatch.setattr(store, "now", lambda conn: month.ends_at + timedelta(days=1, seconds=-1))
    early = close(shop, month)
    monkeypatch.setattr(store, "now", lambda conn: month.ends_at + timedelta(days=1))

    assert (early.exit_code, f"before {month.plus(1)}-02 00:00 UTC" in early.stderr) == (2, True)
    assert close(shop, month).exit_code == 0


@pytest.mark.parametrize("command", ["close", "report"])
def test_a_bad_month_or_merchant_is_named(world, shop, command):
    for month in ("2026-13", "2026-1", "2026-01-31", "0000-01", "2026-01\n", "January"):
        result = world.cli("months", command, month, "--merchant", shop.id)
        assert (result.exit_code, "like 2026-01" in result.stderr) == (2, True)
    result = world.cli("months", command, "2026-01", "--merchant", "mer_1")
    assert (result.exit_code, "no such merchant" in result.stderr, world.count("closed_months")) == (2, True, 0)


def test_on_a_terminal_it_lists_and_then_asks(world, shop, monkeypatch):
    fund(shop, "suspense", 1250, effective_at="2026-01-10T00:00:00Z")
    monkeypatch.setattr(months, "_is_terminal", lambda: True)

    def answer(typed):
        command = ["months", "close", "2026-01", "--merchant", shop.id]
        return CliRunner().invoke(cli, command, input=typed, env=world.environment())

    declined = answer("\n")
    assert (declined.exit_code, world.count("closed_months")) == (1, 0)
    assert declined.output.index("12.50 USD") < declined.output.index("Close 2026-01 and every month before it?")
    assert (answer("y\n").exit_code, world.count("closed_months")) == (0, 1)


def test_what_is_still_open_is_listed_and_kept(world, shop):
    month = month_of(70)
    then = (month.ends_at - timedelta(hours=1)).isoformat()
    add_bank(shop)
    destination = seller_by_bank(shop)
    paid = shop.pay()["id"]
    unknown = troubles.unknown_charge(shop)
    refund = shop.ok(f"/v1/payments/{paid}/refunds", {"amount": 500})["id"]
    disbursement = disburse(shop, destination, amount=700)
    assert open_in(shop, month) == {}

    for table in ("payments", "refunds", "disbursements"):
        world.sql(f"UPDATE {table} SET created_at = CAST(:then AS timestamptz)", then=then)
    shop.ok("/v1/journals", journal(CLEARING, "suspense", 1250, effective_at=then))
    shop.start_payment()
    disburse(shop, destination, amount=1)
    listed = open_in(shop, month)

    assert {kind: (item["summary"], item["ids"]) for kind, item in listed.items()} == {
        "cases": ("Open cases: 1.", [troubles.open_case(shop, "unknown_outcome")["id"]]),
        "payments": ("Undecided payments: 1, for 19.99 USD.", [unknown]),
        "refunds": ("Undecided refunds: 1, for 5.00 USD.", [refund]),
        "disbursements": ("Undecided disbursements: 1, for 7.00 EUR.", [disbursement]),
        "suspense": ("In suspense at the month's end: 12.50 USD.", []),
        "provider_report": ("The reports of stripe have not been imported.", [shop.account.id]),
    }
    assert (open_in(world.add_shop("Other"), month), world.count("closed_months")) == ({}, 0)

    assert close(shop, month, "--json").json["left_open"] == list(listed.values())
    shop.ok(f"/v1/disbursements/{disbursement}/cancel")
    assert open_in(shop, month) == listed


def test_statements_must_reach_the_months_last_day_with_no_gap(world, shop, tmp_path):
    bank_id = add_bank(shop)
    assert open_in(shop, "2026-03") == {}
    fund(shop, "equity", 5, currency="EUR", effective_at="2026-03-05T00:00:00Z")

    def lacking():
        return [item["summary"] for item in close(shop, "2026-03", "--dry-run", "--json").json["left_open"]]

    def after_importing(first, last, opening):
        (file := tmp_path / "statement.xml").write_text(
            camt([(day(first), 5, "Interest")], opening=opening, days=(day(first), day(last)))
        )
        assert world.cli("banks", "import", str(file), "--bank", bank_id).exit_code == 0
        return lacking()

    assert lacking() == ["Bank main: No statement of this month has been imported."]
    assert after_importing(-1, 9, 0) == ["Bank main: Its statements reach only to 2026-03-11."]
    assert ["missing between 2026-03-11 and 2026-03-22" in each for each in after_importing(20, 29, 10)] == [True]
    assert after_importing(10, 19, 5) == []


def test_a_report_must_reach_the_months_last_day(world, shop):
    month = month_of(70)
    shop.ok("/v1/journals", journal(CLEARING, "equity", 9, effective_at=month.starts_at.isoformat()))

    def after_pulling(last_day):
        world.cli("settlements", "pull", "--provider", shop.account.id, "--from", f"{month}-01", "--to", last_day)
        return [item["summary"] for item in open_in(shop, month).values()]

    assert after_pulling(f"{month}-27") == [f"The reports of stripe reach only to {month}-27 23:59 UTC."]
    assert after_pulling(f"{month.last_instant:%F}") == []
