"""The web process stores PayPal's webhooks on trust, and a worker verifies them and then reads what they name."""

import json
import zlib
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from app.payments import receiving, verifying
from app.providers.contract import BadWebhook, Credentials, ProviderUnavailable
from app.providers.paypal import PayPalAdapter, certificates
from payonce.sandbox.simulator import Control
from tests.world import sandbox_account

CERTS = "/v1/notifications/certs/"


@pytest.fixture
def shop(world):
    return world.add_shop(kind="paypal")


@pytest.fixture
def signed(shared_simulator):
    """An adapter, its webhook id, and one real webhook."""
    account = sandbox_account("paypal", shared_simulator.url)
    adapter = PayPalAdapter(Credentials(account.api_key, shared_simulator.url, 5, client_id="app"))
    provider = Control(shared_simulator.url, account.api_key)
    provider.webhooks(None, account.webhook_secret, hold=True)
    unit = {"amount": {"currency_code": "USD", "value": "1.00"}}
    request = {"method": "POST", "path": "/v2/checkout/orders", "kind": "prepare", "hosted": False, "reference": None}
    order = adapter.send(request | {"body": {"intent": "CAPTURE", "purchase_units": [unit]}}, "key").fact
    provider.pay_on_page(order.payment_reference)
    return adapter, account.webhook_secret, provider.held_webhooks()[0]


def with_header(webhook, name, value):
    return replace(webhook, headers=webhook.headers | {f"PAYPAL-{name}": value})


def forged(webhook, number):
    return with_header(webhook, "TRANSMISSION-ID", f"forged-{number}")


def admitted(adapter, webhook):
    [notice] = adapter.verify_webhook(webhook.body, webhook.headers, ["any"])
    return notice


def with_checksum(body, wanted):
    """The body with white space added so that its CRC32 is the wanted one. CRC32 is linear, so this is algebra."""

    def padded(tabs):
        return body + bytes(b" \t"[tabs >> place & 1] for place in range(64))

    def reduced(change, tabs):
        for each, its_tabs in basis:
            if change ^ each < change:
                change, tabs = change ^ each, tabs ^ its_tabs
        return change, tabs

    plain, basis = zlib.crc32(padded(0)), []
    for place in range(64):
        basis.append(reduced(zlib.crc32(padded(1 << place)) ^ plain, 1 << place))
    return padded(reduced(wanted ^ plain, 0)[1])


def test_a_changed_body_with_a_good_signature_books_nothing(world, shop):
    payment = shop.pay(payment_method="pm_sandbox_processing")
    [real] = shop.provider.held_webhooks()
    lie = with_checksum(real.body.replace(b"PENDING", b"COMPLETED"), zlib.crc32(real.body))

    shop.deliver(replace(real, body=lie))
    world.work()

    assert world.sql("SELECT type, result FROM inbox") == [("PAYMENT.CAPTURE.COMPLETED", "no_change")]
    assert (shop.payment(payment["id"])["status"], world.count("journals")) == ("pending", 0)


def test_the_web_process_calls_nobody_and_a_forgery_does_not_shadow_the_real_webhook(world, shop):
    payment = shop.pay()
    shop.provider.held_webhooks()
    shop.provider.dashboard_refund(payment["provider_reference"], 300)
    [real], calls = shop.provider.held_webhooks(), shop.calls()

    for webhook in (replace(real, body=real.body + b" "), real, real):
        assert shop.deliver(webhook).status_code == 200
    assert shop.calls() == calls
    world.work()
    shop.deliver(real)
    world.work()

    assert world.sql("SELECT result, unverified FROM inbox") == [("applied", None)]
    assert (shop.payment(payment["id"])["amount_refunded"], len(shop.calls("certificate"))) == (300, 1)


def test_what_a_stranger_can_store_is_bounded_for_each_account(world, shop, monkeypatch):
    monkeypatch.setattr(receiving, "MAX_UNVERIFIED", 3)
    other = shop.with_another_account("other", "paypal")
    shop.pay()
    [real] = shop.provider.held_webhooks()
    huge = replace(real, body=json.dumps(json.loads(real.body) | {"summary": "x" * 500_000}).encode())

    replies = [shop.deliver(forged(huge, number)) for number in range(4)]

    assert [each.status_code for each in replies] == [200, 200, 200, 503]
    assert (replies[-1].json["code"], replies[-1].headers["Retry-After"]) == ("inbox_full", "60")
    assert other.deliver(real).status_code == 200
    assert world.count("inbox", "length(body) < 1500") == 4
    world.work()
    assert (world.count("inbox"), world.open_cases(), shop.deliver(real).status_code) == (0, [], 200)


@pytest.mark.parametrize(("waited", "kept"), [(60, 1), (verifying.GIVE_UP_SECONDS, 0)])
def test_a_webhook_waits_a_day_for_its_certificate(world, shop, waited, kept):
    shop.pay()
    shop.provider.inject("certificate", "503", times=None)
    shop.hear_webhooks()

    world.age(waited)
    world.skip_waits()
    world.work()
    shop.provider.clear_faults()
    world.settle()

    assert (world.count("inbox"), world.count("inbox", "result = 'no_change'"), world.open_cases()) == (kept, kept, [])


def test_only_the_address_of_a_certificate_at_paypal_is_admitted(signed):
    """Admitting calls nobody."""
    adapter, _, webhook = signed
    good = [f"https://{host}.paypal.com{CERTS}CERT-1" for host in ("api", "api-m", "api.sandbox", "api-m.sandbox")]
    hosts = ["api.paypal.com.shop.example", "www.paypal.com", "api.paypal.com:8443", "api.paypal.com@shop.example"]
    bad = [f"https://{host}{CERTS}CERT-1" for host in (*hosts, "apixpaypal.com", "user@api.paypal.com")]
    bad += [good[0] + end for end in ("?to=1", "#1", "/../1", "\n")] + [good[0].replace("https", "http"), ""]

    for url in good:
        assert admitted(adapter, with_header(webhook, "CERT-URL", url)).unverified
    for url in bad:
        with pytest.raises(BadWebhook, match="Cert-Url"):
            admitted(adapter, with_header(webhook, "CERT-URL", url))


@pytest.mark.parametrize("hours", [-5 * 24, 2])
def test_a_signature_from_another_time_is_refused(signed, hours):
    adapter, _, webhook = signed
    then = f"{datetime.now(UTC) + timedelta(hours=hours):%FT%TZ}"

    with pytest.raises(BadWebhook, match="too far"):
        admitted(adapter, with_header(webhook, "TRANSMISSION-TIME", then))


def test_only_our_webhook_id_verifies_and_no_personal_detail_is_kept(signed):
    adapter, webhook_id, webhook = signed
    stored = admitted(adapter, webhook).body

    verified = adapter.verify_notice(stored, ["the old id", webhook_id])

    assert (verified.key, verified.unverified) == (webhook.headers["PAYPAL-TRANSMISSION-ID"], False)
    assert (b"@example.com" in webhook.body, b"@example.com" in stored + verified.body) == (True, False)
    with pytest.raises(BadWebhook, match="does not match"):
        adapter.verify_notice(stored, ["another id"])


def test_made_up_certificates_cost_few_calls_and_do_not_stop_real_webhooks(signed, shared_simulator):
    adapter, webhook_id, webhook = signed
    real = admitted(adapter, webhook).body
    adapter.verify_notice(real, [webhook_id])

    for number in range(1, certificates.FETCHES_PER_MINUTE + 2):
        made_up = with_header(webhook, "CERT-URL", f"{shared_simulator.url}{CERTS}CERT-{number}")
        with pytest.raises(BadWebhook if number < certificates.FETCHES_PER_MINUTE else ProviderUnavailable):
            adapter.verify_notice(admitted(adapter, made_up).body, [webhook_id])

    assert adapter.verify_notice(real, [webhook_id]).type == "CHECKOUT.ORDER.APPROVED"
