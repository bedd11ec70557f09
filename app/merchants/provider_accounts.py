"""A merchant's accounts at providers, with their secrets encrypted."""

import re
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import lru_cache
from urllib.parse import urlsplit

from sqlalchemy import Connection, Engine, text

from app.crypto import Vault
from app.db import Bulk, Json, Prepared, columns
from app.errors import Conflict, Invalid, NotFound
from app.ids import new_id
from app.merchants import require_merchant
from app.providers import ADAPTERS
from app.providers.contract import Adapter, Credentials
from app.settings import Settings

# Webhooks signed with the old secret can still be on their way.
OLD_WEBHOOK_SECRET_SECONDS = 24 * 3600


@dataclass(frozen=True)
class ProviderAccount:
    id: str
    merchant_id: str
    name: str
    kind: str
    is_default: bool
    base_url: str | None
    rate_limit: int
    paused_reason: str | None
    books_from: date | None
    shared: bool
    merchant_account: str | None
    report_host: str | None
    created_at: datetime
    encrypted_secrets: str = field(repr=False)

    @property
    def adapter_type(self) -> type[Adapter]:
        return ADAPTERS[self.kind]

    @property
    def clearing_account(self) -> str:
        return clearing_account(self.name)

    @property
    def webhook_path(self) -> str:
        return f"/webhooks/{self.id}"


@dataclass(frozen=True)
class Changes:
    """What to set on an account. None leaves a value as it is."""

    api_key: str | None = field(default=None, repr=False)
    webhook_secret: str | None = field(default=None, repr=False)
    forget_old_webhook_secret: bool = False
    base_url: str | None = None
    rate_limit: int | None = None
    make_default: bool = False
    books_from: date | None = None
    shared: bool | None = None
    merchant_account: str | None = None
    report_host: str | None = None
    report_api_key: str | None = field(default=None, repr=False)
    client_id: str | None = None


class Keyring:
    """Opens accounts' secrets. It keeps an adapter, and so its connections, until the account changes."""

    def __init__(self, settings: Settings) -> None:
        self.vault = Vault(*settings.secret_keys())
        self._timeout_seconds = settings.provider_timeout_seconds
        self.adapter = lru_cache(maxsize=256)(self._new_adapter)

    def webhook_secrets(self, account: ProviderAccount) -> list[str]:
        secrets = self.vault.decrypt(account.encrypted_secrets)
        old_is_valid = time.time() < secrets.get("old_webhook_secret_until", 0)
        names = ["webhook_secret", "old_webhook_secret"] if old_is_valid else ["webhook_secret"]
        return [secrets[name] for name in names if secrets.get(name)]

    def _new_adapter(self, account: ProviderAccount) -> Adapter:
        secrets = self.vault.decrypt(account.encrypted_secrets)
        return account.adapter_type(_credentials(account, secrets, self._timeout_seconds))


_SELECT = f"SELECT {columns(ProviderAccount)} FROM provider_accounts"
_BY_ID = Bulk.select(f"{_SELECT} WHERE id = :id")
_CHOSEN = Bulk.select(f"""
    {_SELECT} WHERE merchant_id = :merchant_id AND coalesce(:chosen IN (id, name), is_default)
""")
_LIST = text(f"{_SELECT} WHERE merchant_id = coalesce(:merchant_id, merchant_id) ORDER BY id")
_LOCK_MERCHANT = text("SELECT FROM merchants WHERE id = :id FOR NO KEY UPDATE")
_LOCK = text("SELECT FROM provider_accounts WHERE id = :id FOR NO KEY UPDATE")
_INSERT = text("""
    INSERT INTO provider_accounts (id, merchant_id, name, kind, is_default, rate_limit, encrypted_secrets)
    VALUES (:id, :merchant_id, :name, :kind,
            NOT EXISTS (SELECT FROM provider_accounts WHERE merchant_id = :merchant_id), :rate_limit, :secrets)
    ON CONFLICT (merchant_id, name) DO NOTHING RETURNING id
""")
_UPDATE = text("""
    UPDATE provider_accounts
    SET encrypted_secrets = :secrets, base_url = coalesce(:base_url, base_url),
        rate_limit = coalesce(:rate_limit, rate_limit), is_default = is_default OR :make_default,
        books_from = coalesce(CAST(:books_from AS date), books_from), shared = coalesce(:shared, shared),
        merchant_account = coalesce(:merchant_account, merchant_account),
        report_host = coalesce(:report_host, report_host)
    WHERE id = :id
""")
_CLEAR_DEFAULT = text("UPDATE provider_accounts SET is_default = false WHERE merchant_id = :id")
_INSTALLATION = Prepared("SELECT id FROM installation")
_SET_PAUSE = text("UPDATE provider_accounts SET paused_reason = :reason WHERE id = :id")


def clearing_account(name: str) -> str:
    return f"psp_clearing:{name}"


def add(conn: Connection, vault: Vault, merchant_id: str, name: str, kind: str, changes: Changes) -> ProviderAccount:
    """The merchant's first account is its default."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}", name):
        raise Invalid("invalid_name", "A provider's name is 1 to 40 letters, digits, dots, hyphens or underscores.")
    if kind not in ADAPTERS:
        raise Invalid("unknown_kind", f"The kind of provider must be one of: {', '.join(ADAPTERS)}.")
    if not changes.api_key:
        raise Invalid("missing_api_key", "The provider's API key is needed: set PAYONCE_PROVIDER_API_KEY.")
    require_merchant(conn, merchant_id)
    conn.execute(_LOCK_MERCHANT, {"id": merchant_id})
    values = {
        "id": new_id("prov"),
        "merchant_id": merchant_id,
        "name": name,
        "kind": kind,
        "rate_limit": ADAPTERS[kind].rate_limit_for(Credentials(changes.api_key, changes.base_url, 0)),
        "secrets": vault.encrypt({}),
    }
    if (account_id := conn.scalar(_INSERT, values)) is None:
        raise Conflict("name_taken", f"This merchant already has a provider named {name}.")
    return update(conn, vault, account_id, changes)


def update(conn: Connection, vault: Vault, account_id: str, changes: Changes) -> ProviderAccount:
    merchant_id = get(conn, account_id).merchant_id
    conn.execute(_LOCK_MERCHANT, {"id": merchant_id})
    secrets = _rotated(vault.decrypt(get(conn, account_id).encrypted_secrets), changes)
    if changes.make_default:
        conn.execute(_CLEAR_DEFAULT, {"id": merchant_id})
    values = {
        "id": account_id,
        "secrets": vault.encrypt(secrets),
        "base_url": None if changes.base_url is None else _checked_url(changes.base_url),
        "rate_limit": changes.rate_limit,
        "make_default": changes.make_default,
        "books_from": changes.books_from,
        "shared": changes.shared,
        "merchant_account": changes.merchant_account,
        "report_host": None if changes.report_host is None else _origin(changes.report_host),
    }
    conn.execute(_UPDATE, values)
    account = get(conn, account_id)
    account.adapter_type.check_account(_credentials(account, secrets, 0), secrets.get("webhook_secret"))
    return account


def get_each(conn: Connection, ids: Collection[str]) -> dict[str, ProviderAccount]:
    found = _BY_ID.first_of_each(conn, [{"id": each} for each in ids])
    return {account.id: account for account in (ProviderAccount(*row) for row in found if row)}


def get(conn: Connection, account_id: str) -> ProviderAccount:
    if (account := get_each(conn, [account_id]).get(account_id)) is None:
        raise NotFound(f"provider account: {account_id}")
    return account


def choose_each(conn: Connection, choices: Sequence[tuple[str, str | None]]) -> list[ProviderAccount | None]:
    """For each merchant's id, the account with that id or name, or else its default."""
    distinct = list(set(choices))
    found = _CHOSEN.first_of_each(conn, [{"merchant_id": merchant, "chosen": name} for merchant, name in distinct])
    accounts = {choice: ProviderAccount(*row) for choice, row in zip(distinct, found, strict=True) if row}
    return [accounts.get(choice) for choice in choices]


def list_accounts(conn: Connection, merchant_id: str | None = None) -> list[ProviderAccount]:
    return [ProviderAccount(*row) for row in conn.execute(_LIST, {"merchant_id": merchant_id})]


def lock(conn: Connection, account_id: str) -> None:
    conn.execute(_LOCK, {"id": account_id})


def pause(conn: Connection, account_id: str, reason: str) -> ProviderAccount:
    """Stop calling the provider. Requests are still accepted, and facts are still recorded."""
    conn.execute(_SET_PAUSE, {"id": account_id, "reason": reason})
    return get(conn, account_id)


def resume(conn: Connection, account_id: str) -> ProviderAccount:
    conn.execute(_SET_PAUSE, {"id": account_id, "reason": None})
    return get(conn, account_id)


def check_secret_key(engine: Engine, settings: Settings) -> None:
    """Refuse to start with the wrong key, rather than fail at every payment."""
    vault = Vault(*settings.secret_keys())
    with engine.connect() as conn:
        if sample := conn.scalar(text("SELECT encrypted_secrets FROM provider_accounts ORDER BY id LIMIT 1")):
            vault.decrypt(sample)


def installation_id(conn: Connection) -> str:
    return str(_INSTALLATION.first(conn, {})[0])


def _credentials(account: ProviderAccount, secrets: Json, timeout_seconds: float) -> Credentials:
    return Credentials(
        api_key=secrets["api_key"],
        base_url=account.base_url,
        timeout_seconds=timeout_seconds,
        merchant_account=account.merchant_account,
        report_host=account.report_host,
        report_api_key=secrets.get("report_api_key"),
        client_id=secrets.get("client_id"),
    )


def _origin(host: str) -> str:
    parts = urlsplit(_checked_url(host if "://" in host else f"https://{host}"))
    return f"{parts.scheme}://{parts.netloc.lower()}"


def _rotated(old: Json, changes: Changes) -> Json:
    new = dict(old)
    for name in ("api_key", "webhook_secret", "report_api_key", "client_id"):
        if not (pasted := getattr(changes, name)):
            continue
        if not re.fullmatch(r"[!-~]+", pasted.strip()):
            raise Invalid("invalid_secret", f"The {name.replace('_', ' ')} has spaces or characters outside ASCII.")
        new[name] = pasted.strip()
    if changes.forget_old_webhook_secret:
        return new | {"old_webhook_secret": None}
    if old.get("webhook_secret") != new.get("webhook_secret"):
        new["old_webhook_secret"] = old.get("webhook_secret")
        new["old_webhook_secret_until"] = time.time() + OLD_WEBHOOK_SECRET_SECONDS
    return new


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("https", "http") and parts.hostname and parts.port != 0 and not parts.username
    except ValueError:
        valid = False
    if not valid:
        raise Invalid("invalid_url", "A provider's URL starts with https:// or http://, and holds no login.")
    return url.rstrip("/")
