"""A worker's hold on one row.

Every write checks the lease's token and raises `LeaseLost` when the row has moved on. That rolls
back the caller's transaction, which is what keeps a worker that froze from writing stale results.
"""

from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, text

from outbox.bulk import Bulk, by_key


@dataclass(frozen=True)
class Lease:
    row_id: int
    token: UUID
    topic: str
    subject: str
    lane: str
    attempt: int
    seconds: float


class LeaseLost(Exception):
    """The lease ran out and the row was given back."""


_TYPES = {"row_id": "bigint", "token": "uuid", "seconds": "float8"}
_ITS_ROW = by_key("id", "row_id")


def _under_lease(assignments: str) -> Bulk:
    update = f"UPDATE outbox SET {assignments} FROM asked WHERE {_ITS_ROW} AND token = :token RETURNING asked.caller"
    return Bulk(update, **_TYPES)


_LET_GO = "token = NULL, held_until = NULL, wanted_again = false"

# `finished_at IS NULL` and `state <> 'finished'` mean the same, but the second would invite a partial index.
_TAKE = Bulk(
    f"""
    UPDATE outbox
    SET state = 'taken', token = gen_random_uuid(), held_until = now() + make_interval(secs => :seconds),
        attempts = attempts + 1, publishes = 0
    FROM asked WHERE {_ITS_ROW} AND finished_at IS NULL AND state NOT IN ('taken', 'parked') AND due_at <= now()
    RETURNING asked.caller, token, topic, subject, lane, attempts
    """,
    **_TYPES,
)
# Not now(), which is when the transaction began, and so before it waited for its locks.
_RENEW = _under_lease("held_until = clock_timestamp() + make_interval(secs => :seconds)")
_HAND_OVER = _under_lease("subject = :subject")
_FINISH = _under_lease(f"""
    state = CASE WHEN wanted_again THEN 'waiting' ELSE 'finished' END,
    finished_at = CASE WHEN NOT wanted_again THEN now() END, crashes = 0, {_LET_GO}
""")
_RELEASE = _under_lease(f"""
    state = 'waiting', crashes = 0, {_LET_GO},
    due_at = CASE WHEN wanted_again THEN now() ELSE now() + make_interval(secs => :seconds) END
""")
_PUT_BACK = _under_lease(f"state = 'waiting', attempts = attempts - 1, {_LET_GO}")
_CRASH = _under_lease("held_until = now(), last_error = :error")
_HOLD_LANE = text("""
    INSERT INTO outbox_lane_holds AS held (lane, until) VALUES (:lane, now() + make_interval(secs => :seconds))
    ON CONFLICT (lane) DO UPDATE SET until = greatest(held.until, excluded.until)
""")


def take(conn: Connection, row_id: int, *, lease_seconds: float) -> Lease | None:
    """Start a lease on a due, unheld row. A duplicate or late message finds none.

    The row's state keeps takers apart even within one transaction, so there is nothing to `claim`.
    """
    if (row := _TAKE.first(conn, {"row_id": row_id, "seconds": lease_seconds})) is None:
        return None
    token, topic, subject, lane, attempt = row
    return Lease(row_id, token, topic, subject, lane, attempt, lease_seconds)


def renew(conn: Connection, lease: Lease, *, seconds: float | None = None) -> None:
    """Prove that the lease is still ours, and start it again."""
    _write(conn, _RENEW, lease, seconds=seconds or lease.seconds)


def hand_over(conn: Connection, lease: Lease, subject: str) -> Lease:
    """Carry on with the next subject in the same row, which saves a trip through the broker."""
    _write(conn, _HAND_OVER, lease, subject=subject)
    return replace(lease, subject=subject)


def finish(conn: Connection, lease: Lease) -> None:
    """End the row. If its subject was enqueued again meanwhile, it runs once more instead."""
    _write(conn, _FINISH, lease)


def release(conn: Connection, lease: Lease, *, delay_seconds: float) -> None:
    """Give the row back, to be tried again after a delay."""
    _write(conn, _RELEASE, lease, seconds=delay_seconds)


def put_back(conn: Connection, lease: Lease, *, hold_seconds: float) -> None:
    """Give the row back untried, and hold its whole lane, so that every row keeps its place in line."""
    _write(conn, _PUT_BACK, lease)
    hold_lane(conn, lease.lane, seconds=hold_seconds)


def hold_lane(conn: Connection, lane: str, *, seconds: float) -> None:
    """Have the relay publish none of the lane's rows for a while."""
    conn.execute(_HOLD_LANE, {"lane": lane, "seconds": seconds})


def crash(conn: Connection, lease: Lease, error: str) -> None:
    """End the lease now. The relay then treats the row as it would after a worker's death."""
    _write(conn, _CRASH, lease, error=error)


def _write(conn: Connection, statement: Bulk, lease: Lease, **values: Any) -> None:
    if not statement.all(conn, vars(lease) | values):
        raise LeaseLost(f"outbox row {lease.row_id}")
