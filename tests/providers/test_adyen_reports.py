"""REPORT_AVAILABLE, whose URL is not signed."""

import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from app.reconciliation.settlements import pulling


@pytest.fixture
def shop(world):
    shop = world.add_shop(kind="adyen")
    shop.pay()
    shop.hear_webhooks()
    shop.provider.payout()
    return shop


@pytest.fixture
def second_host():
    """It records each request, and redirects it to its `location`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            self.send_response(302)
            self.send_header("Location", server.location)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.location, server.host = [], "/", f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def announcement(shop):
    """The webhook, and the URL in it."""
    [webhook] = shop.provider.held_webhooks()
    return webhook, json.loads(webhook.body)["notificationItems"][0]["NotificationRequestItem"]["reason"]


def deliver_with(shop, webhook, url, altered):
    body = webhook.body.replace(json.dumps(url).encode(), json.dumps(altered).encode())
    assert shop.deliver(replace(webhook, body=body)).status_code == 200
    shop.world.work()


def is_imported(shop):
    return shop.balance("psp_clearing:adyen") == 0 and shop.balance("bank") > 0


def test_an_announced_report_is_imported_once(world, shop):
    webhook, _ = announcement(shop)

    for _ in range(2):
        shop.deliver(webhook)
        world.work()

    assert is_imported(shop)
    assert (len(shop.calls("lookup")), world.open_cases()) == (1, [])


@pytest.mark.parametrize(
    "altered",
    [
        "http://{other}{folder}/ShopECOM/{file}",
        "{origin}@{other}{folder}/ShopECOM/{file}",
        "{origin}\\@{other}{folder}/ShopECOM/{file}",
        "{origin}{folder}/Another/{file}",
        "{origin}{folder}/ShopECOM/../Another/{file}",
        "{origin}{folder}/ShopECOM/%2e%2e%2fAnother%2f{file}",
        "{origin}{folder}/Another/{file}?/ShopECOM/{file}",
    ],
)
def test_an_altered_url_is_not_fetched_and_does_not_shut_out_the_true_one(world, shop, second_host, altered):
    webhook, url = announcement(shop)
    parts = {"origin": world.simulator.url, "folder": "/reports/download/MerchantAccount", "other": second_host.host}

    deliver_with(shop, webhook, url, altered.format(file=url.rpartition("/")[2], **parts))
    assert (second_host.paths, shop.calls("lookup"), world.open_cases()) == ([], [], ["settlement_failed"])

    deliver_with(shop, webhook, url, url)
    assert is_imported(shop)


def test_a_redirect_is_not_followed_and_ends_in_a_case(world, shop, second_host):
    webhook, url = announcement(shop)
    second_host.location = url
    shop.change_account(report_host=f"http://{second_host.host}")

    deliver_with(shop, webhook, url, url.replace(world.simulator.url, shop.account.report_host))
    world.settle(rounds=20)

    assert len(second_host.paths) == pulling._DOWNLOAD_ATTEMPTS
    assert (shop.calls("lookup"), world.open_cases()) == ([], ["settlement_failed"])


def test_without_a_report_credential_nothing_is_fetched(world):
    shop = world.add_shop(kind="adyen")
    added = world.cli(
        *("providers", "add", "bare", "--merchant", shop.id, "--kind", "adyen", "--merchant-account", "ShopECOM"),
        *("--base-url", world.simulator.url, "--report-host", world.simulator.url, "--json"),
        PAYONCE_PROVIDER_API_KEY=shop.provider.api_key,
        PAYONCE_PROVIDER_WEBHOOK_SECRET=shop.webhook_secret,
    )
    shop.account = replace(shop.account, id=added.json["id"])
    shop.pay(provider="bare")
    shop.provider.payout()

    shop.hear_webhooks()

    [case] = shop.get("/v1/cases").json["data"]
    assert "PAYONCE_PROVIDER_REPORT_API_KEY" in case["summary"]
    assert shop.calls("lookup") == []


@pytest.mark.parametrize("fault", ["503", "lost_reply"])
def test_a_download_that_fails_is_tried_again(world, shop, fault):
    shop.provider.inject("lookup", fault, times=2)

    shop.hear_webhooks()
    world.settle()

    assert is_imported(shop)
    assert (len(shop.calls("lookup")), world.open_cases()) == (3, [])
