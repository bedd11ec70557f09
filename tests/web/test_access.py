"""Who may see what, and what a copy of the database gives away."""

import hashlib

import pytest

from app.merchants import create_merchant, keys
from tests.module_world import one_world_per_module  # noqa: F401


@pytest.fixture(scope="module")
def shop(world):
    return world.add_shop()


@pytest.fixture(scope="module")
def paid(shop):
    payment_id = shop.pay()["id"]
    return {"payment": payment_id, "refund": shop.refund(payment_id, amount=1)["id"]}


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Basic {key}", "{key}", "Bearer {key}\0", "Bearer é"])
def test_a_missing_or_wrong_key_is_unauthorised(shop, header):
    response = shop.request("GET", "/v1/payments", {"Authorization": header.format(key=shop.api_key)})

    assert (response.status_code, response.json["code"]) == (401, "unauthorised")
    assert response.headers["WWW-Authenticate"] == "Bearer"


def test_every_route_under_v1_needs_a_key(world):
    client = world.app.test_client()
    statuses = {
        client.open(rule.rule, method=method).status_code
        for rule in world.app.url_map.iter_rules()
        for method in rule.methods - {"OPTIONS"}
        if rule.rule.startswith("/v1")
    }

    assert statuses == {401}


def test_a_read_only_key_only_reads(world, shop, paid):
    with world.engine.begin() as conn:
        _, secret = keys.create_key(conn, shop.id, read_only=True)
    headers, url = (
        {"Authorization": f"bearer {secret}", "Idempotency-Key": "k"},
        f"/v1/payments/{paid['payment']}",
    )

    refused = shop.request("POST", f"{url}/refunds", headers)

    assert (refused.status_code, refused.json["code"]) == (403, "read_only_key")
    assert shop.request("GET", url, headers).json["amount_refundable"] == 1998


@pytest.mark.parametrize(
    "route",
    [
        "GET /v1/payments/{payment}",
        "GET /v1/payments/{payment}/timeline",
        "GET /v1/refunds/{refund}",
        *(f"POST /v1/payments/{{payment}}/{verb}" for verb in ("capture", "cancel", "refresh", "refunds")),
    ],
)
def test_another_merchants_id_looks_like_one_that_never_existed(world, paid, route):
    stranger, headers = world.add_shop(), {"Idempotency-Key": "k", "X-Request-Id": "same"}

    theirs = stranger.request(*route.format(**paid).split(), headers)
    nobodys = stranger.request(*route.format(payment="pay_1", refund="ref_1").split(), headers)

    assert (theirs.status_code, theirs.data) == (404, nobodys.data)


def test_another_merchants_rows_balances_cursors_and_providers_are_out_of_reach(world, shop, paid):
    stranger = world.add_shop()
    body = {"amount": 1, "currency": "USD", "payment_method": "pm_card_visa", "provider": shop.account.id}

    assert stranger.get("/v1/payments").json["data"] == []
    assert stranger.get("/v1/refunds", payment_id=paid["payment"]).json["data"] == []
    assert (stranger.balance("revenue"), shop.balance("revenue")) == (0, 1998)
    assert stranger.get("/v1/payments", cursor=paid["payment"]).json["code"] == "invalid_cursor"
    assert stranger.post("/v1/payments", body).json["code"] == "unknown_provider"


def test_a_merchant_without_a_provider_is_told_so(world, shop):
    with world.engine.begin() as conn:
        _, secret = keys.create_key(conn, create_merchant(conn, "New"))
    headers = {"Authorization": f"Bearer {secret}", "Idempotency-Key": "k"}
    body = {"amount": 1, "currency": "USD", "payment_method": "pm_card_visa"}

    assert shop.request("POST", "/v1/payments", headers, json=body).json["code"] == "no_provider"


def test_no_table_holds_a_key_or_secret_in_the_clear(world, shop, paid):
    tables = world.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    dump = "".join(row for (table,) in tables for (row,) in world.sql(f"SELECT t::text FROM {table} t"))

    assert hashlib.sha256(shop.api_key.encode()).hexdigest() in dump
    for secret in (shop.api_key, shop.webhook_secret, "sk_test_"):
        assert secret not in dump
        assert secret.encode().hex() not in dump
