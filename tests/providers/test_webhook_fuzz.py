"""Whatever is posted as a webhook is refused or stored, and whatever is stored is worked without a crash."""

import base64
import copy
import hmac
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.merchants.provider_accounts import Keyring
from app.providers import ADAPTERS
from app.providers.contract import BadWebhook
from payonce.sandbox.simulator.records import Webhook
from tests.cases.troubles import signed

SEED, MUTANTS, POSTS = 1, 4000, 100
ABSENT = object()
ODD_VALUES = [
    *(ABSENT, None, True, [], {}, 0, -1, 1, 1.5, float("inf"), 10**16 - 1, 2**63 - 1, 2**64),
    *("", "x", "a\0b", "\ud800", "é💳", "x" * 3000, "JPY", "MGA", "IDR", "XXX"),
    *("0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"),
]
ODD = [*ODD_VALUES, "0.00", "-1.00", "1.001", "1e3", "9" * 20, "COMPLETED", "PENDING", "VOIDED", "DECLINED"]


@pytest.fixture(params=[kind for kind in ADAPTERS if kind != "paypal"])
def shop(world, request):
    """PayPal's facts come from reads, which test_paypal_fuzz.py covers."""
    return world.add_shop(kind=request.param)


def sign(shop, event):
    if shop.account.kind == "stripe":
        return signed(json.dumps(event).encode(), shop.webhook_secret)
    amount = event.get("amount") if isinstance(event.get("amount"), dict) else {}
    parts = [*map(event.get, ["pspReference", "originalReference", "merchantAccountCode", "merchantReference"])]
    parts += [amount.get("value"), amount.get("currency"), event.get("eventCode"), event.get("success")]
    text = ":".join("" if part is None else str(part) for part in parts).encode(errors="replace")
    signature = base64.b64encode(hmac.digest(bytes.fromhex(shop.webhook_secret), text, "sha256")).decode()
    if isinstance(extra := event.get("additionalData"), dict):
        event = event | {"additionalData": extra | {"hmacSignature": signature}}
    return Webhook("", json.dumps({"notificationItems": [{"NotificationRequestItem": event}]}).encode(), {})


def unheard_events(shop):
    """Real events of every sort, most of which would still change their payment."""
    provider = shop.provider
    for capture, succeed in [("automatic", True), ("automatic", False), ("manual", True)]:
        card = {"payment_method": "pm_card_authenticationRequired", "return_url": "https://shop.example/back"}
        payment = shop.pay(capture=capture, customer="cus_1", save_payment_method=True, **card)
        provider.authenticate(payment["provider_reference"] or payment["id"], succeed)
    shop.queue("capture")
    shop.queue("cancel")
    paid = shop.payment(shop.queue("refund"))["provider_reference"]
    shop.world.work()
    provider.fail_refund(provider.dashboard_refund(paid, 300))
    provider.close_dispute(provider.open_dispute(paid, 700), won=True)
    bodies = [json.loads(webhook.body) for webhook in provider.held_webhooks()]
    if shop.account.kind == "stripe":
        return bodies
    return [body["notificationItems"][0]["NotificationRequestItem"] for body in bodies if "notificationItems" in body]


def fields(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield (*path, key), child
        yield from fields(child, (*path, key))


def changed(node, path, value):
    node, (key, *deeper) = copy.copy(node), path
    if deeper or value is not ABSENT:
        node[key] = changed(node[key], deeper, value) if deeper else value
    else:
        del node[key]
    return node


def mutant(document, dice):
    return changed(document, dice.choice([path for path, _ in fields(document)]), dice.choice(ODD))


def mutants(events, dice):
    """One field of an event gets an odd value, or the value that it has in another event."""
    places = [(event, path) for event in events for path, _ in fields(event)]
    seen = {}
    for event in events:
        for path, value in fields(event):
            seen.setdefault(path, []).append(value)
    for number in range(MUTANTS):
        event, path = dice.choice(places)
        # Stripe's events are told apart by their ids, and a repeat is not worked.
        event = event | {"id": f"evt_{number}"} if "id" in event else event
        yield changed(event, path, dice.choice(dice.choice([ODD_VALUES, ODD_VALUES, seen[path]])))


def assert_refused_or_worked(shop, webhook):
    status = shop.deliver(webhook).status_code
    assert status in (200, 400), webhook.body
    if status == 200:
        shop.world.work()
        assert shop.world.sql("SELECT last_error FROM outbox WHERE last_error IS NOT NULL") == [], webhook.body


def test_any_bytes_are_refused(world, shop):
    @settings(max_examples=40)
    @given(st.binary() | st.text('{}[]":,1e-\\u ').map(str.encode), st.text("tv1=,09é"))
    def post(body, signature):
        for webhook in (Webhook("", body, {"Stripe-Signature": signature}), signed(body, shop.webhook_secret)):
            assert shop.deliver(webhook).status_code == 400

    post()
    assert shop.deliver(signed(b"[" * 100_000, shop.webhook_secret)).status_code == 400
    assert world.count("inbox") == 0


def test_a_signed_mutant_is_refused_or_worked(world, shop):
    """All go through the adapter. Those that it reads in a new way also go through the route and the worker."""
    adapter, dice = Keyring(world.settings).adapter(shop.account), random.Random(SEED)

    def reading(webhook):
        try:
            (notice,) = adapter.verify_webhook(webhook.body, webhook.headers, [shop.webhook_secret])
        except BadWebhook as refusal:
            return str(refusal)
        return repr(adapter.read_notice(notice.body))

    events = unheard_events(shop)
    known, novel = {reading(sign(shop, event)) for event in events}, []
    for event in mutants(events, dice):
        if (read := reading(webhook := sign(shop, event))) not in known:
            known.add(read)
            novel.append(webhook)

    for webhook in novel[:POSTS]:
        assert_refused_or_worked(shop, webhook)

    assert world.count("inbox", "result IN ('applied', 'case')") > 10
    assert shop.get("/v1/payments").status_code == 200
    assert world.audit().violations == []


@pytest.mark.parametrize("shop", ["stripe"], indirect=True)
@pytest.mark.parametrize(
    "odd",
    [
        {"object": "dispute", "status": "lost", "reason": "a\0b"},
        {"object": "refund", "status": "failed", "failure_reason": "a\0b"},
        {"object": "refund", "status": "succeeded", "amount": 2**63 - 1, "currency": "mga"},
        {"status": "requires_payment_method", "last_payment_error": {"message": "a\0b"}},
        {"status": "requires_action", "client_secret": "a\0b"},
        {"metadata": {"payonce_installation": "a\0b", "payonce_payment": "a\0b"}, "amount": 1},
        {"latest_charge": {"id": "ch_1", "payment_method_details": {"card": {"capture_before": ODD_VALUES[-1]}}}},
    ],
)
def test_a_value_that_postgresql_cannot_hold_is_worked_all_the_same(world, shop, odd):
    payment = shop.pay(payment_method="pm_card_visa" if "object" in odd else "pm_card_authenticationRequired")
    intent = payment["provider_reference"]
    found = {"object": "payment_intent", "id": "x_1" if "object" in odd else intent, "payment_intent": intent}
    found |= {"status": "requires_capture", "amount": 1999, "currency": "usd"} | odd

    assert_refused_or_worked(shop, sign(shop, {"id": "evt_1", "type": "odd", "data": {"object": found}}))

    assert world.count("inbox", "result IS NOT NULL") == 1
    assert shop.get("/v1/payments").status_code == 200


@pytest.mark.parametrize("shop", ["stripe"], indirect=True)
def test_a_refund_that_is_booked_for_one_payment_is_a_case_for_another(world, shop):
    for number, payment in enumerate([shop.pay(), shop.pay()]):
        refund = {"object": "refund", "id": "re_1", "status": "succeeded", "amount": 300, "currency": "usd"}
        data = {"object": refund | {"payment_intent": payment["provider_reference"]}}
        assert_refused_or_worked(shop, sign(shop, {"id": f"evt_{number}", "type": "refund.updated", "data": data}))

    assert (world.open_cases(), world.audit().violations) == (["unexpected_answer"], [])


@pytest.mark.parametrize("shop", ["adyen"], indirect=True)
def test_a_reference_that_we_hold_outranks_another_payments_tag(shop):
    shop.pay()
    (item,) = json.loads(shop.provider.held_webhooks()[0].body)["notificationItems"]
    other = shop.pay(payment_method="pm_card_authenticationRequired", return_url="https://shop.example/back")

    assert_refused_or_worked(shop, sign(shop, item["NotificationRequestItem"] | {"merchantReference": other["id"]}))

    assert shop.payment(other["id"]) == other
