"""Providers' payouts, from the report that books them to the statement that shows them."""

from datetime import UTC, datetime, time

import pytest

from app import topics
from app.reconciliation.banks import payouts
from tests.banks.statements import camt, day, decimal, mt940
from tests.disbursements.sellers import SELLERS_IBAN, add_bank
from workers.jobs import jobs

FIRST, SECOND = "po_1OaFDbEcg9tTZuTgNYmX0PKB", "po_1OaFDbEcg9tTZuTgNYmX0PKC"
WEEK = (day(0), day(6))


@pytest.fixture
def pay_out(world, shop, tmp_path):
    def run(reference, on, cents):
        row = f"{reference}{cents},{day(on)},payout,{reference},EUR,{decimal(-cents)}"
        (path := tmp_path / "report.csv").write_text(f"id,date,type,reference,currency,gross\n{row}\n")
        assert world.cli("settlements", "import", str(path), "--provider", shop.account.id).exit_code == 0

    return run


def review(world):
    [job] = [each for each in jobs(world.engine, world.settings) if each.topic == topics.SETTLEMENT_REVIEW]
    job.run()
    return world.open_cases()


def in_transit(shop, on=30):
    with shop.world.engine.connect() as conn:
        found = payouts.in_transit(conn, shop.id, datetime.combine(day(on), time.min, UTC))
    return [(each.reference, each.amount) for each in found]


def open_case(world):
    return world.sql("SELECT * FROM cases WHERE status = 'open' ORDER BY subject")[0]


def resolve(world, action, *options):
    return world.cli("cases", "resolve", open_case(world).id, "--action", action, "--reason", "Checked", *options)


def test_a_payout_is_in_transit_until_the_day_it_arrives_and_is_booked_once(world, shop, take, pay_out):
    pay_out(FIRST, 1, 500)
    statement = mt940([(day(3), 500, f"EREF+STRIPE SVWZ+{FIRST}"), (day(3), 500, "A customer")], days=WEEK)

    for result in (take(statement), take(statement)):
        assert (result.exit_code, result.json["matched"], result.json["unrelated"]) == (0, 1, 1)
    assert [in_transit(shop, on) for on in (1, 2, 3, 4)] == [[], [(FIRST, 500)], [(FIRST, 500)], []]
    assert shop.balance("bank", "EUR") == 500


def test_a_statement_may_come_before_its_report(world, shop, take, pay_out):
    assert take(camt([(day(2), 500, "STRIPE")], days=WEEK)).json["unrelated"] == 1
    pay_out(FIRST, 1, 500)

    assert (review(world), in_transit(shop)) == ([], [])


def test_a_payout_that_never_arrives_is_one_case_until_it_does(world, take, pay_out):
    pay_out(FIRST, 1, 500)
    result = take(camt([], days=WEEK))

    assert (result.exit_code, review(world)) == (1, ["payout_missing"])
    assert [(each["kind"], each["reference"]) for each in result.json["mismatches"]] == [("payout_missing", FIRST)]
    assert take(camt([(day(40), 500, FIRST)])).exit_code == 0
    assert (world.open_cases(), world.count("cases")) == ([], 1)


def test_a_payout_gets_its_grace_and_statements_that_stop_do_not_hide_it(world, take, pay_out):
    today = (datetime.now(UTC).date() - day(0)).days
    pay_out(FIRST, today - 2, 500)
    assert take(camt([], days=(day(today - 90), day(today - 60)))).exit_code == 0
    pay_out(SECOND, today - 50, 700)

    assert review(world) == ["payout_missing"]
    assert SECOND in open_case(world).summary


def test_payouts_that_no_statement_could_show_get_no_case(world, shop, take, pay_out):
    pay_out(FIRST, -2, 500)
    assert review(world) == []
    assert take(camt([(day(0), 500, "a"), (day(0), 500, "b")], days=WEEK)).exit_code == 0

    with world.engine.connect() as conn:
        assert [each.is_watched for each in payouts.in_transit(conn, shop.id, datetime.now(UTC))] == [False]


def test_a_payout_that_fails_closes_its_case_and_one_that_is_taken_back_is_matched(world, shop, take, pay_out):
    pay_out(FIRST, 1, 500)
    pay_out(SECOND, 1, 700)
    take(camt([(day(2), 700, "STRIPE")], days=WEEK))
    pay_out(FIRST, 8, -500)
    pay_out(SECOND, 8, -700)

    assert take(camt([(day(9), -700, "STRIPE")], opening=700, days=(day(7), day(13)))).json["matched"] == 1
    assert (world.open_cases(), in_transit(shop, 5), in_transit(shop)) == ([], [(FIRST, 500)], [])


def test_a_person_chooses_between_candidates_and_the_rest_follows(world, shop, take, pay_out):
    pay_out(FIRST, 1, 500)
    pay_out(SECOND, 1, 500)
    take(camt([(day(2), 500, "Erika Mustermann"), (day(3), 500, "STRIPE")], days=WEEK))
    assert world.open_cases() == ["payout_unclear"] * 2
    assert "Mustermann" not in str(open_case(world)) + str(shop.events())

    chosen = open_case(world).evidence["candidates"][1]["entry"]
    assert [resolve(world, "mark_succeeded", *given).exit_code for given in ([], ["--reference", "bke_x"])] == [2, 2]
    assert resolve(world, "mark_succeeded", "--reference", chosen).exit_code == 0
    assert resolve(world, "mark_succeeded", "--reference", chosen).exit_code == 2
    assert (review(world), in_transit(shop, 3), in_transit(shop)) == ([], [(FIRST, 500)], [])


def test_dismissed_candidates_leave_a_missing_payout_which_can_be_dismissed_for_good(world, shop, take, pay_out):
    pay_out(FIRST, 1, 500)
    assert "named by a bank entry of 4.50 EUR" in take(camt([(day(2), 450, FIRST)], days=WEEK), as_json=False).stdout

    resolve(world, "dismiss")
    assert review(world) == ["payout_missing"]
    resolve(world, "dismiss")
    assert (review(world), in_transit(shop)) == ([], [(FIRST, 500)])


def test_a_person_says_that_it_arrived_and_a_later_statement_gives_the_day(world, shop, take, pay_out):
    pay_out(FIRST, 1, 500)
    take(camt([], days=WEEK))

    assert resolve(world, "mark_succeeded").exit_code == 0
    assert (review(world), in_transit(shop, 5)) == ([], [])
    assert take(camt([(day(7), 500, "STRIPE")])).json["matched"] == 1
    assert (in_transit(shop, 5), in_transit(shop)) == ([(FIRST, 500)], [])


def test_with_two_banks_the_one_that_gets_the_providers_payouts_decides(world, shop, take, pay_out):
    today = (datetime.now(UTC).date() - day(0)).days
    start, other = day(today - 20), add_bank(shop, "savings", iban=SELLERS_IBAN)
    take(camt([], days=(start, start), account=SELLERS_IBAN), into=other)
    pay_out(FIRST, today - 15, 500)

    assert take(camt([], days=(start, day(today - 10)))).exit_code == 0
    pay_out(SECOND, today - 9, 700)
    assert take(camt([(day(today - 8), 700, SECOND)])).json["mismatches"][0]["reference"] == FIRST
