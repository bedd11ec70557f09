"""Payments and everything that happens to them."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("""
        CREATE DOMAIN payment_state AS text CHECK (VALUE IN (
            'created', 'submitted', 'unknown', 'processing', 'requires_action', 'authorised',
            'captured', 'partially_refunded', 'refunded', 'failed', 'cancelled', 'expired'
        ));

        CREATE TABLE payments (
            id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL REFERENCES merchants,
            provider_id typeid NOT NULL REFERENCES provider_accounts,
            state payment_state NOT NULL DEFAULT 'created',
            version integer NOT NULL DEFAULT 1,
            amount bigint NOT NULL CHECK (amount > 0),
            currency currency NOT NULL,
            exponent smallint NOT NULL,
            payment_method text NOT NULL,
            customer text,
            save_payment_method boolean NOT NULL,
            capture text NOT NULL CHECK (capture IN ('automatic', 'manual')),
            off_session boolean NOT NULL,
            return_url text,
            reference text,
            unique_reference text,
            reference_is_unique boolean NOT NULL,
            description text,
            metadata jsonb NOT NULL,
            provider_reference text COLLATE "C",
            charge_reference text COLLATE "C",
            saved_payment_method text,
            amount_captured bigint NOT NULL DEFAULT 0,
            amount_refunded bigint NOT NULL DEFAULT 0 CHECK (amount_refunded >= 0),
            amount_reserved bigint NOT NULL DEFAULT 0 CHECK (amount_reserved >= 0),
            amount_asked_back bigint NOT NULL DEFAULT 0 CHECK (amount_asked_back >= 0),
            amount_disputed bigint NOT NULL DEFAULT 0 CHECK (amount_disputed >= 0),
            closing_as payment_state CHECK (closing_as IN ('failed', 'cancelled', 'expired')),
            failure jsonb,
            next_action jsonb,
            capture_before timestamptz,
            created_at timestamptz NOT NULL DEFAULT now(),
            state_since timestamptz NOT NULL DEFAULT now(),
            CONSTRAINT captured_within_amount CHECK (amount_captured BETWEEN 0 AND amount),
            CONSTRAINT captured_matches_state CHECK (
                (state IN ('captured', 'partially_refunded', 'refunded')) = (amount_captured > 0)
            ),
            -- Only our own requests are bounded: what the provider really refunded is always recorded.
            CONSTRAINT refunds_within_capture CHECK (amount_asked_back <= amount_captured OR state = 'failed')
        );
        CREATE INDEX payments_by_time ON payments (merchant_id, created_at, id);
        CREATE INDEX payments_by_state ON payments (state, merchant_id, created_at, id);
        CREATE INDEX payments_by_reference ON payments (merchant_id, reference) WHERE reference IS NOT NULL;
        CREATE INDEX payments_by_customer ON payments (merchant_id, customer, created_at, id)
            WHERE customer IS NOT NULL;
        CREATE UNIQUE INDEX payments_one_per_unique_reference ON payments (merchant_id, unique_reference)
            WHERE unique_reference IS NOT NULL AND state NOT IN ('failed', 'cancelled', 'expired');
        CREATE UNIQUE INDEX payments_by_provider_reference ON payments (provider_reference, provider_id)
            WHERE provider_reference IS NOT NULL;

        CREATE FUNCTION refuse_revival() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            RAISE integrity_constraint_violation
                USING MESSAGE = 'payment ' || OLD.id || ' is ' || OLD.state || ', which is final';
        END $$;
        CREATE TRIGGER final_states_are_final BEFORE UPDATE ON payments FOR EACH ROW
            WHEN (OLD.state IN ('failed', 'cancelled', 'expired') AND NEW.state <> OLD.state)
            EXECUTE FUNCTION refuse_revival();

        CREATE TABLE transitions (
            payment_id typeid NOT NULL REFERENCES payments,
            version integer NOT NULL,
            from_state payment_state,
            to_state payment_state NOT NULL,
            source text NOT NULL,
            reference text,
            actor text NOT NULL,
            reason text,
            created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
            PRIMARY KEY (payment_id, version)
        );
        CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON transitions
            EXECUTE FUNCTION refuse_change();

        CREATE TABLE refunds (
            id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL REFERENCES merchants,
            payment_id typeid NOT NULL REFERENCES payments,
            status text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'succeeded', 'failed')),
            version integer NOT NULL DEFAULT 1,
            origin text NOT NULL CHECK (origin IN ('api', 'provider')),
            amount bigint NOT NULL CHECK (amount > 0),
            currency currency NOT NULL,
            reason text,
            provider_reference text COLLATE "C",
            failure jsonb,
            created_at timestamptz NOT NULL DEFAULT now(),
            UNIQUE (payment_id, provider_reference),
            CHECK (status <> 'succeeded' OR provider_reference IS NOT NULL)
        );
        CREATE INDEX refunds_by_time ON refunds (merchant_id, created_at, id);

        CREATE TABLE disputes (
            id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL REFERENCES merchants,
            payment_id typeid NOT NULL REFERENCES payments,
            status text NOT NULL CHECK (status IN ('inquiry', 'open', 'won', 'lost', 'closed')),
            version integer NOT NULL DEFAULT 1,
            amount bigint NOT NULL CHECK (amount > 0),
            currency currency NOT NULL,
            reason text,
            provider_reference text COLLATE "C" NOT NULL,
            sequence bigint NOT NULL,
            created_at timestamptz NOT NULL DEFAULT now(),
            UNIQUE (payment_id, provider_reference)
        );
        CREATE INDEX disputes_by_time ON disputes (merchant_id, created_at, id);

        CREATE TABLE operations (
            id typeid PRIMARY KEY,
            payment_id typeid NOT NULL REFERENCES payments,
            refund_id typeid REFERENCES refunds,
            kind text NOT NULL CHECK (kind IN ('prepare', 'charge', 'refresh', 'capture', 'cancel', 'refund')),
            status text NOT NULL DEFAULT 'queued'
                CHECK (status IN ('queued', 'unknown', 'waiting', 'succeeded', 'failed')),
            amount bigint NOT NULL CHECK (amount > 0),
            details jsonb,
            internal boolean NOT NULL,
            actor text NOT NULL,
            request_id text,
            request jsonb,
            failure jsonb,
            created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
            closed_at timestamptz,
            CHECK ((kind = 'refund') = (refund_id IS NOT NULL)),
            CHECK ((status IN ('succeeded', 'failed')) = (closed_at IS NOT NULL))
        );
        CREATE INDEX operations_by_payment ON operations (payment_id, created_at);
        CREATE INDEX operations_open ON operations (id) WHERE closed_at IS NULL;
        CREATE UNIQUE INDEX operations_one_charge ON operations (payment_id) WHERE kind = 'charge';
        CREATE UNIQUE INDEX operations_one_per_refund ON operations (refund_id) WHERE refund_id IS NOT NULL;

        CREATE FUNCTION refuse_new_request() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            RAISE integrity_constraint_violation USING MESSAGE = 'the request of ' || OLD.id || ' is frozen';
        END $$;
        CREATE TRIGGER requests_are_frozen BEFORE UPDATE OF request ON operations FOR EACH ROW
            WHEN (OLD.request IS NOT NULL) EXECUTE FUNCTION refuse_new_request();

        CREATE TABLE attempts (
            operation_id typeid NOT NULL REFERENCES operations,
            number integer NOT NULL,
            kind text NOT NULL CHECK (kind IN ('send', 'look_up')),
            outcome text CHECK (outcome IN (
                'not_sent', 'unknown', 'key_spent', 'refused', 'answered', 'unexpected', 'not_found'
            )),
            detail text,
            started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
            answered_at timestamptz,
            PRIMARY KEY (operation_id, number),
            CHECK ((outcome IS NULL) = (answered_at IS NULL))
        );

        CREATE TABLE inbox (
            id typeid PRIMARY KEY,
            provider_id typeid NOT NULL REFERENCES provider_accounts,
            event_key text COLLATE "C" NOT NULL,
            type text NOT NULL,
            body bytea NOT NULL,
            payment_id typeid REFERENCES payments,
            result text CHECK (result IN ('applied', 'no_change', 'not_ours', 'not_understood', 'case')),
            received_at timestamptz NOT NULL DEFAULT clock_timestamp(),
            processed_at timestamptz,
            UNIQUE (provider_id, event_key),
            CHECK ((result IS NULL) = (processed_at IS NULL))
        );
        CREATE INDEX inbox_by_payment ON inbox (payment_id) WHERE payment_id IS NOT NULL;

        CREATE TABLE cases (
            id typeid PRIMARY KEY,
            merchant_id typeid REFERENCES merchants,
            payment_id typeid REFERENCES payments,
            kind text NOT NULL,
            subject text COLLATE "C" NOT NULL,
            status text NOT NULL DEFAULT 'open' CHECK (status IN ('open', 'closed')),
            summary text NOT NULL,
            evidence jsonb NOT NULL,
            action text,
            reason text,
            actor text,
            created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
            closed_at timestamptz,
            CHECK (num_nonnulls(action, reason, actor, closed_at) = CASE status WHEN 'open' THEN 0 ELSE 4 END)
        );
        CREATE UNIQUE INDEX cases_one_per_problem ON cases (subject, kind) WHERE status = 'open';
        CREATE INDEX cases_by_time ON cases (merchant_id, created_at, id);
        CREATE INDEX cases_by_payment ON cases (payment_id) WHERE payment_id IS NOT NULL;

        CREATE TABLE events (
            id typeid PRIMARY KEY,
            merchant_id typeid NOT NULL,
            type text NOT NULL,
            data jsonb NOT NULL,
            created_at timestamptz NOT NULL DEFAULT clock_timestamp()
        );
    """)
