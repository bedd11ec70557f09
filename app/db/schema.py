"""Migrating the database, and refusing to run on one that is behind."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files

from psycopg.errors import InsufficientPrivilege
from sqlalchemy import Connection, Engine, exc, text

from app.db.engine import connect
from app.db.failures import UNAVAILABLE, Unreachable, caused_by, describe
from app.db.transactions import lift_timeouts
from app.errors import UsageError
from app.settings import Settings

APPEND_ONLY_TABLES = (
    *("accounts", "journals", "entries", "seals", "closed_months"),
    *("transitions", "operator_actions", "disbursement_files"),
)
_READ_ONLY_TABLES = ("alembic_version", "installation")

_ONE_AT_A_TIME = text("SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(hashtext('payonce.migrate'))")
# Give up rather than queue behind a long reader, with every payment queueing behind us.
_SHORT_LOCK_WAITS = text("SET LOCAL lock_timeout = '10s'")
_OWN_TABLES = text("""
    SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tableowner = current_user
""")


def required_revision() -> str:
    """Revisions are numbered files, so the newest is known without loading Alembic."""
    names = (path.name for path in files("migrations").joinpath("versions").iterdir())
    return max(name[:4] for name in names if name[:4].isdigit())


def current_revision(conn: Connection) -> str | None:
    if conn.scalar(text("SELECT to_regclass('alembic_version')")) is None:
        return None
    revision: str | None = conn.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def require_current(engine: Engine) -> None:
    """A newer schema is fine: migrations run before the release that needs them."""
    try:
        with engine.connect() as conn:
            found = current_revision(conn)
    except exc.ProgrammingError as error:
        if not caused_by(error, InsufficientPrivilege):
            raise
        raise UsageError(
            "The role in DATABASE_URL has no grants. "
            "Name the owner in PAYONCE_MIGRATION_DATABASE_URL and run: payonce migrate"
        ) from None
    if found is None or found < required_revision():
        state = f"is at revision {found}, and this release needs {required_revision()}"
        raise UsageError(f"The database {state if found else 'has no Payonce schema'}. Run: payonce migrate")


def migrate(settings: Settings, revision: str = "head") -> None:
    """Upgrade in one transaction, as the owner, and grant the runtime role what it needs."""
    from alembic import command
    from alembic.config import Config

    with _transaction(settings) as conn:
        runtime_role = conn.scalar(text("SELECT current_user"))
    with _transaction(settings, settings.migration_database_url) as conn:
        lift_timeouts(conn)
        conn.execute(_ONE_AT_A_TIME)
        conn.execute(_SHORT_LOCK_WAITS)
        if (current_revision(conn) or "") < required_revision():
            config = Config(attributes={"connection": conn})
            config.set_main_option("script_location", "migrations:")
            command.upgrade(config, revision)
        if runtime_role != conn.scalar(text("SELECT current_user")):
            _grant(conn, runtime_role)


@contextmanager
def _transaction(settings: Settings, owner_url: str | None = None) -> Iterator[Connection]:
    """Migrating uses two settings, so a failure says which one to look at."""
    engine = connect(settings, url=owner_url)
    try:
        with engine.begin() as conn:
            yield conn
    except UNAVAILABLE as error:
        raise Unreachable("PAYONCE_MIGRATION_DATABASE_URL" if owner_url else "DATABASE_URL", error) from error
    except exc.ProgrammingError as error:
        if not caused_by(error, InsufficientPrivilege):
            raise
        raise UsageError(
            f"Cannot migrate: {describe(error)}. Name the database's owner in PAYONCE_MIGRATION_DATABASE_URL."
        ) from None
    finally:
        engine.dispose()


def _grant(conn: Connection, role: str) -> None:
    quote = conn.dialect.identifier_preparer.quote_identifier
    database, schema = conn.execute(text("SELECT current_database(), current_schema()")).one()
    # A settlement import stages its lines in temporary tables.
    grants = [f"TEMPORARY ON DATABASE {quote(database)}", f"USAGE ON SCHEMA {quote(schema)}"]
    tables = conn.scalars(_OWN_TABLES).all()
    for table in tables:
        if table in _READ_ONLY_TABLES:
            grants.append(f"SELECT ON {table}")
        elif table in APPEND_ONLY_TABLES:
            grants.append(f"SELECT, INSERT ON {table}")
        else:
            grants.append(f"SELECT, INSERT, UPDATE, DELETE ON {quote(table)}")
    if "accounts" in tables:
        # Locking a row takes the right to update some column of it. The trigger still refuses any UPDATE.
        grants.append("UPDATE (created_at) ON accounts")
    for grant in grants:
        conn.exec_driver_sql(f"GRANT {grant} TO {quote(role)}")
