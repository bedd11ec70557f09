"""An index for pruning, and triggers that a temporary table cannot deceive."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.execute("""
        CREATE INDEX inbox_unpruned ON inbox (id) WHERE body <> '';

        -- The runtime role may make temporary tables, and unless pg_temp is named last, one called `entries`
        -- is what these functions would read.
        DO $$
        DECLARE
            name text;
        BEGIN
            FOREACH name IN ARRAY ARRAY['check_entry', 'check_journal', 'queue_journal'] LOOP
                EXECUTE 'ALTER FUNCTION ' || name || ' SET search_path = ' || quote_ident(current_schema())
                    || ', pg_temp';
            END LOOP;
        END $$;
    """)
