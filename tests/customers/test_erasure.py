"""After an erasure the database holds none of a person's details, and the books are whole."""

import base64
import json
import re
import subprocess
from urllib.parse import quote

import pytest

from app.crypto import Vault
from app.payments.inbox import unpacked
from tests.world import HOSTED, SECRET_KEY

NAME, EMAIL, PHONE, IP = "Zo\u00eb Quillfeather", "quill@erased.example", "+3155501", "192.0.2.77"
WORDS = ("Quillfeather", EMAIL, "Marrowbone", PHONE, IP, "user-quill", "likes-herons")
ADDRESS = {"line1": "7 Marrowbone Lane", "city": "Utrecht", "postal_code": "3511", "country": "NL"}
SHOPPER = {"ip": IP, "email": EMAIL, "origin": "https://shop.example"}
DETAILS = {
    "receipt_email": EMAIL,
    "shipping": {"name": NAME, "address": ADDRESS, "phone": PHONE},
    "billing_address": ADDRESS,
    "shopper": SHOPPER,
}


@pytest.fixture
def dump(world, shared_servers):
    """The database as text, followed by what each of its packed or encrypted values says."""

    def run():
        command = [shared_servers.program("pg_dump"), "--data-only", world.settings.migration_database_url]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        text += "".join(unpacked(body).hex() for (body,) in world.sql("SELECT body FROM inbox"))
        return text + json.dumps([Vault(SECRET_KEY).decrypt(each) for each in re.findall(r"gAAAAA[\w=-]+", text)])

    return run


def found_in(text, words=WORDS):
    def spellings(word):
        raw = word.encode()
        in_base64 = (base64.b64encode(raw[start:][: (len(raw) - start) // 3 * 3]).decode() for start in range(3))
        return word, quote(word), raw.hex(), *in_base64

    return [word for word in words if any(each in text for each in spellings(word))]


def test_an_erased_customer_leaves_no_trace_and_the_same_books(any_shop, dump, tmp_path):
    shop, world = any_shop, any_shop.world
    person = {"name": NAME, "email": EMAIL, "reference": "user-quill", "metadata": {"note": "likes-herons"}}
    customer_id = shop.post("/v1/customers", person, key="sign-up").json["id"]
    order = {"amount": 1999, "currency": "USD", "customer_id": customer_id, **shop.form(), **DETAILS}
    payment_id = shop.post("/v1/payments", order | {"save_payment_method": True}, key="order").json["id"]
    world.work()
    shop.pay(customer_id=customer_id, **shop.form("pm_card_chargeDeclined") | DETAILS)
    shop.set_up(customer_id, **shop.form("pm_card_mastercard") | {"shopper": SHOPPER, "billing_address": ADDRESS})
    if shop.account.kind == "stripe":
        shop.provider.pay_on_page(shop.pay(customer_id=customer_id, **HOSTED, **DETAILS)["next_action"]["url"])
    shop.hear_webhooks()
    shop.refund(payment_id, amount=500)
    shop.provider.open_dispute(shop.payment(payment_id)["provider_reference"], 300)
    shop.hear_webhooks()
    (head := tmp_path / "head.json").write_text(world.cli("ledger", "head", "--json").stdout)
    assert found_in(dump()) == list(WORDS)

    erased = shop.request("DELETE", f"/v1/customers/{customer_id}")
    world.work()
    shop.refund(payment_id, amount=100)
    shop.hear_webhooks()

    assert (erased.json["status"], found_in(dump()), shop.provider.saved_methods()) == ("erased", [], [])
    assert world.cli("audit", "--head", str(head)).exit_code == 0
    shop.assert_books_agree()
    replay = shop.post("/v1/payments", order | {"save_payment_method": True}, key="order")
    assert (replay.headers["Idempotent-Replayed"], replay.json["id"], replay.json["shipping"]) == (
        "true",
        payment_id,
        None,
    )
    assert shop.post("/v1/customers", person, key="sign-up").json["email"] is None
    assert shop.post("/v1/payments", order).json["code"] == "customer_erased"
    assert shop.ok("/v1/customers", person)["id"] != customer_id


def test_redacting_a_guests_payment_leaves_other_payments_alone(any_shop, dump):
    payment = any_shop.pay(**DETAILS)
    other = any_shop.pay(receipt_email="other@example.com")
    any_shop.hear_webhooks()

    redacted = any_shop.ok(f"/v1/payments/{payment['id']}/redact")

    assert (payment["shipping"]["name"], redacted["shipping"], redacted["redacted"]) == (NAME, None, True)
    assert (found_in(dump()), any_shop.payment(other["id"])["receipt_email"]) == ([], "other@example.com")


@pytest.mark.parametrize("unfinished", ["charge", "hold", "refund", "set-up"])
def test_erasing_is_refused_whole_while_anything_is_unfinished(shop, unfinished):
    customer_id = shop.add_customer(name=NAME)
    paid = shop.pay(customer_id=customer_id, payment_method="pm_card_visa", **DETAILS)
    match unfinished:
        case "charge":
            shop.start_payment(customer_id=customer_id, **HOSTED)
        case "hold":
            shop.pay(customer_id=customer_id, payment_method="pm_card_visa", capture="manual")
        case "refund":
            shop.ok(f"/v1/payments/{paid['id']}/refunds")
        case "set-up":
            shop.set_up(customer_id, **HOSTED)

    refused = shop.request("DELETE", f"/v1/customers/{customer_id}")

    assert (refused.status_code, bool(re.search("(pay|set)_", refused.json["detail"]))) == (409, True)
    assert shop.get(f"/v1/customers/{customer_id}").json["name"] == shop.payment(paid["id"])["shipping"]["name"] == NAME


@pytest.mark.parametrize("token", ["pm_card_visa", "pm_card_chargeDeclined", "pm_card_authenticationRequired", None])
@pytest.mark.parametrize("path", ["/v1/payments", "/v1/setups"])
def test_card_data_is_kept_encrypted_and_only_until_there_is_an_answer(world, dump, path, token):
    shop = world.add_shop(kind="adyen")
    form = shop.form(token or "pm_card_visa")
    card_data = [form["adyen_component_data"]["paymentMethod"]["encryptedCardNumber"]]
    price = {"amount": 1999, "currency": "USD"} if path == "/v1/payments" else {}
    shop.provider.inject("*", "lost_reply" if token else "429", times=None)
    made = shop.ok(path, {"customer_id": shop.add_customer(), **form, **price})
    world.work()
    stored, _, decrypted = dump().rpartition("\n")
    assert (found_in(stored, card_data), found_in(decrypted, card_data)) == ([], card_data)

    if token:
        shop.provider.clear_faults()
    else:
        world.age(8 * 24 * 3600)
    world.settle()

    assert (shop.get(f"{path}/{made['id']}").json["status"] != "pending", found_in(dump(), card_data)) == (True, [])


def test_a_webhook_is_understood_though_a_key_of_its_metadata_looks_personal(world):
    shop = world.add_shop()
    refund = shop.refund(shop.pay()["id"], amount=500, provider_metadata={"agent_name": "Night desk"})

    shop.provider.fail_refund(refund["provider_reference"])
    shop.hear_webhooks()

    assert shop.get(f"/v1/refunds/{refund['id']}").json["status"] == "failed"
    shop.assert_books_agree()
