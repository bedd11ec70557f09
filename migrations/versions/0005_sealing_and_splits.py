"""Sealing (the hash chain and the balance snapshots), and split payments."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.execute("""
        -- Ids commit out of order, so "after the last id" would skip journals. A queue cannot.
        CREATE TABLE unsealed_journals (
            id typeid PRIMARY KEY
        ) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);

        CREATE FUNCTION queue_journal() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            INSERT INTO unsealed_journals (id) VALUES (NEW.id);
            RETURN NULL;
        END $$;
        CREATE TRIGGER journals_queue AFTER INSERT ON journals FOR EACH ROW EXECUTE FUNCTION queue_journal();
        INSERT INTO unsealed_journals (id) SELECT id FROM journals;

        CREATE TABLE seals (
            position bigint PRIMARY KEY CHECK (position >= 1),
            journal_id typeid NOT NULL UNIQUE REFERENCES journals,
            hash bytea NOT NULL CHECK (length(hash) = 32)
        );
        CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON seals
            EXECUTE FUNCTION refuse_change();

        -- Both are caches of the sealed entries, and can be rebuilt from them.
        CREATE TABLE snapshots (
            account_id bigint PRIMARY KEY,
            amount numeric NOT NULL
        ) WITH (fillfactor = 70);
        CREATE TABLE hourly_snapshots (
            account_id bigint NOT NULL,
            hour timestamptz NOT NULL,
            amount numeric NOT NULL,
            PRIMARY KEY (account_id, hour)
        ) WITH (fillfactor = 90);

        ALTER TABLE payments ADD splits jsonb, ADD platform_fee jsonb;
        ALTER TABLE refunds ADD funded_by text, ADD shares jsonb NOT NULL DEFAULT '{}';
    """)
