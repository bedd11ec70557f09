"""The commands for merchants, keys and providers."""

import secrets

import pytest

from app.merchants import provider_accounts
from tests.module_world import one_world_per_module  # noqa: F401

API_KEY, WEBHOOK_SECRET = "PAYONCE_PROVIDER_API_KEY", "PAYONCE_PROVIDER_WEBHOOK_SECRET"
ADD = "providers add other --merchant {merchant} --kind stripe"


def add_provider(world, merchant_id, name, *options, api_key=None):
    arguments = [
        name,
        "--merchant",
        merchant_id,
        "--kind",
        "stripe",
        "--base-url",
        world.simulator.url,
        *options,
    ]
    return world.cli(
        "providers", "add", *arguments, "--json", **{API_KEY: api_key or f"sk_test_{secrets.token_hex(8)}"}
    )


def test_a_new_merchant_and_provider_take_a_payment(world, shop):
    merchant = world.cli("merchants", "create", "Café", "--json").json
    provider = add_provider(world, merchant["id"], "main").json
    shop.api_key = merchant["api_key"]

    payment = shop.pay()

    assert (payment["status"], payment["provider"]) == ("captured", provider["id"])
    assert provider["webhook_path"] == f"/webhooks/{provider['id']}"
    assert {"id": merchant["id"], "name": "Café"} in world.cli("merchants", "list", "--json").json


def test_a_key_is_shown_once_and_stops_working_when_revoked(world, shop):
    key = world.cli("keys", "create", "--merchant", shop.id, "--read-only", "--json").json
    shop.api_key = key["api_key"]
    assert (shop.get("/v1/payments").status_code, shop.post("/v1/payments").status_code) == (200, 403)

    revoked = world.cli("keys", "revoke", key["id"], "--json").json

    assert shop.get("/v1/payments").status_code == 401
    assert world.cli("keys", "revoke", key["id"], "--json").json == revoked
    assert world.cli("keys", "list", "--merchant", shop.id, "--json").json[1:] == [revoked]
    table = world.cli("keys", "list").stdout
    assert key["id"] in table
    assert key["api_key"] not in table


def test_the_first_provider_is_the_default_until_another_is_made_so(world, shop):
    second = add_provider(world, shop.id, "second", "--rate-limit", "7").json
    assert (second["default"], second["rate_limit"]) == (False, 7)

    world.cli("providers", "update", second["id"], "--default")

    listed = world.cli("providers", "list", "--merchant", shop.id, "--json")
    assert [(each["name"], each["default"]) for each in listed.json] == [("stripe", False), ("second", True)]
    assert "secret" not in listed.stdout
    assert (shop.pay()["provider"], shop.pay(provider="stripe")["provider"]) == (
        second["id"],
        shop.account.id,
    )


def test_check_finds_a_wrong_key_and_update_mends_it(world, shop):
    provider_id = add_provider(world, shop.id, "typo", api_key="wrong").json["id"]

    failed = world.cli("providers", "check", provider_id, "--json")
    world.cli("providers", "update", provider_id, **{API_KEY: "sk_test_mended\n"})
    passed = world.cli("providers", "check", provider_id, "--json")

    assert (failed.exit_code, failed.json["ok"]) == (1, False)
    assert (passed.exit_code, passed.json["providers"]) == (
        0,
        [{"id": provider_id, "ok": True, "webhook_secret": False, "problem": None}],
    )


def test_a_paypal_account_logs_in_with_its_client_id_and_secret(world, shop):
    options = ("--merchant", shop.id, "--kind", "paypal", "--client-id", "app", "--base-url", world.simulator.url)

    added = world.cli("providers", "add", "wallet", *options, "--json", **{API_KEY: "paypal_test_1"}).json

    assert world.cli("providers", "check", added["id"], "--json").json["ok"]


def test_the_old_webhook_secret_works_until_it_is_forgotten(world, shop):
    def secrets_after(*options, **variables):
        assert world.cli("providers", "update", shop.account.id, *options, **variables).exit_code == 0
        with world.engine.connect() as conn:
            return provider_accounts.Keyring(world.settings).webhook_secrets(
                provider_accounts.get(conn, shop.account.id)
            )

    assert secrets_after(**{WEBHOOK_SECRET: "whsec_new"}) == ["whsec_new", shop.webhook_secret]
    assert secrets_after("--rate-limit", "9") == ["whsec_new", shop.webhook_secret]
    assert secrets_after("--forget-old-webhook-secret") == ["whsec_new"]


def test_a_paused_provider_queues_payments_until_it_is_resumed(world, shop):
    assert world.cli("providers", "pause", shop.account.id, "--reason", "restore\x1b[2J").stdout.count("\x1b") == 0
    payment = shop.pay()
    assert (payment["state"], shop.calls()) == ("created", [])
    assert world.cli("status", "--json").json["paused_providers"] == [shop.account.id]

    assert world.cli("providers", "resume", shop.account.id, "--json").json["paused"] is False
    world.settle()

    assert shop.payment(payment["id"])["status"] == "captured"


@pytest.mark.parametrize(
    ("command", "variables", "cause"),
    [
        ("merchants create ", {}, "name"),
        ("keys create --merchant mer_1", {}, "no such merchant"),
        ("keys list --merchant mer_1", {}, "no such merchant"),
        ("keys revoke key_1", {}, "no such API key"),
        ("keys revoke caf\udce9", {}, "UTF-8"),
        ("providers list --merchant mer_1", {}, "no such merchant"),
        *((f"providers {verb} prov_1", {}, "no such provider") for verb in ("check", "update", "pause", "resume")),
        (ADD, {API_KEY: None}, API_KEY),
        (ADD, {API_KEY: "sk_test two"}, "spaces"),
        (ADD.replace("other", "stripe"), {}, "already has"),
        (ADD.replace("other", "a:b"), {}, "name"),
        (ADD.replace("stripe", "acme"), {}, "kind"),
        (ADD.replace("stripe", "paypal"), {}, "needs --client-id"),
        (f"{ADD} --client-id app", {}, "--client-id"),
        (f"{ADD} --base-url ftp://provider.example", {}, "URL"),
        (f"{ADD} --base-url ", {}, "URL"),
        (ADD, {"PAYONCE_SECRET_KEY": ""}, "PAYONCE_SECRET_KEY is not set"),
        (ADD, {"PAYONCE_SECRET_KEY": "another key that is long enough"}, "PAYONCE_SECRET_KEY is not the key"),
        (
            "worker",
            {"PAYONCE_SECRET_KEY": "another key that is long enough"},
            "PAYONCE_SECRET_KEY is not the key",
        ),
        ("web", {"PAYONCE_SECRET_KEY": ""}, "PAYONCE_SECRET_KEY is not set"),
        ("worker", {"REDIS_URL": ""}, "REDIS_URL is not set"),
        ("relay", {"REDIS_URL": ""}, "REDIS_URL is not set"),
        ("outbox retry 999999", {}, "no such parked row"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(world, shop, command, variables, cause):
    before = world.sql("SELECT * FROM provider_accounts ORDER BY id")

    result = world.cli(*command.format(merchant=shop.id).split(" "), **{API_KEY: "sk_test_1"} | variables)

    assert (result.exit_code, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert cause in line
    assert world.sql("SELECT * FROM provider_accounts ORDER BY id") == before
