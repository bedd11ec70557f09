"""Changing PAYONCE_SECRET_KEY while payments go on."""

from concurrent.futures import ThreadPoolExecutor

from pydantic import SecretStr

from app.crypto import Vault
from app.events import endpoints
from app.merchants import provider_accounts, rotation
from tests.world import SECRET_KEY as OLD

NEW = "the key that takes the place of the first"
STORED = " UNION ALL ".join(f"SELECT encrypted_secrets FROM {table}" for table in rotation.TABLES)


def restart(world, key, old=None):
    world.configure(secret_key=SecretStr(key), old_secret_key=old and SecretStr(old))


def rotate(world, old=OLD):
    return world.cli("secrets", "rotate", "--json", PAYONCE_SECRET_KEY=NEW, PAYONCE_OLD_SECRET_KEY=old)


def add_endpoint(shop):
    """For an event that these tests never cause, so nothing is sent."""
    return shop.ok("/v1/webhook_endpoints", {"url": "https://shop.example/payonce", "events": ["dispute.won"]})


def test_payments_and_webhooks_work_at_every_step_of_a_rolling_change(world, shop):
    def assert_all_works():
        assert shop.pay()["status"] == "captured"
        shop.hear_webhooks()
        made.append(add_endpoint(shop))
        with world.engine.connect() as conn:
            vault = Vault(*world.settings.secret_keys())
            for each in made:
                assert endpoints.signing_secrets(vault, endpoints.get(conn, each["id"])) == [each["secret"]]

    made = []
    # The third is a process that has yet to restart, reading what a restarted one wrote.
    for keys in [(OLD, NEW), (NEW, OLD), (OLD, NEW), (NEW, OLD)]:
        restart(world, *keys)
        assert_all_works()
    assert rotate(world).json == dict.fromkeys(rotation.TABLES, 0) | {"provider_accounts": 1, "webhook_endpoints": 4}
    restart(world, NEW)
    assert_all_works()
    assert rotate(world, old="").exit_code == 0
    shop.assert_books_agree()


def test_one_secret_that_no_key_opens_leaves_all_as_they_were(world, shop):
    add_endpoint(shop)
    world.sql("UPDATE webhook_endpoints SET encrypted_secrets = :token", token=Vault("a third key").encrypt({}))
    before = world.sql(STORED)

    result = rotate(world)

    assert (result.exit_code, "PAYONCE_OLD_SECRET_KEY" in result.stderr) == (2, True)
    assert world.sql(STORED) == before


def test_a_secret_that_is_changed_during_a_rotation_is_not_lost(world, shop):
    restart(world, NEW, OLD)
    vault = Vault(*world.settings.secret_keys())

    def reencrypt():
        with world.engine.begin() as conn:
            rotation.reencrypt(conn, vault)

    with ThreadPoolExecutor() as pool:
        with world.engine.begin() as conn:
            provider_accounts.update(conn, vault, shop.account.id, provider_accounts.Changes(api_key="sk_test_newer"))
            rotating = pool.submit(reencrypt)
            while not (rotating.done() or world.count("pg_locks", "NOT granted")):
                pass
        rotating.result()

    assert Vault(NEW).decrypt(world.sql(STORED)[0][0])["api_key"] == "sk_test_newer"


def test_every_encrypted_column_is_rotated(world):
    found = world.sql("SELECT table_name, column_name FROM information_schema.columns WHERE column_name ~ 'encrypted_'")

    assert sorted(found) == [(table, "encrypted_secrets") for table in sorted(rotation.TABLES)]
