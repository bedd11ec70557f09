"""Dividing a payment among its recipients, and its refunds among the same."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Self

from pydantic import Field, model_validator

from app import money
from app.errors import Invalid
from app.fields import Amount, Label, Request, Time
from app.ledger import codes

REVENUE = "revenue"
PLATFORM_FEES = "revenue:fees"
MAX_SPLITS = 100

# Minor units by account code.
Shares = dict[str, int]


class PlatformFee(Request):
    basis_points: int = Field(default=0, ge=0, le=10_000, description="300 is 3%.")
    fixed: int = Field(default=0, ge=0, le=money.MAX_AMOUNT)

    def on(self, amount: int) -> int:
        return money.basis_points_of(amount, self.basis_points) + self.fixed


class Split(Request):
    account: Label = Field(examples=["user:42:available"])
    amount: Amount | None = Field(default=None, description="One item may leave it out, and takes the rest.")
    # Left out when it is stored empty, since the last release reads these too.
    available_at: Time | None = Field(
        default=None,
        description="Until then the share waits in the wallet's `:pending` account.",
        exclude_if=lambda value: value is None,
    )


class Division(Request):
    """The fee is taken first, then the splits. Whatever is left goes to `revenue`."""

    platform_fee: PlatformFee | None = None
    splits: list[Split] | None = Field(default=None, max_length=MAX_SPLITS)

    @model_validator(mode="after")
    def _one_takes_the_rest(self) -> Self:
        if sum(split.amount is None for split in self.splits or ()) > 1:
            raise ValueError("only one of the splits may leave its amount out")
        return self


def require_recipient(code: str) -> None:
    """Clearing and suspense say what the provider did, so a merchant cannot direct a payment there."""
    codes.require_open_to_merchants(code)
    if code.partition(":")[0] in ("psp_clearing", "suspense"):
        raise Invalid("invalid_account", f"account {code} cannot take a share of a payment or fund a refund.")


def waiting_times(*divisions: Division) -> dict[str, datetime]:
    """When each wallet's share is available. A capture's splits keep the payment's times, unless they give others."""
    splits = [split for division in divisions for split in division.splits or ()]
    return {split.account: split.available_at for split in splits if split.available_at}


def check_waiting(*divisions: Division) -> None:
    """A pending account holds one share of a payment, which waits whole."""
    splits = [split for division in divisions for split in division.splits or ()]
    for wallet in waiting_times(*divisions):
        pending = codes.pending_account(wallet)
        if not codes.is_wallet(wallet) or codes.is_pending(wallet):
            raise Invalid("invalid_account", f"available_at is for a wallet such as seller:7, and not for {wallet}.")
        codes.type_of(pending)
        for other in {split.account for split in splits} - {wallet}:
            if pending in (other, codes.pending_account(other)):
                raise Invalid("invalid_account", f"{wallet} waits in {pending}, so {other} cannot take a share too.")
        if len({split.available_at for split in divisions[-1].splits or () if split.account == wallet}) > 1:
            raise Invalid("invalid_request", f"The splits for {wallet} must all have the same available_at.")


def divide(amount: int, fee: PlatformFee | None, splits: Sequence[Split] | None) -> Shares:
    fee_amount = fee.on(amount) if fee else 0
    named = sum(split.amount or 0 for split in splits or ())
    rest = amount - fee_amount - named
    if rest < 0:
        detail = f"The platform_fee ({fee_amount}) and the splits ({named}) come to more than the amount ({amount})."
        raise Invalid("splits_exceed_amount", detail)
    shares = Counter({PLATFORM_FEES: fee_amount})
    for split in splits or ():
        require_recipient(split.account)
        shares[split.account] += rest if split.amount is None else split.amount
    shares[REVENUE] += amount - shares.total()
    return dict(+shares)


def of_capture(authorised: int, captured: int, at_payment: Division, at_capture: Division) -> Shares:
    """The fee is worked out on what is captured. Unless the capture brings splits, the payment's are scaled."""
    fee = at_capture.platform_fee or at_payment.platform_fee
    if at_capture.splits is not None:
        return divide(captured, fee, at_capture.splits)
    if at_capture.platform_fee:
        divide(captured, fee, None)
    planned = Counter(divide(authorised, at_payment.platform_fee, at_payment.splits))
    planned -= Counter({PLATFORM_FEES: at_payment.platform_fee.on(authorised) if at_payment.platform_fee else 0})
    fee_amount = min(fee.on(captured), captured) if fee else 0
    scaled = money.allocate(captured - fee_amount, planned or {REVENUE: 1})
    return dict(Counter({PLATFORM_FEES: fee_amount}) + Counter(scaled))


def of_refund(amount: int, captured: Mapping[str, int], taken_back: Mapping[str, int]) -> Shares:
    """Bring what each recipient has given back as near as can be to its part of all refunds so far.

    Rounding never accumulates, so refunds that add up to the capture return every share exactly.
    """
    target = money.allocate(sum(taken_back.values()) + amount, captured)
    return money.allocate(amount, Counter(target) - Counter(taken_back))
