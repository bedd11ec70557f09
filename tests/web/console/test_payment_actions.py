"""Refunding, capturing and cancelling."""

import pytest

from app.errors import Invalid
from app.web.console.formats import typed_amount
from tests.web.console.browsing import LONG, logged_in, words_of
from tests.world import RETURN_URL, in_parallel

REFUND = {"step": "confirm", "amount": "5.00", "reason": "It came broken.", "refunds_seen": "0"}


@pytest.fixture
def sam(world):
    return logged_in(world, "sam", "support")


def test_a_refund_is_reviewed_made_once_by_a_double_click_and_on_record(screen, world, shop):
    payment = shop.pay(amount=123456789, reference=LONG)
    screen.open(f"/payments/{payment['id']}")
    screen.click("Refund", "link")
    screen.fill("Amount", "2,000,000.00")
    screen.fill("Reason", f"It came broken.\n{LONG}")
    assert "at most 1,234,567.89 USD" in screen.click("Review")
    screen.fill("Amount", "1.000,5")

    review = screen.click("Review")
    assert "1,000.50 USD goes back to Visa ending in 4242" in review
    assert "1,233,567.39 USD can still be refunded" in review
    assert shop.refunds(payment["id"]) == []
    screen.click("Change it")
    screen.click("Review")
    done = screen.click_twice("Confirm the refund")
    assert done.startswith("Asked for a refund of 1,000.50 USD. Payments")
    assert "A refund of 1,000.50 USD is under way." in done

    world.work()
    story = screen.open(f"/payments/{payment['id']}")
    assert shop.moved() == [123456789, -100050]
    assert "Refund requested for 1,000.50 USD by ada" in story
    assert f"requested for 1,234,567.89 USD by API key ...{shop.api_key[-4:]}" in story
    assert "ada · It came broken." in story
    assert shop.payment(payment["id"])["last_operation"]["kind"] == "refund"
    shop.assert_books_agree()


def test_a_hold_is_captured_in_part_and_then_reads_as_what_was_taken(screen, world, shop):
    path = f"/payments/{shop.pay(amount=10000, capture='manual')['id']}"
    assert "Capture Cancel" in screen.open(path)
    screen.click("Capture", "link")
    screen.fill("Amount", "30")
    screen.fill("Reason", "One item of three.")
    assert "The other 70.00 USD of the hold is released" in screen.click("Review")
    assert "Capture Cancel" not in screen.click_twice("Confirm the capture")

    world.work()

    assert "30.00 USD Captured Of 100.00 USD" in screen.open(path)
    assert shop.moved() == [3000]


def test_a_hold_is_cancelled(screen, world, shop):
    payment_id = shop.pay(capture="manual")["id"]
    screen.open(f"/payments/{payment_id}")
    screen.click("Cancel", "link")
    screen.fill("Reason", "Out of stock.")
    assert "The hold of 19.99 USD is released" in screen.click("Review")
    screen.click_twice("Confirm the cancellation")

    world.work()

    assert "19.99 USD Cancelled" in screen.open(f"/payments/{payment_id}")
    assert [call.action for call in shop.calls("cancel", "capture")] == ["cancel"]
    assert shop.payment(payment_id)["last_operation"] == {"kind": "cancel", "status": "succeeded", "failure": None}


def test_whoever_refunds_second_is_told_and_keeps_their_reason(screen, world, shop, sam):
    payment_id = shop.pay()["id"]
    screen.open(f"/payments/{payment_id}/refund")
    screen.fill("Amount", "5")
    screen.fill("Reason", "She rang twice.")
    screen.click("Review")
    sam.post(f"/payments/{payment_id}/refund", **REFUND)

    assert "a refund of 5.00 USD came from sam" in screen.click("Confirm the refund")
    assert screen.page.get_by_label("Reason").input_value() == "She rang twice."
    assert len(shop.refunds(payment_id)) == 1

    screen.click("Review")
    screen.click("Confirm the refund")
    assert len(shop.refunds(payment_id)) == 2


def test_going_back_to_the_review_of_a_refund_says_that_it_was_asked_for(world, shop, sam):
    path = f"/payments/{shop.pay()['id']}/refund"
    sam.post(path, **REFUND)

    again = words_of(sam.post(path, **REFUND | {"step": "review"}))

    assert "You have already asked for a refund of 5.00 USD" in again
    assert "Yours was not made" not in again


def test_a_get_with_a_body_refunds_nothing(shop, sam):
    payment_id = shop.pay()["id"]

    assert sam.client.get(f"/console/payments/{payment_id}/refund", data=REFUND).status_code == 200
    assert shop.refunds(payment_id) == []


def test_revenue_can_pay_for_a_payment_that_was_split_at_its_capture(world, shop, sam):
    payment_id = shop.pay(capture="manual")["id"]
    shop.ok(f"/v1/payments/{payment_id}/capture", {"splits": [{"account": "seller:7"}]})
    world.work()

    assert "Pay it from revenue" in sam.get(f"/payments/{payment_id}/refund").text


def test_a_review_warns_that_an_open_dispute_can_stop_the_refund(shop, sam):
    payment = shop.pay()
    shop.provider.open_dispute(payment["provider_reference"], 300)
    shop.hear_webhooks()

    review = sam.post(f"/payments/{payment['id']}/refund", **REFUND | {"step": "review"})

    assert "has an open dispute, so the provider may refuse" in words_of(review)


@pytest.mark.parametrize(("kind", "told"), [("stripe", "is asked to cancel it"), ("adyen", "cannot cancel")])
def test_a_review_says_whether_the_provider_can_cancel_a_challenge(world, sam, kind, told):
    payment = world.add_shop(kind=kind).pay(payment_method="pm_card_authenticationRequired", return_url=RETURN_URL)

    assert told in words_of(sam.post(f"/payments/{payment['id']}/cancel", step="review", reason="She left."))


def test_a_review_says_that_a_long_pause_fails_the_refund(world, shop, sam):
    payment_id = shop.pay()["id"]
    world.cli("providers", "pause", shop.account.id)
    review = sam.post(f"/payments/{payment_id}/refund", **REFUND | {"step": "review"})
    sam.post(f"/payments/{payment_id}/refund", **REFUND)

    world.age(24 * 3600)
    world.cli("providers", "resume", shop.account.id)
    world.settle()

    assert [refund["status"] for refund in shop.refunds(payment_id)] == ["failed"]
    assert "it may fail unsent" in words_of(review)


@pytest.mark.parametrize(("people", "statuses"), [(1, [303] * 4), (4, [303, 409, 409, 409])])
def test_forms_sent_at_once_refund_once(world, shop, people, statuses):
    payment_id = shop.pay()["id"]
    visitors = [logged_in(world, f"sam{number}", "support") for number in range(people)]

    def send(number):
        return visitors[number % people].post(f"/payments/{payment_id}/refund", form_key="one", **REFUND).status_code

    assert sorted(in_parallel(4, send)) == statuses
    world.work()
    assert shop.moved() == [1999, -500]
    assert world.count("operator_actions", "action = 'refund'") == 1


def test_a_refund_cannot_overdraw_a_wallet_and_revenue_can_pay_instead(world, shop, sam):
    path = f"/payments/{shop.pay(splits=[{'account': 'seller:7'}])['id']}/refund"
    shop.ok("/v1/transfers", {"from": "seller:7", "to": "bank", "amount": 1900, "currency": "USD"})

    for step in ("review", "confirm"):
        refused = sam.post(path, **REFUND | {"step": step})
        assert (refused.status_code, "seller:7 is 4.01 USD short" in words_of(refused)) == (422, True)
    assert sam.post(path, **REFUND, from_revenue="on").status_code == 303

    world.work()
    assert (shop.balance("seller:7"), shop.balance("revenue")) == (99, -500)


@pytest.mark.parametrize(
    ("action", "change", "cause"),
    [
        ("refund", {"reason": " "}, "A reason is needed"),
        ("refund", {"reason": "Card 4242 4242 4242 4242"}, "no card number"),
        ("refund", {"amount": ""}, "Write the amount in USD"),
        ("refund", {"amount": "0"}, "above zero"),
        ("refund", {"refunds_seen": ""}, "out of date"),
        ("capture", {}, "captured cannot be captured"),
        ("cancel", {}, "captured cannot be cancelled"),
    ],
)
def test_a_refused_form_names_its_cause_and_changes_nothing(world, shop, sam, action, change, cause):
    payment = shop.pay()

    assert cause in words_of(sam.post(f"/payments/{payment['id']}/{action}", **REFUND | change))
    assert shop.payment(payment["id"]) == payment
    assert world.count("operator_actions", "subject LIKE 'pay%'") == 0


@pytest.mark.parametrize(
    ("currency", "minor", "spellings"),
    [
        ("USD", 123450, ["1234.5", "1234,50", "1,234.50", "1.234,50", " 1 234,50 usd"]),
        ("USD", 50, [".5", "0,50"]),
        ("JPY", 1250, ["1250", "1,250", "1.250"]),
        ("KWD", 1250, ["1.250", "1,25"]),
    ],
)
def test_an_amount_is_read_as_people_type_it(currency, minor, spellings):
    assert {typed_amount(each, currency) for each in spellings} == {minor}


@pytest.mark.parametrize("typed", ["1,250", "1.250", "1.000", "-5", "5.", "1e3", "1.2.3", "12,34.50", "٥", "5 EUR"])  # noqa: RUF001
def test_an_amount_is_never_guessed(typed):
    with pytest.raises(Invalid):
        typed_amount(typed, "USD")


@pytest.mark.parametrize("typed", ["12 50", "12 USD 50", "12usd50"])
def test_a_gap_before_the_cents_does_not_make_a_hundred_times_the_amount(typed):
    with pytest.raises(Invalid):
        typed_amount(typed, "USD")
