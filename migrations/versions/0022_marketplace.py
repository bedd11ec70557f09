"""Shares that wait, paying sellers, and months that are closed."""

from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE payments ADD disputes_borne_by text NOT NULL DEFAULT 'platform';
        CREATE TABLE waiting_shares (
            payment_id typeid NOT NULL REFERENCES payments,
            account text COLLATE "C" NOT NULL,
            merchant_id typeid NOT NULL,
            currency currency NOT NULL,
            amount bigint NOT NULL CHECK (amount > 0),
            release_at timestamptz,
            PRIMARY KEY (payment_id, account)
        );
        CREATE INDEX waiting_shares_by_account ON waiting_shares (merchant_id, account, currency);
        CREATE INDEX waiting_shares_by_time ON waiting_shares (release_at);

        ALTER TABLE merchants ADD disbursements_paused_reason text;
        CREATE TABLE banks (
            id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL REFERENCES merchants,
            name text NOT NULL,
            currency currency NOT NULL,
            iban text,
            bic text,
            holder text,
            created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
            UNIQUE (merchant_id, name),
            UNIQUE (merchant_id, iban, currency)
        );

        CREATE TABLE destinations (
            id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL REFERENCES merchants,
            status text NOT NULL CHECK (status IN ('active', 'removed')),
            account text COLLATE "C" NOT NULL,
            currency currency NOT NULL,
            type text NOT NULL,
            provider_id typeid REFERENCES provider_accounts,
            connected_account text,
            bank_id typeid REFERENCES banks,
            iban text,
            name text,
            created_at timestamptz NOT NULL,
            CHECK (
                (num_nonnulls(provider_id, connected_account), num_nonnulls(bank_id, iban, name)) IN ((2, 0), (0, 3))
            )
        );
        CREATE UNIQUE INDEX destinations_one_per_wallet ON destinations (merchant_id, account, currency)
            WHERE status = 'active';
        CREATE INDEX destinations_by_time ON destinations (merchant_id, created_at, id);
        CREATE TRIGGER never_edited
            BEFORE UPDATE OF account, currency, type, provider_id, connected_account, bank_id, iban, name OR DELETE
            ON destinations EXECUTE FUNCTION refuse_change();

        CREATE TABLE disbursement_files (
            id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL REFERENCES merchants,
            bank_id typeid NOT NULL REFERENCES banks,
            count integer NOT NULL CHECK (count > 0),
            total bigint NOT NULL,
            currency currency NOT NULL,
            actor text NOT NULL,
            created_at timestamptz NOT NULL,
            content bytea NOT NULL
        );
        CREATE INDEX disbursement_files_by_time ON disbursement_files (created_at, id);
        CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON disbursement_files
            EXECUTE FUNCTION refuse_change();

        CREATE TABLE disbursements (
            id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL REFERENCES merchants,
            destination_id typeid NOT NULL REFERENCES destinations,
            account text COLLATE "C" NOT NULL,
            provider_id typeid REFERENCES provider_accounts,
            bank_id typeid REFERENCES banks,
            status text NOT NULL
                CHECK (status IN ('pending', 'in_transit', 'paid', 'failed', 'returned', 'cancelled')),
            version integer NOT NULL,
            amount bigint NOT NULL CHECK (amount > 0),
            amount_returned bigint NOT NULL CHECK (amount_returned BETWEEN 0 AND amount),
            currency currency NOT NULL,
            reference text,
            provider_reference text COLLATE "C",
            movements jsonb NOT NULL,
            file_id typeid REFERENCES disbursement_files,
            failure jsonb,
            vouched_for boolean NOT NULL,
            created_at timestamptz NOT NULL,
            CHECK (num_nonnulls(provider_id, bank_id) = 1),
            CHECK (file_id IS NOT NULL OR status <> 'in_transit'),
            CHECK (file_id IS NULL OR status NOT IN ('pending', 'cancelled'))
        );
        CREATE INDEX disbursements_by_time ON disbursements (merchant_id, created_at, id);
        CREATE INDEX disbursements_by_account ON disbursements (merchant_id, account, created_at, id);
        CREATE INDEX disbursements_by_file ON disbursements (file_id) WHERE file_id IS NOT NULL;
        CREATE INDEX disbursements_undecided ON disbursements (bank_id) WHERE status IN ('pending', 'in_transit');
        CREATE UNIQUE INDEX disbursements_one_per_transfer ON disbursements (provider_reference, provider_id)
            WHERE provider_reference IS NOT NULL;

        CREATE FUNCTION refuse_second_file() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            RAISE integrity_constraint_violation USING MESSAGE = OLD.id || ' is in file ' || OLD.file_id || ' for ever';
        END $$;
        CREATE TRIGGER one_file BEFORE UPDATE ON disbursements FOR EACH ROW
            WHEN (OLD.file_id IS NOT NULL AND NEW.file_id IS DISTINCT FROM OLD.file_id)
            EXECUTE FUNCTION refuse_second_file();

        ALTER TABLE operations DROP CONSTRAINT operations_kind_check,
            ADD CONSTRAINT operations_kind_check CHECK (kind IN (
                'prepare', 'charge', 'refresh', 'capture', 'cancel', 'refund',
                'customer', 'page', 'setup', 'read_method', 'remove_method', 'transfer'
            )) NOT VALID;

        ALTER TABLE journals ADD occurred_at timestamptz;
        CREATE INDEX journals_of_disbursements ON journals (reference) WHERE kind LIKE 'disbursement%';

        -- A month is closed if it ends no later than the merchant's last row here.
        CREATE TABLE closed_months (
            merchant_id typeid NOT NULL REFERENCES merchants,
            ends_at timestamptz NOT NULL CHECK (ends_at = date_trunc('month', ends_at, 'UTC')),
            actor text NOT NULL,
            left_open jsonb NOT NULL DEFAULT '[]',
            payouts_in_transit jsonb NOT NULL DEFAULT '{}',
            closed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
            PRIMARY KEY (merchant_id, ends_at)
        );
        CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON closed_months
            EXECUTE FUNCTION refuse_change();

        -- The answer holds until the transaction ends, since closing waits for this lock.
        CREATE FUNCTION books_open_from(merchant text) RETURNS timestamptz LANGUAGE plpgsql AS $$
        BEGIN
            IF current_setting('transaction_isolation') <> 'read committed' THEN
                RAISE check_violation USING MESSAGE = 'a journal for an earlier month needs READ COMMITTED, '
                    || 'or it could not see that the month was closed';
            END IF;
            PERFORM pg_advisory_xact_lock_shared(hashtextextended('months of ' || merchant, 0));
            RETURN (SELECT max(ends_at) FROM closed_months WHERE merchant_id = merchant);
        END $$;

        CREATE FUNCTION check_month() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF NEW.effective_at < books_open_from(NEW.merchant_id) THEN
                RAISE check_violation USING MESSAGE = 'journal ' || NEW.id || ' is dated in a closed month';
            END IF;
            RETURN NULL;
        END $$;
        CREATE TRIGGER month_is_open AFTER INSERT ON journals FOR EACH ROW
            WHEN (NEW.effective_at < date_trunc('month', clock_timestamp(), 'UTC')) EXECUTE FUNCTION check_month();

        CREATE FUNCTION stop_back_dating(merchant text) RETURNS void LANGUAGE sql AS $$
            SELECT pg_advisory_xact_lock(hashtextextended('months of ' || merchant, 0))
        $$;

        -- The day's margin is for journals of the month's last moments, which took no lock.
        CREATE FUNCTION check_closing() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF NEW.ends_at > clock_timestamp() - interval '24 hours' THEN
                RAISE check_violation USING MESSAGE = 'a month cannot close until a day after it ends';
            END IF;
            PERFORM stop_back_dating(NEW.merchant_id);
            NEW.closed_at = clock_timestamp();
            RETURN NEW;
        END $$;
        CREATE TRIGGER closing_waits BEFORE INSERT ON closed_months FOR EACH ROW EXECUTE FUNCTION check_closing();

        -- Unless pg_temp is named last, a temporary table called `closed_months` would hide every closing.
        DO $$
        DECLARE
            name text;
        BEGIN
            FOREACH name IN ARRAY ARRAY['books_open_from', 'check_month', 'stop_back_dating', 'check_closing'] LOOP
                EXECUTE 'ALTER FUNCTION ' || name || ' SET search_path = ' || quote_ident(current_schema())
                    || ', pg_temp';
            END LOOP;
        END $$;
    """)
