"""Accounts. The first part of a code gives its type, and an account is made on first use."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, text

from app import money
from app.db import Bulk, claim
from app.errors import Invalid

MAX_CODE_LENGTH = 200
CODE_PATTERN = r"^[a-z_]+(:[A-Za-z0-9_.@+-]+)*$"


@dataclass(frozen=True)
class AccountType:
    normal_side: Literal["debit", "credit"]
    may_overdraw: bool

    def balance_of(self, debits_less_credits: int) -> int:
        """Positive on the normal side."""
        return debits_less_credits if self.normal_side == "debit" else -debits_less_credits


TYPES = {
    **dict.fromkeys(("user", "seller", "liability"), AccountType("credit", may_overdraw=False)),
    **dict.fromkeys(("revenue", "equity", "suspense", "external", "fx"), AccountType("credit", may_overdraw=True)),
    **dict.fromkeys(
        ("psp_clearing", "bank", "asset", "psp_fees", "disputes", "expense"), AccountType("debit", may_overdraw=True)
    ),
}

HELD_FOR_REFUNDS = "liability:refunds_in_progress"

# An account is a code in one currency.
AccountKey = tuple[str, str]

# Takes the values that `wanted` gives.
IS_WANTED = """
    (code, currency) IN (SELECT * FROM unnest(CAST(:codes AS text[]), CAST(:currencies AS text[])))
    AND code = ANY(:codes)
"""
# The currency is matched outside, or a plan made on a small table may read every account that has it.
_FIND = Bulk.select(
    """
    SELECT account.* FROM unnest(:codes, :currencies) wanted (code, currency), LATERAL (
        SELECT code, currency, id FROM accounts WHERE merchant_id = :merchant_id AND code = wanted.code OFFSET 0
    ) account WHERE account.currency = wanted.currency
    """,
    codes="text[]",
    currencies="text[]",
)
# Not FOR UPDATE, which would also stop credits, through their foreign keys.
_LOCK = text("SELECT FROM accounts WHERE id = ANY(:ids) ORDER BY id FOR NO KEY UPDATE")
_CREATE = text("""
    INSERT INTO accounts (merchant_id, code, currency, exponent)
    VALUES (:merchant_id, :code, :currency, :exponent) ON CONFLICT DO NOTHING
""")


def type_of(code: str) -> AccountType:
    if len(code) > MAX_CODE_LENGTH or not re.fullmatch(CODE_PATTERN, code):
        detail = "An account code is a type, then parts of letters, digits and _.@+- joined by colons."
        raise Invalid("invalid_account", f"{detail} It is at most {MAX_CODE_LENGTH} characters long.")
    if (first := code.partition(":")[0]) not in TYPES:
        raise Invalid("unknown_account_type", f"account type {first!r} is not one of: {', '.join(TYPES)}.")
    return TYPES[first]


def is_wallet(code: str) -> bool:
    """Whether the account is somebody else's money, which no request may overdraw."""
    return not type_of(code).may_overdraw and code != HELD_FOR_REFUNDS


def require_open_to_merchants(code: str) -> None:
    type_of(code)
    if code == HELD_FOR_REFUNDS:
        raise Invalid("invalid_account", f"account {code} belongs to refunds in progress, and only they move it.")


def lock(conn: Connection, account_ids: list[int]) -> None:
    for account_id in account_ids:
        claim(conn, ("account", account_id))
    conn.execute(_LOCK, {"ids": account_ids})


def wanted(keys: Collection[AccountKey]) -> dict[str, list[str]]:
    return {"codes": [code for code, _ in keys], "currencies": [currency for _, currency in keys]}


def find(conn: Connection, merchant_id: str, keys: Collection[AccountKey]) -> dict[AccountKey, int]:
    rows = _FIND.all(conn, {"merchant_id": merchant_id, **wanted(keys)})
    return {(code, currency): account_id for code, currency, account_id in rows}


def find_or_create(conn: Connection, merchant_id: str, keys: set[AccountKey]) -> dict[AccountKey, int]:
    ids = find(conn, merchant_id, keys)
    if len(ids) == len(keys):
        return ids
    # In order, because an insert waits for a rival's insert of the same account.
    for code, currency in sorted(keys - ids.keys()):
        type_of(code)
        account = {"code": code, "currency": currency, "exponent": money.exponent(currency)}
        conn.execute(_CREATE, {"merchant_id": merchant_id, **account})
    return find(conn, merchant_id, keys)
