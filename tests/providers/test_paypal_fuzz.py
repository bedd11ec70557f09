"""Whatever PayPal replies, and whatever is posted in its name, is refused or worked without a crash."""

import json
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from app import outbound
from app.providers.contract import BadWebhook, Credentials, Outcome
from app.providers.facts import MethodNews
from app.providers.paypal import PayPalAdapter
from payonce.sandbox.simulator.paypal import signing
from tests.providers.test_webhook_fuzz import ODD_VALUES, SEED, assert_refused_or_worked, changed, fields
from tests.world import HOSTED

MUTANTS, WORKED = 3000, 60
ODD = [*ODD_VALUES, "0.00", "-1.00", "1.001", "1e3", "9" * 20, "COMPLETED", "PENDING", "VOIDED", "DECLINED"]
STATUSES = [200, 201, 204, 302, 400, 403, 404, 409, 422, 500]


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


def mutant(document, dice):
    return changed(document, dice.choice([path for path, _ in fields(document)]), dice.choice(ODD))


def record_calls(patch):
    """Each use of the adapter, with PayPal's replies to it."""
    uses, request = [], outbound.Client.request

    def noting_use(method):
        def use(*arguments):
            uses.append(SimpleNamespace(again=lambda: method(*arguments), replies=[]))
            return method(*arguments)

        return use

    def noting_reply(client, method, url, *more, **options):
        reply = request(client, method, url, *more, **options)
        if "oauth2" not in url and reply.content:
            uses[-1].replies.append((reply.status_code, json.loads(reply.content)))
        return reply

    for name in ("send", "look_up", "read_object"):
        patch.setattr(PayPalAdapter, name, noting_use(getattr(PayPalAdapter, name)))
    patch.setattr(outbound.Client, "request", noting_reply)
    return uses


def test_a_mutant_reply_is_an_outcome_that_can_be_stored(world, shop, monkeypatch):
    with monkeypatch.context() as patch:
        uses = record_calls(patch)
        do_everything(shop)
    dice, replies, novel = random.Random(SEED), [], {}

    def replay(*_, **__):
        status, body = replies.pop(0) if replies else (503, {})
        return SimpleNamespace(status_code=status, content=json.dumps(body).encode())

    monkeypatch.setattr(outbound.Client, "request", replay)
    for use in dice.choices([each for each in uses if each.replies], k=MUTANTS):
        replies[:] = use.replies
        status, body = replies[place := dice.randrange(len(replies))]
        replies[place] = (dice.choice(STATUSES) if dice.random() < 0.1 else status, mutant(body, dice))
        outcome = use.again()
        assert isinstance(outcome, Outcome | MethodNews | None)
        assert not any(unfit in repr(outcome) for unfit in ("\\x00", "\\ud800")), outcome
        if fact := getattr(outcome, "fact", None):
            novel[repr(fact)] = fact

    owners = dict(world.sql("SELECT provider_reference, id FROM payments"))
    facts = [fact for fact in novel.values() if fact.payment_reference in owners]
    for fact in dice.sample(facts, WORKED):
        world.apply(owners[fact.payment_reference], fact)
    assert (shop.get("/v1/payments").status_code, world.audit().violations) == (200, [])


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
