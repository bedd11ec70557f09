"""Falling back to PayPal, and from it."""

import socket

import pytest

from tests.payments.at_paypal import approved, assert_ends
from tests.world import HOSTED


@pytest.fixture
def shop(world):
    return world.add_shop(kind="paypal")


@pytest.fixture
def nobody():
    """The address of a port that refuses connections."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{deaf.getsockname()[1]}"


@pytest.mark.parametrize(("first", "second"), [("stripe", "paypal"), ("paypal", "stripe")])
def test_a_hosted_payment_falls_back(world, nobody, first, second):
    down = world.add_shop(kind=first)
    up = down.with_another_account("spare", second)
    down.change_account(base_url=nobody)

    payment = down.pay(**HOSTED, fallbacks=[{"provider": "spare"}])
    up.provider.pay_on_page(payment["next_action"]["url"])

    assert (payment["provider"], down.calls()) == (up.account.id, [])
    assert_ends(up, payment, "captured", [1999])


@pytest.mark.parametrize("after", ["an approval", "a lost reply"])
def test_a_payment_stays_once_paypal_could_take_its_money(world, shop, nobody, after):
    spare = shop.with_another_account("spare", "stripe")
    if after == "an approval":
        payment_id = approved(shop, fallbacks=[{"provider": "spare"}])["id"]
        shop.ok(f"/v1/payments/{payment_id}/refresh")
        world.once("after_call", "lookup", lambda: shop.change_account(base_url=nobody))
    else:
        payment_id = shop.start_payment(fallbacks=[{"provider": "spare", "payment_method": "pm_card_visa"}])
        shop.provider.inject("confirm", "lost_reply")
        world.once("after_call", "confirm", lambda: shop.change_account(base_url=nobody))

    world.settle(rounds=2)
    assert (shop.payment(payment_id)["status"], spare.calls()) == ("pending", [])

    shop.change_account(base_url=world.simulator.url)
    world.settle()
    assert_ends(shop, {"id": payment_id}, "captured", [1999])
