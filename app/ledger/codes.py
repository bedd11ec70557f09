"""Account codes. The first part of a code gives the account's type."""

import re
from dataclasses import dataclass
from typing import Literal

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
HELD_FOR_DISBURSEMENTS = "liability:disbursements_in_progress"
_HELD_FOR = {HELD_FOR_REFUNDS: "refunds", HELD_FOR_DISBURSEMENTS: "disbursements"}
BANK = "bank"
SUSPENSE = "suspense"


def type_of(code: str) -> AccountType:
    if len(code) > MAX_CODE_LENGTH or not re.fullmatch(CODE_PATTERN, code):
        detail = "An account code is a type, then parts of letters, digits and _.@+- joined by colons."
        raise Invalid("invalid_account", f"{detail} It is at most {MAX_CODE_LENGTH} characters long.")
    if (first := code.partition(":")[0]) not in TYPES:
        raise Invalid("unknown_account_type", f"account type {first!r} is not one of: {', '.join(TYPES)}.")
    return TYPES[first]


def is_wallet(code: str) -> bool:
    """Whether the account is somebody else's money, which no request may overdraw."""
    return not type_of(code).may_overdraw and code not in _HELD_FOR


def pending_account(wallet: str) -> str:
    """Where a wallet's shares wait."""
    return f"{wallet.removesuffix(':available')}:pending"


def is_pending(code: str) -> bool:
    return code.endswith(":pending")


def require_open_to_merchants(code: str) -> None:
    type_of(code)
    if owners := _HELD_FOR.get(code):
        raise Invalid("invalid_account", f"account {code} belongs to {owners} in progress, and only they move it.")
