"""Finding payments."""

import html
import re

import pytest

from tests.web.console.browsing import logged_in


@pytest.fixture
def ada(world):
    return logged_in(world)


def found(reply):
    assert reply.status_code == 200
    return re.findall(r'href="/console/payments/(\w+)', reply.text)


def test_a_search_finds_a_payment_by_each_of_its_names_at_any_merchant(ada, world, shop):
    other = world.add_shop()
    paid = shop.pay(reference="order-7", customer="cus_7")
    declined = other.pay(reference="order-7", payment_method="pm_card_chargeDeclined")

    for name in (paid["id"], paid["provider_reference"], " cus_7 "):
        assert found(ada.get("/payments", q=name)) == [paid["id"]]
    assert found(ada.get("/payments", q="order-7")) == [declined["id"], paid["id"]]
    assert found(ada.get("/payments", q="order-7", state="failed")) == [declined["id"]]
    assert found(ada.get("/payments", q="order-7", merchant=shop.id, state="")) == [paid["id"]]
    assert found(ada.get("/payments", q="' OR true --%")) == []


def test_pages_merge_merchants_without_a_gap_or_a_repeat(ada, world):
    shops = [world.add_shop(), world.add_shop()]
    made = [shops[number % 3 == 0].start_payment(reference="batch", customer="batch") for number in range(53)]
    world.sql("DELETE FROM outbox")

    first = ada.get("/payments", q="batch")
    second = ada.client.get(html.unescape(re.search(r'rel="next" href="([^"]+)"', first.text)[1]))

    assert found(first) + found(second) == made[::-1]
    assert 'rel="next"' not in second.text
