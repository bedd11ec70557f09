"""What the pages show."""

import re

import pytest
from markupsafe import escape

from app.web.console import charts
from tests.cases import troubles
from tests.module_world import one_world_per_module  # noqa: F401
from tests.web.console.browsing import MARKUP, furnish, logged_in, routes


@pytest.fixture(scope="module")
def ids(world):
    return furnish(world)


@pytest.fixture(scope="module")
def ada(world):
    return logged_in(world)


def test_every_page_renders_with_no_markup_of_a_users_and_nothing_inline(ada, ids):
    for path in routes("GET", ids):
        page = ada.get(path, q=MARKUP)

        assert page.status_code == 200, path
        assert not re.search(r"<(script|style|b>|i>|img src=x)| style=|(src|href)=\"(https?:)?//", page.text), path
        assert set(re.findall(r'<(?:input|select|textarea) id="(\w+)"', page.text)) == set(
            re.findall(r'<label for="(\w+)"', page.text)
        )


def test_a_payments_page_has_its_whole_story(ada, ids):
    page = ada.get(f"/payments/{ids['payment_id']}").text

    # The merchant, the description, the reference, the metadata and the refund's reason.
    assert page.count(escape(MARKUP)) >= 5
    for expected in ("Partially refunded", "Charge sent", "Disputes", "psp_clearing:stripe", "5.00 USD", "11.99 USD"):
        assert expected in page


def test_a_failure_is_shown_with_its_cause(ada, shop):
    declined = shop.pay(payment_method="pm_card_chargeDeclined")
    payment_id = troubles.refund_failed(shop)

    assert escape(declined["failure"]["message"]) in ada.get(f"/payments/{declined['id']}").text
    assert escape(shop.refunds(payment_id)[0]["failure"]["message"]) in ada.get(f"/payments/{payment_id}").text


@pytest.mark.parametrize(("currency", "shown"), [("USD", "12.50 USD"), ("JPY", "1,250 JPY"), ("KWD", "1.250 KWD")])
def test_money_has_its_currencys_decimals(ada, shop, currency, shown):
    payment_id = shop.pay(amount=1250, currency=currency)["id"]

    for path in (f"/payments/{payment_id}", "/payments", "/accounts", f"/accounts/{shop.id}/revenue/{currency}"):
        assert shown in ada.get(path, merchant=shop.id).text


@pytest.mark.parametrize(("kind", "may_be_made"), [("adyen", True), ("stripe", False)])
def test_a_failed_refund_says_if_the_provider_may_still_make_it(ada, world, kind, may_be_made):
    shop = world.add_shop(kind=kind)
    payment_id = shop.pay(customer="cus_1")["id"]
    shop.hear_webhooks()
    shop.refund(payment_id)
    shop.hear_webhooks()
    shop.provider.fail_refund(shop.refunds(payment_id)[0]["provider_reference"])
    shop.hear_webhooks()

    assert ("Do not refund it again." in ada.get(f"/payments/{payment_id}").text) is may_be_made


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/nowhere", 404, "no such page"),
        ("/payments/x", 404, "no such payment"),
        ("/cases/x", 404, "no such case"),
        ("/journals/x", 404, "no such journal"),
        ("/webhooks/x", 404, "no such webhook delivery"),
        ("/accounts?merchant=x", 404, "no such merchant"),
        ("/accounts/x/revenue/dollars", 404, "no such account"),
        ("/accounts/x/revenue/USD?from=soon", 422, "like 2026-01-31"),
        ("/payments?state=lost", 422, "state is one of"),
        ("/payments?cursor=x", 422, "cursor is not"),
        ("/payments?q=%00", 400, "NUL"),
        ("/logout", 405, "not allowed"),
    ],
)
def test_an_error_is_a_page_that_names_its_cause(ada, path, status, cause):
    reply = ada.get(path)

    assert (reply.status_code, reply.mimetype) == (status, "text/html")
    assert cause in reply.text


@pytest.mark.parametrize(("highest", "top"), [(0, 2), (2, 2), (7, 8), (101, 120), (250, 300), (1601, 2000)])
def test_a_chart_stacks_its_series_under_a_round_top(highest, top):
    chart = charts.stacked(["a", "b"], [("first", {"b": 1, "a": 1}), ("second", {"a": highest})])

    lower, upper = chart.columns[0].segments
    assert (chart.top, lower.series) == (top, "a")
    assert (lower.y + lower.height, upper.y + upper.height) == pytest.approx((100, lower.y), abs=0.02)
