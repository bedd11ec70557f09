"""The refund row. Change it under its payment's lock."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection, text

from app import paging
from app.db import Json, columns
from app.errors import NotFound
from app.payments.store import Payment
from app.providers.facts import Failure


@dataclass(frozen=True)
class Refund:
    id: str
    merchant_id: str
    payment_id: str
    status: Literal["pending", "succeeded", "failed"]
    version: int
    origin: Literal["api", "provider"]
    amount: int
    currency: str
    reason: str | None
    funded_by: str | None
    shares: dict[str, int]
    provider_reference: str | None
    failure: Failure | None
    created_at: datetime


_SELECT = f"SELECT {columns(Refund)} FROM refunds"
_BY_ID = text(f"{_SELECT} WHERE id = :id AND merchant_id = coalesce(:merchant_id, merchant_id)")
_BY_REFERENCE = text(f"{_SELECT} WHERE payment_id = :payment_id AND provider_reference = :reference")
_INSERT = text(f"""
    INSERT INTO refunds
        (id, merchant_id, payment_id, origin, amount, currency, reason, funded_by, shares, provider_reference)
    VALUES (:id, :merchant_id, :payment_id, :origin, :amount, :currency, :reason, :funded_by, :shares,
            :provider_reference)
    RETURNING {columns(Refund)}
""")
_UPDATE = text(f"""
    UPDATE refunds
    SET status = :status, provider_reference = :provider_reference, failure = :failure, shares = :shares,
        version = version + 1
    WHERE id = :id RETURNING {columns(Refund)}
""")
_TOTALS = text("""
    SELECT coalesce(sum(amount) FILTER (WHERE status = 'succeeded'), 0) AS amount_refunded,
           coalesce(sum(amount) FILTER (WHERE status = 'pending'), 0) AS amount_reserved,
           coalesce(sum(amount) FILTER (WHERE status <> 'failed' AND origin = 'api'), 0) AS amount_asked_back
    FROM refunds WHERE payment_id = :payment_id AND currency = :currency
""")
_PRO_RATA_SHARES = text("""
    SELECT shares FROM refunds WHERE payment_id = :payment_id AND status = ANY(:statuses) AND funded_by IS NULL
""")
_SENT_AND_UNNAMED = text("""
    SELECT EXISTS (
        SELECT FROM refunds r JOIN operations o ON o.refund_id = r.id JOIN attempts a ON a.operation_id = o.id
        WHERE r.payment_id = :payment_id AND r.status = 'pending' AND r.provider_reference IS NULL
          AND r.amount = :amount AND a.kind = 'send' AND a.outcome IS DISTINCT FROM 'not_sent'
    )
""")


def insert(conn: Connection, payment: Payment, **values: object) -> Refund:
    defaults: Json = {"currency": payment.currency, "shares": {}} | dict.fromkeys(
        ("reason", "funded_by", "provider_reference")
    )
    owner = {"merchant_id": payment.merchant_id, "payment_id": payment.id}
    return Refund(*conn.execute(_INSERT, defaults | owner | values).one())


def update(conn: Connection, refund: Refund) -> Refund:
    return Refund(*conn.execute(_UPDATE, vars(refund)).one())


def get(conn: Connection, refund_id: str, *, merchant_id: str | None = None) -> Refund:
    if (row := conn.execute(_BY_ID, {"id": refund_id, "merchant_id": merchant_id}).first()) is None:
        raise NotFound("refund")
    return Refund(*row)


def find(conn: Connection, payment_id: str, provider_reference: str) -> Refund | None:
    row = conn.execute(_BY_REFERENCE, {"payment_id": payment_id, "reference": provider_reference}).first()
    return Refund(*row) if row else None


def list_refunds(conn: Connection, window: paging.Window, **equal: str | None) -> paging.Page[Refund]:
    return paging.newest_first(conn, "refunds", Refund, equal, window)


def with_totals(conn: Connection, payment: Payment) -> Payment:
    """The payment with its refund totals added up afresh."""
    totals = conn.execute(_TOTALS, {"payment_id": payment.id, "currency": payment.currency}).one()
    refunded, reserved, asked_back = map(int, totals)
    return replace(payment, amount_refunded=refunded, amount_reserved=reserved, amount_asked_back=asked_back)


def pro_rata_shares(conn: Connection, payment_id: str, statuses: list[str]) -> Counter[str]:
    """What the refunds with these statuses take from the payment's recipients."""
    found = conn.scalars(_PRO_RATA_SHARES, {"payment_id": payment_id, "statuses": statuses})
    return sum(map(Counter[str], found), Counter[str]())


def one_is_unaccounted_for(conn: Connection, payment_id: str, amount: int) -> bool:
    """Whether we sent a refund of this amount and have not yet learnt the provider's name for it."""
    return bool(conn.scalar(_SENT_AND_UNNAMED, {"payment_id": payment_id, "amount": amount}))
