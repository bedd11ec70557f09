"""Every order of what can be heard of a disbursement."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import permutations

import pytest

from app.disbursements.rules import outcomes, turns
from app.disbursements.rules.model import Destination, Disbursement, Record
from app.errors import Conflict
from app.ledger.codes import HELD_FOR_DISBURSEMENTS
from app.operations.model import Operation
from app.operations.planning import Call, Turn
from app.providers import ADAPTERS
from app.providers.contract import Credentials, Kind, NotFound, NotSent, Refused, Unknown
from app.providers.facts import Transfer, failure
from tests.rules.records import NOW, numbered

ADAPTER = ADAPTERS["stripe"](Credentials("sk_test_1", "http://127.0.0.1", 1))
WALLET = {"merchant_id": "shop", "account": "seller:7", "currency": "EUR", "created_at": NOW}
MADE = Transfer(reference="tr_1", amount=1000, currency="EUR", destination="acct_1")
LOST, NO_FUNDS = Unknown("timeout"), Refused(failure("balance_insufficient", "No funds."))


def begun(provider_id):
    destination = Destination(id="dst", type="sepa", connected_account="acct_1", **WALLET)
    ours = Disbursement(
        id="dsb", destination_id="dst", provider_id=provider_id, bank_id=None, amount=1000, reference=None, **WALLET
    )
    operation = provider_id and Operation(
        id="op", provider_id=provider_id, subject_id="dsb", kind=Kind.TRANSFER, amount=1000, actor="", created_at=NOW
    )
    record = Record(ours, destination, "bank", operation, set(), False, NOW, numbered)
    outcomes.begin(record)
    return record


def call(record, outcome):
    """The worker's next call gets this outcome. Returns the call, or None if it makes none."""
    made = turns.take(record, Turn("op", ADAPTER, "here", True)).then
    if not isinstance(made, Call):
        return None
    turns.take(record, Turn("op", ADAPTER, "here", False, (made, outcome)))
    return made


def debits(record):
    totals = Counter()
    for entry in (entry for journal in record.journals for entry in journal.entries):
        totals[entry.account] += entry.amount
    return totals["seller:7"], totals[HELD_FOR_DISBURSEMENTS], totals["bank"], totals["suspense"]


def hear_all(record, order):
    for hear in order:
        try:
            hear(record)
        except Conflict:
            assert hear in (SAYS_PAID, SAYS_FAILED)
    return record


SAYS_PAID, SAYS_FAILED = (partial(outcomes.mark, word=word, reason="I looked") for word in ("paid", "failed"))
LEFT, BACK = partial(outcomes.left_the_bank, at=NOW), partial(outcomes.came_back, at=NOW, reason="AC04")


def told(**changes):
    return partial(outcomes.transferred, transfer=replace(MADE, **changes))


@pytest.mark.parametrize(
    ("reversals", "status", "kept"),
    [({}, "paid", 1000), ({"a": 300}, "paid", 700), ({"a": 300, "b": 700}, "returned", 0)],
)
def test_the_providers_word_outranks_a_persons_in_every_order(reversals, status, kept):
    for order in permutations([SAYS_PAID, SAYS_FAILED, told(), told(reversals=reversals), told(reversals=reversals)]):
        record = begun("provider")
        call(record, LOST)
        hear_all(record, order)

        assert (record.disbursement.status, record.disbursement.vouched_for) == (status, False)
        assert debits(record) == (kept, 0, -kept, 0)
        assert [each.reference for each in record.journals if each.provider_id] == ["tr_1", *reversals]
        assert call(record, LOST) is None


def test_a_return_outranks_its_debit_in_every_order():
    for order in permutations([SAYS_FAILED, LEFT, LEFT, BACK, BACK]):
        record = begun(None)
        outcomes.put_in_file(record, "dsf")
        hear_all(record, order)

        assert (record.disbursement.status, debits(record)) == ("returned", (0, 0, 0, 0)), order
        assert "disbursement_differs" not in record.open_cases


def test_one_that_is_paid_after_a_person_failed_it_debits_the_wallet_again_with_a_case():
    by_bank, by_transfer = begun(None), begun("provider")
    outcomes.put_in_file(by_bank, "dsf")
    call(by_transfer, LOST)

    for record, evidence in ((by_bank, LEFT), (by_transfer, told())):
        hear_all(record, [SAYS_FAILED, evidence])

        assert (debits(record), record.open_cases) == ((1000, 0, -1000, 0), {"disbursement_differs"})


@pytest.mark.parametrize("change", [{"reference": "tr_2"}, {"amount": 999}, {"destination": "acct_2"}])
def test_a_transfer_that_was_not_asked_for_goes_to_suspense_and_its_reversal_clears_it(change):
    record, stray = begun("provider"), replace(MADE, **{"reference": "tr_2", **change})
    call(record, MADE if "reference" in change else LOST)

    outcomes.transferred(record, stray)
    assert (debits(record)[::3], record.open_cases) == ((1000, stray.amount), {"disbursement_differs"})
    outcomes.transferred(record, replace(stray, reversals={"a": stray.amount}))
    assert debits(record)[::3] == (1000, 0)


def test_a_lost_reply_is_looked_up_and_replayed_under_one_key_and_never_past_its_lifetime():
    record = begun("provider")
    calls = [call(record, outcome) for outcome in (LOST, NotFound(), LOST)]
    record.now += timedelta(hours=24)
    calls += [call(record, NotFound()) for _ in range(3)]

    assert [each.attempt.kind for each in calls] == ["send", "look_up", "send", "look_up", "look_up", "look_up"]
    assert {each.situation.key for each in calls} == {"op"}
    assert (record.disbursement.status, record.open_cases) == ("pending", {"disbursement_unresolved"})
    with pytest.raises(Conflict):
        outcomes.cancel(record)
    call(record, MADE)
    assert (record.disbursement.status, record.open_cases) == ("paid", set())


@pytest.mark.parametrize(
    ("answers", "status"),
    [
        ([NO_FUNDS], "failed"),
        ([NotSent("429"), NO_FUNDS], "failed"),
        ([LOST, NotFound(), NO_FUNDS], "pending"),
        ([LOST, NotFound(), replace(NO_FUNDS, definite=True)], "failed"),
    ],
)
def test_a_refusal_frees_the_money_only_if_it_covers_every_send(answers, status):
    record = begun("provider")
    for answer in answers:
        call(record, answer)

    assert (record.disbursement.status, debits(record)[0]) == (status, 0 if status == "failed" else 1000)


@pytest.mark.parametrize(("answer", "status"), [(NotFound(), "failed"), (MADE, "paid"), (LOST, "pending")])
def test_one_that_is_too_old_to_send_is_looked_up_before_it_is_given_up(answer, status):
    record = begun("provider")
    record.now += timedelta(hours=24)

    assert (call(record, answer).attempt.kind, record.disbursement.status) == ("look_up", status)


def test_nothing_is_sent_during_a_pause_or_after_a_cancel_or_a_persons_word():
    paused, cancelled, vouched = (begun("provider") for _ in range(3))
    paused.is_paused = True
    call(cancelled, NotSent("refused connection"))
    outcomes.cancel(cancelled)
    call(vouched, LOST)
    SAYS_PAID(vouched)

    assert (call(paused, MADE), call(cancelled, MADE)) == (None, None)
    assert [call(vouched, NotFound()).attempt.kind for _ in range(2)] == ["look_up", "look_up"]
