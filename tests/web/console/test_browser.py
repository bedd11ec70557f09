"""The console in a real browser."""

from playwright.sync_api import expect

from tests.cases import troubles
from tests.web.console.browsing import MARKUP, PASSWORD, add_operator


def test_an_operator_logs_in_finds_a_payment_and_resolves_its_case(world, shop, page):
    payment_id = troubles.unknown_charge(shop, reference="order-42", description=MARKUP, metadata={"note": MARKUP})
    add_operator(world, "ada")
    # Chromium reports here whatever the content security policy blocks, and any asset that is missing.
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))

    page.goto("/console/payments")
    page.get_by_label("Name").fill("ada")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url("/console/payments")

    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")  # Past the export.
    page.keyboard.type("order-42\n")
    page.wait_for_url("**q=order-42*")
    page.get_by_role("link", name=payment_id).click()

    expect(page.get_by_role("heading", level=1)).to_have_text("19.99 USD Unknown")
    expect(page.get_by_text(MARKUP, exact=True)).to_have_count(2)
    expect(page.locator("main").locator("script, img, b")).to_have_count(0)

    page.get_by_role("link", name="Open case: unknown outcome").click()
    page.get_by_role("radio", name="Mark succeeded").check()
    page.get_by_label("Reason").fill("The dashboard shows it as paid.")
    page.get_by_role("button", name="Resolve the case").click()
    expect(page.get_by_role("status")).to_contain_text("Resolved the case")
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("img", name="Payments per")).to_be_visible()

    assert complaints == []
    last = shop.timeline(payment_id, "transition")[-1]
    assert (last["to"], last["actor"], last["reason"]) == ("captured", "ada", "The dashboard shows it as paid.")
    shop.assert_books_agree()
