"""The upgrade drill objects to what it should."""

import pytest

from payonce.sandbox.upgrade import verdict
from payonce.sandbox.upgrade.traffic import Sale

SALES = [Sale("pay_1", 900, 300)]
CAPTURE, REFUND = ("pay_1", "capture", 900), ("pay_1", "refund", -300)


@pytest.mark.parametrize(
    ("moves", "complaints"),
    [
        ([REFUND, CAPTURE], []),
        ([CAPTURE], ["A refund of 300 for pay_1 is missing here."]),
        ([CAPTURE, CAPTURE, REFUND], ["A capture of 900 for pay_1 is one too many here."]),
        ([CAPTURE, REFUND, ("pay_2", "capture", 5)], ["A capture of 5 for pay_2 is one too many here."]),
    ],
)
def test_money_moves_exactly_as_it_was_sold(moves, complaints):
    assert list(verdict.differences(SALES, moves, "here")) == complaints


@pytest.mark.parametrize(("ids", "is_wrong"), [([], True), (["evt_1", "evt_1"], False), (["evt_1", "evt_2"], True)])
def test_a_sale_is_announced_by_one_event(ids, is_wrong):
    events = [{"id": each, "data": {"id": "pay_1"}} for each in ids]

    assert any(verdict.misannounced(SALES, events)) == is_wrong
