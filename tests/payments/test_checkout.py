"""Holds, cancellation, 3-D Secure, delayed methods, saved cards and currencies."""

from contextlib import nullcontext
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest

from app.payments.rules.inputs import Move
from app.payments.states import State

CHALLENGED = {"payment_method": "pm_card_authenticationRequired"}


@pytest.mark.parametrize(
    ("currency", "amount", "received"),
    [
        ("JPY", 1000, 1000),
        ("USD", 1000, 1000),
        ("KWD", 1230, 1230),
        ("ISK", 1000, 100000),
        ("MGA", 500000, 5000),
    ],
)
def test_the_provider_receives_amounts_in_its_own_units(shop, currency, amount, received):
    payment = shop.pay(amount=2 * amount, currency=currency, capture="manual")
    shop.ok(f"/v1/payments/{payment['id']}/capture", {"amount": amount})
    shop.world.work()
    assert shop.balance("revenue", currency) == amount
    shop.refund(payment["id"])

    assert shop.provider.intent(payment["provider_reference"])["amount"] == 2 * received
    assert shop.moved() == [received, -received]
    assert shop.payment(payment["id"])["amount_refunded"] == amount


def test_an_amount_that_the_provider_cannot_represent_is_refused_at_intake(shop):
    held, paid = (shop.pay(amount=5000, currency="KWD", capture=how)["id"] for how in ("manual", "automatic"))
    card = {"payment_method": "pm_card_visa"}
    operations = shop.world.count("operations")

    for path, body, code in [
        ("", {"amount": 1234, "currency": "KWD", **card}, "unsupported_amount"),
        ("", {"amount": 500050, "currency": "MGA", **card}, "unsupported_amount"),
        ("", {"amount": 5000, "currency": "UGX", **card}, "unsupported_currency"),
        (f"/{held}/capture", {"amount": 1234}, "unsupported_amount"),
        (f"/{paid}/refunds", {"amount": 1234}, "unsupported_amount"),
    ]:
        response = shop.post(f"/v1/payments{path}", body)
        assert (response.status_code, response.json["code"]) == (422, code)

    assert shop.world.count("operations") == operations


def test_a_hold_is_captured_once_and_for_no_more_than_was_authorised(shop):
    path = f"/v1/payments/{shop.pay(capture='manual')['id']}"
    assert shop.post(f"{path}/refunds").json["code"] == "invalid_state"
    assert shop.post(f"{path}/capture", {"amount": 2000}).json["code"] == "amount_exceeds_authorised"

    shop.ok(f"{path}/capture")
    assert shop.post(f"{path}/capture").json["code"] == "operation_in_progress"
    assert shop.post(f"{path}/cancel").json["code"] == "operation_in_progress"
    shop.world.work()

    assert shop.post(f"{path}/capture").json["code"] == "invalid_state"
    assert shop.moved() == [1999]
    shop.assert_books_agree()


def test_capturing_a_lapsed_hold_expires_the_payment(shop):
    payment_id = shop.queue("capture")
    shop.provider.lapse_hold(shop.payment(payment_id)["provider_reference"])

    shop.world.work()

    payment = shop.payment(payment_id)
    assert (payment["status"], payment["last_operation"]["status"], shop.moved()) == ("expired", "failed", [])


@pytest.mark.parametrize("fields", [CHALLENGED, {"capture": "manual"}], ids=["challenge", "hold"])
def test_a_cancel_takes_effect_once_the_provider_confirms_it(shop, fields):
    payment = shop.pay(**fields)

    assert shop.ok(f"/v1/payments/{payment['id']}/cancel")["status"] == payment["status"]
    shop.world.work()

    assert shop.payment(payment["id"])["status"] == "cancelled"
    assert shop.provider.intent(payment["provider_reference"])["status"] == "canceled"


def test_a_payment_in_any_other_state_cannot_be_cancelled(shop):
    payment_ids = [shop.pay()["id"] for _ in range(3)]
    shop.refund(payment_ids[1], amount=1)
    shop.refund(payment_ids[2])
    for state in ("unknown", "processing", "failed", "cancelled", "expired"):
        payment_ids.append(shop.start_payment())
        for step in dict.fromkeys(["submitted", state]):
            shop.world.apply(payment_ids[-1], Move(State(step)))

    assert len({shop.payment(payment_id)["state"] for payment_id in payment_ids}) == len(State) - 4
    for payment_id in payment_ids:
        response = shop.post(f"/v1/payments/{payment_id}/cancel")
        assert (response.status_code, response.json["code"]) == (409, "invalid_state")


def test_a_cancel_that_comes_after_the_shopper_paid_fails(shop):
    payment = shop.pay(**CHALLENGED)
    shop.ok(f"/v1/payments/{payment['id']}/cancel")
    shop.provider.authenticate(payment["provider_reference"])

    shop.world.work()

    after = shop.payment(payment["id"])
    assert (after["status"], after["last_operation"]["status"]) == ("captured", "failed")
    shop.assert_books_agree()


@pytest.mark.parametrize(
    ("capture", "succeed", "status"),
    [("automatic", True, "captured"), ("manual", True, "authorised"), ("automatic", False, "failed")],
)
def test_waiting_after_a_refresh_ends_with_the_result_of_the_challenge(shop, monkeypatch, capture, succeed, status):
    world = shop.world
    payment = shop.pay(capture=capture, **CHALLENGED)
    assert (payment["next_action"]["type"], payment["last_operation"]["status"]) == ("sdk", "requires_action")
    shop.provider.authenticate(payment["provider_reference"], succeed=succeed)
    shop.ok(f"/v1/payments/{payment['id']}/refresh")

    # The workers make one pass in each pause, so the waiter sees every state on the way.
    def pause(_seconds):
        for row_id in world.relay():
            world.runner.run(row_id)

    monkeypatch.setattr("app.web.shares.Waiters.seat", lambda *_: nullcontext(SimpleNamespace(wait=pause)))
    after = shop.get(f"/v1/payments/{payment['id']}", wait=10).json

    assert (after["status"], after["next_action"]) == (status, None)
    shop.assert_books_agree()


def test_a_failed_challenge_is_not_offered_again_while_its_intent_is_being_cancelled(shop):
    payment = shop.pay(**CHALLENGED)
    shop.provider.inject("cancel", "429", times=None)
    shop.provider.authenticate(payment["provider_reference"], succeed=False)

    shop.hear_webhooks()

    after = shop.payment(payment["id"])
    assert (after["next_action"], after["last_operation"]["status"]) == (None, "pending")


def test_refreshing_before_the_shopper_has_answered_asks_once_and_changes_nothing(shop):
    payment = shop.pay(**CHALLENGED)
    for _ in range(3):
        shop.ok(f"/v1/payments/{payment['id']}/refresh")

    shop.world.work()

    after = shop.payment(payment["id"])
    assert (after["status"], after["next_action"]) == ("requires_action", payment["next_action"])
    assert (after["last_operation"]["status"], len(shop.calls("lookup"))) == ("succeeded", 1)


@pytest.mark.parametrize(("succeed", "status"), [(True, "captured"), (False, "failed")])
@pytest.mark.parametrize("news", ["webhook", "sweep"])
def test_processing_reads_pending_until_the_provider_decides(shop, succeed, status, news):
    payment = shop.pay(payment_method="pm_sandbox_processing")
    assert (payment["state"], payment["status"]) == ("processing", "pending")
    shop.provider.finish_processing(payment["provider_reference"], succeed=succeed)

    shop.hear_webhooks() if news == "webhook" else shop.world.ask_again()

    assert (shop.payment(payment["id"])["status"], len(shop.calls("confirm"))) == (status, 1)
    shop.assert_books_agree()


def test_a_saved_card_is_charged_off_session(shop):
    first = shop.pay(customer="cus_1", save_payment_method=True)

    second = shop.pay(customer="cus_1", payment_method=first["saved_payment_method"], off_session=True)

    assert (second["status"], second["saved_payment_method"]) == ("captured", None)
    save, _, reuse, confirm = (parse_qs(call.body) for call in shop.calls())
    assert (save["setup_future_usage"], reuse["customer"]) == (["off_session"], ["cus_1"])
    assert confirm["off_session"] == ["true"]


def test_a_challenge_off_session_is_a_decline(shop):
    payment = shop.pay(off_session=True, **CHALLENGED)

    assert (payment["status"], payment["failure"]["code"]) == ("failed", "authentication_required")


@pytest.mark.parametrize(
    "unique", [{"unique_reference": "order-1"}, {"reference": "order-1", "unique_reference": True}]
)
def test_a_unique_reference_is_freed_by_failure_and_kept_by_payment(shop, unique):
    assert shop.pay(payment_method="pm_card_chargeDeclined", **unique)["status"] == "failed"
    paid = shop.pay(**unique)
    assert (paid["status"], paid["unique_reference"]) == ("captured", unique["unique_reference"])

    again = shop.post("/v1/payments", {"amount": 500, "currency": "USD", "payment_method": "pm_card_visa", **unique})

    assert (again.status_code, again.json["code"]) == (409, "duplicate_reference")
    assert shop.world.add_shop("Other").pay(**unique)["status"] == "captured"
