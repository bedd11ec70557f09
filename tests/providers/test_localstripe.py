"""The Stripe adapter against an imitation of Stripe that others wrote."""

import subprocess
import sys
from pathlib import Path

import pytest
import stripe


@pytest.fixture(scope="module")
def localstripe_url(tmp_path_factory):
    command = [sys.executable, Path(__file__).with_name("serve_localstripe.py")]
    with subprocess.Popen(command, cwd=tmp_path_factory.mktemp("localstripe"), stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


@pytest.mark.parametrize("capture", ["automatic", "manual"])
def test_a_payment_is_captured_and_refunded(world, shop, localstripe_url, capture):
    shop.change_account(base_url=localstripe_url)
    theirs = stripe.StripeClient(shop.provider.api_key, base_addresses={"api": localstripe_url}).v1

    payment = shop.pay(capture=capture)
    if capture == "manual":
        assert payment["state"] == "authorised"
        assert theirs.payment_intents.retrieve(payment["provider_reference"]).status == "requires_capture"
        shop.ok(f"/v1/payments/{payment['id']}/capture")
        world.work()
    assert shop.payment(payment["id"])["state"] == "captured"
    refund = shop.refund(payment["id"], amount=500)

    intent = theirs.payment_intents.retrieve(payment["provider_reference"])
    refunds = theirs.refunds.list({"payment_intent": intent.id}).data
    assert (intent.status, intent.amount) == ("succeeded", 1999)
    assert [(each.id, each.amount) for each in refunds] == [(refund["provider_reference"], 500)]
    assert (shop.payment(payment["id"])["state"], shop.balance("psp_clearing:stripe")) == ("partially_refunded", 1499)
    assert (world.open_cases(), world.audit().violations) == ([], [])
