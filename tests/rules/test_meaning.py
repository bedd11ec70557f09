"""What each word from the provider does to a payment in each standing, against a second copy from the design."""

from collections import Counter
from dataclasses import replace

import pytest

from app.payments.rules.charges import MEANING, Standing, standing_of
from app.payments.rules.inputs import Cancel
from app.providers.facts import Reported
from tests.rules.records import CLEARING, accepted, after, balances, fact, open_cases, step, told
from tests.world import HOSTED

R = Reported

# A webhook's effect. A dot is none that a merchant could see.
GRID = """
                UNDECIDED  PROCESSING HELD      RETRYING PAID      ENDED    ANOTHER
prepared        .          .          .         .        .         .        .
requires_action challenged .          .         .        .         .        .
agreed          .          .          .         .        .         .        .
processing      processing .          .         .        .         .        stray
authorised      held       held       .         .        .         stray    stray
captured        paid       paid       paid      .        .         suspense suspense
capture_failed  lost       lost       lost      failed   reversed  .        .
declined        closing    closing    .         .        .         .        .
failed          failed     failed     .         .        .         .        .
cancelled       cancelled  cancelled  cancelled .        puzzle    .        .
expired         expired    expired    expired   .        puzzle    .        .
"""
EFFECTS = {
    ".": {},
    "challenged": {"state": "requires_action"},
    "processing": {"state": "processing"},
    "held": {"state": "authorised"},
    "paid": {"state": "captured", "booked": {CLEARING: 1000, "revenue": -1000}},
    "closing": {"due": ["cancel"]},  # It fails only once the provider has cancelled it.
    "failed": {"state": "failed"},
    "cancelled": {"state": "cancelled"},
    "expired": {"state": "expired"},
    "lost": {"state": "failed", "opened": ["capture_failed"]},
    "reversed": {"state": "failed", "opened": ["capture_failed"], "booked": {CLEARING: -1000, "revenue": 1000}},
    "suspense": {"opened": ["money_in_suspense"], "booked": {CLEARING: 1000, "suspense": -1000}},
    "stray": {"opened": ["stray_hold"]},
    "puzzle": {"opened": ["unexpected_answer"]},
    "freed": {"closed": ["stray_hold"]},
    "recaptured": {"state": "captured", "closed": ["capture_failed"], "booked": {CLEARING: 1000, "revenue": -1000}},
    "given back": {"closed": ["money_in_suspense"], "booked": {CLEARING: -1000, "suspense": 1000}},
}
COLUMNS, *ROWS = map(str.split, GRID.strip().splitlines())
CELLS = {(R(status), name): cell for status, *cells in ROWS for name, cell in zip(COLUMNS, cells, strict=True)}

NEWS_SO_FAR = {
    "UNDECIDED": [R.PREPARED],
    "PROCESSING": [R.PROCESSING],
    "HELD": [R.AUTHORISED],
    "RETRYING": [R.CAPTURED, fact(R.CAPTURE_FAILED, may_be_retried=True)],
    "PAID": [R.CAPTURED],
    "ENDED": [R.FAILED],
    "ANOTHER": [R.CAPTURED],
}


def record_in(standing):
    record = told(*NEWS_SO_FAR[standing], kind="adyen", capture="manual")
    assert standing == "ANOTHER" or standing_of(record.payment) is Standing[standing]
    return record


def about(standing, status, **fields):
    return fact(status, payment_reference="another" if standing == "ANOTHER" else "ours", **fields)


def effect(record, given, source="webhook"):
    decision = step(record, given, source)
    new, booked = decision.after, Counter(balances(decision.after))
    booked.subtract(balances(record))
    seen = {
        "state": new.payment.state != record.payment.state and new.payment.state,
        "booked": {account: amount for account, amount in booked.items() if amount},
        "opened": [kind for kind in open_cases(new) if kind not in open_cases(record)],
        "closed": [kind for kind in open_cases(record) if kind not in open_cases(new)],
        "due": [operation.kind for operation in decision.due],
    }
    return {name: value for name, value in seen.items() if value}


def test_the_copy_has_every_cell():
    assert set(CELLS) == {(status, standing.name) for status in MEANING for standing in Standing}
    assert set(MEANING) == set(R) - {R.APPROVED}


@pytest.mark.parametrize(("status", "standing"), CELLS)
def test_a_webhook_has_the_effect_in_the_table(status, standing):
    assert effect(record_in(standing), about(standing, status)) == EFFECTS[CELLS[status, standing]]


@pytest.mark.parametrize(("capture", "expected"), [("manual", "held"), ("automatic", "paid")])
def test_an_approval_is_a_capture_unless_we_asked_for_a_hold(capture, expected):
    assert effect(told(R.PREPARED, capture=capture), fact(R.APPROVED)) == EFFECTS[expected]


# The rest are the dots that hide a condition.


@pytest.mark.parametrize(
    ("standing", "given", "source", "expected"),
    [
        ("UNDECIDED", fact(R.PREPARED, amount=999), "webhook", "puzzle"),
        ("PROCESSING", fact(R.PREPARED, currency="EUR"), "webhook", "puzzle"),
        ("PROCESSING", fact(R.PROCESSING, amount=999), "webhook", "puzzle"),
        ("HELD", fact(R.AUTHORISED, amount=999), "webhook", "puzzle"),
        ("PAID", fact(R.CAPTURED, amount_captured=999), "webhook", "puzzle"),
        ("PROCESSING", fact(R.REQUIRES_ACTION), "worker", "challenged"),
        ("HELD", fact(R.FAILED), "worker", "failed"),
        ("RETRYING", fact(R.CAPTURED, try_number=2), "webhook", "recaptured"),
    ],
)
def test_another_sum_a_look_up_or_a_second_try_is_not_stale(standing, given, source, expected):
    assert effect(record_in(standing), given, source) == EFFECTS[expected]


@pytest.mark.parametrize(
    ("standing", "status", "expected"),
    [
        ("HELD", R.DECLINED, "closing"),
        ("HELD", R.FAILED, "failed"),
        ("PAID", R.DECLINED, "puzzle"),
        ("PAID", R.FAILED, "reversed"),
        ("PAID", R.CANCELLED, "reversed"),
        ("PAID", R.EXPIRED, "reversed"),
    ],
)
def test_a_refusal_is_not_stale_if_the_success_rests_on_a_persons_word(standing, status, expected):
    record = record_in(standing)
    record = replace(record, payment=replace(record.payment, vouched_for="outcome"))

    assert effect(record, fact(status)) == EFFECTS[expected]


@pytest.mark.parametrize(
    ("standing", "first", "then", "expected"),
    [
        ("ENDED", R.AUTHORISED, R.CANCELLED, "freed"),
        ("ENDED", R.AUTHORISED, R.EXPIRED, "freed"),
        ("ENDED", R.CAPTURED, R.CAPTURE_FAILED, "given back"),
        ("ANOTHER", R.PROCESSING, R.DECLINED, "freed"),
        ("ANOTHER", R.AUTHORISED, R.CANCELLED, "freed"),
        ("ANOTHER", R.AUTHORISED, R.EXPIRED, "freed"),
        ("ANOTHER", R.CAPTURED, R.CAPTURE_FAILED, "given back"),
    ],
)
def test_the_case_for_stray_money_closes_when_the_money_goes(standing, first, then, expected):
    record = after(record_in(standing), about(standing, first))

    assert effect(record, about(standing, then)) == EFFECTS[expected]


# A page that takes no money until we charge what the shopper agreed to.

AGREED = fact(R.AGREED, page_reference="ours")


def open_page():
    shown = fact(R.REQUIRES_ACTION, page_reference="ours", next_action={"type": "redirect", "url": "https://page"})
    return after(accepted("paypal", **HOSTED, payment_method=None), shown, source="worker")


def test_an_agreement_starts_one_charge_however_often_it_is_heard():
    assert effect(open_page(), AGREED) == {"state": "processing", "due": ["charge"]}
    assert effect(after(open_page(), AGREED), AGREED, "worker") == {}


@pytest.mark.parametrize(
    ("record", "given", "expected"),
    [
        (open_page(), replace(AGREED, amount=999), "puzzle"),
        (open_page(), replace(AGREED, payment_reference="another", page_reference="another"), "."),
        (after(open_page(), Cancel(), source="api"), AGREED, "."),
        (told(R.PREPARED, kind="paypal"), AGREED, "."),
    ],
    ids=["another sum", "another page", "cancelled", "no page"],
)
def test_no_other_agreement_starts_a_charge(record, given, expected):
    assert effect(record, given) == EFFECTS[expected]


def test_a_webhook_that_names_the_hold_ends_it():
    assert effect(record_in("HELD"), fact(R.FAILED, hold_reference="hold")) == EFFECTS["failed"]
