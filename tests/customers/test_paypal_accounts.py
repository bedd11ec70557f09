"""Saving a PayPal account, and charging it."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.payments.at_paypal import HOUR, approved, come_back
from tests.world import HOSTED


@pytest.fixture
def shop(world):
    return world.add_shop(kind="paypal")


@pytest.mark.parametrize("how", ["with a payment", "by a set-up", "by a set-up whose last reply is lost"])
def test_a_saved_account_is_charged_off_session_until_it_is_removed(world, shop, how):
    customer_id = shop.add_customer()
    if how == "with a payment":
        made = approved(shop, customer_id=customer_id, save_payment_method=True)
    else:
        made = shop.set_up(customer_id, **HOSTED)
        shop.provider.pay_on_page(made["next_action"]["url"])
    if "lost" in how:
        shop.provider.inject("setup", "lost_reply")
    assert come_back(shop, made)["status"] in ("captured", "succeeded")
    shop.hear_webhooks()

    renewal = shop.pay(customer_id=customer_id, off_session=True, amount=900)

    [method], [at_paypal] = shop.methods(customer_id), shop.provider.saved_methods()
    assert (method["token"], method["type"]) == (at_paypal["token"], "paypal")
    assert (renewal["status"], renewal["payment_method_id"], shop.moved()[-1]) == ("captured", method["id"], 900)
    shop.request("DELETE", f"/v1/payment_methods/{method['id']}")
    world.work()
    assert (shop.provider.saved_methods(), world.count("operations", "closed_at IS NULL")) == ([], 0)


def test_an_account_that_paypal_saves_only_after_the_capture_comes_by_webhook(world, shop):
    customer_id = shop.add_customer()
    payment = approved(shop, customer_id=customer_id, save_payment_method=True)
    shop.provider.tamper("confirm", payment_source={"paypal": {"attributes": {"vault": {"status": "APPROVED"}}}})
    assert (come_back(shop, payment)["status"], shop.methods(customer_id)) == ("captured", [])

    [saved] = [each for each in shop.provider.held_webhooks() if each.type == "VAULT.PAYMENT-TOKEN.CREATED"]
    shop.deliver(saved)
    world.work()

    assert [each["token"] for each in shop.methods(customer_id)] == [shop.provider.saved_methods()[0]["token"]]


def test_an_account_that_its_owner_has_withdrawn_is_declined_and_removed(world, shop):
    customer_id = shop.add_customer()
    shop.provider.pay_on_page(shop.set_up(customer_id, **HOSTED)["next_action"]["url"])
    world.ask_again()
    shop.provider.dashboard_remove_method(shop.methods(customer_id)[0]["token"])

    payment = shop.pay(customer_id=customer_id, off_session=True)
    shop.hear_webhooks()

    assert (payment["status"], payment["failure"]["advice"]) == ("failed", "update_method")
    assert shop.methods(customer_id) == []


@pytest.mark.parametrize("how", ["with a payment", "by a set-up"])
def test_removing_an_account_from_one_customer_leaves_it_to_another(world, shop, how):
    leaving, staying = shop.add_customer(), shop.add_customer()
    for customer_id in (leaving, staying):
        if how == "with a payment":
            made = approved(shop, customer_id=customer_id, save_payment_method=True)
        else:
            made = shop.set_up(customer_id, **HOSTED)
            shop.provider.pay_on_page(made["next_action"]["url"])
        come_back(shop, made)

    shop.request("DELETE", f"/v1/payment_methods/{shop.methods(leaving)[0]['id']}")
    world.work()

    assert shop.pay(customer_id=staying, off_session=True)["status"] == "captured"


@pytest.mark.parametrize("state", ["created", "requires_action"])
def test_a_payment_does_not_expire_while_its_account_is_paused(world, shop, state):
    """After a restore, it may have been paid."""
    payment = {"id": shop.start_payment(**HOSTED, expires_at=(datetime.now(UTC) + timedelta(hours=1)).isoformat())}
    if state == "requires_action":
        world.work()
    world.cli("providers", "pause", shop.account.id)
    world.age(2 * HOUR)

    world.sweep()
    assert shop.payment(payment["id"])["state"] == state

    world.cli("providers", "resume", shop.account.id)
    world.sweep()
    assert shop.payment(payment["id"])["state"] == "expired"


def test_a_set_up_that_is_left_expires_with_its_token(world, shop):
    setup = shop.set_up(shop.add_customer(), **HOSTED)
    assert come_back(shop, setup)["status"] == "requires_action"

    shop.provider.advance(4 * 24 * HOUR)
    world.ask_again()

    assert shop.get(f"/v1/setups/{setup['id']}").json["status"] == "expired"
