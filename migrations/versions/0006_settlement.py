"""Settlement reports and their lines."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE provider_accounts ADD books_from date, ADD shared boolean NOT NULL DEFAULT false;
        CREATE INDEX payments_by_charge_reference ON payments (charge_reference) WHERE charge_reference IS NOT NULL;

        CREATE TABLE settlement_imports (
            id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL REFERENCES merchants,
            provider_id typeid NOT NULL REFERENCES provider_accounts,
            source text NOT NULL,
            format text NOT NULL,
            actor text NOT NULL,
            lines integer NOT NULL DEFAULT 0,
            new_lines integer NOT NULL DEFAULT 0,
            mismatches integer NOT NULL DEFAULT 0,
            covers_from timestamptz,
            covers_to timestamptz,
            created_at timestamptz NOT NULL DEFAULT now()
        );
        CREATE INDEX settlement_imports_by_provider ON settlement_imports (provider_id);

        -- Lines arrive a million at a time, so they have no foreign keys.
        CREATE TABLE settlement_lines (
            occurred_at timestamptz NOT NULL,
            amount bigint NOT NULL,
            gross bigint NOT NULL,
            fee bigint NOT NULL,
            key text COLLATE "C" NOT NULL,
            provider_id typeid NOT NULL,
            import_id typeid NOT NULL,
            kind text NOT NULL,
            provider_type text NOT NULL,
            status text NOT NULL CHECK (status IN ('open', 'matched', 'booked', 'external')),
            currency text COLLATE "C" NOT NULL,
            settled_currency text COLLATE "C" NOT NULL,
            reference text COLLATE "C",
            payment_reference text COLLATE "C",
            charge_reference text COLLATE "C",
            tagged_payment_id typeid,
            operation_id typeid,
            payment_id typeid,
            PRIMARY KEY (key, provider_id)
        );
        CREATE INDEX settlement_lines_by_reference ON settlement_lines (reference) WHERE reference IS NOT NULL;
        CREATE INDEX settlement_lines_open ON settlement_lines (provider_id) WHERE status = 'open';
        CREATE INDEX settlement_lines_without_journal ON settlement_lines (provider_id)
            WHERE provider_type = 'write_off' OR amount = 0;

        -- Every journal between these times has been found in a report.
        CREATE TABLE settlement_progress (
            provider_id typeid PRIMARY KEY REFERENCES provider_accounts,
            clear_from timestamptz NOT NULL,
            clear_until timestamptz NOT NULL
        );
    """)
