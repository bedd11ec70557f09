"""Paying a seller through the Python client."""

import pytest

from payonce_client import Refused
from tests.disbursements.connect import WALLET, by_connect, transferred
from tests.disbursements.sellers import add_bank, by_bank, earn


def test_a_seller_is_paid_once_for_one_key(client, shop):
    shop.pay(amount=5000, splits=[{"account": WALLET, "amount": 1000}])
    destination = client.destinations.create(idempotency_key="seller-7", **by_connect())

    first, again = (client.disbursements.create(destination=destination.id, idempotency_key="week-1") for _ in range(2))
    paid = client.disbursements.wait(first.id)

    assert (again.id, paid.status, paid.amount, transferred(shop)) == (first.id, "paid", 1000, [1000])
    assert [each.id for each in client.disbursements.list(status="paid")] == [paid.id]
    with pytest.raises(Refused) as refusal:
        client.disbursements.create(destination=destination.id, amount=1, idempotency_key="week-2")
    assert refusal.value.code == "insufficient_funds"


def test_a_disbursement_by_bank_is_cancelled_and_its_destination_removed(client, shop):
    add_bank(shop)
    earn(shop, WALLET, 1000)
    destination = client.destinations.create(idempotency_key="seller-7", **by_bank(WALLET))
    pending = client.disbursements.create(destination=destination.id, amount=400, idempotency_key="week-1")

    cancelled = client.disbursements.cancel(pending.id, idempotency_key="undo")
    removed = client.destinations.remove(destination.id)

    assert (pending.status, cancelled.status, removed.status) == ("pending", "cancelled", "removed")
    assert (client.destinations.get(destination.id), client.disbursements.get(pending.id)) == (removed, cancelled)
    assert client.accounts.balance(WALLET, currency="EUR").balance == 1000
