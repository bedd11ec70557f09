"""The ledger as merchants see it."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from app.ledger.balances import Balance
from app.ledger.codes import type_of
from app.ledger.entries import Entry, Posted
from app.ledger.statements import StatementLine


class EntryView(BaseModel, title="Entry"):
    account: str
    direction: Literal["debit", "credit"]
    amount: int
    currency: str

    @classmethod
    def of(cls, entry: Entry) -> Self:
        direction: Literal["debit", "credit"] = "debit" if entry.amount > 0 else "credit"
        return cls(account=entry.account, direction=direction, amount=abs(entry.amount), currency=entry.currency)


class JournalView(BaseModel, title="Journal"):
    id: str
    kind: str
    reason: str
    actor: str
    reference: str | None
    payment_id: str | None
    reverses: str | None
    effective_at: datetime
    occurred_at: datetime | None = Field(default=None, description="Its real time, if that month was closed by then.")
    posted_at: datetime
    entries: list[EntryView]

    @classmethod
    def of(cls, journal: Posted) -> Self:
        return cls.model_validate(vars(journal) | {"entries": [EntryView.of(entry) for entry in journal.entries]})


class TransferView(JournalView, title="Transfer"):
    from_account: str = Field(alias="from")
    to_account: str = Field(alias="to")
    amount: int
    currency: str

    @classmethod
    def of(cls, journal: Posted) -> Self:
        debited, credited = journal.entries
        moved = {
            "from": debited.account,
            "to": credited.account,
            "amount": debited.amount,
            "currency": debited.currency,
        }
        return cls.model_validate(dict(JournalView.of(journal)) | moved)


class AccountView(BaseModel, title="Account"):
    code: str
    currency: str
    normal_side: Literal["debit", "credit"]
    balance: int = Field(description="Positive on the normal side.")

    @classmethod
    def of(cls, found: Balance) -> Self:
        return cls.with_balance(found.account, found.currency, found.balance)

    @classmethod
    def with_balance(cls, code: str, currency: str, balance: int) -> Self:
        return cls(code=code, currency=currency, normal_side=type_of(code).normal_side, balance=balance)


class StatementLineView(EntryView, title="StatementLine"):
    journal_id: str
    effective_at: datetime
    occurred_at: datetime | None = Field(default=None, description="Its real time, if that month was closed by then.")
    kind: str
    reason: str
    reference: str | None
    payment_id: str | None

    @classmethod
    def of_line(cls, line: StatementLine) -> Self:
        return cls.model_validate(vars(line) | dict(EntryView.of(Entry(line.account, line.amount, line.currency))))
