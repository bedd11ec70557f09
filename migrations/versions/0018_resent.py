"""Deliveries that were sent again, and finding those that still fail."""

from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE webhook_deliveries ADD COLUMN resent_as text;
        UPDATE webhook_deliveries old SET resent_as = later.id FROM webhook_deliveries later
        WHERE old.status = 'failed' AND (later.endpoint_id, later.event_id) = (old.endpoint_id, old.event_id)
          AND later.id > old.id;
        CREATE INDEX webhook_deliveries_failing ON webhook_deliveries (created_at, id)
            WHERE status <> 'succeeded' AND attempts <> '[]' AND resent_as IS NULL;
    """)
