"""The simulator's Adyen side: captures, cancels and refunds."""

import pytest

from payonce.sandbox.simulator import ControlError
from tests.sandbox.adyen_calls import (
    CHALLENGED,
    DAY,
    MANUAL,
    euros,
    events,
    items,
    modify,
    moved,
    new_account,
    paid,
    reported,
    told,
)


@pytest.fixture
def control(simulator):
    return new_account(simulator)


def test_capture_can_fail_after_succeeding(control):
    psp = paid(control, **MANUAL)
    capture = modify(control, psp, "captures", reference="op_1", **euros(1500))
    control.fail_capture(psp)

    names = ("eventCode", "success", "pspReference", "originalReference", "merchantReference")
    assert [tuple(item[name] for name in names) for item in items(control)] == [
        (code, "true", capture, psp, "op_1") for code in ("CAPTURE", "CAPTURE_FAILED")
    ]
    assert moved(control) == [("capture", 1500), ("capture_failure", -1500)]


@pytest.mark.parametrize(
    ("payment", "what", "fields", "code"),
    [
        (MANUAL, "captures", euros(2001), "CAPTURE"),
        (MANUAL, "captures", {"amount": {"value": 1, "currency": "USD"}}, "CAPTURE"),
        (MANUAL, "refunds", euros(2), "REFUND"),
        ({}, "captures", euros(2000), "CAPTURE"),
        ({}, "refunds", euros(2001), "REFUND"),
        ({"token": "pm_card_createDispute"}, "refunds", euros(2), "REFUND"),
        ({}, "refunds", euros(1), "REFUND"),
        ({}, "cancels", {}, "CANCELLATION"),
    ],
)
def test_forbidden_modification_is_received_and_then_refused(control, payment, what, fields, code):
    psp = paid(control, **payment)
    before = control.intent(psp)

    modify(control, psp, what, **fields)

    [item] = items(control)
    assert (item["eventCode"], item["success"], item["merchantReference"]) == (code, "false", "pay_1")
    assert item["reason"]
    assert control.intent(psp) == before


@pytest.mark.parametrize(
    ("payment", "age", "success", "status"),
    [
        (MANUAL, 0, "true", "cancelled"),
        ({"token": CHALLENGED}, 0, "false", "challenged"),
        (MANUAL, DAY, "false", "authorised"),
        ({}, 0, "false", "captured"),
    ],
)
def test_technical_cancel_goes_by_our_reference(control, payment, age, success, status):
    psp = paid(control, **payment)
    control.advance(age)

    modify(control, None, "cancels", paymentReference="pay_1", reference="op_1")
    modify(control, None, "cancels", paymentReference="pay_2", reference="op_2")

    assert told(control, "success", "merchantReference") == [
        ("TECHNICAL_CANCEL", success, "pay_1"),
        ("TECHNICAL_CANCEL", "false", "pay_2"),
    ]
    assert control.intent(psp)["status"] == status


def test_cancelled_hold_cannot_be_captured(control):
    psp = paid(control, **MANUAL)
    modify(control, psp, "cancels")
    modify(control, psp, "captures", **euros(2000))

    assert (events(control), moved(control)) == ([("CANCELLATION", "true"), ("CAPTURE", "false")], [])


@pytest.mark.parametrize(
    ("payment", "days", "code"), [(MANUAL, 28, "EXPIRE"), ({"token": CHALLENGED}, 0.5, "OFFER_CLOSED")]
)
def test_holds_and_challenges_lapse(control, payment, days, code):
    paid(control, **payment)
    control.advance(days * DAY - 60)
    assert events(control) == []
    control.advance(60)
    assert events(control) == [(code, "true")]


@pytest.mark.parametrize(
    ("command", "code"), [("fail_refund", "REFUND_FAILED"), ("reverse_refund", "REFUNDED_REVERSED")]
)
def test_refund_can_come_back_and_be_made_again(control, command, code):
    psp = paid(control)
    getattr(control, command)(modify(control, psp, "refunds", **euros(2000)))
    control.dashboard_refund(psp, 2000)

    assert events(control) == [("REFUND", "true"), (code, "true"), ("REFUND", "true")]
    assert moved(control)[1:] == [("refund", -2000), ("refund_failure", 2000), ("refund", -2000)]


def test_held_refund_is_silent_until_it_ends(control):
    psp = paid(control)
    control.hold_refunds()
    for reference in ("op_1", "op_2"):
        modify(control, psp, "refunds", reference=reference, **euros(700))
    assert events(control) == []

    control.fail_refund("op_1")
    control.finish_refund("op_2")

    assert (events(control), moved(control)[1:]) == ([("REFUND", "false"), ("REFUND", "true")], [("refund", -700)])


@pytest.mark.parametrize("same_reference", [True, False])
@pytest.mark.parametrize("payment", [MANUAL, {}], ids=["manual", "automatic"])
def test_failed_capture_can_be_made_again(control, payment, same_reference):
    psp = paid(control, **payment)
    if payment:
        control.dashboard_capture(psp)
    with pytest.raises(ControlError):
        control.recapture(psp)
    items(control)
    control.fail_capture(psp, "Acquirer error")
    control.recapture(psp, same_reference)

    failed, again = told(control, "success", "reason", "originalReference", "pspReference")
    assert failed[:4] == ("CAPTURE_FAILED", "true", "Acquirer error", psp)
    assert again[:4] == ("CAPTURE", "true", "Transaction Recaptured", psp)
    assert (failed[4] == again[4]) is same_reference
    assert moved(control) == [("capture", 2000), ("capture_failure", -2000), ("capture", 2000)]
    assert reported(control)[1:] == [("CaptureFailed", failed[4]), ("Settled", again[4])]


@pytest.mark.parametrize("announce", ["same_reference", "new_reference", "report_only"])
def test_failed_refund_is_paid_after_all_even_if_it_was_made_again(control, announce):
    psp = paid(control)
    first = modify(control, psp, "refunds", reference="op_1", **euros(2000))
    control.fail_refund(first)
    control.dashboard_refund(psp, 2000)
    items(control)

    repaired = control.repair_refund(first, announce)

    event = ("REFUND", "true", repaired, "op_1", "Transaction Re-refunded")
    heard = told(control, "success", "pspReference", "merchantReference", "reason")
    assert heard == ([] if announce == "report_only" else [event])
    assert (repaired != first) is (announce == "new_reference")
    assert (sum(amount for _, amount in moved(control)), reported(control)[-1]) == (-2000, ("Refunded", repaired))
    with pytest.raises(ControlError):
        control.repair_refund(first, announce)


def test_reversed_refund_is_never_repaired(control):
    refund = control.dashboard_refund(paid(control), 500)
    control.reverse_refund(refund)

    with pytest.raises(ControlError, match="REFUND_FAILED"):
        control.repair_refund(refund)


def test_rest_of_a_partial_capture_expires_with_the_whole_amount(control):
    psp = paid(control, **MANUAL)
    control.dashboard_capture(psp, 1200)
    control.lapse_hold(psp)

    assert told(control, "amount") == [("CAPTURE", euros(1200)["amount"]), ("EXPIRE", euros(2000)["amount"])]
    assert (control.intent(psp)["status"], moved(control)) == ("captured", [("capture", 1200)])


def test_staff_can_cancel_a_hold(control):
    psp = paid(control, **MANUAL)
    control.dashboard_cancel(psp)

    assert told(control, "originalReference", "merchantReference") == [("CANCELLATION", psp, "pay_1")]
    with pytest.raises(ControlError, match="cancelled"):
        control.dashboard_capture(psp)


@pytest.mark.parametrize(("payment", "action", "money"), [(MANUAL, "cancel", []), ({}, "refund", [2000, -2000])])
def test_reversal_cancels_or_refunds(control, payment, action, money):
    reference = control.dashboard_reversal(paid(control, **payment))

    assert told(control, "pspReference", "modification.action") == [("CANCEL_OR_REFUND", reference, action)]
    assert [amount for _, amount in moved(control)] == money
