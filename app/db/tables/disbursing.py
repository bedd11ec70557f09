"""Paying sellers: what waits for them, where it goes, and the banks that send it."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    Table,
    Text,
    UniqueConstraint,
)
from sqlalchemy.dialects.postgresql import JSONB

from app.db.tables.columns import Currency, Time, TypeId, metadata, optional, required

waiting_shares = Table(
    "waiting_shares",
    metadata,
    required("payment_id", TypeId, ForeignKey("payments.id")),
    required("account", Text),
    required("merchant_id", TypeId),
    required("currency", Currency),
    required("amount", BigInteger),
    optional("release_at", Time),
    PrimaryKeyConstraint("payment_id", "account"),
    Index("waiting_shares_by_account", "merchant_id", "account", "currency"),
    Index("waiting_shares_by_time", "release_at"),
)

banks = Table(
    "banks",
    metadata,
    required("id", TypeId, primary_key=True),
    required("merchant_id", TypeId, ForeignKey("merchants.id")),
    required("name", Text),
    required("currency", Currency),
    optional("iban", Text),
    optional("bic", Text),
    optional("holder", Text),
    required("created_at", Time),
    UniqueConstraint("merchant_id", "name"),
    UniqueConstraint("merchant_id", "iban", "currency"),
)

destinations = Table(
    "destinations",
    metadata,
    required("id", TypeId, primary_key=True),
    required("merchant_id", TypeId, ForeignKey("merchants.id")),
    required("status", Text),
    required("account", Text),
    required("currency", Currency),
    required("type", Text),
    optional("provider_id", TypeId, ForeignKey("provider_accounts.id")),
    optional("connected_account", Text),
    optional("bank_id", TypeId, ForeignKey("banks.id")),
    optional("iban", Text),
    optional("name", Text),
    required("created_at", Time),
    Index(
        "destinations_one_per_wallet",
        "merchant_id",
        "account",
        "currency",
        unique=True,
        postgresql_where="status = 'active'",
    ),
    Index("destinations_by_time", "merchant_id", "created_at", "id"),
)

disbursement_files = Table(
    "disbursement_files",
    metadata,
    required("id", TypeId, primary_key=True),
    required("merchant_id", TypeId, ForeignKey("merchants.id")),
    required("bank_id", TypeId, ForeignKey("banks.id")),
    required("count", Integer),
    required("total", BigInteger),
    required("currency", Currency),
    required("actor", Text),
    required("created_at", Time),
    required("content", LargeBinary),
    Index("disbursement_files_by_time", "created_at", "id"),
)

disbursements = Table(
    "disbursements",
    metadata,
    required("id", TypeId, primary_key=True),
    required("merchant_id", TypeId, ForeignKey("merchants.id")),
    required("destination_id", TypeId, ForeignKey("destinations.id")),
    required("account", Text),
    optional("provider_id", TypeId, ForeignKey("provider_accounts.id")),
    optional("bank_id", TypeId, ForeignKey("banks.id")),
    required("status", Text),
    required("version", Integer),
    required("amount", BigInteger),
    required("amount_returned", BigInteger),
    required("currency", Currency),
    optional("reference", Text),
    optional("provider_reference", Text),
    required("movements", JSONB),
    optional("file_id", TypeId, ForeignKey("disbursement_files.id")),
    optional("failure", JSONB),
    required("vouched_for", Boolean),
    required("created_at", Time),
    Index("disbursements_by_time", "merchant_id", "created_at", "id"),
    Index("disbursements_by_account", "merchant_id", "account", "created_at", "id"),
    Index("disbursements_by_file", "file_id", postgresql_where="file_id IS NOT NULL"),
    Index("disbursements_undecided", "bank_id", postgresql_where="status IN ('pending', 'in_transit')"),
    Index(
        "disbursements_one_per_transfer",
        "provider_reference",
        "provider_id",
        unique=True,
        postgresql_where="provider_reference IS NOT NULL",
    ),
)
