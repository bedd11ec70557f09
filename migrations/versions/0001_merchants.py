"""The installation, merchants, their keys and their provider accounts."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        -- Ids are time-ordered, so they sort by bytes whatever the database's locale.
        CREATE DOMAIN typeid AS text COLLATE "C";
        CREATE DOMAIN currency AS text COLLATE "C" CHECK (VALUE ~ '^[A-Z]{3}$');

        CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            RAISE integrity_constraint_violation
                USING MESSAGE = TG_TABLE_NAME || ' is append-only: ' || TG_OP || ' is refused';
        END $$;

        -- Tags what we create at a provider, to tell it from another installation's objects.
        CREATE TABLE installation (
            only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
            id text NOT NULL
        );
        INSERT INTO installation (id) VALUES (replace(gen_random_uuid()::text, '-', ''));

        CREATE TABLE merchants (
            id typeid PRIMARY KEY,
            name text NOT NULL,
            created_at timestamptz NOT NULL DEFAULT now()
        );

        CREATE TABLE api_keys (
            id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL REFERENCES merchants,
            digest bytea NOT NULL UNIQUE,
            hint text NOT NULL,
            read_only boolean NOT NULL,
            created_at timestamptz NOT NULL DEFAULT now(),
            revoked_at timestamptz
        );

        CREATE TABLE provider_accounts (
            id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL REFERENCES merchants,
            name text NOT NULL,
            kind text NOT NULL,
            is_default boolean NOT NULL,
            base_url text,
            rate_limit integer NOT NULL CHECK (rate_limit > 0),
            encrypted_secrets text NOT NULL,
            paused_reason text,
            created_at timestamptz NOT NULL DEFAULT now(),
            UNIQUE (merchant_id, name)
        );
        CREATE UNIQUE INDEX provider_accounts_one_default ON provider_accounts (merchant_id) WHERE is_default;

        -- The response is written before the row commits, so nobody else sees it empty.
        CREATE TABLE idempotency_keys (
            merchant_id typeid NOT NULL,
            key text COLLATE "C" NOT NULL,
            fingerprint bytea NOT NULL,
            status smallint,
            body bytea,
            created_at timestamptz NOT NULL DEFAULT now(),
            PRIMARY KEY (merchant_id, key)
        );
    """)
