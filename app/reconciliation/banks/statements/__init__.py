"""Reading a bank's statements from a camt.053, MT940 or CSV file, an entry at a time."""

from app.reconciliation.banks.statements.model import MAX_BYTES, BadStatement, Claim, Entry, Heading, Layout, Statement
from app.reconciliation.banks.statements.reading import read

__all__ = ["MAX_BYTES", "BadStatement", "Claim", "Entry", "Heading", "Layout", "Statement", "read"]
