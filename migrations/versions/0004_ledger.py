"""The double-entry ledger, and the rules that PostgreSQL holds it to."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.execute("""
        -- The exponent is stored because ISO 4217 drops currencies that old books still hold.
        CREATE TABLE accounts (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            merchant_id typeid NOT NULL REFERENCES merchants,
            code text COLLATE "C" NOT NULL,
            currency currency NOT NULL,
            exponent smallint NOT NULL,
            created_at timestamptz NOT NULL DEFAULT now(),
            UNIQUE (merchant_id, code, currency),
            UNIQUE (id, currency)
        );

        CREATE TABLE journals (
            id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL,
            kind text NOT NULL,
            reason text NOT NULL,
            actor text NOT NULL,
            reference text COLLATE "C",
            provider_id typeid,
            payment_id typeid REFERENCES payments,
            reverses typeid REFERENCES journals,
            entry_count smallint NOT NULL CHECK (entry_count >= 2),
            effective_at timestamptz NOT NULL DEFAULT now(),
            posted_at timestamptz NOT NULL DEFAULT clock_timestamp(),
            CHECK (provider_id IS NULL OR reference IS NOT NULL)
        );
        CREATE UNIQUE INDEX journals_one_per_movement ON journals (reference, kind, provider_id)
            WHERE provider_id IS NOT NULL;
        CREATE UNIQUE INDEX journals_one_reversal ON journals (reverses) WHERE reverses IS NOT NULL;
        CREATE INDEX journals_by_payment ON journals (payment_id) WHERE payment_id IS NOT NULL;
        CREATE INDEX journals_by_time ON journals (posted_at);

        -- A debit is positive and a credit negative.
        CREATE TABLE entries (
            account_id bigint NOT NULL,
            amount bigint NOT NULL CHECK (amount <> 0),
            effective_at timestamptz NOT NULL DEFAULT now(),
            line smallint NOT NULL CHECK (line >= 1),
            journal_id typeid NOT NULL REFERENCES journals,
            currency currency NOT NULL,
            PRIMARY KEY (journal_id, line),
            FOREIGN KEY (account_id, currency) REFERENCES accounts (id, currency)
        );
        CREATE INDEX entries_by_account ON entries (account_id, effective_at, journal_id, line);

        -- A committed journal has used all its line numbers, so no entry can join it later.
        CREATE FUNCTION check_entry() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF NOT EXISTS (
                SELECT FROM journals j, accounts a
                WHERE j.id = NEW.journal_id AND a.id = NEW.account_id AND NEW.line <= j.entry_count
                  AND a.merchant_id = j.merchant_id AND NEW.effective_at = j.effective_at
            ) THEN
                RAISE check_violation USING MESSAGE = 'entry ' || NEW.line || ' does not belong to journal '
                    || NEW.journal_id || ': its line, merchant or time is not the journal''s';
            END IF;
            RETURN NULL;
        END $$;
        CREATE TRIGGER entries_belong AFTER INSERT ON entries FOR EACH ROW EXECUTE FUNCTION check_entry();

        CREATE FUNCTION check_journal() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF NOT coalesce((
                SELECT sum(lines) = NEW.entry_count AND bool_and(total = 0)
                FROM (
                    SELECT count(*) AS lines, sum(amount) AS total
                    FROM entries WHERE journal_id = NEW.id GROUP BY currency
                ) per_currency
            ), false) THEN
                RAISE check_violation USING MESSAGE = 'journal ' || NEW.id || ' does not balance';
            END IF;
            RETURN NULL;
        END $$;
        CREATE CONSTRAINT TRIGGER journals_balance AFTER INSERT ON journals
            DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION check_journal();

        CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON accounts
            EXECUTE FUNCTION refuse_change();
        CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON journals
            EXECUTE FUNCTION refuse_change();
        CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON entries
            EXECUTE FUNCTION refuse_change();
    """)
