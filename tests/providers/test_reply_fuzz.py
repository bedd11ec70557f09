"""Whatever a provider replies to a call is an outcome that can be stored."""

import json
import random
import re
from types import SimpleNamespace

import pytest

from app import outbound
from app.providers import ADAPTERS
from app.providers.contract import Outcome
from app.providers.facts import MethodNews
from tests.providers.test_paypal_fuzz import do_everything
from tests.providers.test_webhook_fuzz import SEED, mutant, unheard_events

MUTANTS, WORKED = 3000, 60
# In a repr, unless the text itself has them escaped.
UNSTORABLE = re.compile(r"(?<!\\)\\(x00|ud800)")
STATUSES = [200, 201, 204, 302, 400, 402, 403, 404, 409, 422, 500]


def meet_every_answer(shop):
    for token in ("pm_card_chargeDeclined", "pm_sandbox_processing", "pm_no_such_token"):
        shop.pay(payment_method=token)
    unheard_events(shop)
    shop.world.ask_again()


def record_calls(patch, adapter):
    """Each use of the adapter, with the provider's replies to it."""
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
        patch.setattr(adapter, name, noting_use(getattr(adapter, name)))
    patch.setattr(outbound.Client, "request", noting_reply)
    return uses


@pytest.mark.parametrize("kind", ADAPTERS)
def test_a_mutant_reply_is_an_outcome_that_can_be_stored(world, kind, monkeypatch):
    shop = world.add_shop(kind=kind)
    with monkeypatch.context() as patch:
        uses = record_calls(patch, ADAPTERS[kind])
        (do_everything if kind == "paypal" else meet_every_answer)(shop)
    dice, replies, novel = random.Random(SEED), [], {}

    def replay(*_, **__):
        status, body = replies.pop(0) if replies else (503, {})
        return outbound.Reply(status, {}, json.dumps(body).encode())

    monkeypatch.setattr(outbound.Client, "request", replay)
    for use in dice.choices([each for each in uses if each.replies], k=MUTANTS):
        replies[:] = use.replies
        status, body = replies[place := dice.randrange(len(replies))]
        replies[place] = (dice.choice(STATUSES) if dice.random() < 0.1 else status, mutant(body, dice))
        outcome = use.again()
        assert isinstance(outcome, Outcome | MethodNews | None)
        assert not UNSTORABLE.search(repr(outcome)), outcome
        if fact := getattr(outcome, "fact", None):
            novel[repr(fact)] = fact

    owners = dict(world.sql("SELECT provider_reference, id FROM payments"))
    facts = [fact for fact in novel.values() if fact.payment_reference in owners]
    assert len(facts) > 10
    for fact in dice.sample(facts, min(len(facts), WORKED)):
        world.apply(owners[fact.payment_reference], fact)
    assert (shop.get("/v1/payments").status_code, world.audit().violations) == (200, [])
