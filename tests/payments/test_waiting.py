"""Shares that wait, through the API and the sweep."""

from datetime import UTC, datetime, timedelta

WALLET, PENDING = "user:42:available", "user:42:pending"


def sell(shop, **fields):
    later = (datetime.now(UTC) + timedelta(days=7)).isoformat()
    return shop.pay(amount=1000, splits=[{"account": WALLET, "available_at": later}], **fields)


def let_the_time_come(world):
    world.sql("UPDATE payments SET splits = jsonb_set(splits, '{0,available_at}', to_jsonb(now()))")
    world.sql("UPDATE waiting_shares SET release_at = now()")
    world.sweep()


def test_the_sweep_releases_what_a_refund_left(world, shop):
    shop.refund(sell(shop)["id"], amount=300)
    world.sweep()
    assert (shop.balance(PENDING), shop.balance(WALLET)) == (700, 0)
    shop.assert_books_agree()

    let_the_time_come(world)

    assert (shop.balance(PENDING), shop.balance(WALLET), world.count("waiting_shares")) == (0, 700, 0)
    shop.assert_books_agree()


def test_no_request_spends_a_waiting_share(shop):
    sell(shop)
    other = shop.pay()

    moved = shop.post("/v1/transfers", {"from": PENDING, "to": WALLET, "amount": 1, "currency": "USD"})
    funded = shop.post(f"/v1/payments/{other['id']}/refunds", {"amount": 1, "funded_by": PENDING})

    assert {moved.json["code"], funded.json["code"]} == {"insufficient_funds"}
    assert shop.balance(PENDING) == 1000


def test_a_merchants_own_money_in_such_an_account_stays_its_own(shop):
    shop.pay(amount=500, splits=[{"account": PENDING}])
    sell(shop)

    shop.ok("/v1/transfers", {"from": PENDING, "to": WALLET, "amount": 500, "currency": "USD"})

    assert (shop.balance(PENDING), shop.balance(WALLET)) == (1000, 500)


def test_a_wallet_in_debt_does_not_stop_a_refund_of_a_share_that_waits(world, shop):
    lost = shop.pay(amount=400, splits=[{"account": WALLET}], disputes_borne_by="recipients")
    shop.ok("/v1/transfers", {"from": WALLET, "to": "bank", "amount": 400, "currency": "USD"})
    shop.provider.open_dispute(lost["provider_reference"])
    shop.hear_webhooks()
    assert (shop.balance(WALLET), world.open_cases()) == (-400, ["overdrawn"])

    assert shop.refund(sell(shop)["id"], amount=100)["status"] == "succeeded"
    let_the_time_come(world)

    assert (shop.balance(WALLET), world.open_cases()) == (500, [])
    shop.assert_books_agree()


def test_the_audit_notices_a_waiting_share_that_the_ledger_lacks(world, shop):
    sell(shop)
    world.sql("UPDATE waiting_shares SET amount = 1")

    assert [each.invariant for each in world.audit().violations] == ["waiting_shares_match_ledger"]


def test_splits_with_no_time_are_stored_as_the_last_release_reads_them(world, shop):
    shop.pay(splits=[{"account": WALLET}])

    assert world.sql("SELECT splits FROM payments")[0].splits == [{"account": WALLET, "amount": None}]
