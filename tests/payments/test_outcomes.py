"""The outcome table: what each answer, or lack of one, does to a charge, a capture, a cancel and a refund."""

import pytest

from app.providers.contract import Refused
from app.providers.facts import failure
from app.providers.stripe import StripeAdapter

DAY = 86400
# The payment's state and the provider's record, before each action has taken effect and after.
BEFORE = {"confirm": "unknown", "capture": "authorised", "cancel": "authorised", "refund": "captured"}
AFTER = {
    "confirm": ("captured", [1999]),
    "capture": ("captured", [1999]),
    "cancel": ("cancelled", []),
    "refund": ("partially_refunded", [1999, -500]),
}
MOVE_MONEY = ["confirm", "capture", "refund"]


def assert_done_once(shop, payment_id, action):
    payment = shop.payment(payment_id)
    assert (payment["state"], shop.moved()) == AFTER[action]
    assert payment["last_operation"]["status"] == "succeeded"
    assert len(shop.timeline(payment_id, "journal")) == len(shop.moved())
    assert shop.world.open_cases() == []
    shop.assert_books_agree()


def assert_in_doubt(shop, payment_id, action):
    payment = shop.payment(payment_id)
    assert (payment["state"], payment["failure"]) == (BEFORE[action], None)
    assert payment["last_operation"]["status"] == "pending"
    if action == "confirm":
        assert payment["status"] == "pending"
    if action == "refund":
        assert payment["amount_refundable"] == 1499


def lose_the_reply(shop, action, then):
    """The first send takes effect unheard. Later sends meet the fault `then`, and look-ups are down."""
    payment_id = shop.queue(action)
    shop.provider.inject(action, "lost_reply")
    shop.provider.inject(action, then, times=None)
    shop.provider.inject("lookup", "503", times=None)
    shop.world.settle(rounds=2)
    return payment_id


@pytest.mark.parametrize(
    ("action", "fault"),
    [
        *[(action, fault) for action in AFTER for fault in ("429", "lost_request", "lost_reply")],
        ("confirm", "503"),
        ("confirm", "garbage"),
        ("refund", "garbage"),
    ],
)
def test_a_passing_fault_ends_in_one_effect_under_one_key(shop, action, fault):
    payment_id = shop.queue(action)
    shop.provider.inject(action, fault)

    shop.world.settle()

    assert_done_once(shop, payment_id, action)
    assert len({(call.idempotency_key, call.body) for call in shop.calls(action)}) == 1
    assert ("unknown" in shop.states(payment_id)) == (action == "confirm" and fault != "429")


@pytest.mark.parametrize("fault", ["lost_reply", "500_before", "500_after"])
def test_a_lost_create_is_made_again_and_only_one_intent_is_confirmed(shop, fault):
    payment_id = shop.start_payment()
    shop.provider.inject("create", fault)

    shop.world.settle()
    shop.hear_webhooks()

    assert_done_once(shop, payment_id, "confirm")
    assert shop.states(payment_id) == ["created", "submitted", "captured"]


def test_a_client_that_retries_after_a_lost_reply_is_charged_once(shop):
    body = {"amount": 1999, "currency": "USD", "payment_method": "pm_sandbox_lostReply"}
    first = shop.post("/v1/payments", body, key="order-1")
    shop.world.settle()

    assert shop.post("/v1/payments", body, key="order-1").data == first.data
    shop.world.settle()

    assert_done_once(shop, first.json["id"], "confirm")


@pytest.mark.parametrize("action", MOVE_MONEY)
def test_a_restarted_worker_sends_the_same_key_and_bytes(shop, monkeypatch, action):
    payment_id = shop.queue(action)
    shop.provider.inject(action, "lost_request", times=None)
    shop.world.work()
    shop.provider.clear_faults()

    shop.world.configure()
    monkeypatch.setattr(StripeAdapter, "build_request", lambda *_: {"path": "/v1/of_a_new_release"})
    shop.world.settle()

    assert len(shop.calls(action)) > 1
    assert len({(call.idempotency_key, call.path, call.body) for call in shop.calls(action)}) == 1
    assert_done_once(shop, payment_id, action)


@pytest.mark.parametrize(("fault", "moved"), [("502_before", []), ("502_after", [1999])])
def test_an_html_502_is_unknown_whatever_is_behind_it(shop, fault, moved):
    payment_id = shop.start_payment()
    shop.provider.inject("confirm", fault, times=None)
    shop.provider.inject("lookup", "503", times=None)
    shop.world.work()
    assert_in_doubt(shop, payment_id, "confirm")
    assert shop.moved() == moved

    shop.provider.clear_faults()
    shop.world.settle()

    assert_done_once(shop, payment_id, "confirm")


def test_a_401_opens_a_case_that_closes_when_a_call_goes_through(shop):
    payment_id = shop.start_payment()
    shop.provider.inject("confirm", "401", times=None)
    shop.world.work()
    assert shop.payment(payment_id)["state"] == "submitted"
    assert shop.world.open_cases() == ["credentials_refused"]

    shop.provider.clear_faults()
    shop.world.settle()

    assert_done_once(shop, payment_id, "confirm")


@pytest.mark.parametrize(
    ("action", "then"), [*[(action, "429") for action in AFTER], ("confirm", "401"), ("refund", "401")]
)
def test_a_turned_away_retry_says_nothing_of_the_attempt_before(shop, action, then):
    payment_id = lose_the_reply(shop, action, then)
    assert len(shop.calls(action)) > 1
    assert_in_doubt(shop, payment_id, action)

    shop.provider.clear_faults()
    shop.provider.inject("lookup", "503", times=None)
    shop.world.settle()

    assert_done_once(shop, payment_id, action)


@pytest.mark.parametrize("action", MOVE_MONEY)
def test_a_validation_error_says_nothing_of_the_attempt_before(shop, monkeypatch, action):
    payment_id = lose_the_reply(shop, action, "429")
    monkeypatch.setattr(StripeAdapter, "send", lambda *_: Refused(failure("parameter_unknown", "No.")))
    shop.world.settle(rounds=2)
    assert "parameter_unknown" in str(shop.timeline(payment_id, "attempt"))
    assert_in_doubt(shop, payment_id, action)

    shop.provider.clear_faults()
    shop.world.settle()

    assert_done_once(shop, payment_id, action)


@pytest.mark.parametrize("action", ["capture", "cancel", "refund"])
def test_a_first_refusal_fails_the_operation_and_leaves_the_payment(shop, monkeypatch, action):
    payment_id = shop.queue(action)
    monkeypatch.setattr(StripeAdapter, "send", lambda *_: Refused(failure("parameter_unknown", "No.")))

    shop.world.settle()

    payment = shop.payment(payment_id)
    assert (payment["state"], payment["last_operation"]["status"]) == (BEFORE[action], "failed")
    assert payment["last_operation"]["failure"]["code"] == "parameter_unknown"
    assert payment["amount_refundable"] == payment["amount_captured"]


def test_a_first_validation_error_fails_the_payment(shop):
    payment = shop.pay(payment_method="pm_no_such_token")

    assert payment["status"] == "failed"
    assert [call.action for call in shop.calls()] == ["create"]


def test_a_refusal_stored_under_the_key_is_the_answer_to_the_lost_attempt(shop):
    payment_id = shop.queue("refund")
    shop.provider.dashboard_refund(shop.payment(payment_id)["provider_reference"], 1999)
    shop.provider.inject("refund", "lost_reply")

    shop.world.settle()

    [refund] = shop.refunds(payment_id)
    assert (refund["status"], shop.world.open_cases()) == ("failed", [])
    assert refund["failure"]["code"] == "charge_already_refunded"


def test_a_decline_reads_pending_for_as_long_as_the_intent_could_be_paid(shop):
    shop.provider.inject("confirm", "lost_reply")
    shop.provider.inject("cancel", "503", times=None)
    payment = shop.pay(payment_method="pm_card_chargeDeclinedInsufficientFunds")
    assert (payment["status"], payment["failure"]) == ("pending", None)

    shop.provider.clear_faults()
    shop.world.settle()

    after = shop.payment(payment["id"])
    assert (after["status"], after["failure"]["decline_code"]) == ("failed", "insufficient_funds")
    assert len(shop.calls("confirm")) == 1


@pytest.mark.parametrize("action", AFTER)
@pytest.mark.parametrize("settled_by", ["look_up", "webhook"])
def test_a_stored_500_with_an_effect_behind_it_is_settled(shop, action, settled_by):
    payment_id = shop.queue(action)
    shop.provider.inject(action, "500_after")
    if settled_by == "webhook":
        shop.provider.inject("lookup", "503", times=None)
        shop.world.work()
        shop.hear_webhooks()

    shop.world.settle()

    assert_done_once(shop, payment_id, action)


@pytest.mark.parametrize(
    ("action", "state", "operation", "cases"),
    [
        ("confirm", "failed", "failed", []),
        ("cancel", "cancelled", "succeeded", []),
        ("capture", "authorised", "pending", ["unknown_outcome"]),
        ("refund", "captured", "pending", ["unknown_outcome"]),
    ],
)
def test_a_stored_500_with_nothing_behind_it_ends_in_proof_or_a_case(shop, action, state, operation, cases):
    payment_id = shop.queue(action)
    shop.provider.inject(action, "500_before")

    shop.world.settle()

    payment = shop.payment(payment_id)
    assert (payment["state"], payment["last_operation"]["status"]) == (state, operation)
    assert shop.world.open_cases() == cases
    assert (shop.provider.intent(payment["provider_reference"])["status"] == "canceled") == (not cases)
    assert len({call.idempotency_key for call in shop.calls(action)}) == (2 if action == "cancel" else 1)
    shop.assert_books_agree()


@pytest.mark.parametrize(
    ("action", "look_ups"), [("confirm", "down"), ("capture", "down"), ("cancel", "down"), ("refund", "up")]
)
def test_a_forgotten_key_moves_nothing_twice(shop, action, look_ups):
    payment_id = shop.queue(action)
    shop.provider.inject(action, "lost_reply")
    shop.world.once("after_call", action, shop.provider.forget_keys)
    if look_ups == "down":
        shop.provider.inject("lookup", "503", times=None)

    shop.world.settle()

    assert_done_once(shop, payment_id, action)


@pytest.mark.parametrize("action", MOVE_MONEY)
def test_nothing_is_resent_past_the_keys_window(shop, action):
    payment_id = lose_the_reply(shop, action, "429")
    sent = shop.calls(action)
    shop.provider.clear_faults()
    shop.provider.inject("lookup", "503", times=None)
    shop.provider.advance(DAY)
    shop.world.age(DAY)

    shop.world.sweep()
    shop.world.settle(rounds=2)
    assert shop.calls(action) == sent
    assert_in_doubt(shop, payment_id, action)
    assert shop.world.open_cases() == ["unknown_outcome"]

    shop.provider.clear_faults()
    shop.world.settle()
    assert_done_once(shop, payment_id, action)


def test_a_refund_that_is_not_found_stays_reserved(shop):
    payment_id = shop.queue("refund")
    shop.provider.inject("refund", "lost_request", times=None)
    shop.world.work()
    shop.provider.clear_faults()
    shop.world.age(DAY)

    shop.world.settle()

    assert_in_doubt(shop, payment_id, "refund")
    assert (shop.moved(), shop.world.open_cases()) == ([1999], ["unknown_outcome"])


@pytest.mark.parametrize(("action", "state"), [("confirm", "expired"), ("refund", "captured")])
def test_what_could_not_be_sent_for_a_day_is_given_up(shop, action, state):
    payment_id = shop.queue(action)
    shop.provider.inject(action, "429", times=None)
    shop.world.work()
    shop.provider.clear_faults()
    shop.world.age(DAY)

    shop.world.settle()

    payment = shop.payment(payment_id)
    assert (payment["state"], payment["last_operation"]["failure"]["code"]) == (state, "not_sent")
    shop.assert_books_agree()


@pytest.mark.parametrize(
    ("action", "fields"),
    [
        ("confirm", {"amount": 1000, "amount_received": 1000}),
        ("confirm", {"amount_received": 1000}),
        ("confirm", {"currency": "eur"}),
        ("confirm", {"currency": "zzz"}),
        ("capture", {"amount_received": 1000}),
        ("refund", {"amount": 499}),
        ("refund", {"currency": "eur"}),
        *[(action, {"status": "under_consideration"}) for action in AFTER],
    ],
    ids=str,
)
def test_an_unexpected_answer_opens_a_case_and_moves_nothing(shop, action, fields):
    payment_id = shop.queue(action)
    journals = shop.timeline(payment_id, "journal")
    shop.provider.tamper(action, **fields)

    shop.world.settle()
    assert_in_doubt(shop, payment_id, action)
    assert shop.timeline(payment_id, "journal") == journals
    assert shop.world.open_cases() == ["unexpected_answer"]

    shop.world.ask_again()
    assert_done_once(shop, payment_id, action)


def test_no_transaction_is_open_during_a_provider_call(shop):
    seen = []

    def look(call):
        others = "datname = current_database() AND usename = user AND pid <> pg_backend_pid()"
        committed = shop.world.count("attempts", "outcome IS NULL")
        seen.append(
            (
                call.action,
                shop.world.count("pg_stat_activity", f"{others} AND xact_start IS NOT NULL"),
                committed,
            )
        )

    shop.world.simulator.before_call = look
    shop.provider.inject("refund", "lost_reply")
    for action in AFTER:
        shop.queue(action)
        shop.world.settle()

    assert set(seen) == {(action, 0, 1) for action in ("create", "lookup", *AFTER)}
