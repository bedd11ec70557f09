"""The pool of connections, and how each is set up."""

import math
import select
import time
from contextlib import suppress
from typing import cast

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.types.json import JsonbDumper, set_json_loads
from psycopg.types.string import StrDumper
from pydantic_core import from_json
from sqlalchemy import Engine, create_engine, event, exc
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.pool import ConnectionPoolEntry, PoolProxiedConnection

from app.db.driver import Driver
from app.settings import Settings, libpq_url

# A statement keeps the plan that it got while its table was small, and a scan would grow with every payment.
# For the session where there is one: the busiest statements run outside any transaction.
_SETTINGS = """
    SET {scope} TimeZone = 'UTC'; SET {scope} jit = off; SET {scope} enable_seqscan = off;
    SET {scope} lock_timeout = {lock_ms}; SET {scope} statement_timeout = {statement_ms};
    SET {scope} idle_in_transaction_session_timeout = {statement_ms}
"""
_PING_AFTER_SECONDS = 0.5
# A server that vanishes, as in a failover, closes nothing. By default TCP would wait for it for minutes or hours.
_GIVING_UP = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}


def connect(settings: Settings, *, url: str | None = None) -> Engine:
    """A pool whose timeouts are all below the lease, so that a frozen process cannot keep its locks."""
    conninfo = _with_defaults(libpq_url(url or settings.database_url))
    timeouts = {
        "lock_ms": str(round(1000 * min(5, settings.lease_seconds / 2))),
        "statement_ms": str(round(1000 * min(30, settings.lease_seconds * 0.75))),
    }

    def open_connection() -> psycopg.Connection:
        connection = Driver.connect(conninfo, fallback_application_name="payonce")
        connection.adapters.register_dumper(dict, JsonbDumper)
        set_json_loads(from_json, connection)
        # Typed as text, so that one parameter can meet both a domain and its base type.
        connection.adapters.register_dumper(str, StrDumper)
        if settings.session_pooling or not _is_behind_a_pooler(connection):
            connection.execute(_SETTINGS.format(scope="SESSION", **timeouts).encode())
        else:
            connection.has_own_session, connection.prepare_threshold = False, None
            connection.local_settings = _SETTINGS.format(scope="LOCAL", **timeouts)
        connection.commit()
        return connection

    engine = create_engine(
        "postgresql+psycopg://",
        creator=open_connection,
        isolation_level="READ COMMITTED",
        pool_size=settings.database_connections,
        max_overflow=0,
        pool_timeout=10,
        pool_use_lifo=True,
        hide_parameters=True,
        use_native_hstore=False,
    )
    event.listen(engine, "checkin", _note_idle)
    event.listen(engine, "checkout", _check_usable)
    event.listen(engine, "handle_error", _name_outage)
    engine.dialect.do_begin = _begin  # type: ignore[method-assign]
    return engine


def _is_behind_a_pooler(connection: Driver) -> bool:
    """A pooler greets its client with a process id of its own making."""
    return connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,)


def _begin(dbapi_connection: PoolProxiedConnection) -> None:
    """In the dialect's place, since a listener for `begin` would slow every statement."""
    if not (driver := cast(Driver, dbapi_connection.dbapi_connection)).autocommit:
        driver.set_up_transaction()


def _with_defaults(url: str) -> str:
    given = conninfo_to_dict(url)
    # Of several hosts, the first that answers may be the standby.
    choice = {"target_session_attrs": "read-write"} if "," in str(given.get("host")) else {}
    return make_conninfo(url, **{name: value for name, value in (_GIVING_UP | choice).items() if name not in given})


def _name_outage(context: ExceptionContext) -> None:
    """The driver calls it an internal error when the server is read-only, or hangs up on an idle transaction."""
    error, lost = context.original_exception, context.is_disconnect
    if isinstance(error, psycopg.errors.ReadOnlySqlTransaction) or (lost and isinstance(error, psycopg.InternalError)):
        raise exc.OperationalError(context.statement, None, error, connection_invalidated=lost)


def _note_idle(_connection: object, pooled: ConnectionPoolEntry) -> None:
    pooled.info["idle_since"] = time.monotonic()


def _check_usable(connection: Driver, pooled: ConnectionPoolEntry, _proxy: object) -> None:
    """Replace a connection that died or whose server was demoted. Pinging a busy one would cost more than its work."""
    # The server only speaks unasked to say goodbye.
    spoken = select.poll()
    spoken.register(connection.fileno(), select.POLLIN)
    if spoken.poll(0) or time.monotonic() - pooled.info.get("idle_since", math.inf) > _PING_AFTER_SECONDS:
        with suppress(psycopg.OperationalError):
            connection.pgconn.exec_(b"")
        if connection.closed:
            raise exc.DisconnectionError
    # A new one is kept, so that reads go on while no server takes writes. A pooler's are its own to replace.
    if "idle_since" in pooled.info and connection.has_own_session and _is_read_only(connection):
        raise exc.DisconnectionError
    # SQLAlchemy leaves False after a read-only transaction, and BEGIN READ WRITE would overrule a read-only server.
    if connection.read_only is False:
        connection.read_only = None


def _is_read_only(connection: psycopg.Connection) -> bool:
    """The server reports both with its replies, so this costs no round trip."""
    return b"on" in map(connection.pgconn.parameter_status, (b"in_hot_standby", b"default_transaction_read_only"))
