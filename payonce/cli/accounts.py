"""Commands for merchants, their API keys and their provider accounts."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from payonce.cli.output import json_option, print_json, print_record, print_rows
from payonce.cli.times import START_OF_DAY
from payonce.cli.wiring import open_database, operator_name, transaction

if TYPE_CHECKING:
    from app.merchants.provider_accounts import ProviderAccount

_API_KEY = "PAYONCE_PROVIDER_API_KEY"
_WEBHOOK_SECRET = "PAYONCE_PROVIDER_WEBHOOK_SECRET"


@click.group()
def merchants() -> None:
    """The businesses that take payments. Each has its own keys, providers and books."""


@merchants.command("create")
@click.argument("name")
@json_option
def create_merchant(name: str, as_json: bool) -> None:
    """Create a merchant and its first API key, which is shown only now."""
    from app.merchants import create_merchant
    from app.merchants.keys import create_key

    with transaction() as conn:
        merchant_id = create_merchant(conn, name)
        _, secret = create_key(conn, merchant_id)
    print_record({"id": merchant_id, "name": name, "api_key": secret}, as_json)


@merchants.command("list")
@json_option
def list_merchants(as_json: bool) -> None:
    """List the merchants."""
    from app.merchants import list_merchants

    with transaction() as conn:
        rows = [{"id": merchant_id, "name": name} for merchant_id, name in list_merchants(conn).items()]
    print_rows(rows, ["id", "name"], as_json)


@click.group()
def keys() -> None:
    """API keys."""


@keys.command("create")
@click.option("--merchant", required=True, metavar="ID")
@click.option("--read-only", is_flag=True, help="The key can read and nothing else.")
@json_option
def create_key(merchant: str, read_only: bool, as_json: bool) -> None:
    """Create a key, which is shown only now."""
    from app.merchants.keys import create_key

    with transaction() as conn:
        key, secret = create_key(conn, merchant, read_only=read_only)
    print_record({"id": key.id, "merchant_id": merchant, "read_only": read_only, "api_key": secret}, as_json)


@keys.command("list")
@click.option("--merchant", metavar="ID")
@json_option
def list_keys(merchant: str | None, as_json: bool) -> None:
    """List keys by their last four characters."""
    from app.merchants import require_merchant
    from app.merchants.keys import list_keys

    with transaction() as conn:
        if merchant is not None:
            require_merchant(conn, merchant)
        rows = [vars(key) for key in list_keys(conn, merchant)]
    print_rows(rows, ["id", "merchant_id", "hint", "read_only", "created_at", "revoked_at"], as_json)


@keys.command("revoke")
@click.argument("key_id")
@json_option
def revoke_key(key_id: str, as_json: bool) -> None:
    """Stop a key from working, at once and for good."""
    from app.merchants.keys import revoke_key

    with transaction() as conn:
        key = revoke_key(conn, key_id)
    print_record(vars(key), as_json)


@click.group()
def providers() -> None:
    """A merchant's accounts at payment providers."""


def _account_options(command: Callable[..., None]) -> Callable[..., None]:
    """The options of both `add` and `update`, each named after a field of `Changes`."""
    for option in (
        json_option,
        click.option("--default", "make_default", is_flag=True, help="Use it for payments that name no provider."),
        click.option("--rate-limit", type=click.IntRange(1, 1_000_000), help="Calls a second, over all workers."),
        click.option("--client-id", metavar="ID", help="PayPal: the app's client id. Its secret is the API key."),
        click.option("--report-host", help="Adyen: the only host that reports are fetched from."),
        click.option("--merchant-account", help="Adyen: the merchant account's name."),
        click.option("--shared/--not-shared", default=None, help="Other systems take payments on it too."),
        click.option("--books-from", type=START_OF_DAY, help="Report lines from before this day are not Payonce's."),
        click.option("--base-url", help="Another address for the provider's API."),
    ):
        command = option(command)
    return command


@providers.command("add")
@click.argument("name")
@click.option("--merchant", required=True, metavar="ID")
@click.option("--kind", required=True, metavar="stripe|adyen|paypal")
@_account_options
def add_provider(name: str, merchant: str, kind: str, as_json: bool, **options: Any) -> None:
    """Add an account, without calling the provider.

    Its secrets come from a prompt, or from PAYONCE_PROVIDER_API_KEY and PAYONCE_PROVIDER_WEBHOOK_SECRET.
    """
    from app.crypto import Vault
    from app.merchants import provider_accounts

    engine, settings = open_database()
    provider_accounts.check_secret_key(engine, settings)
    changes = provider_accounts.Changes(**_secrets(prompt=_API_KEY not in os.environ), **options)
    with engine.begin() as conn:
        account = provider_accounts.add(conn, Vault(*settings.secret_keys()), merchant, name, kind, changes)
    print_record(_describe(account), as_json)


@providers.command("update")
@click.argument("provider_id")
@click.option("--prompt", is_flag=True, help="Ask for new secrets.")
@click.option("--forget-old-webhook-secret", is_flag=True, help="Do not accept the old one for another day.")
@_account_options
def update_provider(provider_id: str, prompt: bool, as_json: bool, **options: Any) -> None:
    """Change an account, or rotate its secrets.

    New secrets come from --prompt, or from PAYONCE_PROVIDER_API_KEY and PAYONCE_PROVIDER_WEBHOOK_SECRET.
    """
    from app.crypto import Vault
    from app.merchants import provider_accounts

    engine, settings = open_database()
    changes = provider_accounts.Changes(**_secrets(prompt=prompt), **options)
    if changes == provider_accounts.Changes():
        raise click.UsageError(f"Nothing to change. Give an option, or set {_API_KEY} or {_WEBHOOK_SECRET}.")
    with engine.begin() as conn:
        account = provider_accounts.update(conn, Vault(*settings.secret_keys()), provider_id, changes)
    print_record(_describe(account), as_json)


@providers.command("list")
@click.option("--merchant", metavar="ID")
@json_option
def list_providers(merchant: str | None, as_json: bool) -> None:
    """List the accounts."""
    from app.merchants import provider_accounts, require_merchant

    with transaction() as conn:
        if merchant is not None:
            require_merchant(conn, merchant)
        rows = [_describe(account) for account in provider_accounts.list_accounts(conn, merchant)]
    print_rows(rows, ["id", "merchant_id", "name", "kind", "default", "rate_limit", "paused_reason"], as_json)


@providers.command("check")
@click.argument("provider_id", required=False)
@json_option
def check_providers(provider_id: str | None, as_json: bool) -> None:
    """Try the credentials of one account, or of all."""
    from app.merchants import provider_accounts

    engine, settings = open_database()
    keyring = provider_accounts.Keyring(settings)
    with engine.connect() as conn:
        accounts = [provider_accounts.get(conn, provider_id)] if provider_id else provider_accounts.list_accounts(conn)
    rows = []
    for account in accounts:
        problem = keyring.adapter(account).check_credentials()
        has_secret = bool(keyring.webhook_secrets(account))
        rows.append({"id": account.id, "ok": problem is None, "webhook_secret": has_secret, "problem": problem})
    ok = all(row["ok"] for row in rows)
    if as_json:
        print_json({"ok": ok, "providers": rows})
    else:
        print_rows(rows, ["id", "ok", "webhook_secret", "problem"], as_json=False)
    sys.exit(0 if ok else 1)


@providers.command("pause")
@click.argument("provider_id")
@click.option("--reason", default="no reason given")
@json_option
def pause_provider(provider_id: str, reason: str, as_json: bool) -> None:
    """Stop calling the provider. Requests still queue, and webhooks are still applied."""
    from app.merchants import provider_accounts

    with transaction() as conn:
        account = provider_accounts.pause(conn, provider_id, f"{operator_name()}: {reason}")
    print_record(_describe(account), as_json)


@providers.command("resume")
@click.argument("provider_id")
@json_option
def resume_provider(provider_id: str, as_json: bool) -> None:
    """Call the provider again."""
    from app.merchants import provider_accounts

    with transaction() as conn:
        account = provider_accounts.resume(conn, provider_id)
    print_record(_describe(account), as_json)


def _secrets(*, prompt: bool) -> dict[str, Any]:
    """Never from an argument, which would stay in the shell's history."""

    def read(variable: str, label: str) -> str | None:
        if prompt and variable not in os.environ and sys.stdin.isatty():
            return click.prompt(label, hide_input=True, default="", show_default=False, err=True) or None
        return os.environ.get(variable) or None

    return {
        "api_key": read(_API_KEY, "API key"),
        "webhook_secret": read(_WEBHOOK_SECRET, "Webhook secret (Enter to skip)"),
        "report_api_key": os.environ.get("PAYONCE_PROVIDER_REPORT_API_KEY") or None,
    }


def _describe(account: ProviderAccount) -> dict[str, Any]:
    return {
        "id": account.id,
        "merchant_id": account.merchant_id,
        "name": account.name,
        "kind": account.kind,
        "default": account.is_default,
        "base_url": account.base_url,
        "rate_limit": account.rate_limit,
        "merchant_account": account.merchant_account,
        "report_host": account.report_host,
        "books_from": account.books_from,
        "shared": account.shared,
        "paused": account.paused_reason is not None,
        "paused_reason": account.paused_reason,
        "webhook_path": account.webhook_path,
    }
