"""Whatever is posted in PayPal's name is refused or worked without a crash."""

import json
import random
from dataclasses import replace

import pytest

from app.providers.contract import BadWebhook, Credentials
from app.providers.paypal import PayPalAdapter
from payonce.sandbox.simulator.paypal import signing
from tests.providers.test_webhook_fuzz import SEED, assert_refused_or_worked, mutant
from tests.world import HOSTED

MUTANTS, WORKED = 3000, 60


@pytest.fixture
def shop(world):
    return world.add_shop(kind="paypal")


def do_everything(shop):
    """Returns the webhooks, which have been heard."""
    provider = shop.provider
    for token in ("pm_card_visa", "pm_card_chargeDeclined", "pm_sandbox_processing"):
        provider.pay_on_page(shop.pay(**HOSTED, customer="c1", save_payment_method=True)["provider_reference"], token)
    provider.pay_on_page(shop.set_up(shop.add_customer(), **HOSTED)["next_action"]["url"])
    shop.pay(capture="manual")
    shop.queue("capture")
    shop.queue("cancel")
    paid = shop.payment(shop.queue("refund"))["provider_reference"]
    shop.world.ask_again()
    provider.dashboard_refund(paid, 300)
    provider.close_dispute(provider.open_dispute(paid, 700), won=True)
    provider.dashboard_remove_method(provider.saved_methods()[0]["token"])
    for webhook in (webhooks := provider.held_webhooks()):
        shop.deliver(webhook)
    shop.world.work()
    return webhooks


def test_a_mutant_webhook_is_refused_or_worked_and_changes_no_books(world, shop):
    webhooks, dice, novel = do_everything(shop), random.Random(SEED), {}
    adapter = PayPalAdapter(Credentials("key", world.simulator.url, 5, client_id="app"))
    journals, url = world.count("journals"), webhooks[0].headers["PAYPAL-CERT-URL"]

    for real in dice.choices(webhooks, k=MUTANTS):
        if dice.random() < 0.2:
            odd = {dice.choice(list(real.headers)): dice.choice(["", "x", "é", "=" * 344, "9" * 30, "A" * 341])}
            webhook = replace(real, headers=real.headers | odd)
        else:
            webhook = replace(real, body=json.dumps(mutant(json.loads(real.body), dice)).encode())
        try:
            [notice] = adapter.verify_webhook(webhook.body, webhook.headers, [shop.webhook_secret])
            novel[notice.type, adapter.read_notice(notice.body)] = webhook
        except BadWebhook as refusal:
            novel[str(refusal)] = webhook

    for webhook in dice.sample(list(novel.values()), WORKED // 2):
        assert_refused_or_worked(shop, webhook)
        signed = signing.sign(signing._make_identity()["key"], url, "", webhook.body, shop.webhook_secret)
        assert_refused_or_worked(shop, signed)
    for body in (b"", b"\xff", b"[]", b"[" * 100_000):
        assert shop.deliver(replace(webhooks[0], body=body)).status_code == 400
    assert world.count("inbox") > len(webhooks) + 10
    assert (world.count("journals"), world.count("inbox", "unverified")) == (journals, 0)
