"""Statements that show our disbursements leave, come back, or do something else."""

from datetime import UTC, datetime, timedelta

import pytest

from app.disbursements import intake
from app.disbursements.sepa import bank_form
from app.ids import new_id
from tests.banks.statements import camt, csv, detail, mt940
from tests.disbursements.sellers import IN_PROGRESS, disburse, earn, make_file, seller_by_bank, shown

TODAY = datetime.now(UTC).date()
TOMORROW = TODAY + timedelta(1)


class Sent:
    """A file of two disbursements, each of 10.00."""

    def __init__(self, shop, bank):
        self.shop, self.wallets = shop, ("seller:1", "seller:2")
        self.ids = [disburse(shop, seller_by_bank(shop, wallet)) for wallet in self.wallets]
        self.first, self.second, self.file = map(bank_form, (*self.ids, make_file(shop, bank)["id"]))

    def standing(self):
        assert self.shop.world.audit().ok
        pairs = zip(self.ids, self.wallets, strict=True)
        return [(shown(self.shop, each)["status"], self.shop.balance(wallet, "EUR")) for each, wallet in pairs]


@pytest.fixture
def sent(shop, bank):
    return Sent(shop, bank)


PAID, IN_TRANSIT, RETURNED = ("paid", 0), ("in_transit", 0), ("returned", 1000)


def test_each_is_paid_by_its_own_entry_however_often_it_is_shown(world, shop, take, sent):
    rows = [(TODAY, -1000, sent.first), (TODAY, -1000, f"EREF+{sent.second.lower()}")]
    assert take(csv(rows[:1])).json["matched"] == 1
    assert sent.standing() == [PAID, IN_TRANSIT]

    assert [take(write(rows)).json["matched"] for write in (mt940, camt, csv)] == [2, 2, 2]
    assert (sent.standing(), world.open_cases(), shop.balance(IN_PROGRESS, "EUR")) == ([PAID, PAID], [], 0)


def test_a_batch_counts_once_with_no_id_with_the_files_or_with_its_details(world, take, sent):
    assert take(csv([(TODAY, -2000, "Batch of 2")])).json["unrelated"] == 1
    assert take(mt940([(TODAY, -2000, f"KREF+{sent.file}")])).json["matched"] == 1
    again = take(camt([(TODAY, -2000, detail(-1000, sent.first) + detail(-1000, sent.second))])).json

    assert (again["new_entries"], again["matched"], world.open_cases()) == (0, 1, [])
    assert sent.standing() == [PAID, PAID]


@pytest.mark.parametrize("order", [1, -1], ids=["debit first", "return first"])
def test_a_return_gives_the_money_back_once(world, shop, take, sent, order):
    back = detail(1000, sent.first, "<RtrInf><Rsn><Cd>AC04</Cd></Rsn></RtrInf>")
    for content in [camt([(TODAY, -2000, sent.file)]), camt([(TOMORROW, 1000, back)], opening=-2000)][::order] * 2:
        assert take(content).json["matched"] == 1

    assert (sent.standing(), world.open_cases()) == ([RETURNED, PAID], ["disbursement_returned"])
    assert "AC04" in shown(shop, sent.ids[0])["failure"]["message"]


def test_a_file_debited_twice_is_one_case_and_the_copy_coming_back_is_no_return(world, take, sent):
    result = take(camt([(TODAY, -1000, name) for name in (sent.first, sent.second) * 2]))
    assert (result.exit_code, result.json["matched"], world.open_cases()) == (1, 2, ["debited_twice"])

    take(camt([(TOMORROW, 2000, sent.file)], opening=-4000))
    assert (sent.standing(), world.open_cases()) == ([PAID, PAID], ["debited_twice"])
    assert "gave back one of its debits" in world.sql("SELECT evidence FROM cases")[0].evidence["later"][-1]["summary"]


def test_a_batch_with_another_total_pays_nobody_until_a_person_says(world, take, sent):
    content = mt940([(TODAY, -1000, sent.file)])
    [mismatch] = take(content).json["mismatches"]
    assert (mismatch["kind"], sent.standing()) == ("entry_differs", [IN_TRANSIT, IN_TRANSIT])
    assert take(content).json["mismatches"] == [mismatch]

    for subject, word in ((sent.ids[0], "failed"), (mismatch["reference"], "paid")):
        world.cli("disbursements", "mark", subject, "--as", word, "--reason", "The bank said so")
    world.cli("cases", "resolve", mismatch["case"], "--action", "dismiss", "--reason", "Marked")
    assert (take(content).exit_code, world.open_cases(), sent.standing()) == (0, [], [("failed", 1000), PAID])


def test_a_debit_of_one_that_a_person_called_failed_is_booked_and_reported(world, take, sent):
    world.cli("disbursements", "mark", sent.ids[0], "--as", "failed", "--reason", "The bank said so")
    [mismatch] = take(csv([(TODAY, -1000, sent.first)])).json["mismatches"]

    assert (mismatch["kind"], sent.standing()) == ("disbursement_differs", [PAID, IN_TRANSIT])


def test_an_id_of_ours_that_we_lack_pauses_disbursements(world, shop, take):
    lost = new_id("dsb")
    [mismatch] = take(csv([(TODAY, -1000, f"{bank_form(lost)} Erika Mustermann")])).json["mismatches"]

    assert (mismatch["kind"], mismatch["reference"]) == ("unknown_disbursement", lost)
    assert world.count("merchants", "disbursements_paused_reason IS NOT NULL") == 1
    assert "Mustermann" not in str(shop.events())


def test_a_credit_with_an_id_that_we_lack_pauses_nothing_since_anyone_can_send_one(world, take):
    lost = bank_form(new_id("dsb"))
    [mismatch] = take(csv([(TODAY, 1, f"AC04 {lost}")])).json["mismatches"]
    assert (mismatch["kind"], world.count("merchants", "disbursements_paused_reason IS NULL")) == ("entry_differs", 1)

    take(csv([(TOMORROW, -1000, lost)], opening=1))
    assert world.count("merchants", "disbursements_paused_reason IS NULL") == 0


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (1, 2, 0)], ids=str)
def test_a_file_that_came_back_and_was_uploaded_again_is_paid_in_any_order(world, take, sent, order):
    days = [(-2000, 0), (2000, -2000), (-2000, 0)]
    for number in order:
        amount, opening = days[number]
        take(camt([(TODAY + timedelta(number), amount, sent.file)], opening=opening))
    assert (sent.standing(), world.open_cases()) == ([PAID, PAID], ["debited_twice"])

    take(camt([(TODAY + timedelta(3), 1000, sent.first)], opening=-2000))
    assert sent.standing() == [RETURNED, PAID]


@pytest.mark.parametrize("words", ["failed", "failed paid failed"])
def test_a_file_that_is_uploaded_again_after_a_person_reported_its_return_is_paid(world, take, sent, words):
    take(camt([(TODAY, -2000, sent.file)]))
    for word in words.split():
        world.cli("disbursements", "mark", sent.ids[0], "--as", word, "--reason", "It came back with no id")
    assert sent.standing()[0][1] == 1000

    take(camt([(TOMORROW, -2000, sent.file)], opening=-2000))
    assert (sent.standing(), world.open_cases()) == ([PAID, PAID], ["debited_twice"])

    take(camt([(TODAY + timedelta(2), 1000, sent.first)], opening=-4000))
    assert sent.standing() == [RETURNED, PAID]


def test_a_run_skips_money_that_came_back_after_it_began(world, shop, take, sent):
    earn(shop, "seller:1", 5)
    run = intake.run(world.engine, shop.id, "EUR", actor="test")
    assert next(run).id

    take(csv([(TODAY, -1000, sent.second), (TOMORROW, 1000, sent.second)]))
    assert [(each.id, "came back" in str(each.skipped)) for each in run] == [(None, True)]
