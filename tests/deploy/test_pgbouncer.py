"""Behind a pooler in transaction mode, with one session that every client shares."""

from contextlib import closing

import psycopg
import pytest
from sqlalchemy import text

from app import db
from outbox.bell import Listener
from tests.pgbouncer import PROGRAM, pgbouncer
from tests.world import World, in_parallel

pytestmark = pytest.mark.skipif(PROGRAM is None, reason="needs PgBouncer")

SETTINGS = "SELECT current_setting('lock_timeout'), current_setting('enable_seqscan'), current_setting('TimeZone')"
LEFT_BEHIND = """
    SELECT (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_listening_channels()),
           (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
           (SELECT count(*) FROM pg_settings WHERE source = 'session' AND name <> 'application_name')
"""


@pytest.fixture
def pooled(world, databases, shared_servers):
    with pgbouncer(shared_servers.database_url, pool_size=1) as address:
        url = world.settings.database_url.replace(databases.address, address)
        with World(world.settings.model_copy(update={"database_url": url}), world.simulator) as made:
            yield made


def test_payments_and_settlement_work_and_leave_nothing_in_the_session(pooled):
    shop = pooled.add_shop()
    with closing(Listener(pooled.engine)) as listener:
        listener.wait(0)
        payment_ids = in_parallel(6, lambda _: shop.start_payment())
        pooled.work()
        shop.hear_webhooks()

    assert {shop.payment(each)["status"] for each in payment_ids} == {"captured"}
    shop.assert_books_agree()
    assert pooled.cli("settlements", "pull", "--provider", shop.account.id, "--json").json["matched"] == 6
    with psycopg.connect(pooled.settings.database_url) as another:
        assert another.execute(LEFT_BEHIND).fetchone() == (0, 0, 0, 0)


def test_every_transaction_has_the_settings(pooled):
    for connect in (pooled.engine.begin, pooled.engine.connect, lambda: db.autocommit(pooled.engine)):
        with connect() as conn:
            assert db.Prepared(SETTINGS).first(conn, {}) == ("5s", "off", "UTC")
    with db.snapshot(pooled.engine) as conn:
        assert conn.execute(text(SETTINGS)).one() == ("5s", "on", "UTC")


def test_a_session_is_relied_on_when_the_setting_says_so(pooled):
    engine = db.connect(pooled.settings.model_copy(update={"session_pooling": True}))
    with engine.connect() as conn:
        db.Prepared("SELECT 1").run(conn, {})
        assert conn.scalar(text("SELECT count(*) FROM pg_prepared_statements")) == 1
    engine.dispose()
