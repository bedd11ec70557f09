"""Bank statements, and what their entries were matched with."""

from alembic import op

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE bank_layouts (bank_id typeid PRIMARY KEY REFERENCES banks, layout jsonb NOT NULL);

        CREATE TABLE bank_imports (
            id typeid PRIMARY KEY,
            bank_id typeid NOT NULL REFERENCES banks,
            source text NOT NULL,
            format text NOT NULL,
            actor text NOT NULL,
            first_day date NOT NULL,
            last_day date NOT NULL,
            entries integer NOT NULL,
            new_entries integer NOT NULL DEFAULT 0,
            matched integer NOT NULL DEFAULT 0,
            mismatches integer NOT NULL DEFAULT 0,
            created_at timestamptz NOT NULL DEFAULT clock_timestamp()
        );
        CREATE INDEX bank_imports_by_time ON bank_imports (bank_id, created_at, id);

        CREATE TABLE bank_statements (
            id typeid PRIMARY KEY,
            import_id typeid NOT NULL REFERENCES bank_imports,
            bank_id typeid NOT NULL REFERENCES banks,
            first_day date NOT NULL,
            last_day date NOT NULL CHECK (last_day >= first_day),
            opening bigint,
            closing bigint CHECK ((opening IS NULL) = (closing IS NULL)),
            last_day_net bigint NOT NULL
        );
        CREATE INDEX bank_statements_by_first_day ON bank_statements (bank_id, first_day);
        CREATE INDEX bank_statements_by_last_day ON bank_statements (bank_id, last_day);

        -- Entries arrive by the hundred thousand, so they have no foreign keys. Their text is kept only as digests.
        CREATE TABLE bank_entries (
            id typeid PRIMARY KEY,
            bank_id typeid NOT NULL,
            statement_id typeid NOT NULL,
            day date NOT NULL,
            amount bigint NOT NULL,
            mark text NOT NULL,
            words bigint[] NOT NULL,
            status text NOT NULL DEFAULT 'unrelated' CHECK (status IN ('unrelated', 'matched', 'differs'))
        );
        CREATE INDEX bank_entries_by_amount ON bank_entries (bank_id, amount, day);
        CREATE INDEX bank_entries_by_word ON bank_entries USING gin (words);

        -- With no entry, it rests on a person's word.
        CREATE TABLE payout_arrivals (
            provider_id typeid NOT NULL REFERENCES provider_accounts,
            line_key text COLLATE "C" NOT NULL,
            day date NOT NULL,
            entry_id typeid UNIQUE REFERENCES bank_entries,
            PRIMARY KEY (provider_id, line_key)
        );
        CREATE INDEX settlement_lines_of_payouts ON settlement_lines (provider_id) WHERE kind = 'payout';

        CREATE TABLE disbursement_entries (
            disbursement_id typeid NOT NULL REFERENCES disbursements,
            entry_id typeid NOT NULL REFERENCES bank_entries,
            debits integer NOT NULL,
            credits integer NOT NULL,
            PRIMARY KEY (disbursement_id, entry_id)
        );

        CREATE INDEX cases_of_dismissed_payouts ON cases (subject)
            WHERE action = 'dismiss' AND kind IN ('payout_missing', 'payout_unclear');
    """)
