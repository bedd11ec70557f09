"""The ledger, and the providers' reports that it is compared with."""

from sqlalchemy import (
    BigInteger,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    Numeric,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
)
from sqlalchemy.dialects.postgresql import JSONB

from app.db.tables.columns import Currency, Time, TypeId, metadata, optional, required

accounts = Table(
    "accounts",
    metadata,
    required("id", BigInteger, primary_key=True),
    required("merchant_id", TypeId, ForeignKey("merchants.id")),
    required("code", Text),
    required("currency", Currency),
    required("exponent", SmallInteger),
    required("created_at", Time),
    UniqueConstraint("merchant_id", "code", "currency"),
    UniqueConstraint("id", "currency"),
)

journals = Table(
    "journals",
    metadata,
    required("id", TypeId, primary_key=True),
    required("merchant_id", TypeId),
    required("kind", Text),
    required("reason", Text),
    required("actor", Text),
    optional("reference", Text),
    optional("provider_id", TypeId),
    optional("payment_id", TypeId, ForeignKey("payments.id")),
    optional("reverses", TypeId, ForeignKey("journals.id")),
    required("entry_count", SmallInteger),
    required("effective_at", Time),
    required("posted_at", Time),
    optional("occurred_at", Time),
    Index(
        "journals_one_per_movement",
        "reference",
        "kind",
        "provider_id",
        unique=True,
        postgresql_where="provider_id IS NOT NULL",
    ),
    Index("journals_one_reversal", "reverses", unique=True, postgresql_where="reverses IS NOT NULL"),
    Index("journals_by_payment", "payment_id", postgresql_where="payment_id IS NOT NULL"),
    Index("journals_by_time", "posted_at"),
    Index("journals_of_disbursements", "reference", postgresql_where="kind ~~ 'disbursement%'"),
)

closed_months = Table(
    "closed_months",
    metadata,
    required("merchant_id", TypeId, ForeignKey("merchants.id")),
    required("ends_at", Time),
    required("actor", Text),
    required("left_open", JSONB),
    required("payouts_in_transit", JSONB),
    required("closed_at", Time),
    PrimaryKeyConstraint("merchant_id", "ends_at"),
)

entries = Table(
    "entries",
    metadata,
    required("account_id", BigInteger),
    required("amount", BigInteger),
    required("effective_at", Time),
    required("line", SmallInteger),
    required("journal_id", TypeId, ForeignKey("journals.id")),
    required("currency", Currency),
    PrimaryKeyConstraint("journal_id", "line"),
    ForeignKeyConstraint(["account_id", "currency"], ["accounts.id", "accounts.currency"]),
    Index("entries_by_account", "account_id", "effective_at", "journal_id", "line"),
)

unsealed_journals = Table(
    "unsealed_journals",
    metadata,
    required("id", TypeId, primary_key=True),
)

seals = Table(
    "seals",
    metadata,
    required("position", BigInteger, primary_key=True),
    required("journal_id", TypeId, ForeignKey("journals.id"), unique=True),
    required("hash", LargeBinary),
)

snapshots = Table(
    "snapshots",
    metadata,
    required("account_id", BigInteger, primary_key=True),
    required("amount", Numeric),
)

hourly_snapshots = Table(
    "hourly_snapshots",
    metadata,
    required("account_id", BigInteger),
    required("hour", Time),
    required("amount", Numeric),
    PrimaryKeyConstraint("account_id", "hour"),
)

settlement_imports = Table(
    "settlement_imports",
    metadata,
    required("id", TypeId, primary_key=True),
    required("merchant_id", TypeId, ForeignKey("merchants.id")),
    required("provider_id", TypeId, ForeignKey("provider_accounts.id")),
    required("source", Text),
    required("format", Text),
    required("actor", Text),
    required("lines", Integer),
    required("new_lines", Integer),
    required("mismatches", Integer),
    optional("covers_from", Time),
    optional("covers_to", Time),
    required("created_at", Time),
    optional("totals", JSONB),
    optional("differences", JSONB),
    Index("settlement_imports_by_provider", "provider_id"),
    Index("settlement_imports_by_time", "created_at", "id"),
)

settlement_uploads = Table(
    "settlement_uploads",
    metadata,
    required("id", TypeId, primary_key=True),
    required("operator", Text),
    required("provider_id", TypeId),
    required("name", Text),
    required("options", JSONB),
    required("created_at", Time),
)

settlement_upload_parts = Table(
    "settlement_upload_parts",
    metadata,
    required("upload_id", TypeId, ForeignKey("settlement_uploads.id", ondelete="CASCADE")),
    required("number", Integer),
    required("encrypted", Text),
    PrimaryKeyConstraint("upload_id", "number"),
)

settlement_lines = Table(
    "settlement_lines",
    metadata,
    required("occurred_at", Time),
    required("amount", BigInteger),
    required("gross", BigInteger),
    required("fee", BigInteger),
    required("key", Text),
    required("provider_id", TypeId),
    required("import_id", TypeId),
    required("kind", Text),
    required("provider_type", Text),
    required("status", Text),
    required("currency", Text),
    required("settled_currency", Text),
    optional("reference", Text),
    optional("payment_reference", Text),
    optional("charge_reference", Text),
    optional("tagged_payment_id", TypeId),
    optional("operation_id", TypeId),
    optional("payment_id", TypeId),
    PrimaryKeyConstraint("key", "provider_id"),
    Index("settlement_lines_by_reference", "reference", postgresql_where="reference IS NOT NULL"),
    Index("settlement_lines_external_by_payment", "payment_reference", postgresql_where="status = 'external'"),
    Index("settlement_lines_external_by_charge", "charge_reference", postgresql_where="status = 'external'"),
    Index("settlement_lines_open", "provider_id", postgresql_where="status = 'open'"),
    Index(
        "settlement_lines_without_journal", "provider_id", postgresql_where="provider_type = 'write_off' OR amount = 0"
    ),
)

settlement_progress = Table(
    "settlement_progress",
    metadata,
    required("provider_id", TypeId, ForeignKey("provider_accounts.id"), primary_key=True),
    required("clear_from", Time),
    required("clear_until", Time),
)
