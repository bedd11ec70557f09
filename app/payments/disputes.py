"""Disputes, and the guard's rule for them. A dispute has its own status; the payment keeps its state."""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection, text

from app import paging
from app.db import columns
from app.ids import new_id
from app.payments import postings, refunds, views
from app.payments.decisions import Decision
from app.payments.states import ENDED, PAID
from app.payments.store import Payment
from app.providers.facts import DisputeFact, DisputeStatus


@dataclass(frozen=True)
class Dispute:
    id: str
    payment_id: str
    status: DisputeStatus
    version: int
    amount: int
    currency: str
    reason: str | None
    provider_reference: str
    sequence: int
    created_at: datetime


_FIND = text(
    f"SELECT {columns(Dispute)} FROM disputes WHERE payment_id = :payment_id AND provider_reference = :reference"
)
_UPSERT = text(f"""
    INSERT INTO disputes AS known
        (id, merchant_id, payment_id, status, amount, currency, reason, provider_reference, sequence)
    VALUES (:id, :merchant_id, :payment_id, :status, :amount, :currency, :reason, :reference, :sequence)
    ON CONFLICT (payment_id, provider_reference) DO UPDATE
    SET status = excluded.status, amount = excluded.amount, sequence = excluded.sequence,
        reason = coalesce(known.reason, excluded.reason), version = known.version + 1
    RETURNING {columns(Dispute)}
""")
_AT_STAKE = text("""
    SELECT coalesce(sum(amount), 0) FROM disputes
    WHERE payment_id = :payment_id AND currency = :currency AND status IN ('open', 'lost')
""")


def reported(conn: Connection, payment: Payment, fact: DisputeFact) -> Decision:
    if payment.state not in PAID | ENDED:
        return Decision(payment, early=True)
    # Money follows the provider's movements and not the status, so even a stale report can add one.
    journals = [postings.dispute(conn, payment, movement, fact.currency) for movement in fact.movements]
    if fact.reference is None:
        return Decision(payment, journals)

    row = conn.execute(_FIND, {"payment_id": payment.id, "reference": fact.reference}).first()
    known = Dispute(*row) if row else None
    if known and fact.sequence <= known.sequence:
        return Decision(payment, journals)

    owner = {"id": new_id("dsp"), "merchant_id": payment.merchant_id, "payment_id": payment.id}
    dispute = Dispute(*conn.execute(_UPSERT, vars(fact) | owner).one())
    if known and (known.status, known.amount) == (dispute.status, dispute.amount):
        return Decision(payment, journals)
    at_stake = conn.execute(_AT_STAKE, {"payment_id": payment.id, "currency": payment.currency}).scalar_one()
    after = replace(payment, amount_disputed=int(at_stake))
    event = (
        f"dispute.{'opened' if dispute.status == 'open' else dispute.status}",
        views.DisputeView.model_validate(dispute),
    )
    return Decision(after, journals, refunds.review_payback(conn, after), [event])


def list_disputes(conn: Connection, window: paging.Window, **equal: str | None) -> paging.Page[Dispute]:
    return paging.newest_first(conn, "disputes", Dispute, equal, window)
