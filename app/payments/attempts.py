"""Attempts: one for each call. An attempt commits before its call and counts as unanswered until
its own reply is recorded, which covers a worker that died or froze in between."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from sqlalchemy import Connection

from app.db import Bulk, by_key

AttemptKind = Literal["send", "look_up"]
Result = Literal["not_sent", "unknown", "key_spent", "refused", "answered", "unexpected", "not_found"]


@dataclass(frozen=True)
class History:
    count: int
    doubtful_sends: int
    spent_keys: int
    last_kind: AttemptKind | None
    now: datetime  # By the database's clock, which also dated the operation.

    @classmethod
    def none(cls, now: datetime) -> Self:
        return cls(0, 0, 0, None, now)


_HISTORY = Bulk.select("""
    SELECT count(*),
           count(*) FILTER (
               WHERE kind = 'send' AND coalesce(outcome, 'unknown') IN ('unknown', 'key_spent', 'unexpected')
           ),
           count(*) FILTER (WHERE kind = 'send' AND outcome = 'key_spent'),
           (array_agg(kind ORDER BY number DESC))[1],
           clock_timestamp()
    FROM attempts WHERE operation_id = :operation_id
""")
_START = Bulk(
    "INSERT INTO attempts (operation_id, number, kind) SELECT :operation_id, :number, :kind FROM asked",
    number="integer",
)
_ANSWER = Bulk(
    f"""
    UPDATE attempts SET outcome = :outcome, detail = :detail, answered_at = clock_timestamp()
    FROM asked WHERE {by_key("operation_id", "operation_id")} AND number = :number
    """,
    number="integer",
)


def history(conn: Connection, operation_id: str) -> History:
    return History(*_HISTORY.first(conn, {"operation_id": operation_id}))


def start(conn: Connection, operation_id: str, number: int, kind: AttemptKind) -> None:
    _START.run(conn, {"operation_id": operation_id, "number": number, "kind": kind})


def answer(conn: Connection, operation_id: str, number: int, result: Result, detail: str | None) -> None:
    _ANSWER.run(conn, {"operation_id": operation_id, "number": number, "outcome": result, "detail": detail})
