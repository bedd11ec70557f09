"""A merchant at the simulator's PayPal. It verifies each webhook, and holds all it hears to the specifications."""

import base64
import json
import uuid
import zlib

import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from payonce.sandbox.simulator import Control
from tests.sandbox import paypal_specification as specification

WEBHOOK_ID = "1JE4291016473214C"
HOUR, DAY = 3600, 86_400
WAYS_BACK = {"return_url": "https://shop.test/back?order=1", "cancel_url": "https://shop.test/basket"}


def usd(value):
    return {"amount": {"currency_code": "USD", "value": value}}


def wallet(**fields):
    return {"payment_source": {"paypal": fields}}


def issue(reply):
    return reply.json()["details"][0]["issue"]


def parts(order, kind):
    return order["purchase_units"][0].get("payments", {}).get(kind, [])


def href(document, rel):
    return next(link["href"] for link in document["links"] if link["rel"] == rel)


def verify(webhook, certificate):
    sent = [webhook.headers[f"PAYPAL-TRANSMISSION-{name}"] for name in ("ID", "TIME")]
    message = "|".join([*sent, WEBHOOK_ID, str(zlib.crc32(webhook.body))]).encode()
    signature = base64.b64decode(webhook.headers["PAYPAL-TRANSMISSION-SIG"])
    key = x509.load_pem_x509_certificate(certificate).public_key()
    key.verify(signature, message, padding.PKCS1v15(), hashes.SHA256())


class Merchant:
    def __init__(self, url, secret=None):
        self.control = Control(url, secret or f"paypal_test_{uuid.uuid4().hex}")
        self.control.webhooks(None, WEBHOOK_ID, hold=True)
        self.log_in()

    def ask_for_token(self, secret=None):
        form, credentials = {"grant_type": "client_credentials"}, ("client", secret or self.control.api_key)
        return requests.post(f"{self.control.url}/v1/oauth2/token", form, auth=credentials)

    def log_in(self):
        self.token = self.ask_for_token().json()["access_token"]

    def advance(self, seconds):
        self.control.advance(seconds)
        self.log_in()

    def call(self, method, path, headers=None, **options):
        usual = {"Authorization": f"Bearer {self.token}", "Prefer": "return=representation"}
        reply = requests.request(method, self.control.url + path, headers=usual | (headers or {}), **options)
        if reply.status_code in (200, 201) and specification.at_hand():
            assert specification.reply_faults(method, path, reply.status_code, reply.json()) == []
        return reply

    def get(self, path, **query):
        return self.call("GET", path, params=query)

    def post(self, path, body=None, key=None, headers=None):
        return self.call("POST", path, {"PayPal-Request-Id": key} | (headers or {}), json=body or {})

    def create(self, intent="CAPTURE", unit=None, key=None, headers=None, **fields):
        body = {"intent": intent, "purchase_units": [usd("20.00") | (unit or {})], **fields}
        return self.post("/v2/checkout/orders", body, key, headers)

    def order(self, order_id):
        return self.get(f"/v2/checkout/orders/{order_id}").json()

    def finish(self, order_id, body=None, key=None, intent="CAPTURE"):
        return self.post(f"/v2/checkout/orders/{order_id}/{intent.lower()}", body, key)

    def charge(self, vault_id="pm_card_visa", intent="CAPTURE", **unit):
        return self.finish(self.create(intent, unit).json()["id"], wallet(vault_id=vault_id), intent=intent)

    def paid(self, vault_id="pm_card_visa", intent="CAPTURE", **unit):
        """The order's id, and the path of its capture or its authorization."""
        order = self.charge(vault_id, intent, **unit).json()
        kind = "captures" if intent == "CAPTURE" else "authorizations"
        return order["id"], f"/v2/payments/{kind}/{parts(order, kind)[0]['id']}"

    def events(self):
        webhooks = self.control.held_webhooks()
        certificate = webhooks and requests.get(webhooks[0].headers["PAYPAL-CERT-URL"]).content
        for webhook in webhooks:
            verify(webhook, certificate)
            assert not specification.at_hand() or specification.event_faults(json.loads(webhook.body)) == []
        return [json.loads(webhook.body) for webhook in webhooks]

    def told(self):
        return [event["event_type"] for event in self.events()]

    def moved(self):
        return [movement.amount for movement in self.control.movements()]
