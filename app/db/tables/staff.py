"""Operators, their logins, and what they did."""

from sqlalchemy import BigInteger, Boolean, ForeignKey, Index, Integer, LargeBinary, Table, Text
from sqlalchemy.dialects.postgresql import JSONB

from app.db.tables.columns import Time, TypeId, metadata, optional, required

operators = Table(
    "operators",
    metadata,
    required("id", TypeId, primary_key=True),
    required("name", Text, unique=True),
    required("password_hash", Text),
    required("created_at", Time),
    optional("last_login_at", Time),
    required("role", Text),
    optional("encrypted_secrets", Text),
    optional("second_factor_at", Time),
    optional("last_code_step", BigInteger),
)

operator_sessions = Table(
    "operator_sessions",
    metadata,
    required("digest", LargeBinary, primary_key=True),
    required("operator_id", TypeId, ForeignKey("operators.id", ondelete="CASCADE")),
    required("expires_at", Time),
    required("gave_code", Boolean),
)

known_browsers = Table(
    "known_browsers",
    metadata,
    required("digest", LargeBinary, primary_key=True),
    required("operator_id", TypeId, ForeignKey("operators.id", ondelete="CASCADE")),
    required("used_at", Time),
    required("expires_at", Time),
)

unsent_forms = Table(
    "unsent_forms",
    metadata,
    required("operator_id", TypeId, ForeignKey("operators.id", ondelete="CASCADE"), primary_key=True),
    required("key", Text, primary_key=True),
    required("form", JSONB),
    required("expires_at", Time),
)

login_tries = Table(
    "login_tries",
    metadata,
    required("name_digest", LargeBinary, primary_key=True),
    required("tries", Integer),
    required("expires_at", Time),
    Index("login_tries_by_expiry", "expires_at"),
)

operator_actions = Table(
    "operator_actions",
    metadata,
    required("id", TypeId, primary_key=True),
    required("operator", Text),
    required("action", Text),
    optional("subject", Text),
    required("summary", Text),
    optional("reason", Text),
    optional("form_digest", LargeBinary, unique=True),
    required("created_at", Time),
    Index("operator_actions_by_time", "created_at", "id"),
    Index("operator_actions_by_operator", "operator", "created_at", "id"),
    Index("operator_actions_by_subject", "subject", "created_at", "id"),
)
