"""Waking the relays when there is new work, so that they need not look often. A lost ring only costs time.

A transaction that sends NOTIFY queues for one cluster-wide lock until it has committed. So the bell is
rung after a commit, in a statement of its own, and at a limited rate.
"""

import time
from contextlib import suppress
from typing import Any

import psycopg
import structlog
from sqlalchemy import Engine, exc, text

log = structlog.get_logger()

# A relay that hears a ring looks again after longer than this, and so finds the work that rang no bell.
GAP_SECONDS = 0.025

_RETRY_SECONDS = 5
# A server that has been demoted stays connected, and never rings again.
_LONGEST_SILENCE_SECONDS = 60
_CHANNEL = "payonce_outbox"
_RING = text(f"NOTIFY {_CHANNEL}")


class Bell:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine.execution_options(isolation_level="AUTOCOMMIT")
        self._silent_until = 0.0

    def ring(self) -> None:
        if (now := time.monotonic()) >= self._silent_until:
            self._silent_until = now + GAP_SECONDS
            with suppress(exc.SQLAlchemyError), self._engine.connect() as conn:
                conn.execute(_RING)


class Listener:
    """Has a connection of its own, outside the pool. Without one it only sleeps, and tries again now and then."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._connection: Any = None
        self._deaf_until = self._heard_at = 0.0

    def wait(self, seconds: float) -> bool:
        """Return whether there may be new work: the bell has rung since the last call, or listening has just begun."""
        if time.monotonic() < self._deaf_until:
            time.sleep(seconds)
            return False
        try:
            if self._connection is None or time.monotonic() - self._heard_at > _LONGEST_SILENCE_SECONDS:
                self._listen()
            elif not list(self._connection.notifies(timeout=seconds, stop_after=1)):
                return False
            self._heard_at = time.monotonic()
            return True
        except (psycopg.Error, exc.SQLAlchemyError) as error:
            log.warning("not_listening", error=type(error).__name__)
            self.close()
            self._deaf_until = time.monotonic() + _RETRY_SECONDS
            return False

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _listen(self) -> None:
        self.close()
        pooled = self._engine.raw_connection()
        pooled.detach()
        self._connection = pooled.dbapi_connection
        # Behind a pooler, LISTEN would stay with a session that goes to other clients.
        if getattr(self._connection, "has_own_session", True):
            self._connection.execute(f"LISTEN {_CHANNEL}")
            self._connection.commit()
