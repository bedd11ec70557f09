"""The provider's webhooks, over HTTP."""

import time
from dataclasses import replace

from app.crypto import Vault
from app.merchants import provider_accounts
from app.web.provider_webhooks import MAX_WEBHOOK_BYTES
from tests.cases import troubles
from tests.cases.troubles import CHALLENGED, DAY, signed
from tests.world import SECRET_KEY, in_parallel

EVENT = {"id": "evt_1", "type": "customer.created", "data": {"object": {"object": "customer"}}}


def results(world):
    return [row.result for row in world.sql("SELECT result FROM inbox ORDER BY received_at")]


def test_forged_stale_and_malformed_webhooks_are_refused_and_store_nothing(world, shop):
    secret = shop.webhook_secret
    good, old = signed(EVENT, secret), signed(EVENT, secret, seconds_ago=400)
    redated = f"{old.headers['Stripe-Signature']},t={int(time.time())}"
    expected = {
        "invalid_signature": [
            signed(EVENT, "whsec_guess"),
            signed(EVENT, world.add_shop("Other").webhook_secret),
            replace(good, body=good.body + b" "),
            replace(good, headers={}),
            replace(good, headers={"Stripe-Signature": "t=soon,v1=é"}),
            replace(old, headers={"Stripe-Signature": redated}),
            signed(b"\xff\xfe", secret),
        ],
        "stale_signature": [old, signed(EVENT, secret, seconds_ago=-400)],
        "malformed_webhook": [
            signed(body, secret) for body in (b"", b"{", [], {"id": "evt_1"}, EVENT | {"id": "evt\0"})
        ],
    }

    for code, webhooks in expected.items():
        for webhook in webhooks:
            response = shop.deliver(webhook)
            assert (response.status_code, response.json["code"]) == (400, code), webhook
    assert shop.deliver(signed(b" " * (MAX_WEBHOOK_BYTES + 1), secret)).status_code == 413
    assert world.app.test_client().post("/webhooks/prov_none", data=good.body).status_code == 404

    assert (world.count("inbox"), world.count("outbox")) == (0, 0)
    assert shop.deliver(good).status_code == 200


def test_authentic_webhooks_that_mean_nothing_to_us_are_stored_and_acknowledged(world, shop):
    ours = shop.provider.intent(shop.pay()["provider_reference"])
    elsewhere = ours["metadata"] | {"payonce_installation": "another"}
    expected = [
        ({"object": "customer"}, "not_understood"),
        (ours | {"amount": "much"}, "not_understood"),
        (ours | {"id": "pi_theirs", "metadata": {}}, "not_ours"),
        (ours | {"id": "pi_theirs", "metadata": elsewhere}, "not_ours"),
    ]

    for stripe_object, _ in expected:
        troubles.hear(shop, stripe_object)

    assert results(world) == [result for _, result in expected]
    assert (world.count("journals"), world.open_cases()) == (1, [])


def test_one_merchants_webhook_cannot_move_anothers_payment(world, shop):
    payment = shop.pay(**CHALLENGED)
    intent = shop.provider.intent(payment["provider_reference"])

    troubles.hear(world.add_shop("Other"), intent | {"status": "succeeded", "amount_received": 1999})

    assert (results(world), shop.payment(payment["id"])) == (["not_ours"], payment)


def test_our_tag_on_a_payment_that_we_do_not_know_opens_a_case(world, shop):
    troubles.unknown_payment(shop)

    assert troubles.open_case(shop, "unknown_payment")["subject"] == "pi_lost"
    assert (results(world), world.count("journals")) == (["case"], 1)


def test_parallel_copies_are_all_acknowledged_and_stored_once(world, shop):
    webhook = signed(EVENT, shop.webhook_secret)

    assert in_parallel(20, lambda _: shop.deliver(webhook).status_code) == [200] * 20

    assert (world.count("inbox"), world.count("outbox")) == (1, 1)


def test_an_old_secret_lasts_a_day_unless_it_is_forgotten(world, shop, monkeypatch):
    def update(*options, **variables):
        assert world.cli("providers", "update", shop.account.id, *options, **variables).exit_code == 0

    def statuses():
        return [shop.deliver(signed(EVENT, secret)).status_code for secret in (shop.webhook_secret, "whsec_new")]

    update(PAYONCE_PROVIDER_WEBHOOK_SECRET="whsec_new")
    assert statuses() == [200, 200]

    with monkeypatch.context() as later:
        tomorrow = time.time() + DAY + 1
        later.setattr(time, "time", lambda: tomorrow)
        assert statuses() == [400, 200]

    update("--forget-old-webhook-secret")
    assert statuses() == [400, 200]


def test_an_account_without_a_secret_accepts_nothing(world, shop):
    changes = provider_accounts.Changes("sk_test_new", base_url=world.simulator.url)
    with world.engine.begin() as conn:
        shop.account = provider_accounts.add(conn, Vault(SECRET_KEY), shop.id, "new", "stripe", changes)

    response = shop.deliver(signed(EVENT, ""))

    assert (response.status_code, response.json["code"], world.count("inbox")) == (
        400,
        "no_webhook_secret",
        0,
    )
