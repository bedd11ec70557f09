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

from app.db import Bulk, by_key, caused_by, claim
from app.errors import Conflict, Invalid


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    replayed: bool = False


class RequestInFlight(Conflict):
    def __init__(self) -> None:
        super().__init__("request_in_flight", "The first request with this Idempotency-Key is still running.")


_CLAIM = Bulk("""
    WITH claimed AS (
        INSERT INTO idempotency_keys (merchant_id, key, fingerprint)
        SELECT :merchant_id, :key, decode(:fingerprint, 'hex') FROM asked
        ON CONFLICT DO NOTHING RETURNING merchant_id, key
    )
    SELECT asked.caller FROM asked JOIN claimed ON merchant_id = :merchant_id AND key = :key
""")
_STORED = text("""
    SELECT fingerprint, status, body FROM idempotency_keys WHERE merchant_id = :merchant_id AND key = :key
""")
_STORE = Bulk(
    f"""
    UPDATE idempotency_keys SET status = :status, body = decode(:body, 'hex')
    FROM asked WHERE {by_key("merchant_id", "merchant_id")} AND key = :key
    """,
    status="smallint",
)


def fingerprint_of(method: str, path: str, body: Any) -> bytes:
    """Key order and white space in the body do not count."""
    return hashlib.sha256(json.dumps([method, path, body], sort_keys=True).encode()).digest()


def once(conn: Connection, merchant_id: str, key: str, fingerprint: bytes, work: Callable[[], Reply]) -> Reply:
    scope = {"merchant_id": merchant_id, "key": key}
    claim(conn, (merchant_id, key))
    try:
        claimed = _CLAIM.all(conn, {**scope, "fingerprint": fingerprint})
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
