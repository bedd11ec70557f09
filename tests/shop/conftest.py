"""The example shop on a real socket, in front of a Payonce whose worker runs when a test or a POST says so."""

import sqlite3
import threading
from contextlib import closing

import httpx
import pytest
from flask import request
from werkzeug.serving import make_server

from examples.shop import create_app
from payonce.sandbox.ports import HOST, free_port
from payonce_client import Payonce, Retries


class Site:
    def __init__(self, merchant, monkeypatch, database):
        self.merchant, self.database, self.port = merchant, database, free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.endpoint = merchant.ok("/v1/webhook_endpoints", {"url": f"{self.url}/payonce", "events": ["payment.*"]})
        monkeypatch.setenv("SHOP_SECRET_KEY", "only for tests")
        monkeypatch.setenv("SHOP_WEBHOOK_SECRET", self.endpoint["secret"])
        monkeypatch.setenv("SHOP_DATABASE", str(database))
        self.after_post = lambda path: merchant.world.work()
        self.paths_served = []

    def start(self):
        http = httpx.Client(transport=httpx.WSGITransport(self.merchant.world.app), trust_env=False)
        http.event_hooks["response"] = [self._replied]
        retries = Retries(attempts=5, first_pause_seconds=0.02)
        self.app = create_app(Payonce(f"http://{HOST}", self.merchant.api_key, retries=retries, http=http))
        self.app.before_request(lambda: self.paths_served.append(request.path))
        self._server = make_server(HOST, self.port, self.app, threaded=True)
        threading.Thread(target=self._server.serve_forever, args=[0.01]).start()

    def take_paypal(self):
        """Returns the merchant, seen through its new PayPal account."""
        self.app.config["PAYPAL_PROVIDER"] = "paypal"
        return self.merchant.with_another_account("paypal", "paypal")

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def count(self, table):
        with closing(sqlite3.connect(self.database)) as db:
            return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    def captured_deliveries(self):
        """Oldest first."""
        deliveries = self.merchant.get("/v1/webhook_deliveries").json["data"][::-1]
        return [each for each in deliveries if each["event_type"] == "payment.captured"]

    def answers(self):
        """What the shop has said to each try of `payment.captured`. None is no reply."""
        return [attempt["status_code"] for each in self.captured_deliveries() for attempt in each["attempts"]]

    def resend(self):
        self.merchant.ok(f"/v1/webhook_deliveries/{self.captured_deliveries()[0]['id']}/resend")
        self.merchant.world.work()

    def _replied(self, response):
        if response.request.method == "POST":
            response.read()
            self.after_post(response.request.url.path)


@pytest.fixture
def site(world, monkeypatch, tmp_path):
    world.configure(webhook_networks="loopback")
    site = Site(world.add_shop(), monkeypatch, tmp_path / "shop.db")
    site.start()
    yield site
    site.stop()
