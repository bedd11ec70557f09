"""Bank statements, and what their entries were matched with."""

from sqlalchemy import BigInteger, Date, ForeignKey, Index, Integer, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from app.db.tables.books import settlement_lines
from app.db.tables.columns import Time, TypeId, metadata, optional, required
from app.db.tables.paying import cases

bank_layouts = Table(
    "bank_layouts",
    metadata,
    required("bank_id", TypeId, ForeignKey("banks.id"), primary_key=True),
    required("layout", JSONB),
)

bank_imports = Table(
    "bank_imports",
    metadata,
    required("id", TypeId, primary_key=True),
    required("bank_id", TypeId, ForeignKey("banks.id")),
    required("source", Text),
    required("format", Text),
    required("actor", Text),
    required("first_day", Date),
    required("last_day", Date),
    required("entries", Integer),
    required("new_entries", Integer),
    required("matched", Integer),
    required("mismatches", Integer),
    required("created_at", Time),
    Index("bank_imports_by_time", "bank_id", "created_at", "id"),
)

bank_statements = Table(
    "bank_statements",
    metadata,
    required("id", TypeId, primary_key=True),
    required("import_id", TypeId, ForeignKey("bank_imports.id")),
    required("bank_id", TypeId, ForeignKey("banks.id")),
    required("first_day", Date),
    required("last_day", Date),
    optional("opening", BigInteger),
    optional("closing", BigInteger),
    required("last_day_net", BigInteger),
    Index("bank_statements_by_first_day", "bank_id", "first_day"),
    Index("bank_statements_by_last_day", "bank_id", "last_day"),
)

bank_entries = Table(
    "bank_entries",
    metadata,
    required("id", TypeId, primary_key=True),
    required("bank_id", TypeId),
    required("statement_id", TypeId),
    required("day", Date),
    required("amount", BigInteger),
    required("mark", Text),
    required("words", ARRAY(BigInteger)),
    required("status", Text),
    Index("bank_entries_by_amount", "bank_id", "amount", "day"),
    Index("bank_entries_by_word", "words", postgresql_using="gin"),
)

payout_arrivals = Table(
    "payout_arrivals",
    metadata,
    required("provider_id", TypeId, ForeignKey("provider_accounts.id"), primary_key=True),
    required("line_key", Text, primary_key=True),
    required("day", Date),
    optional("entry_id", TypeId, ForeignKey("bank_entries.id"), unique=True),
)

disbursement_entries = Table(
    "disbursement_entries",
    metadata,
    required("disbursement_id", TypeId, ForeignKey("disbursements.id"), primary_key=True),
    required("entry_id", TypeId, ForeignKey("bank_entries.id"), primary_key=True),
    required("debits", Integer),
    required("credits", Integer),
)

Index("settlement_lines_of_payouts", settlement_lines.c.provider_id, postgresql_where="kind = 'payout'")
Index(
    "cases_of_dismissed_payouts",
    cases.c.subject,
    postgresql_where="action = 'dismiss' AND kind IN ('payout_missing', 'payout_unclear')",
)
