"""Receiving a provider's webhook: verify it, store it, and acknowledge at once. `inbox` works from the stored row."""

from collections.abc import Mapping
from functools import partial

from sqlalchemy import Connection, Engine

import outbox
from app import db, topics
from app.db import Bulk
from app.db.batches import Batches
from app.db.combining import Combiner
from app.errors import NotFound
from app.ids import new_id
from app.merchants import provider_accounts
from app.merchants.provider_accounts import Keyring, ProviderAccount
from app.providers.contract import BadWebhook, Notice

_STORE = Bulk("""
    WITH stored AS (
        INSERT INTO inbox (id, provider_id, event_key, type, body)
        SELECT :id, :provider_id, :key, :type, decode(:body, 'hex') FROM asked
        ON CONFLICT (provider_id, event_key) DO NOTHING RETURNING id
    )
    SELECT asked.item FROM asked JOIN stored ON id = :id
""")


class Receiver:
    def __init__(self, engine: Engine, keyring: Keyring) -> None:
        self._keyring = keyring
        self._account = Combiner(partial(_accounts, engine))
        self._store = Batches(engine, _store)

    def receive(self, provider_id: str, body: bytes, headers: Mapping[str, str]) -> None:
        if (account := self._account(provider_id)) is None:
            raise NotFound(f"provider account: {provider_id}")
        if not (secrets := self._keyring.webhook_secrets(account)):
            raise BadWebhook("no_webhook_secret", "This provider account has no webhook secret yet.")
        self._store((account.id, self._keyring.adapter(account).verify_webhook(body, headers, secrets)))


def _accounts(engine: Engine, ids: list[str]) -> list[ProviderAccount | None]:
    with db.autocommit(engine) as conn:
        found = provider_accounts.get_each(conn, set(ids))
    return [found.get(each) for each in ids]


def _store(conn: Connection, received: list[tuple[str, list[Notice]]], together: bool) -> list[None]:
    rows = [{"id": new_id("inb"), "provider_id": at, **vars(each)} for at, notices in received for each in notices]
    new = [row for row, stored in zip(rows, _STORE.each(conn, rows), strict=True) if stored]
    outbox.enqueue_each(conn, [outbox.Row(topics.INBOX, row["id"], f"inbox:{row['provider_id']}") for row in new])
    return [None] * len(received)
