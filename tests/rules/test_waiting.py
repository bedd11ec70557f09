"""Shares that wait, and disputes that recipients bear."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta
from itertools import permutations

import pytest

from app.errors import Invalid
from app.payments.requests import CaptureRequest, PaymentRequest, RefundRequest
from app.payments.rules import splits
from app.payments.rules.inputs import Release
from app.providers.facts import DisputeFact, DisputeMovement, RefundFact, Reported
from tests.rules.records import CLEARING, NOW, ORDER, accepted, after, fact

LATER = NOW + timedelta(days=7)
SALE = {"platform_fee": {"basis_points": 1000}, "splits": [{"account": "seller:7", "available_at": LATER}]}
WALLET, PENDING = "seller:7", "seller:7:pending"
TIME_PASSES = object()


def credits(record):
    """What the payment's journals have left in each account but clearing."""
    totals = Counter()
    for journal in record.journals:
        for entry in journal.entries:
            totals[entry.account] -= entry.amount if entry.currency == "USD" else 0
    return {account: total for account, total in totals.items() if total and account != CLEARING}


def live(record, *happenings):
    for each in happenings:
        record = after(replace(record, now=LATER), Release()) if each is TIME_PASSES else after(record, each)
    return record


def sold(**fields):
    return after(accepted(**SALE | fields), Reported.CAPTURED)


def refunded(amount, status="succeeded", **fields):
    return RefundFact(
        payment_reference="ours", reference="re_1", status=status, amount=amount, currency="USD", **fields
    )


def disputed(status, *movements, amount=1000):
    about = {"payment_reference": "ours", "reference": "dp_1", "amount": amount, "currency": "USD", "reason": None}
    return DisputeFact(**about, status=status, sequence=["open", "won"].index(status), movements=movements)


TAKEN, GIVEN_BACK = DisputeMovement("dispute", "out", 1000), DisputeMovement("dispute_reversal", "back", 1000)


def test_a_share_waits_until_its_time_and_is_released_once():
    record = after(sold(), Release())
    assert credits(record) == {PENDING: 900, "revenue:fees": 100}

    record = live(record, TIME_PASSES, TIME_PASSES)

    assert credits(record) == {WALLET: 900, "revenue:fees": 100}
    assert [each.kind for each in record.journals] == ["capture", "share_release"]


def test_a_share_that_is_due_when_it_is_paid_never_waits():
    record = live(accepted(**SALE), TIME_PASSES, Reported.CAPTURED)

    assert (credits(record), len(record.journals)) == ({WALLET: 900, "revenue:fees": 100}, 1)


@pytest.mark.parametrize(
    ("happenings", "share"),
    [
        ([refunded(500)], 450),
        ([refunded(500), refunded(500, "failed", returned=True)], 900),
        ([disputed("open", TAKEN)], 0),
        ([disputed("open", TAKEN), disputed("won", GIVEN_BACK)], 900),
        ([refunded(500), disputed("open", TAKEN)], -450),
        ([fact(Reported.CAPTURE_FAILED)], 0),
        ([fact(Reported.CAPTURE_FAILED, may_be_retried=True), fact(Reported.CAPTURED, try_number=2)], 900),
    ],
)
def test_the_wallet_ends_the_same_in_every_order_and_nothing_is_left_waiting(happenings, share):
    for order in permutations([*happenings, TIME_PASSES]):
        record = sold(disputes_borne_by="recipients")
        for each in order:
            record = live(record, each)
            assert 0 <= credits(record).get(PENDING, 0) <= 900

        assert (credits(record).get(WALLET, 0), credits(record).get(PENDING, 0)) == (share, 0), order
        assert "disputes" not in credits(record)


def test_a_refund_and_a_dispute_take_from_where_the_share_is():
    assert credits(live(sold(), refunded(500)))[PENDING] == 450
    assert credits(live(sold(disputes_borne_by="recipients"), disputed("open", TAKEN))) == {}


def test_the_platform_bears_a_dispute_by_default_and_any_excess():
    assert credits(live(sold(), disputed("open", TAKEN))) == {PENDING: 900, "revenue:fees": 100, "disputes": -1000}
    larger = disputed("open", replace(TAKEN, amount=1030), amount=1030)
    assert credits(live(sold(disputes_borne_by="recipients"), larger)) == {"disputes": -30}


def test_recipients_bear_the_own_amount_of_a_dispute_that_was_taken_in_another_currency():
    taken, back = (replace(each, amount=470, currency="EUR") for each in (TAKEN, GIVEN_BACK))

    record = live(sold(disputes_borne_by="recipients"), disputed("open", taken, amount=500))
    assert credits(record)[PENDING] == 450
    assert credits(live(record, disputed("won", back, amount=500)))[PENDING] == 900


def test_a_share_is_not_released_while_its_capture_has_failed():
    record = live(sold(), refunded(500), fact(Reported.CAPTURE_FAILED, may_be_retried=True), TIME_PASSES)
    assert (credits(record)[PENDING], credits(record).get(WALLET)) == (450, None)

    assert credits(live(record, fact(Reported.CAPTURED, try_number=2)))[WALLET] == 450


def test_a_refund_that_the_seller_funds_takes_the_waiting_share_and_then_the_wallet():
    record = after(sold(), RefundRequest(amount=1000, funded_by=WALLET), source="api")

    assert credits(record) == {WALLET: -100, "revenue:fees": 100, "liability:refunds_in_progress": 1000}
    with pytest.raises(Invalid, match="Give seller:7 as funded_by"):
        after(sold(), RefundRequest(amount=10, funded_by=PENDING), source="api")


@pytest.mark.parametrize(("own", "waits"), [({}, True), ({"available_at": NOW}, False)])
def test_a_captures_splits_keep_the_payments_time_unless_they_give_one(own, waits):
    record = after(accepted(**SALE, capture="manual"), Reported.AUTHORISED)
    record = after(record, CaptureRequest(splits=[{"account": WALLET, "amount": 300, **own}]), source="api")

    assert credits(after(record, Reported.CAPTURED))[PENDING if waits else WALLET] == 300


@pytest.mark.parametrize(
    ("accounts", "message"),
    [
        ({"revenue": LATER}, "is for a wallet"),
        ({PENDING: LATER}, "is for a wallet"),
        ({WALLET: LATER, PENDING: None}, "cannot take a share too"),
        ({"user:42": LATER, "user:42:available": LATER}, "cannot take a share too"),
        ({"seller:" + "7" * 190: LATER}, "at most 200"),
    ],
)
def test_splits_that_could_not_be_told_apart_are_refused(accounts, message):
    asked = [{"account": account, "amount": 1, "available_at": at} for account, at in accounts.items()]

    with pytest.raises(Invalid, match=message):
        splits.check_waiting(PaymentRequest(**ORDER, splits=asked))
