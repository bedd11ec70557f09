"""Verifying a webhook that the web process had to store on trust, because checking it takes a call.

Until then it may be a stranger's, so it opens no case and is shown nowhere.
"""

import structlog
from sqlalchemy import Connection, Engine, text

import outbox
from app import db
from app.merchants.provider_accounts import Keyring, ProviderAccount
from app.providers.contract import BadWebhook, Notice, ProviderUnavailable
from app.settings import Settings
from outbox import Lease

log = structlog.get_logger()

GIVE_UP_SECONDS = 24 * 3600

_DELETE = text("DELETE FROM inbox WHERE id = :id RETURNING provider_id, received_at")
_STORE = text("""
    INSERT INTO inbox (id, provider_id, event_key, type, body, received_at)
    VALUES (:id, :provider_id, :key, :type, :body, :received_at)
    ON CONFLICT (provider_id, event_key) DO NOTHING RETURNING id
""")


class Verifier:
    def __init__(self, engine: Engine, settings: Settings, keyring: Keyring) -> None:
        self._engine, self._settings, self._keyring = engine, settings, keyring

    def verify(self, lease: Lease, account: ProviderAccount, body: bytes, age_seconds: float) -> bool:
        """Returns whether there is now a verified row to work on. If not, the lease is over."""
        notice = None
        try:
            notice = self._keyring.adapter(account).verify_notice(body, self._keyring.webhook_secrets(account))
        except (BadWebhook, ProviderUnavailable) as why:
            if isinstance(why, ProviderUnavailable) and age_seconds < GIVE_UP_SECONDS:
                delay = outbox.backoff_seconds(lease.attempt, cap_seconds=self._settings.retry_cap_seconds)
                db.transact(self._engine, lambda conn: outbox.release(conn, lease, delay_seconds=delay))
                return False
            log.warning("webhook_dropped", provider_id=account.id, reason=str(why))
        return db.transact(self._engine, lambda conn: _replace(conn, lease, notice))


def _replace(conn: Connection, lease: Lease, notice: Notice | None) -> bool:
    """Only a verified notice gets its real key, so a forged one can never make a real one look like a repeat."""
    old = conn.execute(_DELETE, {"id": lease.subject}).first()
    if old and notice and conn.scalar(_STORE, {"id": lease.subject, **old._asdict(), **vars(notice)}):
        outbox.renew(conn, lease)
        return True
    outbox.finish(conn, lease)
    return False
