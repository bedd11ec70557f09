"""One pass of the relay: take back what was dropped, then publish what is due."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from sqlalchemy import Connection, Engine, text

MAX_CRASHES = 5
# The rows that a lane may have in flight, and running in a worker, even when other lanes have taken all the room.
OWN_PLACES = 4


class Broker(Protocol):
    def depth(self, queue: str) -> int:
        """How many messages wait in the queue."""

    def publish(self, queue: str, lanes: Mapping[int, str]) -> None:
        """The rows' ids, in order, each with its lane."""


@dataclass(frozen=True)
class Bounds:
    per_queue: int
    per_lane: int
    republish_cap_seconds: float
    # Queues whose lanes have another bound than `per_lane`.
    per_lane_in: Mapping[str, int] = field(default_factory=dict)
    # Not after an outage of the database, in which no worker could have ended its lease.
    counts_crashes: bool = True
    # Queues that are left alone until a row of theirs has been due for so long, so that their rows go out together.
    gather_seconds: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Parked:
    row_id: int
    topic: str
    subject: str
    last_error: str | None


@dataclass(frozen=True)
class Pass:
    published: int
    saw_work: bool  # Rows were due or a hold is about to end, so another pass is soon worth while.
    # For each queue that had rows due, how many of its earlier rows still wait for a thread.
    untaken: Mapping[str, int] = field(default_factory=dict)


# Lists the lanes by hopping through the index, so that the cost does not grow with the backlog.
_LANES = """
    WITH RECURSIVE lanes AS (
        (SELECT queue, lane FROM outbox WHERE state = 'waiting' ORDER BY queue, lane LIMIT 1)
        UNION ALL
        SELECT next.* FROM lanes, LATERAL (
            SELECT queue, lane FROM outbox
            WHERE state = 'waiting' AND (queue, lane) > (lanes.queue, lanes.lane)
            ORDER BY queue, lane LIMIT 1
        ) next
    ), open_lanes AS (
        SELECT * FROM lanes
        WHERE NOT EXISTS (SELECT FROM outbox_lane_holds held WHERE held.lane = lanes.lane AND until > now())
    )
"""
_DUE_IN_LANE = """
    SELECT id, priority, due_at FROM outbox
    WHERE state = 'waiting' AND queue = open_lanes.queue AND lane = open_lanes.lane AND due_at <= now()
    ORDER BY priority, due_at
"""

_SURVEY = text(f"""
    {_LANES}
    SELECT EXISTS (SELECT FROM outbox WHERE held_until <= now()) AS dropped,
           EXISTS (SELECT FROM outbox_lane_holds WHERE until BETWEEN now() AND now() + interval '1 second') AS held,
           (SELECT json_object_agg(queue, seconds) FROM (
               SELECT queue, date_part('epoch', now() - min(due_at)) AS seconds
               FROM open_lanes, LATERAL ({_DUE_IN_LANE} LIMIT 1) due GROUP BY queue ORDER BY queue
           ) oldest) AS due_for
""")

# A message that nobody took costs the row nothing. Only a lease that ran out counts as a crash.
# With a plain `id =`, a plan made while the table was small may go on reading a whole index.
_TAKE_BACK = text("""
    WITH dropped AS (
        SELECT id, state = 'taken' AND :counts AS crashed FROM outbox WHERE held_until <= now() FOR UPDATE SKIP LOCKED
    )
    UPDATE outbox
    SET state = CASE WHEN crashed AND crashes + 1 >= :max_crashes THEN 'parked' ELSE 'waiting' END,
        due_at = CASE WHEN crashed THEN now() + make_interval(secs => random() * 2 ^ crashes) ELSE due_at END,
        crashes = crashes + CAST(crashed AS integer), token = NULL, held_until = NULL, wanted_again = false
    FROM dropped WHERE outbox.id = ANY(ARRAY[dropped.id])
    RETURNING state, outbox.id, topic, subject, last_error
""")

# Relays take turns, or each would fill the same free room.
# A row whose mark is lost in a crash is only published again, so the commit need not wait for the disk.
_MY_TURN = text("""
    SELECT pg_try_advisory_xact_lock(hashtext('payonce.relay')), set_config('synchronous_commit', 'off', true)
""")

# `place` counts a lane's rows in flight. Room goes to the lowest places, so that lanes share it evenly.
_MARK_PUBLISHED = text(f"""
    {_LANES}, in_flight AS (
        SELECT lane, count(*) AS rows, count(*) FILTER (WHERE state = 'published') AS untaken
        FROM outbox WHERE held_until IS NOT NULL AND queue = :queue GROUP BY lane
    ), due AS (
        SELECT due.*,
               coalesce(in_flight.rows, 0) + row_number() OVER (PARTITION BY lane ORDER BY priority, due_at) AS place
        FROM open_lanes LEFT JOIN in_flight USING (lane), LATERAL (
            {_DUE_IN_LANE} LIMIT greatest(:per_lane - coalesce(in_flight.rows, 0), 0) FOR UPDATE SKIP LOCKED
        ) due
        WHERE open_lanes.queue = :queue
    ), picked AS (
        SELECT id FROM (
            SELECT id, place, row_number() OVER (ORDER BY place > :own, priority, place, due_at) AS turn FROM due
        ) lined_up
        WHERE turn <= :broker_room
          AND (place <= :own OR turn <= :per_queue - (SELECT coalesce(sum(rows), 0) FROM in_flight))
    ), marked AS (
        UPDATE outbox
        SET state = 'published', publishes = publishes + 1,
            held_until = now() + make_interval(secs => least(2 ^ least(publishes + 1, 30), :cap_seconds))
        WHERE id = ANY(ARRAY(SELECT id FROM picked))
        RETURNING id, lane, priority, due_at
    )
    SELECT ARRAY(SELECT id FROM marked ORDER BY priority, due_at, id),
           ARRAY(SELECT lane FROM marked ORDER BY priority, due_at, id),
           (SELECT CAST(coalesce(sum(untaken), 0) AS integer) FROM in_flight)
""")


def relay_once(engine: Engine, broker: Broker, bounds: Bounds, on_parked: Callable[[Connection, Parked], None]) -> Pass:
    """The broker is only called between transactions."""
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as conn:
        any_dropped, any_held, due_for = conn.execute(_SURVEY).one()
    if any_dropped:
        with engine.begin() as conn:
            rules = {"max_crashes": MAX_CRASHES, "counts": bounds.counts_crashes}
            for state, *row in conn.execute(_TAKE_BACK, rules).all():
                if state == "parked":
                    on_parked(conn, Parked(*row))

    published, untaken = 0, {}
    for queue, seconds in (due_for or {}).items():
        if seconds < bounds.gather_seconds.get(queue, 0):
            continue
        # Messages that no worker is reading count against the bound, or an outage would multiply them.
        broker_room = bounds.per_queue - broker.depth(queue)
        with engine.begin() as conn:
            lanes, untaken[queue] = _mark_published(conn, queue, bounds, broker_room)
        if lanes:
            broker.publish(queue, lanes)
            published += len(lanes)
    return Pass(published, saw_work=bool(any_dropped or any_held or due_for), untaken=untaken)


def _mark_published(conn: Connection, queue: str, bounds: Bounds, broker_room: int) -> tuple[dict[int, str], int]:
    """Return the rows with their lanes, and how many earlier ones no worker has taken yet."""
    if broker_room <= 0 or not conn.scalar(_MY_TURN):
        return {}, 0
    limits = {
        "queue": queue,
        "per_queue": bounds.per_queue,
        "per_lane": bounds.per_lane_in.get(queue, bounds.per_lane),
        "own": min(OWN_PLACES, bounds.per_queue),
        "broker_room": broker_room,
        "cap_seconds": bounds.republish_cap_seconds,
    }
    row_ids, lanes, untaken = conn.execute(_MARK_PUBLISHED, limits).one()
    return dict(zip(row_ids, lanes, strict=True)), untaken
