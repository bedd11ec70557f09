"""Running a request at most once per key.

The key, the work and the response commit together, so a crash leaves either all of them or none,
and a refused request does not use up its key. The primary key is the lock. Keys never expire.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from psycopg.errors import LockNotAvailable
from sqlalchemy import Connection, exc, text

from app.db import Prepared, caused_by
from app.errors import Conflict, Invalid


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    replayed: bool = False


class RequestInFlight(Conflict):
    def __init__(self) -> None:
        super().__init__("request_in_flight", "The first request with this Idempotency-Key is still running.")


_CLAIM = Prepared("""
    INSERT INTO idempotency_keys (merchant_id, key, fingerprint) VALUES (:merchant_id, :key, :fingerprint)
    ON CONFLICT DO NOTHING
""")
_STORED = text("""
    SELECT fingerprint, status, body FROM idempotency_keys WHERE merchant_id = :merchant_id AND key = :key
""")
_STORE = Prepared("""
    UPDATE idempotency_keys SET status = :status, body = :body WHERE merchant_id = :merchant_id AND key = :key
""")


def fingerprint_of(method: str, path: str, body: Any) -> bytes:
    """Key order and white space in the body do not count."""
    return hashlib.sha256(json.dumps([method, path, body], sort_keys=True).encode()).digest()


def once(conn: Connection, merchant_id: str, key: str, fingerprint: bytes, work: Callable[[], Reply]) -> Reply:
    scope = {"merchant_id": merchant_id, "key": key}
    try:
        claimed = _CLAIM.run(conn, {**scope, "fingerprint": fingerprint})
    except exc.OperationalError as error:
        if caused_by(error, LockNotAvailable):
            raise RequestInFlight from error
        raise
    if claimed:
        reply = work()
        _STORE.run(conn, {**scope, "status": reply.status, "body": reply.body})
        return reply

    # A second statement, because the claim's snapshot predates the rival that it waited for.
    stored = conn.execute(_STORED, scope).one()
    if stored.fingerprint != fingerprint:
        raise Invalid("idempotency_key_reused", "This Idempotency-Key was already used for another request.")
    return Reply(stored.status, stored.body, replayed=True)
