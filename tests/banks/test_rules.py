"""Matching, overlaps and gaps, with no database."""

from dataclasses import replace
from datetime import UTC, datetime, time

import pytest

from app.reconciliation.banks.rules import arrivals, claims, clues, overdue, periods, repeats
from app.reconciliation.banks.rules.arrivals import Candidate, Payout
from app.reconciliation.banks.rules.claims import Named, Reading
from app.reconciliation.banks.rules.periods import Gap, Period
from app.reconciliation.banks.statements import Claim
from tests.banks.statements import a_bank, day

FIRST, SECOND = "po_1OaFDbEcg9tTZuTgNYmX0PKB", "TX4711000012XT"


def payout(name, on, amount=100, reference=None, **fields):
    return Payout("prv", name, reference, amount, "EUR", day(on), datetime.combine(day(on), time.min, UTC), **fields)


def entry(name, on, amount=100, text=""):
    return Candidate(name, "bnk", day(on), amount, clues.words(text))


PAIRINGS = {
    "by amount and day": ([payout("p", 0)], [entry("a", 2), entry("b", 2, 101)], {"p": "a"}),
    "a day early": ([payout("p", 1)], [entry("a", 0)], {"p": "a"}),
    "too early or too late": ([payout("p", 2)], [entry("a", 0), entry("b", 13)], {"p": None}),
    "the near one first": ([payout("p", 0), payout("q", 7)], [entry("a", 2), entry("b", 9)], {"p": "a", "q": "b"}),
    "late": ([payout("p", 0)], [entry("a", 10)], {"p": "a"}),
    "two entries": ([payout("p", 0)], [entry("a", 1), entry("b", 2)], {"p": ["a", "b"]}),
    "two payouts": ([payout("p", 0), payout("q", 1)], [entry("a", 2)], {"p": ["a"], "q": ["a"]}),
    "a reference decides": (
        [payout("p", 0, reference=FIRST), payout("q", 0)],
        [entry("a", 1), entry("b", 30, text=f"STRIPE {FIRST}")],
        {"p": "b", "q": "a"},
    ),
    "named with another amount": (
        [payout("p", 0, reference=SECOND)],
        [entry("a", 1, 95, SECOND), entry("b", 1)],
        {"p": ["a"]},
    ),
    "it names one that has arrived": (
        [payout("p", 0, reference=FIRST, arrived_on=day(1), entry_id="x"), payout("q", 0)],
        [entry("a", 1, text=FIRST)],
        {"q": None},
    ),
    "a person vouched for its rival": (
        [payout("p", 0, arrived_on=day(0)), payout("q", 0)],
        [entry("a", 1)],
        {"q": ["a"]},
    ),
    "it arrived and came back": (
        [payout("p", 0, reference=FIRST), payout("r", 2, -100, FIRST)],
        [entry("a", 1), entry("b", 3, -100)],
        {"p": "a", "r": "b"},
    ),
    "the bank still has what came back": (
        [payout("p", 0, reference=FIRST), payout("r", 2, -100, FIRST)],
        [entry("a", 1)],
        {"p": "a", "r": None},
    ),
    "it failed and was sent again": (
        [payout("p", 0, reference=FIRST), payout("r", 1, -100), payout("q", 2)],
        [entry("a", 3)],
        {"q": "a"},
    ),
}


@pytest.mark.parametrize("name", PAIRINGS)
def test_pairing(name):
    """A payout is matched with an entry, is in doubt between a list of them, or is missing."""
    payouts, entries, expected = PAIRINGS[name]
    for order in (list, lambda items: items[::-1]):
        pairing = arrivals.pair(order(payouts), order(entries), 3)

        found = {p.line_key: e.id for p, e in pairing.matched.items()} | {p.line_key: None for p in pairing.missing}
        assert found | {p.line_key: sorted(e.id for e in them) for p, them in pairing.unclear.items()} == expected


@pytest.mark.parametrize(
    "text", [FIRST, FIRST.upper(), FIRST.replace("_", " "), FIRST.replace("_", ""), f"STRIPE-{FIRST}/1"]
)
def test_a_reference_is_found_as_banks_mangle_it(text):
    assert clues.word_of(FIRST) in clues.words(f"Payout {text} of March")


def test_names_and_card_numbers_leave_no_trace():
    assert clues.words("Erika Mustermann, Hauptstrasse 5, card 4242424242424242") == []


@pytest.mark.parametrize(
    ("reach", "today", "fields", "words"),
    [
        ([2], 38, {}, None),
        ([3], 4, {}, "grace period is over"),
        ([3, 2], 4, {}, None),
        ([2], 39, {}, "stopped coming"),
        ([50], 99, {"is_watched": False}, None),
    ],
)
def test_when_a_payout_is_overdue(reach, today, fields, words):
    problem = overdue.missing(payout("p", 0, **fields), {str(n): day(n) for n in reach}, 3, day(today), [])

    assert words in problem.summary if words else problem is None


KNOWN = {
    "dsb_a": Named("mer_1", "bnk_1", 100, ["dsb_a"]),
    "dsb_b": Named("mer_1", "bnk_1", 200, ["dsb_b"]),
    "dsf_f": Named("mer_1", "bnk_1", 300, ["dsb_a", "dsb_b"]),
    "dsb_elsewhere": Named("mer_1", "bnk_2", 100, ["dsb_elsewhere"]),
    "dsb_theirs": Named("mer_2", "bnk_3", 100, ["dsb_theirs"]),
}


@pytest.mark.parametrize(
    ("claim", "reading"),
    [
        ((-100, ["dsb_a", "dsf_f"], None), Reading(shown=["dsb_a"])),
        ((-300, ["dsb_a", "dsf_f"], None), Reading(shown=["dsb_a", "dsb_b"])),
        ((300, ["dsf_f"], None), Reading(shown=["dsb_a", "dsb_b"])),
        ((-200, ["dsf_f"], None), Reading(differs=["dsf_f"], expected=300)),
        ((95, ["dsb_a"], "AC04"), Reading(differs=["dsb_a"], expected=100)),
        ((-100, ["dsb_elsewhere"], None), Reading(differs=["dsb_elsewhere"])),
        ((100, ["dsb_elsewhere"], None), Reading()),
        ((-100, ["dsb_theirs"], None), Reading()),
        ((-100, ["dsb_lost"], None), Reading(lost=["dsb_lost"])),
        ((100, ["dsb_lost"], "AC04"), Reading(lost=["dsb_lost"])),
        ((100, ["dsb_of_a_customer"], None), Reading()),
        ((-100, ["dsb_a", "dsb_mangled"], None), Reading(shown=["dsb_a"])),
    ],
)
def test_what_a_claim_says(claim, reading):
    found = claims.read(Claim(*claim), KNOWN, a_bank())

    assert replace(found, lost=found.lost or ()) == reading


@pytest.mark.parametrize(
    ("amounts", "meanings"),
    [
        ([-1, 1, 1], ["left", "came_back", "credited_again"]),
        ([1, -1], ["came_back", "left"]),
        ([-1, -1, 1, 1], ["left", "debited_again", "copy_came_back", "came_back"]),
        ([-1, 1, -1, -1], ["left", "came_back", "left_again", "debited_again"]),
    ],
)
def test_what_each_further_entry_means(amounts, meanings):
    assert [
        claims.meaning(each, amounts[:n].count(-1), amounts[:n].count(1)) for n, each in enumerate(amounts)
    ] == meanings


@pytest.mark.parametrize(
    ("new", "known", "same"),
    [
        (["csv_a", "csv_a"], ["csv_a"], {0: 0}),
        (["csv_a"], ["csv_b"], {}),
        (["dsb_b", "dsb_a"], ["dsb_a", "dsb_c"], {1: 0}),
        (["csv_a", "csv_b"], ["camt_c"], {0: 0}),
        (["csv_a", "dsb_a"], ["dsb_a", "camt_c"], {0: 1, 1: 0}),
        (["dsf_f"], ["dsb_a"], {0: 0}),
    ],
)
def test_which_entries_of_a_day_and_amount_are_repeats(new, known, same):
    assert repeats.find(enumerate(new), enumerate(known)) == same


def period(first, last, opening=None, closing=None, net=1):
    return Period(f"{opening} to {closing}", day(first), day(last), opening, closing, net)


@pytest.mark.parametrize(
    ("given", "gaps"),
    [
        ([period(0, 1, 0, 5), period(9, 9, 5, 7)], []),
        ([period(2, 3, 8, 9), period(0, 1, 0, 5)], [Gap(day(1), day(2), 3)]),
        ([period(0, 9, 0, 5), period(1, 2, 1, 2), period(5, 12, 3, 4)], []),
        ([period(0, 4), period(7, 8)], []),
        ([period(0, 1, 0, 5), period(3, 4)], [Gap(day(1), day(3), None)]),
    ],
)
def test_gaps(given, gaps):
    assert periods.gaps(given) == gaps


@pytest.mark.parametrize(
    ("new", "known", "apart"),
    [
        (
            period(0, 0, 2, 3),
            [period(0, 0, 0, 1), period(0, 0, 1, 2), period(0, 1, 3, 4)],
            ["0 to 1", "1 to 2", "3 to 4"],
        ),
        (period(0, 0, 0, 2), [period(0, 0, 0, 1), period(0, 0, 0, 2)], []),
        (period(0, 3, 0, 5), [period(0, 0, 0, 0, net=0)], []),
        (period(0, 0, 0, 0, net=0), [period(0, 0, 0, 1), period(0, 0, 1, 0)], []),
        (period(0, 0), [period(0, 0)], []),
    ],
)
def test_statements_are_parts_of_a_day_only_if_their_balances_prove_it(new, known, apart):
    assert sorted(periods.other_parts_of_its_days(new, known)) == apart
