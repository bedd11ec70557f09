"""Connect transfers, through Stripe's SDK."""

import csv
import io

import pytest
import stripe

from payonce.sandbox.simulator import ControlError
from tests.sandbox.stripe_calls import events, moved, pay, rows, transfer


def refusal(api, **params):
    with pytest.raises(stripe.InvalidRequestError) as raised:
        transfer(api, **params)
    return raised.value.code


def test_only_a_remembered_key_stops_a_second_transfer(api, control):
    pay(api)
    transfer(api, destination="acct_8", amount=1)
    first, replayed = (transfer(api, "key", transfer_group="week-1").id for _ in range(2))
    control.advance(24 * 3600)
    second = transfer(api, "key", transfer_group="week-1").id

    assert first == replayed != second
    for wanted in ({"transfer_group": "week-1"}, {"destination": "acct_7"}):
        assert [each.id for each in api.transfers.list(wanted).data] == [second, first]
    assert moved(control)[2:] == [("transfer", -500)] * 2
    assert control.balance() == {"USD": 2000 - 88 - 1001}


def test_a_lack_of_funds_is_stored_under_the_key(api, control):
    assert refusal(api, key="key") == "balance_insufficient"
    pay(api)

    assert refusal(api, key="key") == "balance_insufficient"
    assert refusal(api, currency="eur") == "balance_insufficient"
    assert transfer(api, "another").amount == 500


@pytest.mark.parametrize(
    ("standing", "code"), [("unknown", "resource_missing"), ("restricted", "insufficient_capabilities_for_transfer")]
)
def test_an_account_that_cannot_be_paid_is_refused(api, control, standing, code):
    pay(api)
    control.connected_account("acct_7", standing)

    assert (refusal(api), moved(control)) == (code, [("capture", 2000)])


def test_a_transfer_is_reversed_in_parts_and_shows_the_latest_ten(api, control):
    pay(api)
    control.webhooks(None, "whsec_test", hold=True)
    made = transfer(api).id
    reversals = [control.reverse_transfer(made, 10) for _ in range(11)]
    with pytest.raises(ControlError, match="only 390"):
        control.reverse_transfer(made, 391)
    assert not api.transfers.retrieve(made).reversed
    reversals.append(control.reverse_transfer(made))

    shown = api.transfers.retrieve(made)
    assert (shown.reversed, shown.amount_reversed, shown.reversals.has_more) == (True, 500, True)
    assert [each.id for each in shown.reversals.data] == reversals[:1:-1]
    assert [each.id for each in api.transfers.reversals.list(made).auto_paging_iter()] == reversals[::-1]
    assert events(control) == ["transfer.created"] + ["transfer.reversed"] * 12
    assert control.balance() == {"USD": 2000 - 88}


@pytest.mark.parametrize("names_transfer", [False, True])
def test_reports_show_transfers_and_reversals(api, control, names_transfer):
    pay(api)
    control.reversals_name_transfers(names_transfer)
    made = transfer(api, transfer_group="week-1", metadata={"payonce_payment": "dsb_1"}).id
    reversal = control.reverse_transfer(made, 200)
    source = made if names_transfer else reversal

    def cells(format, *columns):
        return [tuple(map(row.get, columns)) for row in csv.DictReader(io.StringIO(control.report(format)))]

    assert rows(api)[1:] == [("transfer", "transfer", -500), ("transfer_reversal", "transfer_refund", 200)]
    itemized = cells("balance", "source_id", "net", "transfer_metadata[payonce_payment]")
    assert itemized[1:] == [(made, "-5.00", "dsb_1"), (source, "2.00", "dsb_1")]
    assert cells("dashboard", "Source", "Transfer Group")[:2] == [(source, "week-1"), (made, "week-1")]
