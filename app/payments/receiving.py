"""Receiving a provider's webhook: verify it, store it, and acknowledge at once. `inbox` works from the stored row."""

from collections.abc import Mapping
from functools import partial

from sqlalchemy import Connection, Engine, text

import outbox
from app import db, topics
from app.db import Bulk
from app.db.batches import Batches, Served
from app.db.combining import Combiner
from app.errors import NotFound, RetryLater
from app.ids import new_id
from app.merchants import provider_accounts
from app.merchants.provider_accounts import Keyring, ProviderAccount
from app.providers.contract import BadWebhook, Notice

# For each account. Anyone can post one, so this bounds what a stranger can have us store.
MAX_UNVERIFIED = 1000

_TAKE_TURN = text("SELECT pg_advisory_xact_lock(hashtextextended('unverified ' || :id, 0))")
_UNVERIFIED = text("SELECT count(*) FROM inbox WHERE provider_id = :id AND unverified")
_STORE = Bulk(
    """
    WITH stored AS (
        INSERT INTO inbox (id, provider_id, event_key, type, body, unverified)
        SELECT :id, :provider_id, :key, :type, decode(:body, 'hex'), nullif(:unverified, false) FROM asked
        ON CONFLICT (provider_id, event_key) DO NOTHING RETURNING id
    )
    SELECT asked.item FROM asked JOIN stored ON id = :id
""",
    unverified="boolean",
)


class InboxFull(RetryLater):
    status = 503

    def __init__(self) -> None:
        super().__init__("inbox_full", "Too many webhooks are waiting to be verified. Send it again later.", 60)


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


def _store(conn: Connection, received: list[tuple[str, list[Notice]]], together: bool) -> list[Served[None]]:
    on_trust = {at for at, notices in received if any(each.unverified for each in notices)}
    room = {at: _room(conn, at) for at in sorted(on_trust)}
    served: list[Served[None]] = []
    rows = []
    for at, notices in received:
        if needed := sum(each.unverified for each in notices):
            if needed > room[at]:
                served.append(InboxFull())
                continue
            room[at] -= needed
        served.append(None)
        rows += [{"id": new_id("inb"), "provider_id": at, **vars(each)} for each in notices]
    new = [row for row, stored in zip(rows, _STORE.each(conn, rows), strict=True) if stored]
    outbox.enqueue_each(conn, [outbox.Row(topics.INBOX, row["id"], f"inbox:{row['provider_id']}") for row in new])
    return served


def _room(conn: Connection, account_id: str) -> int:
    conn.execute(_TAKE_TURN, {"id": account_id})
    return MAX_UNVERIFIED - int(conn.execute(_UNVERIFIED, {"id": account_id}).scalar_one())
