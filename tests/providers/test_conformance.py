"""What every adapter must do, through the API and against its side of the simulator."""

import socket

import pytest

from app.merchants.provider_accounts import Keyring
from app.providers import ADAPTERS
from app.providers.contract import Kind
from tests.world import HOSTED

# The payment's state and the provider's record, before each action has taken effect and after.
BEFORE = {
    "confirm": ("unknown", []),
    "capture": ("authorised", []),
    "cancel": ("authorised", []),
    "refund": ("captured", [1999]),
}
AFTER = {
    "confirm": ("captured", [1999]),
    "capture": ("captured", [1999]),
    "cancel": ("cancelled", []),
    "refund": ("partially_refunded", [1999, -500]),
}
MOVE_MONEY = ["confirm", "capture", "refund"]
PASSING_FAULTS = ["lost_request", "401", "429", "503", "502_before", "500_after", "lost_reply", "502_after", "garbage"]
# What each provider must receive for 12,300 ISO minor units, and the sums that it cannot represent.
RECEIVED = {
    "stripe": {"CLP": 12300, "ISK": 1230000, "IDR": 12300, "CVE": 12300, "JPY": 12300, "KWD": 12300},
    "adyen": {"CLP": 1230000, "ISK": 1230000, "IDR": 123, "CVE": 123, "JPY": 12300, "KWD": 12300},
    "paypal": {"HUF": 12300, "JPY": 12300},
}
TOO_FINE = {"stripe": ["KWD", "MGA"], "adyen": ["IDR", "CVE"], "paypal": ["HUF", "TWD"]}
# A wallet is saved and approved on the provider's page, and only the report books its disputes.
WALLETS = ["paypal"]


@pytest.fixture(params=ADAPTERS)
def shop(world, request):
    return world.add_shop(kind=request.param)


def finish(shop):
    shop.world.settle()
    shop.hear_webhooks()


def assert_ends(shop, payment_id, state, moved, cases=()):
    assert (shop.payment(payment_id)["state"], shop.moved()) == (state, moved)
    assert len(shop.timeline(payment_id, "journal")) == len(moved)
    assert shop.world.open_cases() == list(cases)
    assert shop.world.count("operations", "closed_at IS NULL") == 0
    shop.assert_books_agree()


def challenge(shop):
    """The payment's id, and a name for it that the simulator knows."""
    card = {"payment_method": "pm_card_authenticationRequired", "return_url": "https://shop.example/back"}
    payment = shop.pay(**HOSTED if shop.account.kind in WALLETS else card)
    assert (payment["state"], payment["next_action"]["type"]) == ("requires_action", "redirect")
    assert payment["next_action"]["url"].startswith(shop.world.simulator.url)
    return payment["id"], payment["provider_reference"] or payment["id"]


def answer(shop, name, succeed):
    """Returns what the shopper brings back. On a page, only a refusal that is final ends the payment."""
    if shop.account.kind not in WALLETS:
        return shop.provider.authenticate(name, succeed)
    shop.provider.pay_on_page(name, "pm_card_visa" if succeed else "pm_sandbox_captureDeclined")
    return None


def go_silent(shop, action, first):
    """The first send meets one fault, and nothing gets through after it."""
    payment_id = shop.queue(action)
    shop.provider.inject(action, first)
    shop.provider.inject(action, "503", times=None)
    shop.provider.inject("lookup", "503", times=None)
    shop.world.work()
    payment = shop.payment(payment_id)
    assert (payment["state"], payment["last_operation"]["status"]) == (BEFORE[action][0], "pending")
    return payment_id


def let_webhooks_be_read(shop):
    """PayPal's only prompt a read, so they tell nothing while look-ups fail."""
    if shop.account.kind == "paypal":
        shop.provider.clear_faults()


def import_report(shop, folder):
    shop.provider.payout()
    (path := folder / "report.csv").write_text(shop.provider.report())
    options = ("--provider", shop.account.id, "--date-order", "dmy", "--json")
    return shop.world.cli("settlements", "import", str(path), *options).json


def test_the_sandbox_accepts_its_own_key_and_no_other(world, shop):
    assert Keyring(world.settings).adapter(shop.account).check_credentials() is None
    shop.change_account(api_key="wrong")
    assert "credentials" in Keyring(world.settings).adapter(shop.account).check_credentials()


def test_a_payment_is_held_captured_in_part_and_refunded(shop):
    payment_id = shop.pay(capture="manual")["id"]
    finish(shop)
    assert_ends(shop, payment_id, "authorised", [])

    for route, body in [("capture", {"amount": 1500}), ("refunds", {"amount": 500}), ("refunds", {})]:
        shop.ok(f"/v1/payments/{payment_id}/{route}", body)
        finish(shop)

    assert_ends(shop, payment_id, "refunded", [1500, -500, -1000])
    assert shop.states(payment_id)[2:] == ["authorised", "captured", "partially_refunded", "refunded"]


def test_a_decline_fails_with_its_reason(shop):
    payment = shop.pay(payment_method="pm_card_chargeDeclined")
    finish(shop)

    assert payment["failure"]["code"] == "card_declined"
    assert_ends(shop, payment["id"], "failed", [])


@pytest.mark.parametrize(("succeed", "end"), [(True, ("captured", [1999])), (False, ("failed", []))])
class TestWaiting:
    @pytest.mark.parametrize("news", ["refresh", "webhook"])
    def test_a_challenge_ends_as_the_shopper_answers(self, shop, succeed, end, news):
        payment_id, name = challenge(shop)
        result = answer(shop, name, succeed)

        if news == "refresh":
            shop.ok(f"/v1/payments/{payment_id}/refresh", {"details": {"redirectResult": result}} if result else {})
            shop.world.work()
        else:
            shop.hear_webhooks()

        assert_ends(shop, payment_id, *end)

    def test_a_slow_method_ends_by_webhook(self, shop, succeed, end):
        payment = shop.pay(payment_method="pm_sandbox_processing")
        assert (payment["state"], payment["status"]) == ("processing", "pending")

        shop.provider.finish_processing(payment["provider_reference"], succeed)
        finish(shop)

        assert_ends(shop, payment["id"], *end)


def test_an_abandoned_challenge_expires_once_the_provider_has_closed_it(world, shop):
    payment_id, name = challenge(shop)

    world.age(world.settings.challenge_seconds + 1)
    world.sweep()
    finish(shop)
    # A provider that cannot cancel a challenge closes it in its own time.
    shop.provider.advance(12 * 3600)
    world.age(12 * 3600)
    world.sweep()
    finish(shop)

    closed = {"stripe": "canceled", "adyen": "expired", "paypal": "EXPIRED"}
    assert shop.provider.intent(name)["status"] == closed[shop.account.kind]
    assert_ends(shop, payment_id, "expired", [])


def test_a_lapsed_hold_expires(shop):
    payment = shop.pay(capture="manual")
    shop.provider.lapse_hold(payment["provider_reference"])
    finish(shop)

    assert_ends(shop, payment["id"], "expired", [])


def test_a_stored_card_is_charged_off_session(shop):
    first = shop.pay(customer="cus_1", save_payment_method=True, **HOSTED if shop.account.kind in WALLETS else {})
    if first["next_action"]:
        answer(shop, first["provider_reference"], succeed=True)
        finish(shop)
    token = shop.payment(first["id"])["saved_payment_method"]

    again = shop.pay(amount=700, customer="cus_1", payment_method=token, off_session=True)

    assert (again["state"], shop.moved()) == ("captured", [1999, 700])


@pytest.mark.parametrize("fault", PASSING_FAULTS)
@pytest.mark.parametrize("action", AFTER)
def test_a_passing_fault_ends_in_one_effect(shop, action, fault):
    payment_id = shop.queue(action)
    shop.provider.inject(action, fault)

    shop.world.work()
    finish(shop)

    assert shop.provider.fault_count() == 1
    assert_ends(shop, payment_id, *AFTER[action])
    if action in MOVE_MONEY:
        assert len({(call.idempotency_key, call.body) for call in shop.calls(action)}) == 1


@pytest.mark.parametrize("action", AFTER)
def test_a_refused_connection_leaves_no_doubt(world, shop, action):
    payment_id = shop.queue(action)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        shop.change_account(base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        world.work()
    assert world.count("attempts", "outcome = 'not_sent'") > 0
    assert world.count("operations", "status = 'unknown'") == 0

    shop.change_account(base_url=world.simulator.url)
    finish(shop)

    assert_ends(shop, payment_id, *AFTER[action])


@pytest.mark.parametrize("action", AFTER)
def test_a_timeout_and_the_conflict_after_it_end_in_one_effect(world, shop, action):
    payment_id, usual = shop.queue(action), world.settings.provider_timeout_seconds
    shop.provider.inject(action, "slow", seconds=2)
    shop.provider.inject("lookup", "503", times=None)
    world.configure(provider_timeout_seconds=0.25)
    try:
        world.work()
    finally:
        world.configure(provider_timeout_seconds=usual)
    assert world.count("attempts", "detail LIKE '%Timeout%'") > 0

    let_webhooks_be_read(shop)
    finish(shop)

    assert_ends(shop, payment_id, *AFTER[action])


@pytest.mark.parametrize("action", AFTER)
def test_a_stored_500_ends_in_proof_or_a_case(world, shop, action):
    payment_id = shop.queue(action)
    shop.provider.inject(action, "500_before")
    world.settle(rounds=2)
    shop.hear_webhooks()
    world.age(world.settings.escalate_after_seconds + 1)
    world.sweep()

    # PayPal stores no error, so there a replay does the work.
    if action == "cancel" or shop.account.kind == "paypal":
        assert_ends(shop, payment_id, *AFTER[action])
    elif action == "confirm" and shop.account.adapter_type.first_operation is Kind.PREPARE:
        assert_ends(shop, payment_id, "failed", [])
    else:
        assert (shop.payment(payment_id)["state"], shop.moved()) == BEFORE[action]
        assert world.open_cases() == ["unknown_outcome"]
        assert len({call.idempotency_key for call in shop.calls(action)}) == 1


def test_an_answer_for_another_amount_is_a_case(world, shop):
    payment_id = shop.start_payment()
    capture = {"id": "C1", "status": "COMPLETED", "amount": {"value": "10.00", "currency_code": "USD"}}
    wrong = {
        "stripe": {"amount": 1000},
        "adyen": {"amount": {"value": 1000, "currency": "USD"}},
        "paypal": {"purchase_units": [{"payments": {"captures": [capture]}}]},
    }
    shop.provider.tamper("confirm", **wrong[shop.account.kind])

    world.work()

    assert (shop.payment(payment_id)["status"], world.open_cases()) == ("pending", ["unexpected_answer"])


@pytest.mark.parametrize("news", ["replay", "webhook", "report"])
@pytest.mark.parametrize("action", MOVE_MONEY)
def test_an_unknown_is_a_case_until_news_settles_it(world, shop, tmp_path, action, news):
    payment_id = go_silent(shop, action, "lost_reply")
    world.age(world.settings.escalate_after_seconds + 1)
    world.sweep()
    assert world.open_cases() == ["unknown_outcome"]

    if news == "replay":
        shop.provider.clear_faults()
        shop.provider.inject("lookup", "503", times=None)
        world.settle()
        assert world.count("operations", "status = 'unknown'") == 0
    if news == "report":
        assert import_report(shop, tmp_path)["mismatches"] == []
    else:
        let_webhooks_be_read(shop)
        shop.hear_webhooks()

    assert (shop.payment(payment_id)["state"], shop.moved()) == AFTER[action]
    assert (world.open_cases(), world.audit().violations) == ([], [])


@pytest.mark.parametrize("action", MOVE_MONEY)
def test_nothing_is_replayed_once_the_provider_may_have_forgotten_the_key(world, shop, action):
    payment_id = go_silent(shop, action, "lost_reply")
    sent = len(shop.calls(action))
    shop.provider.clear_faults()
    shop.provider.inject("lookup", "503", times=None)
    shop.provider.forget_keys()

    kind = Kind.CHARGE if action == "confirm" else Kind(action)
    world.age(shop.account.adapter_type.traits(kind).key_lifetime.total_seconds() + 1)
    world.settle(rounds=2)
    world.sweep()

    assert (len(shop.calls(action)), shop.moved()) == (sent, AFTER[action][1])
    assert (shop.payment(payment_id)["state"], world.open_cases()) == (BEFORE[action][0], ["unknown_outcome"])


@pytest.mark.parametrize("action", AFTER)
def test_a_webhook_may_come_before_the_reply(world, shop, action):
    payment_id, seen = shop.queue(action), []

    def hear_first():
        shop.hear_webhooks()
        seen.append(shop.payment(payment_id)["state"])

    world.once("after_call", action, hear_first)
    world.work()

    assert seen == [AFTER[action][0]]
    assert_ends(shop, payment_id, *AFTER[action])


def test_webhooks_may_come_backwards_and_twice(world, shop):
    payment_id, name = challenge(shop)
    shop.provider.authenticate(name)
    if is_wallet := shop.account.kind in WALLETS:
        shop.ok(f"/v1/payments/{payment_id}/refresh")
        world.work()
    shop.provider.dashboard_refund(name, 300)
    shop.provider.close_dispute(shop.provider.open_dispute(name, 1000), won=True)

    for webhook in shop.provider.held_webhooks()[::-1] * 2:
        assert shop.deliver(webhook).status_code == 200
        world.work()
    world.settle()

    assert_ends(shop, payment_id, "partially_refunded", [1999, -300] if is_wallet else [1999, -300, -1000, 1000])
    assert [dispute["status"] for dispute in shop.get("/v1/disputes").json["data"]] == ["won"]


def test_a_webhook_signed_with_another_secret_is_refused(world, shop):
    shop.provider.webhooks(None, "00ff", hold=True)
    shop.pay()

    statuses = {shop.deliver(webhook).status_code for webhook in shop.provider.held_webhooks()}
    world.work()

    # Only a worker can check PayPal's signature.
    assert statuses == {200 if shop.account.kind == "paypal" else 400}
    assert world.count("inbox") == 0


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "failure first"])
def test_a_refund_that_fails_late_is_reversed(world, shop, order):
    payment_id = shop.pay()["id"]
    shop.provider.fail_refund(shop.refund(payment_id)["provider_reference"])

    for webhook in shop.provider.held_webhooks()[::order]:
        shop.deliver(webhook)
        world.work()

    assert_ends(shop, payment_id, "captured", [1999, -1999, 1999], ["refund_failed"])


def test_settlement_brings_the_clearing_account_to_zero(world, shop, tmp_path):
    refunded, disputed = shop.pay(), shop.pay(amount=9000)
    shop.refund(refunded["id"], amount=500)
    shop.provider.close_dispute(shop.provider.open_dispute(disputed["provider_reference"], 2000), won=False)
    finish(shop)
    assert shop.payment(disputed["id"])["amount_refundable"] == 7000
    at_provider = shop.provider.balance()["USD"]

    assert import_report(shop, tmp_path)["mismatches"] == []

    assert (shop.balance(shop.account.clearing_account), shop.balance("bank")) == (0, at_provider)
    assert shop.balance("psp_fees") == sum(shop.moved()) - at_provider
    assert (world.open_cases(), world.audit().violations) == ([], [])


@pytest.mark.parametrize(
    ("shop", "currency"), [(kind, currency) for kind in ADAPTERS for currency in RECEIVED[kind]], indirect=["shop"]
)
def test_the_provider_receives_amounts_in_its_own_units(shop, currency):
    payment_id = shop.pay(amount=24600, currency=currency, capture="manual")["id"]
    for route in ("capture", "refunds"):
        shop.ok(f"/v1/payments/{payment_id}/{route}", {"amount": 12300})
        finish(shop)

    payment, theirs = shop.payment(payment_id), RECEIVED[shop.account.kind][currency]
    assert shop.provider.intent(payment["provider_reference"])["amount"] == 2 * theirs
    assert shop.moved() == [theirs, -theirs]
    assert (payment["amount_captured"], payment["amount_refunded"], shop.world.open_cases()) == (12300, 12300, [])


def test_an_amount_that_the_provider_cannot_represent_is_refused_at_intake(world, shop):
    for currency in TOO_FINE[shop.account.kind]:
        held, paid = (shop.pay(amount=12300, currency=currency, capture=when)["id"] for when in ("manual", "automatic"))
        operations = world.count("operations")

        responses = [
            shop.post("/v1/payments", {"amount": 1201, "currency": currency, "payment_method": "pm_card_visa"}),
            shop.post(f"/v1/payments/{held}/capture", {"amount": 1201}),
            shop.post(f"/v1/payments/{paid}/refunds", {"amount": 1201}),
        ]

        assert {(each.status_code, each.json["code"]) for each in responses} == {(422, "unsupported_amount")}
        assert world.count("operations") == operations


@pytest.mark.parametrize("kind", ADAPTERS)
def test_captures_and_refunds_follow_their_payment_to_its_account(shop, kind):
    other = shop.with_another_account("other", kind)
    hold = {"capture": "manual", "customer": "cus_1"}
    payments = {shop: shop.pay(**hold), other: shop.pay(amount=700, provider="other", **hold)}
    other.change_account(make_default=True)

    for owner, payment in payments.items():
        assert payment["provider"] == owner.account.id
        for route, body in [("capture", {}), ("refunds", {"amount": 100})]:
            shop.ok(f"/v1/payments/{payment['id']}/{route}", body)
            finish(owner)
        owner.assert_books_agree()

    assert (shop.moved(), other.moved()) == ([1999, -100], [700, -100])
