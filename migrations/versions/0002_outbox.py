"""The outbox."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE outbox (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            topic text NOT NULL,
            subject text COLLATE "C" NOT NULL,
            tick bigint,
            queue text COLLATE "C" NOT NULL,
            lane text COLLATE "C" NOT NULL,
            priority smallint NOT NULL,
            state text NOT NULL DEFAULT 'waiting'
                CHECK (state IN ('waiting', 'published', 'taken', 'parked', 'finished')),
            due_at timestamptz NOT NULL DEFAULT now(),
            held_until timestamptz,
            token uuid,
            wanted_again boolean NOT NULL DEFAULT false,
            publishes integer NOT NULL DEFAULT 0,
            attempts integer NOT NULL DEFAULT 0,
            crashes integer NOT NULL DEFAULT 0,
            last_error text,
            created_at timestamptz NOT NULL DEFAULT now(),
            finished_at timestamptz,
            CHECK ((state IN ('published', 'taken')) = (held_until IS NOT NULL)),
            CHECK ((state = 'taken') = (token IS NOT NULL)),
            CHECK ((state = 'finished') = (finished_at IS NOT NULL))
        ) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);

        CREATE UNIQUE INDEX outbox_one_live_row ON outbox (topic, subject) WHERE state <> 'finished';
        CREATE UNIQUE INDEX outbox_one_per_tick ON outbox (topic, tick) WHERE tick IS NOT NULL;
        CREATE INDEX outbox_waiting ON outbox (queue, lane, priority, due_at) WHERE state = 'waiting';
        CREATE INDEX outbox_in_flight ON outbox (held_until) WHERE held_until IS NOT NULL;

        CREATE TABLE outbox_lane_holds (
            lane text COLLATE "C" PRIMARY KEY,
            until timestamptz NOT NULL
        );

        CREATE TABLE job_runs (
            job text PRIMARY KEY,
            finished_at timestamptz NOT NULL,
            result jsonb NOT NULL
        );
    """)
