"""Logins, the account page and the log, in a real browser."""

from tests.cases import troubles
from tests.web.console.browsing import MARKUP, PASSWORD
from tests.web.console.screens import Screen
from tests.web.console.test_account import NEW, phone  # noqa: F401
from tests.web.console.test_log import record
from tests.web.console.test_unsent import database_away, expire

LONG = f"Paid, says the dashboard. {'x' * 120}\n{MARKUP}"


def log_in(screen, password=PASSWORD):
    screen.fill("Name", "ada")
    screen.fill("Password", password)
    return screen.click("Log in")


def type_resolution(screen, shop):
    troubles.unknown_charge(shop)
    screen.open(f"/cases/{troubles.open_case(shop, 'unknown_outcome')['id']}")
    screen.page.locator("[value=mark_succeeded]").check()
    screen.fill("Reason", LONG)


def test_a_required_second_factor_is_set_up_and_then_asked_for(world, screen, phone):  # noqa: F811
    world.configure(require_second_factor=True)
    complaints = []
    screen.page.on("console", lambda message: message.type == "error" and complaints.append(message.text))

    assert "A second factor is required" in screen.open("/cases")
    screen.fill("Password", PASSWORD)
    phone.scan(screen.click("Set up a second factor"))
    assert screen.page.locator("main svg").is_visible()
    screen.fill("Code", phone.code())
    assert "Your second factor is on" in screen.click("Turn it on")
    assert (screen.page.url.endswith("/console/cases"), complaints) == (True, [])

    expire(world)
    screen.open("/account")
    log_in(screen)
    screen.fill("Code", phone.code())
    assert "was used already" in screen.click("Log in")
    screen.fill("Code", phone.next_code())
    assert "Second factor On" in screen.click("Log in")


def test_a_password_is_changed_and_the_log_shows_it(world, shop, screen):
    record(world, f"{'long.name' * 9}@example.com", "Refunded 1,234.56 USD.", subject=shop.pay()["id"], reason=LONG)
    screen.open("/account")
    screen.fill("Present password", PASSWORD)
    screen.fill("New password", NEW)
    screen.fill("The new one again", NEW)

    assert "Your password is changed" in screen.click("Change the password")
    screen.fill("Password, to make a link", NEW)
    assert "this login link" in screen.click("Make a login link")
    assert "ada Changed their password." in screen.open("/log")


def test_an_expired_session_hands_the_typed_resolution_back(world, shop, screen):
    type_resolution(screen, shop)
    expire(world)
    screen.page.context.clear_cookies()

    assert "Your session has ended" in screen.click("Resolve the case")
    assert " ".join(LONG.split()) in log_in(screen)
    assert world.open_cases() == ["unknown_outcome"]
    screen.click("Send it now")

    assert world.sql("SELECT actor, replace(reason, chr(13), '') FROM cases") == [("ada", LONG)]


def test_an_outage_hands_the_typed_resolution_back(world, shop, screen):
    type_resolution(screen, shop)

    with database_away(world):
        assert " ".join(LONG.split()) in screen.click("Resolve the case")
        assert "The database is unavailable" in screen.click("Send it now")
    screen.click_twice("Send it now")

    assert world.sql("SELECT actor, reason FROM cases") == [("ada", LONG)]


def test_logging_in_on_other_tabs_works_and_leaves_an_open_form_good(world, shop, screen):
    type_resolution(screen, shop)
    expire(world)
    tabs = [Screen(screen.page.context.new_page()) for _ in range(2)]
    for tab in tabs:
        tab.open("/account")

    assert all("Your login" in log_in(tab) for tab in tabs)
    screen.click("Resolve the case")

    assert world.open_cases() == []
