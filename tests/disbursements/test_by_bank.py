"""Destinations, runs and files, up to a person's word on them."""

import re
from xml.etree import ElementTree

import pytest
from sqlalchemy import exc

from app import db
from app.disbursements import files, intake, sepa
from tests.disbursements.sellers import (
    IN_PROGRESS,
    SELLERS_IBAN,
    add_bank,
    by_bank,
    disburse,
    earn,
    make_file,
    seller_by_bank,
    shown,
)
from tests.world import in_parallel


@pytest.fixture
def bank(shop):
    return add_bank(shop)


def balances(shop, wallet="seller:7"):
    return shop.balance(wallet, "EUR"), shop.balance(IN_PROGRESS, "EUR")


def run(shop, *options):
    return shop.world.cli("disbursements", "run", "--merchant", shop.id, "--currency", "eur", *options, "--json")


def mark(shop, subject, word):
    return shop.world.cli("disbursements", "mark", subject, "--as", word, "--reason", "The bank said so", "--json")


def test_a_disbursement_debits_the_wallet_at_once_and_no_more_than_it_holds(world, shop, bank):
    destination = seller_by_bank(shop)
    disburse(shop, destination, amount=300)

    assert (
        shop.post("/v1/disbursements", {"destination": destination, "amount": 701}).json["code"] == "insufficient_funds"
    )
    assert shown(shop, disburse(shop, destination))["amount"] == 700
    assert shop.post("/v1/disbursements", {"destination": destination}).json["code"] == "insufficient_funds"
    assert (balances(shop), world.count("disbursements"), world.audit().ok) == ((0, 1000), 2, True)
    taking = {"from": IN_PROGRESS, "to": "seller:7", "amount": 1, "currency": "EUR"}
    assert shop.post("/v1/transfers", taking).json["code"] == "invalid_account"


def test_a_destination_that_could_not_be_paid_is_refused_with_the_cause(world, shop, bank):
    add_bank(shop, "nameless", iban=None)
    for fields, cause in [
        ({"iban": "NL92ABNA0417164300"}, "check digits"),
        ({"iban": "NL91ABNA04171643"}, "length"),
        ({"iban": "BR1800360305000010009795493C1"}, "SEPA does not reach"),
        ({"currency": "USD"}, "must both be in EUR"),
        ({"bank": "nameless"}, "needs its IBAN and holder"),
        ({"bank": add_bank(world.add_shop("Other"))}, "not the id or name"),
        ({"name": " _ "}, "a letter or a digit"),
        ({"name": None}, "needs name"),
        ({"connected_account": "acct_1"}, "takes no connected_account"),
        ({"account": "revenue"}, "must be a wallet"),
        ({"account": "seller:7:pending"}, "must be a wallet"),
        ({"account": IN_PROGRESS}, "must be a wallet"),
    ]:
        refused = shop.post("/v1/destinations", by_bank("seller:7", **fields))

        assert (refused.status_code, cause in refused.json["detail"]) == (422, True), refused.json
    assert world.count("destinations") == 0


def test_a_wallet_has_one_live_destination_and_what_was_sent_keeps_the_old_one(world, shop, bank):
    old = seller_by_bank(shop, iban="nl91 abna 0417 1643 00")
    disburse(shop, old, amount=1)
    another = by_bank("seller:7", iban="FR1420041010050500013M02606")
    assert shop.post("/v1/destinations", another).json["destination_id"] == old

    assert shop.request("DELETE", f"/v1/destinations/{old}").json["status"] == "removed"
    shop.ok("/v1/destinations", another)

    assert shop.post("/v1/disbursements", {"destination": old}).status_code == 409
    assert SELLERS_IBAN in world.cli("disbursements", "download", make_file(shop, bank)["id"]).stdout
    assert not re.search(f"{SELLERS_IBAN}|Seller BV", str(shop.events()))
    with pytest.raises(exc.IntegrityError):
        world.sql("UPDATE destinations SET iban = 'x'")


def test_cancelling_works_until_it_is_in_a_file(world, shop, bank):
    destination = seller_by_bank(shop)
    early, late = (disburse(shop, destination, amount=amount) for amount in (100, 200))

    assert shop.ok(f"/v1/disbursements/{early}/cancel")["status"] == "cancelled"
    made = make_file(shop, bank)

    assert (made["count"], made["total"], shown(shop, late)["status"]) == (1, 200, "in_transit")
    assert [shop.post(f"/v1/disbursements/{each}/cancel").status_code for each in (early, late)] == [409, 409]
    assert (balances(shop), make_file(shop, bank)["id"], world.audit().ok) == ((800, 200), None, True)


def test_a_run_pays_those_who_are_due_and_a_dry_run_nobody(world, shop, bank):
    for number, amount in enumerate([50, 500, 5000]):
        seller_by_bank(shop, f"seller:{number}", amount)
    earn(shop, "seller:without_a_destination", 900)

    assert (run(shop, "--dry-run").json["total"], world.count("disbursements")) == (5550, 0)
    assert [each["amount"] for each in run(shop, "--minimum", "500").json["disbursements"]] == [500, 5000]
    assert [run(shop).json["total"] for _ in range(2)] == [50, 0]


def test_racing_runs_and_files_pay_each_wallet_once_in_one_file(world, shop, bank):
    for number in range(12):
        seller_by_bank(shop, f"seller:{number}", 100)

    def work(_):
        for _ in intake.run(world.engine, shop.id, "EUR", actor="test"):
            db.transact(world.engine, lambda conn: files.gather(conn, bank, actor="test"))

    in_parallel(4, work)

    contents = [bytes(row.content) for row in world.sql("SELECT content FROM disbursement_files")]
    named = [each.text for content in contents for each in ElementTree.fromstring(content).findall(".//{*}EndToEndId")]
    assert sorted(named) == sorted(sepa.bank_form(row.id) for row in world.sql("SELECT id FROM disbursements"))
    assert (len(named), shop.balance(IN_PROGRESS, "EUR"), world.audit().ok) == (12, 1200, True)


def test_a_file_whose_command_is_killed_does_not_exist_and_one_that_does_is_for_ever(world, shop, bank):
    disburse(shop, seller_by_bank(shop))
    with world.engine.connect() as conn:
        lost = files.gather(conn, bank, actor="test")
        conn.invalidate()

    made = make_file(shop, bank)

    assert world.cli("disbursements", "download", lost.id).exit_code == 2
    assert [each["id"] for each in world.cli("disbursements", "files", "--json").json] == [made["id"]]
    assert len({world.cli("disbursements", "download", made["id"]).stdout_bytes for _ in range(2)}) == 1
    for change in ("UPDATE disbursements SET file_id = NULL, status = 'pending'", "DELETE FROM disbursement_files"):
        with pytest.raises(exc.IntegrityError):
            world.sql(change, as_owner=True)


def test_a_person_ends_one_disbursement_and_then_the_rest_of_the_file(world, shop, bank):
    destination = seller_by_bank(shop)
    rejected, paid = (disburse(shop, destination, amount=amount) for amount in (100, 200))
    assert "can be cancelled" in mark(shop, paid, "paid").stderr
    file_id = make_file(shop, bank)["id"]

    mark(shop, rejected, "failed")
    assert [each["id"] for each in mark(shop, file_id, "paid").json] == [paid]

    assert [shown(shop, each)["status"] for each in (rejected, paid)] == ["failed", "paid"]
    assert (balances(shop), shop.balance("bank", "EUR"), world.audit().ok) == ((800, 0), 800, True)
    # Repeating the command must not take the rejected one for paid.
    assert (mark(shop, file_id, "paid").exit_code, shown(shop, rejected)["status"]) == (2, "failed")


def test_a_file_that_no_statement_shows_is_one_case(world, shop, bank):
    destination = seller_by_bank(shop)
    for _ in range(3):
        disburse(shop, destination, amount=100)
    make_file(shop, bank)
    world.sweep()
    assert world.open_cases() == []

    world.configure(overdue_after_seconds=0.001)
    world.sweep()
    [case] = shop.get("/v1/cases").json["data"]
    resolved = world.cli("cases", "resolve", case["id"], "--action", "mark_failed", "--reason", "Never uploaded")

    assert (case["kind"], resolved.exit_code) == ("disbursement_unresolved", 0)
    assert (balances(shop), world.open_cases()) == ((1000, 0), [])


def test_a_failed_audit_stops_disbursements_until_they_are_resumed(world, shop, bank):
    destination = seller_by_bank(shop)
    disburse(shop, destination, amount=100)
    world.sql("UPDATE disbursements SET amount = 900")

    assert [each.invariant for each in world.audit().violations] == ["disbursement_matches_ledger"]

    assert shop.post("/v1/disbursements", {"destination": destination}).json["code"] == "disbursements_paused"
    assert (run(shop).exit_code, make_file(shop, bank)) == (2, None)
    assert world.cli("status", "--json").json["paused_disbursements"] == [shop.id]
    world.cli("disbursements", "resume", "--merchant", shop.id)
    assert run(shop).json["total"] == 900
