"""A worker's hold on one row.

Every write checks the lease's token and raises `LeaseLost` when the row has moved on. That rolls
back the caller's transaction, which is what keeps a worker that froze from writing stale results.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from pydantic_core import to_json
from sqlalchemy import Connection, TextClause, text

# Enough for a machine that is starved for a while. A row that can never end within its lease is parked after these.
EXCUSED_ATTEMPTS = 20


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


_LEASES = """
    json_to_recordset(CAST(:leases AS json))
        AS lease (row_id bigint, token uuid, subject text, seconds float8, error text)
"""
# With a plain `id =`, a plan made while the table was small may go on reading a whole index.
_IS_HELD = "id = ANY(ARRAY[lease.row_id]) AND outbox.token = lease.token"


def _under_lease(assignments: str) -> TextClause:
    return text(f"UPDATE outbox SET {assignments} FROM {_LEASES} WHERE {_IS_HELD}")


_LET_GO = "token = NULL, held_until = NULL, wanted_again = false"

# `finished_at IS NULL` and `state <> 'finished'` mean the same, but the second would invite a partial index.
_TAKE = text("""
    UPDATE outbox
    SET state = 'taken', token = gen_random_uuid(), held_until = now() + make_interval(secs => :seconds),
        attempts = attempts + 1, publishes = 0
    WHERE id = ANY(ARRAY(SELECT CAST(json_array_elements_text(CAST(:ids AS json)) AS bigint)))
      AND finished_at IS NULL AND state NOT IN ('taken', 'parked') AND due_at <= now()
    RETURNING id AS row_id, token, topic, subject, lane, attempts AS attempt
""")
# Not now(), which is when the transaction began, and so before it waited for its locks.
_RENEW = _under_lease("subject = lease.subject, held_until = clock_timestamp() + make_interval(secs => seconds)")
# A row is kept only so that its tick cannot run again, or for its error. The lock makes `wanted_again` the last word.
_FINISH = text(f"""
    WITH held AS (
        SELECT id, wanted_again OR tick IS NOT NULL OR last_error IS NOT NULL AS stays
        FROM outbox, {_LEASES} WHERE {_IS_HELD} FOR UPDATE OF outbox
    ), deleted AS (
        DELETE FROM outbox WHERE id = ANY(ARRAY(SELECT id FROM held WHERE NOT stays))
    ), kept AS (
        UPDATE outbox SET state = CASE WHEN wanted_again THEN 'waiting' ELSE 'finished' END,
            finished_at = CASE WHEN NOT wanted_again THEN now() END, crashes = 0, {_LET_GO}
        WHERE id = ANY(ARRAY(SELECT id FROM held WHERE stays))
    )
    SELECT FROM held
""")
_RELEASE = _under_lease(f"""
    state = 'waiting', crashes = 0, {_LET_GO},
    due_at = CASE WHEN wanted_again THEN now() ELSE now() + make_interval(secs => seconds) END
""")
_UNTRIED = f"state = 'waiting', subject = lease.subject, attempts = attempts - 1, {_LET_GO}"
_PUT_BACK = _under_lease(_UNTRIED)
# Priorities are 0 and 1, so these go behind the others, in their own order.
_GIVE_WAY = _under_lease(f"{_UNTRIED}, priority = priority | 2")
_CRASH = _under_lease("held_until = now(), last_error = error")
_EXCUSE = text("UPDATE outbox SET crashes = 0 WHERE id = :id AND crashes > 0 AND state <> 'parked'")
_HOLD_LANE = text("""
    INSERT INTO outbox_lane_holds AS held (lane, until) VALUES (:lane, now() + make_interval(secs => :seconds))
    ON CONFLICT (lane) DO UPDATE SET until = greatest(held.until, excluded.until)
""")
_END_HOLDS = text("DELETE FROM outbox_lane_holds WHERE lane = ANY(:lanes)")


def take_each(conn: Connection, row_ids: Sequence[int], *, lease_seconds: float) -> list[Lease | None]:
    """Start a lease on each due, unheld row. A duplicate or late message finds none."""
    rows = conn.execute(_TAKE, {"ids": to_json(row_ids).decode(), "seconds": lease_seconds})
    taken = {row.row_id: Lease(**row._asdict(), seconds=lease_seconds) for row in rows}
    return [taken.pop(row_id, None) for row_id in row_ids]


def take(conn: Connection, row_id: int, *, lease_seconds: float) -> Lease | None:
    return take_each(conn, [row_id], lease_seconds=lease_seconds)[0]


def renew_each(conn: Connection, leases: Sequence[Lease]) -> None:
    """Prove that the leases are still ours, and start them again, each for its `subject` and its `seconds`."""
    _write(conn, _RENEW, leases)


def renew(conn: Connection, lease: Lease, *, seconds: float | None = None) -> None:
    renew_each(conn, [replace(lease, seconds=seconds or lease.seconds)])


def hand_over(conn: Connection, lease: Lease, subject: str) -> Lease:
    """Carry on with the next subject in the same row, which saves a trip through the broker."""
    renew(conn, handed_over := replace(lease, subject=subject))
    return handed_over


def finish_each(conn: Connection, leases: Sequence[Lease]) -> None:
    """End the rows. One whose subject was enqueued again meanwhile runs once more instead."""
    _write(conn, _FINISH, leases)


def finish(conn: Connection, lease: Lease) -> None:
    finish_each(conn, [lease])


def release(conn: Connection, lease: Lease, *, delay_seconds: float) -> None:
    """Give the row back, to be tried again after a delay."""
    _write(conn, _RELEASE, [replace(lease, seconds=delay_seconds)])


def put_back(conn: Connection, lease: Lease, *, hold_seconds: float, gives_way: bool = False) -> None:
    """Give the row back untried, and hold its whole lane. It keeps its place in line, unless it gives way."""
    _write(conn, _GIVE_WAY if gives_way else _PUT_BACK, [lease])
    hold_lane(conn, lease.lane, seconds=hold_seconds)


def hold_lane(conn: Connection, lane: str, *, seconds: float) -> None:
    """Have the relay publish none of the lane's rows for a while."""
    conn.execute(_HOLD_LANE, {"lane": lane, "seconds": seconds})


def end_holds(conn: Connection, lanes: Collection[str]) -> None:
    conn.execute(_END_HOLDS, {"lanes": list(lanes)})


def crash(conn: Connection, lease: Lease, error: str) -> None:
    """End the lease now. The relay then treats the row as it would after a worker's death."""
    _write(conn, _CRASH, [lease], error=error)


def excuse(conn: Connection, lease: Lease) -> None:
    """For a worker that outlived its lease. It was slow, so the row is not one that kills workers."""
    if lease.attempt <= EXCUSED_ATTEMPTS:
        conn.execute(_EXCUSE, {"id": lease.row_id})


def _write(conn: Connection, statement: TextClause, leases: Sequence[Lease], error: str | None = None) -> None:
    rows = [vars(lease) | {"error": error} for lease in sorted(leases, key=lambda lease: lease.row_id)]
    if rows and conn.execute(statement, {"leases": to_json(rows).decode()}).rowcount != len(rows):
        raise LeaseLost(f"outbox row {' or '.join(str(lease.row_id) for lease in leases)}")
