"""A page says what is so."""

from app import cases
from app.merchants import provider_accounts
from app.reconciliation import audit
from tests.cases import troubles
from tests.web.console.browsing import LONG, logged_in

CALM = "Nothing needs a person"


def test_a_disputed_payment_does_not_read_as_captured(screen, shop):
    whole, part = shop.pay(), shop.pay()
    shop.provider.open_dispute(whole["provider_reference"])
    shop.provider.open_dispute(part["provider_reference"], 300)
    shop.hear_webhooks()

    assert "19.99 USD Disputed pay_" in screen.open(f"/payments/{whole['id']}")
    assert "Nothing is left to refund." in screen.open(f"/payments/{whole['id']}/refund")
    assert "19.99 USD Partly disputed" in screen.open(f"/payments/{part['id']}")
    assert "Undecided disputes: 2." in screen.open("")


def test_a_payment_marked_failed_says_so_when_its_money_arrives(screen, shop):
    path = f"/payments/{troubles.unknown_charge(shop)}"
    troubles.resolve(shop, "unknown_outcome", "mark_failed")
    assert "it did not happen" in screen.open(path)

    shop.hear_webhooks()

    page = screen.open(path)
    assert "recorded as failed, but the provider took 19.99 USD. Do not charge the shopper again." in page
    assert "it did not happen" not in page
    assert "Paid after it ended" in screen.open("/payments?state=failed")


def test_a_refunds_case_has_its_amount_its_attempts_and_its_runbook_entry(screen, shop):
    troubles.unknown_refund(shop)
    screen.open("/cases")

    case = screen.click("Unknown outcome", "link")

    assert "About Refund of 5.00 USD" in case
    assert "Refund sent Unknown attempt 1 ·" in case
    screen.click("Runbook entry", "link")
    assert screen.page.locator(":target").inner_text() == "unknown_outcome"


def test_a_case_does_not_offer_what_would_be_refused(screen, shop):
    troubles.overdue_refund(shop)

    page = screen.open(f"/cases/{troubles.open_case(shop, 'overdue')['id']}")

    assert "“Mark failed” is not possible now. The provider has this refund as" in page
    assert screen.page.get_by_role("radio", name="Mark failed").count() == 0


def test_a_case_whose_evidence_cannot_be_booked_still_opens(world, shop):
    problem = cases.Problem(cases.CaseKind.UNEXPECTED_ANSWER, "odd", "An odd answer.", {"fact_type": "PaymentFact"})
    payment_id = shop.pay()["id"]
    with world.engine.begin() as conn:
        cases.open_case(conn, problem, merchant_id=shop.account.merchant_id, payment_id=payment_id)
    [(case_id,)] = world.sql("SELECT id FROM cases")

    assert "holds no answer of the provider" in logged_in(world).get(f"/cases/{case_id}").text


def test_a_double_click_is_a_success_and_the_loser_of_a_race_keeps_their_reason(screen, world, shop):
    for is_first in (True, False):
        troubles.refund_failed(shop)
        screen.open(path := f"/cases/{troubles.open_case(shop, 'refund_failed')['id']}")
        screen.page.get_by_role("radio", name="Dismiss").check()
        screen.fill("Reason", LONG)
        if is_first:
            assert screen.click_twice("Resolve the case").startswith("Resolved the case")
        else:
            logged_in(world, "bob").post(path, action="dismiss", reason="Mine.")
            assert "bob resolved the case first" in screen.click("Resolve the case")
            assert screen.page.get_by_label("Your reason").input_value() == LONG


def test_the_overview_is_calm_only_when_nothing_is_wrong(screen, world, shop):
    def needed():
        page = screen.open("")
        return [] if CALM in page else screen.page.locator(".notice li").all_inner_texts()

    shop.pay()
    assert needed() == ["The periodic checks are not running."]
    world.audit()
    assert needed() == []

    with world.engine.begin() as conn:
        provider_accounts.pause(conn, shop.account.id, "Maintenance.")
    assert needed() == ["Shop: calls to stripe are paused."]
    world.cli("providers", "resume", shop.account.id)

    world.sql("UPDATE job_runs SET finished_at = now() - interval '3 days'")
    assert needed() == ["The periodic checks are not running."]
    assert "Audit Overdue Checked 3 d ago" in screen.read()
    world.audit()

    troubles.unknown_refund(shop)
    troubles.resolve(shop, "unknown_outcome", "retry")
    assert needed() == ["Refunds, captures or cancellations with an unknown outcome: 1."]
    troubles.unknown_charge(shop)
    world.sql("UPDATE cases SET status = 'closed', closed_at = now(), action = 'retry', reason = '-', actor = 'ada'")
    assert needed() == ["Payments with an unknown outcome: 1."]

    troubles.broken_invariant(shop)
    audit.audit_recent(world.engine)
    assert needed()[0] == "The audit has failed."
