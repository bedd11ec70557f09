"""Months and their reports, as the command line, the API and the console show them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field


class OpenItem(BaseModel, title="OpenItem"):
    kind: Literal[
        "cases", "payments", "refunds", "disbursements", "suspense", "provider_report", "bank_statement", "payouts"
    ]
    summary: str
    ids: list[str] = Field(default=[], description="What it is about: the ten oldest at most.")


class MonthView(BaseModel, title="Month"):
    merchant_id: str
    month: str
    status: Literal["open", "closed"]
    closed_at: datetime | None = None
    closed_by: str | None = None
    closed_with: str | None = Field(default=None, description="The later month whose closing closed this one too.")
    left_open: list[OpenItem] = Field(default=[], description="What was still open when it was closed.")


class ClearingRow(BaseModel, title="ClearingRow"):
    """Money into the account is positive, so the opening balance and the six columns add up to the closing one."""

    account: str
    currency: str
    opening: int
    captures: int = 0
    refunds: int = 0
    disputes: int = 0
    fees: int = 0
    payouts: int = 0
    other: int = 0
    closing: int
    other_by_kind: dict[str, int] = Field(default={}, description="`other`, by the kind of journal.")


class OnItsWay(BaseModel, title="OnItsWay"):
    currency: str
    payouts: int = Field(description="Paid out by a provider, and on no bank statement by the month's end.")
    disbursements: int = Field(description="Taken from wallets, and neither paid nor given back by the month's end.")


class Report(BaseModel, title="MonthReport"):
    merchant_id: str
    month: str
    status: Literal["open", "closed"]
    ok: bool = Field(description="Whether each row adds up. Its balances and its columns are read separately.")
    accounts: list[ClearingRow]
    on_its_way: list[OnItsWay]
