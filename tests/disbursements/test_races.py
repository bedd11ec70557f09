"""One wallet under racing requests, lost replies and killed workers. The provider's record is the judge."""

import itertools
import signal
from collections import Counter

import pytest

from app.disbursements import intake
from tests.disbursements.connect import by_connect, seller_by_connect, transferred, transfers
from tests.disbursements.sellers import IN_PROGRESS, disburse, shown
from tests.doomed import processes, work_until_killed
from tests.world import in_parallel


def sell_twice(shop, wallet):
    """The wallet has 1000 now, and 1000 more at the next sweep. Returns the payments' ids."""
    shares = {"account": wallet, "amount": 1000}
    sales = [
        shop.pay(amount=1000, splits=[shares | more])["id"] for more in ({}, {"available_at": "2099-01-01T00:00:00Z"})
    ]
    due = "UPDATE payments SET splits = jsonb_set(splits, '{0,available_at}', to_jsonb(now())) WHERE id = :id"
    shop.world.sql(due, id=sales[1])
    shop.world.sql("UPDATE waiting_shares SET release_at = now()")
    return sales


def race(shop, destination, sales):
    """Together they ask for far more than the wallet will ever hold."""
    world = shop.world

    def post(path, **body):
        return lambda: statuses.append(shop.post(path, body).status_code)

    def run():
        list(intake.run(world.engine, shop.id, "USD", actor="test"))

    statuses, rivals = [], [world.sweep, run, run, post("/v1/disbursements", destination=destination)]
    rivals += [post("/v1/disbursements", destination=destination, amount=400)] * 2
    rivals += [post(f"/v1/payments/{sale}/refunds", amount=600) for sale in sales]
    in_parallel(len(rivals), lambda index: rivals[index]())
    assert set(statuses) <= {202, 422}


@pytest.mark.parametrize(("fault", "first_point", "commits"), [("lost_reply", 0, 5), ("lost_request", 9, 7)])
def test_a_wallet_is_never_paid_twice_or_more_than_it_holds(world, shop, fault, first_point, commits):
    """A lost request differs from a lost reply only once it has been looked up."""
    # The provider would cover any transfer, so only Payonce can refuse one.
    shop.pay(amount=1_000_000)
    for point in itertools.count(first_point):
        wallet, before = f"seller:{point}", len(shop.provider.movements())
        sales, destination = sell_twice(shop, wallet), shop.ok("/v1/destinations", by_connect(wallet))["id"]
        first = disburse(shop, destination, amount=300)
        shop.provider.inject("transfer", fault)
        worker = processes.Process(target=work_until_killed, args=(world.settings, world.relay(), point))
        worker.start()
        race(shop, destination, sales)
        worker.join()

        shop.provider.inject("transfer", "lost_reply")
        shop.provider.inject("refund", "lost_reply")
        rows = world.relay()
        in_parallel(2, lambda index, rows=rows: [world.runner.run(row) for row in rows[:: 1 - 2 * index]])
        world.settle()
        shop.provider.clear_faults()
        world.sweep()

        left = sum(movement.amount for movement in shop.provider.movements()[before:])
        assert 0 <= left == shop.balance(wallet), point
        assert (shown(shop, first)["status"], shop.balance(IN_PROGRESS), world.open_cases()) == ("paid", 0, [])
        assert shop.request("DELETE", f"/v1/destinations/{destination}").status_code < 300
        if worker.exitcode != -signal.SIGKILL:
            break

    paid = Counter((each.metadata["payonce_payment"], -each.amount) for each in transfers(shop))
    assert paid == Counter(map(tuple, world.sql("SELECT id, amount FROM disbursements")))
    assert (worker.exitcode, point) == (0, 2 * commits)
    shop.assert_books_agree()


def test_a_cancel_and_the_first_attempt_never_both_win(world, shop):
    destination, paid = seller_by_connect(shop), 0
    for _ in range(10):
        racing = disburse(shop, destination, amount=100)
        [row] = world.relay()

        def act(index, racing=racing, row=row):
            return world.runner.run(row) if index else shop.post(f"/v1/disbursements/{racing}/cancel").status_code

        outcome = in_parallel(2, act)[0], shown(shop, racing)["status"]

        assert outcome in ((202, "cancelled"), (409, "paid"))
        paid += outcome[1] == "paid"
    assert (transferred(shop), shop.balance("seller:7")) == ([100] * paid, 1000 - 100 * paid)
