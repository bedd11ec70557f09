"""The runtime role may make temporary tables. That must not get a journal past the ledger's triggers."""

import pytest
from sqlalchemy import exc

HALF_A_JOURNAL = """
    INSERT INTO journals (id, merchant_id, kind, reason, actor, entry_count)
    SELECT 'half', id, 'general', '.', '.', 2 FROM merchants;
    CREATE TEMPORARY TABLE entries ON COMMIT DROP AS
    SELECT 'half' AS journal_id, 'USD' AS currency, unnest(ARRAY[1, -1]) AS amount;
"""


def test_a_temporary_table_does_not_stand_in_for_the_entries(world, shop):
    with pytest.raises(exc.IntegrityError, match="does not balance"):
        world.sql(HALF_A_JOURNAL)


def test_every_trigger_that_reads_a_table_looks_at_temporary_ones_last(world):
    paths = world.sql("""
        SELECT DISTINCT proconfig FROM pg_proc JOIN pg_trigger ON tgfoid = pg_proc.oid
        WHERE NOT tgisinternal AND prosrc ~ 'FROM|INTO'
    """)

    assert paths == [(["search_path=public, pg_temp"],)]
