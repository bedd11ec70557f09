"""Failures that the provider can still undo."""

import itertools

import pytest

from app.providers.facts import PaymentFact, Reported
from tests.cases.troubles import DAY, open_case, resolve, sweep_after

ORDER = {"amount": 5000, "customer": "shopper-1", "unique_reference": "order-1"}
SPLIT = {"splits": [{"account": "seller:1", "amount": 4000}]}


@pytest.fixture
def shop(world):
    return world.add_shop(kind="adyen")


def paid(shop, capture="automatic", **fields):
    payment_id = shop.pay(**ORDER, capture=capture, **fields)["id"]
    if capture == "manual":
        shop.ok(f"/v1/payments/{payment_id}/capture")
        shop.world.work()
    return payment_id


def pay_again(shop):
    return shop.post("/v1/payments", ORDER | {"currency": "USD", "payment_method": "pm_card_visa"})


def failed_capture(shop, **fields):
    payment_id = paid(shop, **fields)
    shop.provider.fail_capture(payment_id)
    shop.hear_webhooks()
    return payment_id


def failed_refund(shop):
    payment_id = paid(shop, **SPLIT)
    refund = shop.refund(payment_id)
    shop.provider.fail_refund(refund["provider_reference"])
    shop.hear_webhooks()
    return payment_id, refund["provider_reference"]


def hear(shop, webhooks):
    for webhook in webhooks:
        shop.deliver(webhook)
        shop.world.work()
    shop.world.settle()


def import_report(shop):
    shop.provider.held_webhooks()
    shop.provider.payout()
    shop.hear_webhooks()


@pytest.mark.parametrize("same_reference", [True, False])
@pytest.mark.parametrize("capture", ["automatic", "manual"])
def test_an_order_stays_blocked_until_its_capture_is_made_again(shop, capture, same_reference):
    payment_id = failed_capture(shop, capture=capture, **SPLIT)
    sweep_after(shop.world, 60 * DAY)
    assert (shop.payment(payment_id)["status"], shop.balance("seller:1")) == ("pending", 0)
    assert (pay_again(shop).json.get("code"), shop.world.open_cases()) == ("duplicate_reference", ["capture_failed"])
    shop.assert_books_agree()

    shop.provider.recapture(payment_id, same_reference)
    hear(shop, shop.provider.held_webhooks() * 2)

    assert (shop.payment(payment_id)["state"], shop.moved()) == ("captured", [5000, -5000, 5000])
    assert (shop.balance("seller:1"), shop.balance("revenue"), shop.world.open_cases()) == (4000, 1000, [])
    shop.assert_books_agree()


def test_two_failures_and_the_try_between_them_end_the_same_in_any_order(world):
    for order in itertools.permutations(range(3)):
        shop = world.add_shop(kind="adyen")
        payment_id = paid(shop)
        shop.provider.held_webhooks()
        shop.provider.fail_capture(payment_id)
        shop.provider.recapture(payment_id, same_reference=False)
        shop.provider.fail_capture(payment_id)
        webhooks = shop.provider.held_webhooks()

        hear(shop, [webhooks[index] for index in order] * 2)

        assert (shop.payment(payment_id)["state"], shop.balance("revenue")) == ("processing", 0), order
        shop.assert_books_agree()


def test_a_subscriber_of_failures_hears_of_a_failed_capture(shop):
    payment_id = paid(shop)
    shop.ok("/v1/webhook_endpoints", {"url": "https://shop.example/hook", "events": ["payment.failed"]})
    fact = PaymentFact(payment_reference=None, status=Reported.CAPTURE_FAILED, may_be_retried=True)

    shop.world.apply(payment_id, fact)

    [delivery] = shop.get("/v1/webhook_deliveries").json["data"]
    assert delivery["event_type"] == "payment.capture_failed"


def test_a_final_cause_frees_the_order(shop):
    payment_id = paid(shop)

    shop.provider.fail_capture(payment_id, "Rejected because the shopper cancelled the recurring payment.")
    shop.hear_webhooks()

    assert (shop.payment(payment_id)["state"], pay_again(shop).status_code) == ("failed", 202)


def test_a_report_line_ends_the_wait_for_a_capture(shop):
    payment_id = failed_capture(shop)
    shop.provider.recapture(payment_id)

    import_report(shop)

    assert (shop.payment(payment_id)["state"], shop.world.open_cases()) == ("captured", [])
    assert (shop.balance("revenue"), shop.balance(shop.account.clearing_account)) == (5000, 0)


@pytest.mark.parametrize(
    ("action", "state", "cases"), [("mark_succeeded", "captured", []), ("mark_failed", "failed", ["money_in_suspense"])]
)
def test_a_person_ends_the_wait_and_a_later_capture_is_booked_once(shop, action, state, cases):
    payment_id = failed_capture(shop)
    assert resolve(shop, "capture_failed", "dismiss").exit_code == 2

    assert resolve(shop, "capture_failed", action).exit_code == 0
    shop.provider.recapture(payment_id)
    shop.hear_webhooks()

    assert (shop.payment(payment_id)["state"], shop.world.open_cases()) == (state, cases)
    shop.assert_books_agree()


def test_a_failed_capture_fails_an_unsent_refund_and_frees_its_shares(shop):
    payment_id = paid(shop, **SPLIT)
    shop.provider.fail_capture(payment_id)
    for webhook in shop.provider.held_webhooks():
        shop.deliver(webhook)
    row_ids = shop.world.relay()
    shop.ok(f"/v1/payments/{payment_id}/refunds", {"amount": 500})

    for row_id in row_ids:
        shop.world.runner.run(row_id)
    shop.world.work()

    assert (shop.refunds(payment_id)[0]["status"], shop.calls("refund")) == ("failed", [])
    assert (shop.balance("seller:1"), shop.balance("liability:refunds_in_progress")) == (0, 0)
    shop.assert_books_agree()


def test_a_sent_refund_keeps_the_state_until_the_capture_is_made_again(shop):
    payment_id = paid(shop, **SPLIT)
    shop.refund(payment_id, amount=500)
    shop.provider.fail_capture(payment_id)
    shop.hear_webhooks()
    payment = shop.payment(payment_id)
    assert (payment["state"], payment["amount_refundable"], shop.balance("suspense")) == (
        "partially_refunded",
        0,
        -5000,
    )

    shop.provider.recapture(payment_id)
    shop.hear_webhooks()

    assert (shop.payment(payment_id)["amount_refundable"], shop.balance("seller:1")) == (4500, 3600)
    assert (shop.balance("suspense"), shop.world.open_cases()) == (0, [])
    shop.assert_books_agree()


@pytest.mark.parametrize("announce", ["same_reference", "new_reference", "report_only"])
def test_a_failed_refund_stays_reserved_until_it_is_made(shop, announce):
    payment_id, reference = failed_refund(shop)
    [refund] = shop.refunds(payment_id)
    assert (refund["status"], refund["reserved"], shop.balance("seller:1")) == ("failed", True, 0)
    assert shop.post(f"/v1/payments/{payment_id}/refunds").json["code"] == "amount_exceeds_refundable"
    shop.assert_books_agree()

    shop.provider.repair_refund(reference, announce)
    shop.hear_webhooks()
    shop.pay(amount=9000, customer="shopper-2")
    import_report(shop)

    [refund] = shop.refunds(payment_id)
    assert (refund["status"], refund["reserved"], shop.payment(payment_id)["state"]) == ("succeeded", False, "refunded")
    assert (shop.moved()[:4], shop.balance("seller:1")) == ([5000, -5000, 5000, -5000], 0)
    assert (shop.balance(shop.account.clearing_account), shop.world.open_cases()) == (0, [])
    assert shop.world.audit().violations == []


@pytest.mark.parametrize("announce", ["same_reference", "new_reference"])
def test_a_refund_that_a_person_marks_as_made_again_is_booked_once(shop, announce):
    payment_id, reference = failed_refund(shop)
    shop.provider.repair_refund(reference, announce)

    assert resolve(shop, "refund_failed", "mark_succeeded").exit_code == 0
    shop.hear_webhooks()

    assert ([each["status"] for each in shop.refunds(payment_id)], shop.world.open_cases()) == (["succeeded"], [])
    shop.assert_books_agree()


def test_a_released_refund_can_be_made_anew_and_is_still_booked_if_the_provider_repairs_it(shop):
    payment_id, reference = failed_refund(shop)
    assert resolve(shop, "refund_failed", "dismiss").exit_code == 2

    assert resolve(shop, "refund_failed", "release").exit_code == 0
    assert (shop.payment(payment_id)["amount_refundable"], shop.balance("seller:1")) == (5000, 4000)
    shop.refund(payment_id)
    shop.provider.repair_refund(reference)
    shop.hear_webhooks()

    assert sorted(shop.world.open_cases()) == ["money_in_suspense", "unexpected_refund"]
    assert (shop.balance("suspense"), shop.balance("seller:1")) == (-5000, 0)
    shop.assert_books_agree()


def test_money_that_came_back_to_a_closed_account_is_not_reserved(shop):
    payment_id = paid(shop)
    shop.provider.reverse_refund(shop.refund(payment_id)["provider_reference"])

    shop.hear_webhooks()

    assert (shop.refunds(payment_id)[0]["reserved"], shop.payment(payment_id)["amount_refundable"]) == (False, 5000)


def test_a_second_payments_failure_is_no_try_of_the_first(shop):
    payment_id = paid(shop)
    shop.provider.fail_capture(shop.provider.pay_again(payment_id))
    shop.provider.fail_capture(payment_id)
    shop.provider.recapture(payment_id)

    shop.hear_webhooks()

    assert (shop.payment(payment_id)["state"], shop.world.open_cases()) == ("captured", [])
    shop.assert_books_agree()


def test_a_final_failure_of_the_second_try_is_no_repeat_of_the_first(shop):
    payment_id = failed_capture(shop)
    shop.provider.recapture(payment_id)
    shop.provider.fail_capture(payment_id, "The capture has expired.")

    shop.hear_webhooks()

    assert shop.payment(payment_id)["state"] == "failed"
    shop.assert_books_agree()


@pytest.mark.parametrize("origin", ["api", "provider"])
def test_a_refund_made_again_under_a_new_name_is_the_same_refund_and_can_fail_again(shop, origin):
    payment_id = paid(shop)
    if origin == "api":
        first = shop.refund(payment_id, amount=2000)["provider_reference"]
    else:
        first = shop.provider.dashboard_refund(payment_id, 2000)
    shop.provider.fail_refund(first)

    shop.provider.fail_refund(shop.provider.repair_refund(first, "new_reference"))
    shop.hear_webhooks()

    assert [(each["status"], each["reserved"]) for each in shop.refunds(payment_id)] == [("failed", True)]
    shop.assert_books_agree()


@pytest.mark.parametrize("failure_comes_by", ["webhook", "report"])
def test_a_second_try_under_a_new_name_waits_for_the_failure_of_the_first(shop, failure_comes_by):
    payment_id = paid(shop)
    first = shop.refund(payment_id, amount=2000)["provider_reference"]
    shop.hear_webhooks()
    shop.provider.fail_refund(first)
    second = shop.provider.repair_refund(first, "new_reference")
    failed, made = shop.provider.held_webhooks()

    shop.deliver(made)
    shop.world.work()
    if failure_comes_by == "webhook":
        shop.deliver(failed)
    else:
        import_report(shop)
    shop.world.settle()

    assert [(each["status"], each["provider_reference"]) for each in shop.refunds(payment_id)] == [
        ("succeeded", second)
    ]
    assert (shop.payment(payment_id)["amount_refunded"], shop.world.open_cases()) == (2000, [])


def test_a_second_refund_with_our_tag_and_no_failure_before_it_can_be_accepted_from_the_report(shop, tmp_path):
    payment_id = paid(shop)
    first = shop.refund(payment_id, amount=2000)["provider_reference"]
    shop.hear_webhooks()
    shop.provider.fail_refund(first)
    shop.provider.repair_refund(first, "new_reference")
    shop.deliver(shop.provider.held_webhooks()[-1])
    shop.provider.payout()
    lines = [line for line in shop.provider.report().splitlines(keepends=True) if "RefundFailed" not in line]
    (path := tmp_path / "report.csv").write_text("".join(line for line in lines if "MerchantPayout" not in line))
    shop.world.cli("settlements", "import", str(path), "--provider", shop.account.id)

    assert resolve(shop, "missing_in_ledger", "accept").exit_code == 0

    shop.world.settle()
    assert (shop.payment(payment_id)["amount_refunded"], shop.world.count("inbox", "result IS NULL")) == (4000, 0)


def test_a_second_payments_refund_that_may_be_made_again_has_a_case_that_says_so(shop):
    refund = shop.provider.dashboard_refund(shop.provider.pay_again(paid(shop)), 5000)
    shop.provider.fail_refund(refund)
    shop.hear_webhooks()
    assert "do not refund again" in open_case(shop, "refund_failed")["summary"]

    shop.provider.repair_refund(refund)
    shop.hear_webhooks()

    assert shop.world.open_cases() == []
    shop.assert_books_agree()


def test_a_refund_that_is_made_while_the_capture_is_retried_waits_for_it(shop):
    payment_id, reference = failed_refund(shop)
    shop.provider.fail_capture(payment_id)
    shop.hear_webhooks()
    resolve(shop, "refund_failed", "release")
    assert shop.payment(payment_id)["state"] == "processing"

    shop.provider.repair_refund(reference)
    shop.provider.recapture(payment_id)
    hear(shop, shop.provider.held_webhooks())

    assert (shop.payment(payment_id)["state"], shop.balance("seller:1")) == ("refunded", 0)
    shop.assert_books_agree()
