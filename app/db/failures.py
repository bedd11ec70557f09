"""Telling the database's errors apart."""

import re

import psycopg
from sqlalchemy import exc

from app.sensitive import redact

# The database is down, read-only, full, or too slow to answer in time. Trying later may work.
# The last is how COPY, which goes straight to the driver, says so.
UNAVAILABLE = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError, psycopg.OperationalError)

# By SQLSTATE: the connection, a read-only server, its disk, memory or connections, a shutdown, and its I/O.
_OUTAGES = ("08", "25006", "53", "57P", "58")
# The driver gives no SQLSTATE for a refused login.
_REFUSED_LOGIN = re.compile(r"authentication failed|no password|does not exist|no such \w+|pg_hba|permission denied")


class Unreachable(Exception):
    """Says which setting's database failed, where it could be either."""

    def __init__(self, variable: str, error: Exception) -> None:
        super().__init__(f"The database at {variable} is unavailable: {describe(error)}")


def caused_by(error: BaseException, cause: type[psycopg.Error]) -> bool:
    return isinstance(error, exc.DBAPIError) and isinstance(error.orig, cause)


def is_outage(error: Exception) -> bool:
    """The trouble is the whole server's, and not one statement's, as a lock or a timeout is."""
    if not isinstance(error, UNAVAILABLE):
        return False
    state: str | None = getattr(getattr(error, "orig", error), "sqlstate", None)
    return state is None or state.startswith(_OUTAGES) or getattr(error, "connection_invalidated", False)


def is_refused_login(error: Exception) -> bool:
    """The server is up, and the URL is wrong, so waiting will not help."""
    return _REFUSED_LOGIN.search(describe(error)) is not None


def describe(error: Exception) -> str:
    """Why the database is unavailable, in one line and without the statement."""
    cause = error.orig if isinstance(error, exc.DBAPIError) else error
    return redact(str(cause).strip().partition("\n")[0])
