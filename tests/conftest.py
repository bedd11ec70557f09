"""Real PostgreSQL and Redis for the whole run, and an empty database for each test.

Tests take turns in one database, which is emptied after each. Mark one that changes its schema `own_database`.
"""

import itertools
import os
from contextlib import contextmanager, nullcontext

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from psycopg import sql
from tenacity import wait_none

from app.db import schema
from app.operations import dispatch
from payonce.sandbox.servers import Servers
from payonce.sandbox.simulator import Simulator
from payonce.sandbox.stack import is_setting
from tests.pgbouncer import pgbouncer
from tests.world import World, make_settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A developer's shell may point at a database that matters.
for variable in [name for name in os.environ if is_setting(name)]:
    del os.environ[variable]
# Or each of the hundreds of processes that tests start would spend a second compiling the project.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

TRIGGERS_AND_CONSTRAINTS = """
    SELECT ARRAY(SELECT oid FROM pg_trigger WHERE tgenabled = 'O' UNION SELECT oid FROM pg_constraint ORDER BY 1)
"""


def pytest_addoption(parser):
    parser.addoption("--pgbouncer", action="store_true", help="reach each world's database through PgBouncer")


def pytest_configure(config):
    config.addinivalue_line("markers", "own_database: its `world` has a new database, which it may alter")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/drill/", "tests/sandbox/test_up", "tests/web/")))


class Databases:
    """Makes databases that `owner` owns and that `runtime` only has grants on, as in production."""

    def __init__(self, servers):
        self._superuser_url = servers.database_url
        self.address = servers.database_url.rpartition("@")[2].partition("/")[0]
        self._names = (f"test_{number}" for number in itertools.count())
        self._run("CREATE ROLE owner LOGIN PASSWORD 'owner'", "CREATE ROLE runtime LOGIN PASSWORD 'runtime'")
        self._run("CREATE DATABASE migrated OWNER owner")
        schema.migrate(make_settings(**self.urls("migrated")))

    def create(self, template="migrated"):
        name = next(self._names)
        self._run(f"CREATE DATABASE {name} OWNER owner TEMPLATE {template}")
        return name

    def drop(self, name):
        self._run(f"DROP DATABASE {name} WITH (FORCE)")

    def urls(self, name):
        return {
            "database_url": f"postgresql://runtime:runtime@{self.address}/{name}",
            "migration_database_url": f"postgresql://owner:owner@{self.address}/{name}",
        }

    def _run(self, *statements):
        with psycopg.connect(self._superuser_url, autocommit=True) as conn:
            for statement in statements:
                conn.execute(statement)


@pytest.fixture(scope="session")
def shared_servers(tmp_path_factory):
    """A test that stops a server starts its own."""
    with Servers(tmp_path_factory.mktemp("servers"), durable=False) as servers:
        yield servers


@pytest.fixture(scope="session")
def databases(shared_servers, pytestconfig):
    made = Databases(shared_servers)
    pooled = pytestconfig.getoption("pgbouncer")
    with pgbouncer(shared_servers.database_url) if pooled else nullcontext(made.address) as made.address:
        yield made


@pytest.fixture(scope="session")
def shared_simulator():
    with Simulator() as simulator:
        yield simulator


@pytest.fixture(scope="session", autouse=True)
def retries_do_not_wait():
    """For the whole run, since a worker chooses its waits when it is made."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dispatch, "wait_random_exponential", lambda **_: wait_none())
        yield


@pytest.fixture(scope="session")
def new_world(databases, shared_servers, shared_simulator):
    @contextmanager
    def opened():
        name = databases.create()
        with World(make_settings(redis_url=shared_servers.redis_url, **databases.urls(name)), shared_simulator) as made:
            yield made
        databases.drop(name)

    return opened


@pytest.fixture(scope="session")
def reused_world(new_world, shared_servers):
    """A world, and the function that resets it. That is much quicker than a new database and cold caches."""
    with new_world() as world:
        [[name]] = world.sql("SELECT current_database()")
        with psycopg.connect(shared_servers.database_url, dbname=name, autocommit=True) as superuser:
            # This connection alone skips foreign keys and the append-only triggers.
            superuser.execute("SET session_replication_role = replica")
            names = superuser.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
            unseeded = [sql.Identifier(table) for (table,) in names if not world.count(table)]
            wipe = sql.SQL("; ").join(sql.SQL("DELETE FROM {}").format(table) for table in unseeded)
            usual_settings, usual_rules = world.settings, world.sql(TRIGGERS_AND_CONSTRAINTS)

            def reset():
                nonlocal usual_settings
                world.simulator.before_call = world.simulator.after_call = None
                world.broker.pop_all()
                superuser.execute(wipe)
                if world.settings is not usual_settings:
                    world.settings = usual_settings
                    world.configure()
                    usual_settings = world.settings
                assert world.sql(TRIGGERS_AND_CONSTRAINTS) == usual_rules, "mark the test `own_database`"

            yield world, reset


@pytest.fixture
def world(request, new_world):
    # The tests of tests/db read query plans, which depend on what the tables have ever held.
    if request.node.get_closest_marker("own_database") or request.path.parent.name == "db":
        with new_world() as made:
            yield made
    else:
        made, reset = request.getfixturevalue("reused_world")
        yield made
        reset()


@pytest.fixture
def shop(world):
    return world.add_shop()


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.getreports("passed"):
        for name, value in report.user_properties:
            if name == "summary":
                terminalreporter.write_line(f"{value}, in {report.duration:.0f} s")
