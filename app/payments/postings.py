"""The posting rules: which accounts each movement of a payment's money debits and credits.

Money that really moved is always booked. The part that the payment cannot account for goes to suspense.
"""

from collections import Counter

from sqlalchemy import Connection

from app import ledger
from app.ledger import Entry, Journal, Movement, credit, debit
from app.ledger.accounts import HELD_FOR_REFUNDS, is_wallet
from app.merchants import provider_accounts
from app.payments.splits import Shares
from app.payments.store import Payment
from app.providers.facts import DisputeMovement

SUSPENSE = "suspense"
DISPUTES = "disputes"

# By provider account, which is never renamed.
_clearing_accounts: dict[str, str] = {}


def capture(conn: Connection, payment: Payment, reference: str, amount: int, currency: str, shares: Shares) -> Journal:
    entries = [
        debit(_clearing(conn, payment), amount, currency),
        *(credit(account, share, currency) for account, share in sorted(shares.items())),
        credit(SUSPENSE, amount - sum(shares.values()), currency),
    ]
    return _journal(payment, "capture", reference, entries, "The provider captured the payment.")


def capture_taken_back(conn: Connection, payment: Payment, reference: str) -> Journal:
    """For a capture that failed after refunds were made from it, which leaves no sale to reverse."""
    amount, currency = payment.amount_captured, payment.currency
    entries = [debit(SUSPENSE, amount, currency), credit(_clearing(conn, payment), amount, currency)]
    return _journal(payment, "capture_failure", reference, entries, "The capture failed after a refund.")


def hold(payment: Payment, refund_id: str, shares: Shares) -> list[Journal]:
    """Set the wallets' shares of a refund aside, so that they cannot be spent while it is in progress."""
    held = [debit(account, share, payment.currency) for account, share in sorted(shares.items()) if is_wallet(account)]
    if not held:
        return []
    entries = (*held, credit(HELD_FOR_REFUNDS, sum(entry.amount for entry in held), payment.currency))
    reason = "Held for a refund in progress."
    return [Journal(kind="refund_hold", entries=entries, reason=reason, reference=refund_id, payment_id=payment.id)]


def release(conn: Connection, payment: Payment, refund_id: str) -> list[Journal]:
    return [
        journal.reversal(kind="refund_release", reason="The refund is no longer in progress.")
        for journal in ledger.of_payment(conn, payment.id)
        if (journal.kind, journal.reference) == ("refund_hold", refund_id)
    ]


def refund(conn: Connection, payment: Payment, reference: str, amount: int, currency: str, shares: Shares) -> Journal:
    entries = [
        *(debit(account, share, currency) for account, share in sorted(shares.items())),
        debit(SUSPENSE, amount - sum(shares.values()), currency),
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


def captured_shares(conn: Connection, payment: Payment) -> Shares:
    journal = posted(conn, payment, "capture", payment.provider_reference or "")
    credits = [entry for entry in journal.entries if entry.amount < 0] if journal else []
    return {entry.account: -entry.amount for entry in credits if entry.account != SUSPENSE}


def in_suspense(conn: Connection, payment_id: str) -> dict[str, int]:
    """What the payment's journals have left in suspense, by currency, with money received positive."""
    totals: Counter[str] = Counter()
    for journal in ledger.of_payment(conn, payment_id):
        for entry in journal.entries:
            if entry.account == SUSPENSE:
                totals[entry.currency] -= entry.amount
    return {currency: total for currency, total in totals.items() if total}


def _clearing(conn: Connection, payment: Payment) -> str:
    if payment.provider_id not in _clearing_accounts:
        _clearing_accounts[payment.provider_id] = provider_accounts.get(conn, payment.provider_id).clearing_account
    return _clearing_accounts[payment.provider_id]


def _journal(payment: Payment, kind: str, reference: str, entries: list[Entry], reason: str) -> Journal:
    return Journal(
        kind=kind,
        entries=tuple(entry for entry in entries if entry.amount),
        reason=reason,
        reference=reference,
        provider_id=payment.provider_id,
        payment_id=payment.id,
    )
