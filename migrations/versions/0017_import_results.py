"""What each import found, and the files that wait between a dry run and their import."""

from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE settlement_imports ADD COLUMN totals jsonb, ADD COLUMN differences jsonb;
        CREATE INDEX settlement_imports_by_time ON settlement_imports (created_at, id);

        CREATE TABLE settlement_uploads (
            id typeid PRIMARY KEY,
            operator text NOT NULL,
            provider_id typeid NOT NULL,
            name text NOT NULL,
            options jsonb NOT NULL,
            created_at timestamptz NOT NULL DEFAULT clock_timestamp()
        );
        CREATE TABLE settlement_upload_parts (
            upload_id typeid NOT NULL REFERENCES settlement_uploads ON DELETE CASCADE,
            number integer NOT NULL,
            encrypted text NOT NULL,
            PRIMARY KEY (upload_id, number)
        );
    """)
