"""Shares with an `available_at`, which wait in their wallets' pending accounts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from app.ledger.codes import pending_account
from app.ledger.entries import Journal
from app.operations.model import Operation
from app.payments.rules.model import Payment
from app.payments.rules.splits import Division, waiting_times
from app.payments.states import PAID
from app.providers.contract import Kind


@dataclass(frozen=True)
class Share:
    wallet: str
    account: str  # Where it waits.
    available_at: datetime


def shares_of(payment: Payment, operations: Iterable[Operation]) -> list[Share]:
    captures = [each.details or {} for each in operations if each.kind is Kind.CAPTURE]
    asked = [payment.splits, *(each.get("splits") for each in captures[-1:])]
    timed = [splits for splits in asked if any(split.get("available_at") for split in splits or ())]
    times = waiting_times(*(Division.model_validate({"splits": splits}) for splits in timed))
    return [Share(wallet, pending_account(wallet), at) for wallet, at in sorted(times.items())]


def left_of(payment: Payment, operations: Iterable[Operation], journals: Sequence[Journal]) -> dict[Share, int]:
    """What the payment's journals have left in each pending account, unless that is nothing."""
    left = {
        share: -sum(entry.amount for each in journals for entry in each.entries if entry.account == share.account)
        for share in shares_of(payment, operations)
    }
    return {share: amount for share, amount in left.items() if amount}


def may_be_released(payment: Payment) -> bool:
    """A capture that has failed can leave shares standing, with no money behind them."""
    return payment.state in PAID and not payment.failure
