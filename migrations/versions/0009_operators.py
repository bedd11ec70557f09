"""Operators, their sessions, and the console's queue of cases."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE operators (
            id typeid PRIMARY KEY,
            name text COLLATE "C" NOT NULL UNIQUE,
            password_hash text NOT NULL,
            created_at timestamptz NOT NULL DEFAULT now(),
            last_login_at timestamptz
        );

        CREATE TABLE operator_sessions (
            digest bytea PRIMARY KEY,
            operator_id typeid NOT NULL REFERENCES operators ON DELETE CASCADE,
            expires_at timestamptz NOT NULL
        );

        -- By digest, because people type passwords into the name field.
        CREATE TABLE login_tries (
            name_digest bytea PRIMARY KEY,
            tries integer NOT NULL,
            expires_at timestamptz NOT NULL
        );
        CREATE INDEX login_tries_by_expiry ON login_tries (expires_at);

        CREATE INDEX cases_by_status ON cases (status, created_at, id);
        CREATE INDEX cases_by_kind ON cases (status, kind, created_at, id);
    """)
