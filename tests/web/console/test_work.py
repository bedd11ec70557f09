"""What an operator does, and what the overview makes of it."""

import inspect
import re
from collections import defaultdict

import pytest

from app.cases import CaseKind
from app.errors import Refusal
from app.reconciliation import resolving
from app.web.console import attention, figures
from tests.cases import troubles
from tests.web.console.browsing import failed_delivery, logged_in, routes, words_of

TROUBLES = (
    *(troubles.unknown_charge, troubles.unknown_capture, troubles.unknown_refund, troubles.overdue_refund),
    *(troubles.wrong_amount, troubles.strange_status, troubles.strange_news_of_a_paid_payment, troubles.cancel_refused),
    *(troubles.capture_failed, troubles.refund_failed, troubles.early_fact, troubles.unknown_payment),
    *(troubles.credentials_refused, troubles.provider_stalled, troubles.parked, troubles.broken_invariant),
)


@pytest.fixture
def ada(world):
    return logged_in(world)


def test_a_new_installation_has_every_list(ada):
    lists = [path for path in routes("GET", defaultdict(lambda: "?")) if "?" not in path]

    assert {ada.get(path).status_code for path in lists} == {200}
    assert "Audit Not run" in words_of(ada.get(""))


def test_the_overview_counts_outcomes_and_trouble(ada, world, shop, monkeypatch):
    shop.pay(amount=500, currency="JPY")
    shop.pay(payment_method="pm_card_chargeDeclined")
    shop.pay()
    world.audit()
    troubles.unknown_charge(shop)
    world.sql("UPDATE outbox SET due_at = now() - interval '2 hours'")

    overview = words_of(ada.get(""))

    assert "Paid 2 In progress 0 Unknown 1 Failed 1 Cancelled or expired 0 Captured 500 JPY 19.99 USD" in overview
    for expected in ("All 4 since", "Unknown payments 1 The oldest for 11 min", "Outbox age 2 h", "Audit Passed"):
        assert expected in overview

    monkeypatch.setattr(figures, "LATEST_PAYMENTS", 2)
    world.sql("UPDATE payments SET amount_captured = 1 WHERE state = 'captured'")
    world.audit()
    world.sql("""INSERT INTO job_runs VALUES ('audit_recent', now(), '{"ok": true}')""")
    overview = words_of(ada.get(""))
    for expected in ("Only the latest 2 since", "Paid 1 In progress 0 Unknown 1 Failed 0", "Audit Failed"):
        assert expected in overview


def test_a_case_offers_its_own_actions_and_is_resolved_once_with_a_reason(ada, world, shop):
    troubles.money_in_suspense(shop)
    path = f"/cases/{troubles.open_case(shop, 'money_in_suspense')['id']}"
    fix = {"action": "reclassify", "account": "revenue", "reason": "A second order."}
    assert path in ada.get("/cases").text
    assert re.findall(r'name="action" value="(\w+)"', ada.get(path).text) == ["reclassify"]

    for change, cause in [
        ({"reason": " "}, "A reason is needed"),
        ({"action": "dismiss"}, "is one of: reclassify"),
        ({"account": ""}, "An account is needed"),
    ]:
        refused = ada.post(path, **fix | change)
        assert (refused.status_code, cause in refused.text) == (422, True)
    assert "A second order.</textarea>" in refused.text
    assert world.open_cases() == ["money_in_suspense"]

    assert [ada.post(path, form_key=key, **fix).status_code for key in "aab"] == [303, 303, 409]
    assert (shop.balance("suspense"), shop.balance("revenue")) == (0, 2 * 1999)
    assert world.sql("SELECT actor FROM journals WHERE kind = 'reclassification'") == [("ada",)]
    assert "Reason A second order. By ada" in words_of(ada.get(path))
    assert (path in ada.get("/cases").text, path in ada.get("/cases", status="closed").text) == (False, True)


@pytest.mark.parametrize("trouble", TROUBLES, ids=lambda each: each.__name__)
def test_a_case_offers_just_what_would_be_accepted_and_names_no_raw_id(ada, world, shop, trouble):
    trouble(shop)

    for case_id, kind in world.sql("SELECT id, kind FROM cases WHERE status = 'open'"):
        page = ada.get(f"/cases/{case_id}").text
        offered = re.findall(r'name="action" value="(\w+)"', page)
        assert offered
        assert f'href="/console/runbook#{kind}"' in page
        summary = re.sub(r"<[^>]*>", "", re.search(r'class="lead">(.*)</p>', page)[1])
        assert not re.search(r"(pay|ref|op|prov|mer|inb)_0\w{25}", summary)
        for action in resolving.actions_of(kind):
            with world.engine.connect() as never_committed:
                reference = "re_1" if "re_" in page.partition('for="reference"')[2][:200] else None
                resolution = resolving.Resolution(action, "Checked.", "ada", reference, "revenue")
                try:
                    resolving.resolve(never_committed, case_id, resolution)
                    is_accepted = True
                except Refusal as refusal:
                    is_accepted = refusal.code == "invalid_reference"
            assert is_accepted == (action in offered), action


def test_the_runbook_has_an_entry_for_every_link_to_it(ada):
    entries = set(re.findall(r'<h\d id="([^"]+)"', page := ada.get("/runbook").text))

    assert entries >= {*CaseKind, *re.findall(r'href="#(?!main)([^"]+)"', page)}
    assert entries >= set(re.findall(r'_anchor="(\w+)"', inspect.getsource(attention)))
    assert '.md"' not in page


def test_a_failed_delivery_shows_its_attempts_and_is_sent_again(ada, world, shop):
    shop.pay()
    path = f"/webhooks/{failed_delivery(shop)}"
    assert path in ada.get("/webhooks", status="failed").text
    assert re.search("1 .* HTTP 503 2 .* None timed out", words_of(ada.get(path)))

    again = ada.post(f"{path}/resend").location

    pending = ada.get("/webhooks", status="pending").text
    assert (again in pending, path in pending) == (True, False)
    assert world.count("outbox", f"state = 'waiting' AND subject = '{again.rpartition('/')[2]}'") == 1
