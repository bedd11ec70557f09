"""Saved accounts: a setup token that the buyer approves, and the lasting payment token that it is swapped for."""

import secrets

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.cards import CARDS
from payonce.sandbox.simulator.paypal import events, fields, objects, views
from payonce.sandbox.simulator.paypal.errors import Refused
from payonce.sandbox.simulator.records import Json

SETUP_LIFE_SECONDS = 3 * 86_400
WALLET = "/payment_source/paypal"
USAGE_TYPES = ("MERCHANT", "PLATFORM")
TEST_TOKENS = [token for token, card in CARDS.items() if card.type == "card"]


def read_customer(body: Json, pointer: str) -> Json:
    """PayPal makes up the customer's id unless it is given one."""
    customer = {
        "id": fields.text(body, f"{pointer}/id", 22) or secrets.token_hex(5),
        "merchant_customer_id": fields.text(body, f"{pointer}/merchant_customer_id", 64),
    }
    return views.present(customer)


def create_setup(account: Account, body: Json) -> Json:
    fields.choice(body, f"{WALLET}/usage_type", USAGE_TYPES)
    for name in ("return_url", "cancel_url"):
        fields.read(body, f"{WALLET}/experience_context/{name}", str, required=True)
    setup = objects.new(
        account,
        "setup_token",
        status="PAYER_ACTION_REQUIRED",
        customer=read_customer(body, "/customer"),
        own_token=fields.read(body, f"{WALLET}/permit_multiple_payment_tokens", bool),
        **fields.ways_back(body, f"{WALLET}/experience_context"),
    )
    return objects.save(account, setup)


def has_expired(account: Account, setup: Json) -> bool:
    return bool(account.now() >= setup["created"] + SETUP_LIFE_SECONDS)


def find_setup(account: Account, setup_id: str) -> Json:
    setup = objects.find(account, "setup_token", setup_id)
    if has_expired(account, setup):
        raise Refused("TOKEN_NOT_FOUND")
    return setup


def approve(account: Account, setup: Json, funding: str) -> None:
    """No webhook tells of this. Funding that cannot be saved leaves the buyer on the page."""
    card = CARDS[funding]
    if card.decline and not card.declines_only_charges:
        objects.save(account, setup, declined=True)
    else:
        objects.save(account, setup, status="APPROVED", funding=funding, declined=False)


def create_token(account: Account, body: Json) -> Json:
    fields.choice(body, "/payment_source/token/type", ["SETUP_TOKEN"])
    setup = find_setup(account, fields.read(body, "/payment_source/token/id", str, required=True))
    if setup["status"] != "APPROVED":
        raise Refused("SETUP_TOKEN_ALREADY_TOKENIZED" if setup["status"] == "VAULTED" else "PAYER_ACTION_REQUIRED")
    objects.save(account, setup, status="VAULTED")
    return store(account, setup, setup["customer"])


def store(account: Account, approved: Json, customer: Json, order_id: str | None = None) -> Json:
    """A test token stands for one buyer, who has one payment token unless the request permits more."""
    funding = approved["funding"]
    if not approved.get("own_token") and (kept := [each for each in _kept(account) if each["funding"] == funding]):
        return kept[0]
    token = objects.new(account, "payment_token", id=secrets.token_hex(6), funding=funding, deleted=False)
    objects.save(account, token, customer=customer["id"], merchant_customer_id=customer.get("merchant_customer_id"))
    metadata = {"metadata": {"order_id": order_id}} if order_id else {}
    events.announce(account, "VAULT.PAYMENT-TOKEN.CREATED", token, views.show(account, token) | metadata)
    return token


def find_token(account: Account, token_id: str) -> Json:
    if token_id in TEST_TOKENS:
        return objects.new(account, "payment_token", id=token_id, customer="sandbox")
    token = objects.find(account, "payment_token", token_id)
    if token["deleted"]:
        raise Refused("TOKEN_NOT_FOUND")
    return token


def funding_of(account: Account, vault_id: str) -> str:
    """The test token that decides what a charge of this saved account does."""
    if vault_id in TEST_TOKENS:
        return vault_id
    token = objects.get(account, "payment_token", vault_id)
    if token is None or token["deleted"]:
        raise Refused("AGREEMENT_ALREADY_CANCELLED" if token else "INVALID_VAULT_ID", f"{WALLET}/vault_id")
    return str(token["funding"])


def delete(account: Account, token: str) -> None:
    """Succeeds whether or not there is such a token."""
    found = objects.get(account, "payment_token", token)
    if found and not found["deleted"]:
        objects.save(account, found, deleted=True)
        events.announce(account, "VAULT.PAYMENT-TOKEN.DELETED", found, {"id": token})


def listing(account: Account, query: Json) -> Json:
    customer_id = fields.read(query, "/customer_id", str, required=True)
    tokens = [views.show(account, token) for token in _kept(account) if token["customer"] == customer_id]
    return views.present({"customer": {"id": customer_id}, "payment_tokens": tokens or None})


def saved_methods(account: Account) -> list[Json]:
    return [{"token": token["id"], "customer": token["customer"], "type": "paypal"} for token in _kept(account)]


def _kept(account: Account) -> list[Json]:
    return [token for token in objects.every(account, "payment_token") if not token["deleted"]]
