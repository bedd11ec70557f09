"""Second factors, browsers that have logged in before, and forms that wait to be sent again."""

from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE operators
            ADD COLUMN encrypted_secrets text,
            ADD COLUMN second_factor_at timestamptz,
            ADD COLUMN last_code_step bigint,
            ADD CHECK (num_nulls(encrypted_secrets, second_factor_at, last_code_step) IN (0, 3));

        -- False for a session that an older release starts, since it asks for no code.
        ALTER TABLE operator_sessions ADD COLUMN gave_code boolean NOT NULL DEFAULT false;

        CREATE TABLE known_browsers (
            digest bytea PRIMARY KEY,
            operator_id typeid NOT NULL REFERENCES operators ON DELETE CASCADE,
            used_at timestamptz NOT NULL DEFAULT clock_timestamp(),
            expires_at timestamptz NOT NULL
        );

        CREATE TABLE unsent_forms (
            operator_id typeid NOT NULL REFERENCES operators ON DELETE CASCADE,
            key text NOT NULL,
            form jsonb NOT NULL,
            expires_at timestamptz NOT NULL,
            PRIMARY KEY (operator_id, key)
        );
    """)
