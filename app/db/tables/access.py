"""The installation, who may use it, and what merchants are told."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Date,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from app.db.tables.columns import Time, TypeId, metadata, optional, required

installation = Table(
    "installation",
    metadata,
    required("only_row", Boolean, primary_key=True),
    required("id", Text),
)

merchants = Table(
    "merchants",
    metadata,
    required("id", TypeId, primary_key=True),
    required("name", Text),
    required("created_at", Time),
    optional("disbursements_paused_reason", Text),
)

api_keys = Table(
    "api_keys",
    metadata,
    required("id", TypeId, primary_key=True),
    required("merchant_id", TypeId, ForeignKey("merchants.id")),
    required("digest", LargeBinary, unique=True),
    required("hint", Text),
    required("read_only", Boolean),
    required("created_at", Time),
    optional("revoked_at", Time),
)

provider_accounts = Table(
    "provider_accounts",
    metadata,
    required("id", TypeId, primary_key=True),
    required("merchant_id", TypeId, ForeignKey("merchants.id")),
    required("name", Text),
    required("kind", Text),
    required("is_default", Boolean),
    optional("base_url", Text),
    required("rate_limit", Integer),
    required("encrypted_secrets", Text),
    optional("paused_reason", Text),
    required("created_at", Time),
    optional("books_from", Date),
    required("shared", Boolean),
    optional("merchant_account", Text),
    optional("report_host", Text),
    UniqueConstraint("merchant_id", "name"),
    Index("provider_accounts_one_default", "merchant_id", unique=True, postgresql_where="is_default"),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    required("merchant_id", TypeId),
    required("key", Text),
    required("fingerprint", LargeBinary),
    optional("status", SmallInteger),
    optional("body", LargeBinary),
    required("created_at", Time),
    optional("details_of", Text),
    PrimaryKeyConstraint("merchant_id", "key"),
    Index("idempotency_keys_with_details", "details_of", postgresql_where="details_of IS NOT NULL"),
)

job_runs = Table(
    "job_runs",
    metadata,
    required("job", Text, primary_key=True),
    required("finished_at", Time),
    required("result", JSONB),
)

events = Table(
    "events",
    metadata,
    required("id", TypeId, primary_key=True),
    required("merchant_id", TypeId),
    required("type", Text),
    required("data", JSONB),
    required("created_at", Time),
)

unsequenced_events = Table(
    "unsequenced_events",
    metadata,
    required("id", TypeId, primary_key=True),
)

event_feed = Table(
    "event_feed",
    metadata,
    required("position", BigInteger),
    required("event_id", TypeId, primary_key=True),
    required("merchant_id", TypeId),
    UniqueConstraint("merchant_id", "position"),
)

webhook_endpoints = Table(
    "webhook_endpoints",
    metadata,
    required("id", TypeId, primary_key=True),
    required("merchant_id", TypeId, ForeignKey("merchants.id")),
    required("url", Text),
    required("events", ARRAY(Text)),
    optional("description", Text),
    required("enabled", Boolean),
    required("encrypted_secrets", Text),
    optional("silent_since", Time),
    required("created_at", Time),
    optional("deleted_at", Time),
    Index("webhook_endpoints_by_time", "merchant_id", "created_at", "id"),
)

webhook_deliveries = Table(
    "webhook_deliveries",
    metadata,
    required("id", TypeId, primary_key=True),
    required("merchant_id", TypeId),
    required("endpoint_id", TypeId, ForeignKey("webhook_endpoints.id")),
    required("event_id", TypeId, ForeignKey("events.id")),
    required("event_type", Text),
    required("url", Text),
    required("status", Text),
    required("attempts", JSONB),
    required("created_at", Time),
    optional("resent_as", Text),
    Index(
        "webhook_deliveries_failing",
        "created_at",
        "id",
        postgresql_where="status <> 'succeeded' AND attempts <> '[]' AND resent_as IS NULL",
    ),
    Index("webhook_deliveries_by_time", "merchant_id", "created_at", "id"),
    Index("webhook_deliveries_undelivered", "status", "created_at", postgresql_where="status <> 'succeeded'"),
)
