"""Operators' roles, and the log of what they did."""

from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE operators
            ADD COLUMN role text NOT NULL DEFAULT 'admin' CHECK (role IN ('viewer', 'support', 'admin'));

        -- By name, so that it outlives the operator.
        CREATE TABLE operator_actions (
            id typeid PRIMARY KEY,
            operator text NOT NULL,
            action text NOT NULL,
            subject text,
            summary text NOT NULL,
            reason text,
            form_digest bytea UNIQUE,
            created_at timestamptz NOT NULL DEFAULT clock_timestamp()
        );
        CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON operator_actions
            EXECUTE FUNCTION refuse_change();
        CREATE INDEX operator_actions_by_time ON operator_actions (created_at, id);
        CREATE INDEX operator_actions_by_operator ON operator_actions (operator, created_at, id);
        CREATE INDEX operator_actions_by_subject ON operator_actions (subject, created_at, id);
    """)
