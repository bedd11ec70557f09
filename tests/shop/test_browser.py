"""Purchases in the example shop, in a real browser the width of a phone."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
PHONE = {"width": 360, "height": 740}

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH (apt-get install chromium)")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, site):
    with browser.new_context(viewport=PHONE) as context:
        page = context.new_page()
        page.goto(site.url)
        yield page


def press(page, name):
    page.get_by_role("button", name=name).click()


def pay_and_close_the_tab(page):
    """The provider takes the card, and the browser never follows its redirect. Returns a new tab."""
    with page.expect_request(lambda request: request.method == "POST") as submitted:
        page.route(page.url, lambda route: route.fulfill(status=204, response=route.fetch(max_redirects=0)))
        page.get_by_role("button", name="Pay").click(no_wait_after=True)
    submitted.value.response()
    page.close()
    return page.context.new_page()


def expect_one_parcel(page, site):
    page.goto(site.url)
    page.get_by_role("link", name="Mug").click()
    expect(page.get_by_text("Shipped in parcel")).to_have_count(1)
    assert (site.count("parcels"), site.merchant.moved()) == (1, [1200])
    site.merchant.assert_books_agree()


def test_a_purchase_ships_once_and_its_saved_card_pays_for_another_which_is_refunded(page, site):
    note = '<img src=x onerror="document.title=1">{{ 7 * 7 }}' + "w" * 100
    page.get_by_label("A new card, and save it").check()
    page.get_by_label("Gift note").fill(note)
    press(page, "Buy")
    page.get_by_label("A card that is declined").check()
    press(page, "Pay")
    page.get_by_role("link", name="Back").click()
    expect(page.get_by_role("status")).to_have_text("Not paid yet.")
    assert site.count("parcels") == 0

    page.get_by_role("link", name="Continue to payment").click()
    press(page, "Pay")
    expect(page.get_by_role("status")).to_contain_text("Paid.")
    expect(page.locator("blockquote")).to_have_text(note)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.goto(f"{page.url}/return")
    site.merchant.hear_webhooks()
    site.resend()
    assert site.answers() == [204, 204]
    expect_one_parcel(page, site)

    page.goto(site.url)
    expect(page.get_by_label("Saved Visa 4242")).to_be_checked()
    page.get_by_label("Teapot").check()
    press(page, "Buy")
    press(page, "Refund $34.50")
    expect(page.get_by_role("status")).to_have_text("Refunded.")
    assert (site.count("parcels"), site.merchant.moved()) == (2, [1200, 3450, -3450])


def test_a_shopper_who_pays_and_closes_the_tab_gets_one_parcel(page, site):
    press(page, "Buy")
    page = pay_and_close_the_tab(page)
    assert (site.count("parcels"), site.merchant.moved()) == (0, [1200])

    site.merchant.hear_webhooks()

    assert site.count("parcels") == 1
    expect_one_parcel(page, site)
    assert not [path for path in site.paths_served if path.endswith("/return")]


def test_a_shop_that_is_down_for_the_first_webhook_ships_once_when_it_is_back(page, site):
    press(page, "Buy")
    site.stop()
    page = pay_and_close_the_tab(page)
    site.merchant.hear_webhooks()
    assert (set(site.answers()), site.count("parcels")) == ({None}, 0)

    site.start()
    site.merchant.world.settle()

    assert (site.answers()[-1], site.count("parcels")) == (204, 1)
    site.resend()
    expect_one_parcel(page, site)


def test_a_paypal_order_is_declined_then_approved_again_and_refunded(page, site):
    paypal = site.take_paypal()
    page.reload()
    page.get_by_label("PayPal").check()
    press(page, "Buy")
    page.get_by_label("A card that is declined").check()
    press(page, "Pay")
    expect(page.get_by_role("status")).to_contain_text("That try was declined")
    page.reload()
    assert (len(paypal.calls("confirm")), paypal.moved()) == (1, [])

    page.get_by_role("link", name="Continue to payment").click()
    expect(page.get_by_role("alert")).to_contain_text("Choose another")
    press(page, "Pay")
    expect(page.get_by_role("status")).to_contain_text("Paid.")
    paypal.hear_webhooks()

    press(page, "Refund $12.00")
    expect(page.get_by_role("status")).to_have_text("Refunded.")
    assert (site.count("parcels"), paypal.moved(), site.merchant.moved()) == (1, [1200, -1200], [])
    paypal.assert_books_agree()
