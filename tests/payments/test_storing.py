"""What the writer stores is what the loader reads back."""

from dataclasses import replace

import pytest

from app.payments import loading, writing
from tests.cases import troubles


def as_loaded(operation):
    """The database dates it and its attempts. No rule reads their detail, or a closed one's request and attempts."""
    if not operation.is_open:
        return replace(operation, created_at=None, request=None, attempts=())
    attempts = [replace(each, detail=None, started_at=None) for each in operation.attempts]
    return replace(operation, created_at=None, attempts=attempts)


def comparable(record):
    return vars(record) | {"now": None, "adapters": None, "operations": list(map(as_loaded, record.operations))}


@pytest.fixture
def written(monkeypatch):
    """Each decision's record, beside a fresh load made as soon as it was written."""
    write, pairs = writing.write, []

    def write_and_load(conn, decisions):
        write(conn, decisions)
        loaded = loading.read(conn, {each.payment.id: [] for each in decisions})
        pairs.extend((each.after, loaded[each.payment.id]) for each in decisions)

    monkeypatch.setattr(writing, "write", write_and_load)
    return pairs


def split_refunded_and_disputed(world):
    shop = world.add_shop()
    terms = {"capture": "manual", "metadata": {"order": "é"}, "splits": [{"account": "seller:1", "amount": 900}]}
    payment = shop.pay(**troubles.CHALLENGED, **terms)
    reference = payment["provider_reference"]
    shop.provider.authenticate(reference)
    shop.hear_webhooks()
    shop.ok(f"/v1/payments/{payment['id']}/capture", {"amount": 1500, "platform_fee": {"fixed": 30}})
    world.work()
    shop.provider.fail_refund(shop.refund(payment["id"], amount=500, reason="Returned.")["provider_reference"])
    shop.provider.dashboard_refund(reference, 200)
    dispute_id = shop.provider.open_dispute(reference, amount=800)
    shop.hear_webhooks()
    shop.provider.close_dispute(dispute_id, won=True)
    shop.hear_webhooks()
    return {"requires_action", "authorised", "captured", "partially_refunded"}


def lost_reply_and_decline(world):
    shop = world.add_shop()
    shop.pay(payment_method="pm_sandbox_lostReply")
    shop.pay(payment_method="pm_card_chargeDeclined")
    shop.hear_webhooks()
    return {"unknown", "captured", "failed"}


def second_tries(world):
    shop = world.add_shop(kind="adyen")
    payment_id = shop.pay(save_payment_method=True)["id"]
    shop.provider.fail_capture(payment_id)
    shop.hear_webhooks()
    shop.provider.recapture(payment_id)
    shop.hear_webhooks()
    shop.refund(payment_id)
    shop.hear_webhooks()
    shop.provider.fail_refund(shop.refunds(payment_id)[0]["provider_reference"])
    shop.hear_webhooks()
    return {"processing", "captured", "refunded"}


@pytest.mark.parametrize("life", [split_refunded_and_disputed, lost_reply_and_decline, second_tries])
def test_a_fresh_load_equals_what_was_decided(world, written, life):
    states = life(world)

    assert states <= {decided.payment.state for decided, _ in written}
    for decided, loaded in written:
        assert comparable(loaded) == comparable(decided)


def test_the_timeline_shows_each_call_after_its_operation(shop):
    steps = [item["type"] for item in shop.timeline(shop.pay()["id"]) if item["type"] in ("operation", "attempt")]

    assert steps == ["operation", "attempt"] * 2
