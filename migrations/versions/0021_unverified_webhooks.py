"""Webhooks that a worker has still to verify."""

from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE inbox ADD COLUMN unverified boolean;
        CREATE INDEX inbox_unverified ON inbox (provider_id) WHERE unverified;
    """)
