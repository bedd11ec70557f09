"""A merchant's own bank accounts. In the ledger they are all `bank`."""

import re
from dataclasses import dataclass, fields
from datetime import datetime

from schwifty import BIC, IBAN
from schwifty.exceptions import SchwiftyException
from sqlalchemy import Connection, select
from sqlalchemy.dialects.postgresql import insert

from app import money
from app.db import tables
from app.errors import Conflict, Invalid, NotFound
from app.ids import new_id
from app.merchants import require_merchant


@dataclass(frozen=True)
class Bank:
    id: str
    merchant_id: str
    name: str
    currency: str
    iban: str | None
    bic: str | None
    holder: str | None
    created_at: datetime


_COLUMNS = [tables.banks.c[each.name] for each in fields(Bank)]


def add(
    conn: Connection,
    merchant_id: str,
    name: str,
    currency: str,
    *,
    iban: str | None = None,
    bic: str | None = None,
    holder: str | None = None,
) -> Bank:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_. -]{0,39}", name):
        raise Invalid("invalid_name", "A bank's name is 1 to 40 letters, digits, spaces, dots, hyphens or underscores.")
    money.require_in_use(currency := currency.upper())
    require_merchant(conn, merchant_id)
    values = {"id": new_id("bnk"), "merchant_id": merchant_id, "name": name, "currency": currency}
    statement = insert(tables.banks).values(values | _details(iban, bic, holder))
    if (row := conn.execute(statement.on_conflict_do_nothing().returning(*_COLUMNS)).first()) is None:
        raise Conflict("name_taken", "This merchant already has a bank with this name, or this IBAN and currency.")
    return Bank(*row)


def update(
    conn: Connection, bank_id: str, *, iban: str | None = None, bic: str | None = None, holder: str | None = None
) -> Bank:
    """An IBAN can be added and not changed, since statements and files were for the old one."""
    bank, changes = get(conn, bank_id), _details(iban, bic, holder)
    if "iban" in changes and bank.iban not in (None, changes["iban"]):
        raise Conflict("invalid_state", f"{bank.id} has an IBAN already. Add the other account as a bank of its own.")
    for other in list_banks(conn, bank.merchant_id) if "iban" in changes else ():
        if other.id != bank.id and (other.iban, other.currency) == (changes["iban"], bank.currency):
            raise Conflict("name_taken", f"{other.id} has this IBAN and currency already.")
    if changes:
        conn.execute(tables.banks.update().where(tables.banks.c.id == bank_id).values(changes))
    return get(conn, bank_id)


def get(conn: Connection, bank_id: str) -> Bank:
    if (row := conn.execute(select(*_COLUMNS).where(tables.banks.c.id == bank_id)).first()) is None:
        raise NotFound(f"bank: {bank_id}")
    return Bank(*row)


def list_banks(conn: Connection, merchant_id: str | None = None) -> list[Bank]:
    query = select(*_COLUMNS).order_by(tables.banks.c.id)
    return [Bank(*row) for row in conn.execute(query) if merchant_id in (None, row.merchant_id)]


def checked_iban(text: str) -> IBAN:
    """The message does not quote it, since it is a personal detail."""
    try:
        return IBAN(text)
    except SchwiftyException as error:
        causes = {"InvalidChecksumDigits": "its check digits do not fit", "InvalidLength": "its length is wrong"}
        cause = causes.get(type(error).__name__, "it does not have the form of one")
        raise Invalid("invalid_iban", f"iban is not an IBAN: {cause}.") from None


def _details(iban: str | None, bic: str | None, holder: str | None) -> dict[str, str]:
    if holder is not None and not (holder.strip() and holder.isprintable() and len(holder) <= 70):
        raise Invalid("invalid_name", "An account's holder is 1 to 70 printable characters.")
    try:
        checked_bic = None if bic is None else BIC(bic).compact
    except SchwiftyException:
        raise Invalid("invalid_bic", "bic is not a BIC, which has 8 or 11 letters and digits.") from None
    given = {"iban": None if iban is None else checked_iban(iban).compact, "bic": checked_bic, "holder": holder}
    return {name: value for name, value in given.items() if value}
