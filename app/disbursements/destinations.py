"""Where each wallet is paid. Nothing here calls a provider."""

import re
from dataclasses import replace

from sqlalchemy import Connection, func, select, text
from sqlalchemy.dialects.postgresql import insert

from app import events, money
from app.db import Json, tables
from app.disbursements import sepa, store, views
from app.disbursements.requests import DestinationRequest
from app.disbursements.rules.model import Destination
from app.errors import DuplicateReference, Invalid
from app.ids import new_id
from app.ledger import codes
from app.merchants import banks, provider_accounts
from app.providers.contract import Kind

_LIVE = text("""
    SELECT id FROM destinations
    WHERE merchant_id = :merchant_id AND account = :account AND currency = :currency AND status = 'active'
""")
_REMOVE = text("UPDATE destinations SET status = 'removed' WHERE id = :id AND status = 'active'")


def create(conn: Connection, merchant_id: str, request: DestinationRequest) -> Destination:
    money.require_in_use(request.currency)
    if not codes.is_wallet(request.account) or codes.is_pending(request.account):
        raise Invalid("invalid_account", "account must be a wallet such as seller:7, and not its pending account.")
    place = (_at_bank if request.type == "sepa" else _at_provider)(conn, merchant_id, request)
    wallet: Json = {"merchant_id": merchant_id, "account": request.account, "currency": request.currency}
    now = conn.execute(select(func.clock_timestamp())).scalar_one()
    made = Destination(id=new_id("dst"), type=request.type, created_at=now, **wallet | place)
    stored = insert(tables.destinations).values(vars(made)).on_conflict_do_nothing().returning(tables.destinations.c.id)
    if conn.scalar(stored) is None:
        other = conn.scalar(_LIVE, wallet)
        detail = f"This wallet is paid at {other or 'another destination'}. Remove that one first."
        raise DuplicateReference(detail, destination_id=other)
    return _announced(conn, made)


def remove(conn: Connection, merchant_id: str, destination_id: str) -> Destination:
    """Disbursements that were made for it still go there."""
    removed = replace(store.get(conn, Destination, destination_id, merchant_id), status="removed")
    return _announced(conn, removed) if conn.execute(_REMOVE, {"id": destination_id}).rowcount else removed


def _at_provider(conn: Connection, merchant_id: str, request: DestinationRequest) -> Json:
    [account] = provider_accounts.choose_each(conn, [(merchant_id, request.provider)])
    if account is None:
        raise Invalid("unknown_provider", "provider is not the id or name of one of your provider accounts.")
    if Kind.TRANSFER not in (adapter := account.adapter_type).also_does:
        raise Invalid("invalid_request", f"The provider {account.name} makes no transfers to sellers.")
    if not re.fullmatch(adapter.seller_id.pattern, str(request.connected_account), re.ASCII):
        raise Invalid("invalid_request", f"connected_account must be {adapter.seller_id.description}.")
    return {"provider_id": account.id, "connected_account": request.connected_account}


def _at_bank(conn: Connection, merchant_id: str, request: DestinationRequest) -> Json:
    bank = next((each for each in banks.list_banks(conn, merchant_id) if request.bank in (each.id, each.name)), None)
    if bank is None:
        raise Invalid("unknown_bank", "bank is not the id or name of one of your banks.")
    if {request.currency, bank.currency} != {sepa.CURRENCY}:
        raise Invalid("invalid_request", f"A sepa destination and its bank must both be in {sepa.CURRENCY}.")
    sepa.require_debtor(bank)
    if not (iban := banks.checked_iban(str(request.iban))).in_sepa_zone:
        raise Invalid("invalid_iban", f"iban is in {iban.country_code}, which SEPA does not reach.")
    if not any(map(str.isalnum, sepa.in_its_characters(str(request.name)))):
        raise Invalid("invalid_request", "name needs a letter or a digit.")
    return {"bank_id": bank.id, "iban": iban.compact, "name": request.name}


def _announced(conn: Connection, destination: Destination) -> Destination:
    """Events are kept for ever, so they hold no personal details."""
    shown = views.of_destination(replace(destination, iban=None, name=None))
    events.emit(conn, destination.merchant_id, f"destination.{destination.status}", shown)
    return destination
