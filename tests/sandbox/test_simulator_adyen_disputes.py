"""The simulator's Adyen side: chargebacks."""

import pytest

from payonce.sandbox.simulator import ControlError
from tests.sandbox.adyen_calls import items, new_account, paid, told


@pytest.fixture
def control(simulator):
    return new_account(simulator)


@pytest.mark.parametrize("original_reference", [True, False])
def test_chargeback_events_name_the_dispute_unless_the_account_says_otherwise(control, original_reference):
    control.configure(original_reference=original_reference)
    psp = paid(control)
    dispute = control.open_dispute(psp)
    with pytest.raises(ControlError):
        control.second_chargeback(dispute)
    control.close_dispute(dispute, won=True)
    control.dispute_event(dispute, "PREARBITRATION_LOST")
    control.second_chargeback(dispute)

    names = (dispute, psp) if original_reference else (psp, None)
    assert told(control, "disputeStatus", "pspReference", "originalReference") == [
        ("NOTIFICATION_OF_CHARGEBACK", "Undefended", dispute, psp),
        ("CHARGEBACK", "Undefended", dispute, psp),
        ("CHARGEBACK_REVERSED", "Pending", *names),
        ("ISSUER_RESPONSE_TIMEFRAME_EXPIRED", "Won", dispute, psp),
        ("PREARBITRATION_LOST", "Lost", *names),
        ("SECOND_CHARGEBACK", "Lost", *names),
    ]
    assert [(each.kind, each.amount, each.reference) for each in control.movements()[1:]] == [
        ("dispute", -2000, f"{dispute}:CHARGEBACK"),
        ("dispute_reversal", 2000, f"{dispute}:CHARGEBACK_REVERSED"),
        ("dispute", -2000, f"{dispute}:SECOND_CHARGEBACK"),
    ]


@pytest.mark.parametrize(
    ("won", "code", "left"), [(True, "ISSUER_RESPONSE_TIMEFRAME_EXPIRED", 0), (False, "SECOND_CHARGEBACK", -2200)]
)
def test_reversed_chargeback_can_go_either_way_in_its_own_currency(control, won, code, left):
    dispute = control.open_dispute(paid(control), 2200, currency="USD")
    items(control)
    control.reverse_chargeback(dispute)
    assert told(control, "disputeStatus") == [("CHARGEBACK_REVERSED", "Pending")]

    control.close_dispute(dispute, won)

    assert told(control, "amount") == [(code, {"value": 2200, "currency": "USD"})]
    assert sum(each.amount for each in control.movements() if each.currency == "USD") == left


@pytest.mark.parametrize(("code", "status"), [("CHARGEBACK", None), ("REFUND", None), ("PREARBITRATION_WON", "Lost")])
def test_dispute_event_sends_only_what_adyen_could_without_moving_money(control, code, status):
    dispute = control.open_dispute(paid(control))

    with pytest.raises(ControlError):
        control.dispute_event(dispute, code, status)
