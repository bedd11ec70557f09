"""The posting rules: which accounts each movement of a payment's money debits and credits.

Money that really moved is always booked. The part that the payment cannot account for goes to suspense.
"""

from collections import Counter

from sqlalchemy import Connection

from app import ledger
from app.ledger import Entry, Journal, Movement, credit, debit
from app.merchants import provider_accounts
from app.payments.store import Payment
from app.providers.facts import DisputeMovement

REVENUE = "revenue"
SUSPENSE = "suspense"
DISPUTES = "disputes"


def capture(
    conn: Connection, payment: Payment, reference: str, amount: int, currency: str, *, kept: int
) -> Journal:
    """`kept` is how much of the amount the payment counts as captured."""
    entries = [
        debit(_clearing(conn, payment), amount, currency),
        credit(REVENUE, kept, currency),
        credit(SUSPENSE, amount - kept, currency),
    ]
    return _journal(payment, "capture", reference, entries, "The provider captured the payment.")


def capture_taken_back(conn: Connection, payment: Payment, reference: str) -> Journal:
    """For a capture that failed after refunds were made from it, which leaves no sale to reverse."""
    amount, currency = payment.amount_captured, payment.currency
    entries = [debit(SUSPENSE, amount, currency), credit(_clearing(conn, payment), amount, currency)]
    return _journal(payment, "capture_failure", reference, entries, "The capture failed after a refund.")


def refund(conn: Connection, payment: Payment, reference: str, amount: int, currency: str) -> Journal:
    unrefunded = payment.amount_captured - payment.amount_refunded if currency == payment.currency else 0
    covered = max(min(amount, unrefunded), 0)
    entries = [
        debit(REVENUE, covered, currency),
        debit(SUSPENSE, amount - covered, currency),
        credit(_clearing(conn, payment), amount, currency),
    ]
    return _journal(payment, "refund", reference, entries, "The provider made the refund.")


def dispute(conn: Connection, payment: Payment, movement: DisputeMovement, currency: str) -> Journal:
    withdrawn = movement.kind == "dispute"
    amount = movement.amount if withdrawn else -movement.amount
    entries = [debit(DISPUTES, amount, currency), credit(_clearing(conn, payment), amount, currency)]
    reason = "The provider withdrew disputed funds." if withdrawn else "The provider returned disputed funds."
    return _journal(payment, movement.kind, movement.reference, entries, reason)


def posted(conn: Connection, payment: Payment, kind: str, reference: str) -> Journal | None:
    return ledger.find_movement(conn, Movement(payment.provider_id, kind, reference))


def in_suspense(conn: Connection, payment_id: str) -> dict[str, int]:
    """What the payment's journals have left in suspense, by currency, with money received positive."""
    totals: Counter[str] = Counter()
    for journal in ledger.of_payment(conn, payment_id):
        for entry in journal.entries:
            if entry.account == SUSPENSE:
                totals[entry.currency] -= entry.amount
    return {currency: total for currency, total in totals.items() if total}


def _clearing(conn: Connection, payment: Payment) -> str:
    return provider_accounts.get(conn, payment.provider_id).clearing_account


def _journal(payment: Payment, kind: str, reference: str, entries: list[Entry], reason: str) -> Journal:
    return Journal(
        kind=kind,
        entries=tuple(entry for entry in entries if entry.amount),
        reason=reason,
        reference=reference,
        provider_id=payment.provider_id,
        payment_id=payment.id,
    )
