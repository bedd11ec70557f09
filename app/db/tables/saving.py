"""Customers, and the methods that are saved for them."""

from sqlalchemy import ForeignKey, Index, Integer, Table, Text, UniqueConstraint, text
from sqlalchemy.dialects.postgresql import JSONB

from app.db.tables.columns import Currency, Time, TypeId, metadata, optional, required

CUSTOMER_TERMS = "customer_terms(created_at, name, reference, email, provider_customers, merchant_id)"

customers = Table(
    "customers",
    metadata,
    required("id", TypeId, primary_key=True),
    required("merchant_id", TypeId, ForeignKey("merchants.id")),
    required("status", Text),
    required("version", Integer),
    optional("reference", Text),
    optional("email", Text),
    optional("name", Text),
    required("metadata", JSONB),
    optional("default_payment_method_id", TypeId),
    required("provider_customers", JSONB),
    required("created_at", Time),
    UniqueConstraint("merchant_id", "reference"),
    Index("customers_by_time", "merchant_id", "created_at", "id"),
    Index("customers_by_email", "merchant_id", "email", postgresql_where="email IS NOT NULL"),
    Index(
        "customers_by_terms",
        text(CUSTOMER_TERMS),
        postgresql_using="gin",
        postgresql_with={"gin_pending_list_limit": 128},
    ),
)

payment_methods = Table(
    "payment_methods",
    metadata,
    required("id", TypeId, primary_key=True),
    required("merchant_id", TypeId, ForeignKey("merchants.id")),
    required("customer_id", TypeId, ForeignKey("customers.id")),
    required("provider_id", TypeId, ForeignKey("provider_accounts.id")),
    required("status", Text),
    required("version", Integer),
    required("token", Text),
    optional("provider_customer", Text),
    optional("method", JSONB),
    required("created_at", Time),
    Index("payment_methods_by_customer", "customer_id", "created_at", "id"),
    Index("payment_methods_by_time", "merchant_id", "created_at", "id"),
    Index(
        "payment_methods_one_per_token",
        "token",
        "provider_id",
        "customer_id",
        unique=True,
        postgresql_where="status = 'active'",
    ),
)

setups = Table(
    "setups",
    metadata,
    required("id", TypeId, primary_key=True),
    required("merchant_id", TypeId, ForeignKey("merchants.id")),
    required("provider_id", TypeId, ForeignKey("provider_accounts.id")),
    required("customer_id", TypeId, ForeignKey("customers.id")),
    required("status", Text),
    required("version", Integer),
    required("currency", Currency),
    required("metadata", JSONB),
    required("payment_method", Text),
    optional("payment_method_id", Text),
    optional("customer", Text),
    optional("confirmation_token", Text),
    optional("checkout", Text),
    optional("return_url", Text),
    optional("cancel_url", Text),
    optional("expires_at", Time),
    optional("personal", JSONB),
    optional("encrypted_secrets", Text),
    optional("provider_reference", Text),
    optional("page_reference", Text),
    optional("method", JSONB),
    optional("failure", JSONB),
    optional("next_action", JSONB),
    required("created_at", Time),
    Index("setups_by_time", "merchant_id", "created_at", "id"),
    Index("setups_by_customer", "customer_id", "created_at", "id"),
    Index("setups_undecided", "id", postgresql_where="status IN ('pending', 'requires_action')"),
)
