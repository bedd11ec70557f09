"""The baselines' tables. The ledger's are Payonce's own, with their constraints and triggers."""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, Connection, DateTime, ForeignKey, func, insert, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

CLEARING, SALES = "psp_clearing:stripe", "sales"


class Base(DeclarativeBase):
    pass


class ApiKey(Base):
    __tablename__ = "api_keys"
    id: Mapped[str] = mapped_column(primary_key=True)
    merchant_id: Mapped[str]
    digest: Mapped[bytes]
    revoked_at: Mapped[datetime | None]


class IdempotencyKey(Base):
    __tablename__ = "idempotency_keys"
    merchant_id: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[bytes]
    response: Mapped[dict[str, Any]] = mapped_column(JSONB)


class Payment(Base):
    __tablename__ = "payments"
    id: Mapped[str] = mapped_column(primary_key=True)
    merchant_id: Mapped[str] = mapped_column(index=True)
    state: Mapped[str]
    amount: Mapped[int] = mapped_column(BigInteger)
    currency: Mapped[str]
    payment_method: Mapped[str]
    intent_id: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(DateTime(timezone=True), server_default=func.now())


class OutboxRow(Base):
    __tablename__ = "outbox"
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    task: Mapped[str]
    subject: Mapped[str]


class InboxRow(Base):
    __tablename__ = "inbox"
    id: Mapped[str] = mapped_column(primary_key=True)
    body: Mapped[dict[str, Any]] = mapped_column(JSONB)
    processed_at: Mapped[datetime | None]


class Event(Base):
    __tablename__ = "events"
    id: Mapped[str] = mapped_column(primary_key=True)
    data: Mapped[dict[str, Any]] = mapped_column(JSONB)
    delivered_at: Mapped[datetime | None]


class Account(Base):
    __tablename__ = "accounts"
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    merchant_id: Mapped[str]
    code: Mapped[str]
    currency: Mapped[str]
    exponent: Mapped[int]


class Entry(Base):
    __tablename__ = "entries"
    journal_id: Mapped[str] = mapped_column(ForeignKey("journals.id"), primary_key=True)
    line: Mapped[int] = mapped_column(primary_key=True)
    account_id: Mapped[int] = mapped_column(BigInteger)
    amount: Mapped[int] = mapped_column(BigInteger)
    currency: Mapped[str]


class Journal(Base):
    __tablename__ = "journals"
    id: Mapped[str] = mapped_column(primary_key=True)
    merchant_id: Mapped[str]
    kind: Mapped[str]
    reason: Mapped[str]
    actor: Mapped[str]
    reference: Mapped[str]
    provider_id: Mapped[str]
    payment_id: Mapped[str]
    entry_count: Mapped[int]
    entries: Mapped[list[Entry]] = relationship()


def install(conn: Connection, merchant_id: str) -> None:
    """In a database that Payonce has migrated, put these tables in the place of its larger ones."""
    conn.execute(text("DROP TABLE payments, outbox, inbox, events, idempotency_keys CASCADE"))
    Base.metadata.create_all(conn)
    # The same collation as the column that refers to it, or the foreign key's check could not use the index.
    conn.execute(text("ALTER TABLE payments ALTER id TYPE typeid"))
    conn.execute(text("ALTER TABLE journals ADD FOREIGN KEY (payment_id) REFERENCES payments"))
    accounts = [
        {"merchant_id": merchant_id, "code": code, "currency": "USD", "exponent": 2} for code in (CLEARING, SALES)
    ]
    conn.execute(insert(Account), accounts)
