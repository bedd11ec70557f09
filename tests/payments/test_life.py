"""A payment's life when nothing goes wrong."""


def test_a_payment_is_captured_and_booked(shop):
    payment = shop.pay(amount=1999)

    assert (payment["status"], payment["amount_captured"]) == ("captured", 1999)
    assert payment["last_operation"] == {"kind": "charge", "status": "succeeded", "failure": None}
    assert shop.states(payment["id"]) == ["created", "submitted", "captured"]
    assert [call.action for call in shop.calls()] == ["create", "confirm"]
    assert shop.balance("revenue") == 1999
    shop.assert_books_agree()


def test_a_decline_is_failed_only_after_the_intent_is_cancelled(shop):
    payment = shop.pay(payment_method="pm_card_chargeDeclined")

    assert (payment["status"], payment["failure"]["code"]) == ("failed", "card_declined")
    assert shop.provider.intent(payment["provider_reference"])["status"] == "canceled"
    assert shop.provider.movements() == []
    shop.assert_books_agree()


def test_webhooks_after_the_replies_change_nothing(shop):
    payment = shop.pay()
    shop.refund(payment["id"], amount=500)
    before = shop.payment(payment["id"])

    shop.hear_webhooks()

    assert shop.payment(payment["id"]) == before
    assert len(shop.timeline(payment["id"], "journal")) == 2
    assert shop.world.open_cases() == []


def test_a_partial_refund_limits_the_next_one(shop):
    payment = shop.pay(amount=1999)

    assert shop.refund(payment["id"], amount=500)["status"] == "succeeded"

    assert shop.payment(payment["id"])["amount_refundable"] == 1499
    refused = shop.post(f"/v1/payments/{payment['id']}/refunds", {"amount": 1600})
    assert (refused.status_code, refused.json["code"]) == (422, "amount_exceeds_refundable")
    assert shop.refund(payment["id"])["amount"] == 1499
    assert shop.states(payment["id"])[-2:] == ["partially_refunded", "refunded"]
    shop.assert_books_agree()


def test_a_partial_capture_books_only_what_was_taken(shop):
    payment = shop.pay(amount=5000, capture="manual")
    assert payment["status"] == "authorised"
    assert payment["capture_before"] is not None

    shop.ok(f"/v1/payments/{payment['id']}/capture", {"amount": 3000})
    shop.world.work()

    assert shop.payment(payment["id"])["amount_captured"] == 3000
    assert shop.balance("revenue") == 3000
    shop.assert_books_agree()


def test_a_challenge_is_completed_by_refresh(shop):
    payment = shop.pay(payment_method="pm_card_authenticationRequired", return_url="https://shop.example/back")
    assert (payment["status"], payment["next_action"]["type"]) == ("requires_action", "redirect")

    shop.provider.authenticate(payment["provider_reference"])
    shop.ok(f"/v1/payments/{payment['id']}/refresh")
    shop.world.work()

    after = shop.payment(payment["id"])
    assert (after["status"], after["next_action"]) == ("captured", None)
    shop.assert_books_agree()


def test_a_dispute_withdraws_and_a_win_returns(shop):
    payment = shop.pay(amount=1999)
    dispute_id = shop.provider.open_dispute(payment["provider_reference"])
    shop.hear_webhooks()
    assert (shop.balance("disputes"), shop.payment(payment["id"])["amount_refundable"]) == (1999, 0)

    shop.provider.close_dispute(dispute_id, won=True)
    shop.hear_webhooks()

    assert (shop.balance("disputes"), shop.payment(payment["id"])["amount_refundable"]) == (0, 1999)
    assert [dispute["status"] for dispute in shop.get("/v1/disputes").json["data"]] == ["won"]
    shop.assert_books_agree()
