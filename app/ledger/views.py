"""The ledger as merchants see it."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel

from app.ledger.journals import Entry, Posted


class EntryView(BaseModel, title="Entry"):
    account: str
    direction: Literal["debit", "credit"]
    amount: int
    currency: str

    @classmethod
    def of(cls, entry: Entry) -> Self:
        direction: Literal["debit", "credit"] = "debit" if entry.amount > 0 else "credit"
        return cls(
            account=entry.account, direction=direction, amount=abs(entry.amount), currency=entry.currency
        )


class JournalView(BaseModel, title="Journal"):
    id: str
    kind: str
    reason: str
    actor: str
    reference: str | None
    payment_id: str | None
    reverses: str | None
    effective_at: datetime
    posted_at: datetime
    entries: list[EntryView]

    @classmethod
    def of(cls, journal: Posted) -> Self:
        return cls.model_validate(
            vars(journal) | {"entries": [EntryView.of(entry) for entry in journal.entries]}
        )
