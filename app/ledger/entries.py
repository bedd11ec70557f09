"""What a journal is."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from app.ids import new_id


@dataclass(frozen=True)
class Entry:
    account: str
    amount: int  # A debit is positive and a credit negative.
    currency: str


def debit(account: str, amount: int, currency: str) -> Entry:
    return Entry(account, amount, currency)


def credit(account: str, amount: int, currency: str) -> Entry:
    return Entry(account, -amount, currency)


@dataclass(frozen=True)
class Movement:
    """Money that moved at a provider. However often and by whatever way we hear of it, it is posted once."""

    provider_id: str
    kind: str
    reference: str


@dataclass(frozen=True, kw_only=True)
class Journal:
    id: str = field(default_factory=lambda: new_id("jnl"))
    kind: str
    entries: tuple[Entry, ...]
    reason: str
    reference: str | None = None
    provider_id: str | None = None
    payment_id: str | None = None
    reverses: str | None = None
    effective_at: datetime | None = None
    occurred_at: datetime | None = None  # Its real time, if that month was closed. It is outside the hash.

    def reversal(self, *, kind: str, reason: str, id: str | None = None) -> "Journal":
        """The journal that undoes this one."""
        entries = tuple(replace(entry, amount=-entry.amount) for entry in self.entries)
        return Journal(
            id=id or new_id("jnl"),
            kind=kind,
            entries=entries,
            reason=reason,
            reference=self.reference,
            provider_id=self.provider_id,
            payment_id=self.payment_id,
            reverses=self.id,
        )


@dataclass(frozen=True, kw_only=True)
class Posted(Journal):
    merchant_id: str
    actor: str
    effective_at: datetime = field()
    posted_at: datetime
