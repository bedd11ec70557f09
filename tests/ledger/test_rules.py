"""The rules that PostgreSQL holds the ledger to, tried in raw SQL by both roles."""

import psycopg
import pytest
from psycopg import errors

from app.ids import new_id
from tests.module_world import one_world_per_module  # noqa: F401

TABLES = {"accounts": "created_at", "journals": "reason", "entries": "amount", "transitions": "actor"}
BALANCED = [("bank", "USD", 5), ("equity", "USD", -5)]


@pytest.fixture(scope="module")
def shop(world):
    shop = world.add_shop()
    shop.pay()
    return shop


@pytest.fixture(scope="module", params=["database_url", "migration_database_url"], ids=["runtime", "owner"])
def conn(request, world, shop):
    with psycopg.connect(getattr(world.settings, request.param), autocommit=True) as conn:
        yield conn


def account(conn, merchant_id, code, currency):
    key = [merchant_id, code, currency]
    conn.execute(
        "INSERT INTO accounts (merchant_id, code, currency, exponent) VALUES (%s, %s, %s, 2) ON CONFLICT DO NOTHING",
        key,
    )
    return conn.execute("SELECT id FROM accounts WHERE (merchant_id, code, currency) = (%s, %s, %s)", key).fetchone()[0]


def add_entries(conn, merchant_id, journal_id, entries, first_line=1, entry_currency=None):
    for line, (code, currency, amount) in enumerate(entries, first_line):
        conn.execute(
            """INSERT INTO entries (journal_id, line, account_id, currency, amount, effective_at)
               SELECT id, %s, %s, %s, %s, effective_at FROM journals WHERE id = %s""",
            [
                line,
                account(conn, merchant_id, code, currency),
                entry_currency or currency,
                amount,
                journal_id,
            ],
        )


def post(conn, shop, entries, entry_count=None, accounts_of=None, entry_currency=None):
    journal_id = new_id("jrn")
    with conn.transaction():
        conn.execute(
            """INSERT INTO journals (id, merchant_id, kind, reason, actor, entry_count)
               VALUES (%s, %s, 'manual', 'a test', 'a test', %s)""",
            [journal_id, shop.id, len(entries) if entry_count is None else entry_count],
        )
        add_entries(conn, (accounts_of or shop).id, journal_id, entries, entry_currency=entry_currency)
    return journal_id


def test_a_balanced_journal_commits(conn, shop):
    before = shop.balance("bank")

    post(conn, shop, BALANCED)

    assert shop.balance("bank") == before + 5


@pytest.mark.parametrize(
    ("entries", "entry_count", "message"),
    [
        ([("bank", "USD", 5), ("equity", "USD", -4)], 2, "does not balance"),
        ([("bank", "USD", 5), ("equity", "EUR", -5)], 2, "does not balance"),
        ([], 2, "does not balance"),
        ([], 0, "entry_count"),
        (BALANCED, 4, "does not balance"),
        (BALANCED * 2, 2, "does not belong"),
        ([("bank", "USD", 0), ("equity", "USD", 0)], 2, "amount"),
    ],
    ids=["unbalanced", "across currencies", "no entries", "none declared", "missing", "extra", "zeros"],
)
def test_a_journal_that_is_not_whole_and_balanced_cannot_commit(conn, shop, entries, entry_count, message):
    with pytest.raises(errors.CheckViolation, match=message):
        post(conn, shop, entries, entry_count)


@pytest.mark.parametrize("first_line", [-1, 1, 3])
def test_even_a_balanced_pair_cannot_join_an_old_journal(conn, shop, first_line):
    journal_id = post(conn, shop, BALANCED)

    with pytest.raises((errors.CheckViolation, errors.UniqueViolation)), conn.transaction():
        add_entries(conn, shop.id, journal_id, BALANCED, first_line)


def test_an_entry_has_its_accounts_currency(conn, shop):
    with pytest.raises(errors.ForeignKeyViolation, match="currency"):
        post(conn, shop, BALANCED, entry_currency="EUR")


def test_an_entry_cannot_touch_another_merchants_account(world, conn, shop):
    with pytest.raises(errors.CheckViolation, match="does not belong"):
        post(conn, shop, BALANCED, accounts_of=world.add_shop())


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("statement", ["UPDATE {0} SET {1} = {1}", "DELETE FROM {0}", "TRUNCATE {0} CASCADE"])
def test_history_cannot_be_changed(conn, table, statement):
    with pytest.raises(psycopg.Error, match=r"append-only|permission denied"):
        conn.execute(statement.format(table, TABLES[table]))


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE entries DISABLE TRIGGER USER",
        "DROP TRIGGER append_only ON entries",
        "DROP TABLE entries",
        "DROP FUNCTION check_journal CASCADE",
        "SET session_replication_role = replica",
        "CREATE TABLE mine ()",
        "DELETE FROM alembic_version",
    ],
)
def test_the_runtime_role_cannot_lift_the_rules(world, statement):
    with psycopg.connect(world.settings.database_url) as conn, pytest.raises(errors.InsufficientPrivilege):
        conn.execute(statement)


def test_the_runtime_role_owns_nothing(world):
    owners = world.sql("""
        SELECT DISTINCT refobjid::regrole::text FROM pg_shdepend JOIN pg_database d ON d.oid = dbid
        WHERE deptype = 'o' AND datname = current_database()
    """)

    assert owners == [("owner",)]
    assert world.audit().warnings == []
