"""The double-entry ledger. Journals are only ever added, and balances are derived from them."""

from app.ledger.balances import balance
from app.ledger.journals import Entry, Journal, Movement, Posted, credit, debit, find_movement, of_payment
from app.ledger.posting import overdrawn_by, post

__all__ = [
    "Entry",
    "Journal",
    "Movement",
    "Posted",
    "balance",
    "credit",
    "debit",
    "find_movement",
    "of_payment",
    "overdrawn_by",
    "post",
]
