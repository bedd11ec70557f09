"""Migrating the database, and refusing to run on one that is behind."""

from importlib.resources import files

from sqlalchemy import Connection, Engine, text

from app import db
from app.errors import UsageError
from app.settings import Settings

APPEND_ONLY_TABLES = ("accounts", "journals", "entries", "transitions")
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
    with engine.connect() as conn:
        found = current_revision(conn)
    if found is None or found < required_revision():
        state = f"is at revision {found}, and this release needs {required_revision()}"
        raise UsageError(f"The database {state if found else 'has no Payonce schema'}. Run: payonce migrate")


def migrate(settings: Settings, revision: str = "head") -> None:
    """Upgrade in one transaction, as the owner, and grant the runtime role what it needs."""
    from alembic import command
    from alembic.config import Config

    runtime, owner = db.connect(settings), db.connect(settings, url=settings.migration_database_url)
    try:
        with runtime.connect() as conn:
            runtime_role = conn.scalar(text("SELECT current_user"))
        with owner.begin() as conn:
            db.lift_timeouts(conn)
            conn.execute(_ONE_AT_A_TIME)
            conn.execute(_SHORT_LOCK_WAITS)
            if (current_revision(conn) or "") < required_revision():
                config = Config(attributes={"connection": conn})
                config.set_main_option("script_location", "migrations:")
                command.upgrade(config, revision)
            if runtime_role != conn.scalar(text("SELECT current_user")):
                _grant(conn, runtime_role)
    finally:
        runtime.dispose()
        owner.dispose()


def _grant(conn: Connection, role: str) -> None:
    quote = conn.dialect.identifier_preparer.quote_identifier
    grants = [f"USAGE ON SCHEMA {quote(conn.scalar(text('SELECT current_schema()')))}"]
    for table in conn.scalars(_OWN_TABLES).all():
        if table in _READ_ONLY_TABLES:
            grants.append(f"SELECT ON {table}")
        elif table in APPEND_ONLY_TABLES:
            grants.append(f"SELECT, INSERT ON {table}")
        else:
            grants.append(f"SELECT, INSERT, UPDATE, DELETE ON {quote(table)}")
    # Locking a row takes the right to update some column of it. The trigger still refuses any UPDATE.
    grants.append("UPDATE (created_at) ON accounts")
    for grant in grants:
        conn.exec_driver_sql(f"GRANT {grant} TO {quote(role)}")
