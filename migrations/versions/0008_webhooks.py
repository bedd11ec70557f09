"""The event feed, and webhooks to merchants."""

from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE unsequenced_events (
            id typeid PRIMARY KEY
        ) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
        INSERT INTO unsequenced_events (id) SELECT id FROM events;

        CREATE TABLE event_feed (
            position bigint GENERATED ALWAYS AS IDENTITY,
            event_id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL,
            UNIQUE (merchant_id, position)
        );

        CREATE TABLE webhook_endpoints (
            id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL REFERENCES merchants,
            url text NOT NULL,
            events text[] NOT NULL,
            description text,
            enabled boolean NOT NULL DEFAULT true,
            encrypted_secrets text NOT NULL,
            silent_since timestamptz,
            created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
            deleted_at timestamptz
        );
        CREATE INDEX webhook_endpoints_by_time ON webhook_endpoints (merchant_id, created_at, id);

        CREATE TABLE webhook_deliveries (
            id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL,
            endpoint_id typeid NOT NULL REFERENCES webhook_endpoints,
            event_id typeid NOT NULL REFERENCES events,
            event_type text NOT NULL,
            url text NOT NULL,
            status text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'succeeded', 'failed')),
            attempts jsonb NOT NULL DEFAULT '[]',
            created_at timestamptz NOT NULL DEFAULT clock_timestamp()
        );
        CREATE INDEX webhook_deliveries_by_time ON webhook_deliveries (merchant_id, created_at, id);
        CREATE INDEX webhook_deliveries_undelivered ON webhook_deliveries (status, created_at)
            WHERE status <> 'succeeded';
    """)
