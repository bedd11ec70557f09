"""A shopper at PayPal, and what can go wrong on the way."""

from tests.world import HOSTED

HOUR = 3600


def approved(shop, token="pm_card_visa", **fields):
    """A hosted payment that the shopper has approved, before Payonce knows."""
    payment = shop.pay(**HOSTED, **fields)
    assert payment["status"] == "requires_action"
    shop.provider.pay_on_page(payment["next_action"]["url"], token)
    return payment


def come_back(shop, made):
    path = f"/v1/{'payments' if made['id'].startswith('pay_') else 'setups'}/{made['id']}"
    shop.ok(f"{path}/refresh")
    shop.world.work()
    return shop.get(path).json


def assert_ends(shop, payment, state, moved):
    """Even once every webhook has come."""
    shop.hear_webhooks()
    assert (shop.payment(payment["id"])["state"], shop.moved(), shop.world.open_cases()) == (state, moved, [])
    assert shop.world.count("operations", "closed_at IS NULL") == shop.world.count("inbox", "result IS NULL") == 0
    shop.assert_books_agree()


def lose_for_seven_hours(shop, action, fault):
    """The first send meets the fault, and PayPal is out of reach until it has forgotten an order's keys."""
    shop.provider.inject(action, fault)
    shop.provider.inject(action, "503", times=None)
    shop.provider.inject("lookup", "503", times=None)
    shop.world.work()
    shop.provider.advance(7 * HOUR)
    shop.world.age(7 * HOUR)
    shop.provider.clear_faults()
