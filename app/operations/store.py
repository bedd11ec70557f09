"""Operations and attempts in the database. The subject's id is kept in `payment_id`, and its part's in `refund_id`."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection

import outbox
from app import topics
from app.db import Bulk, Json, tables
from app.operations.model import Operation

# A request is kept to be sent again, or to show why it failed. After a success it is needed for neither.
_SAVE = Bulk(
    """
    INSERT INTO operations AS stored (id, provider_id, payment_id, refund_id, kind, status, amount, details, internal,
                                      actor, request_id, request, failure, closed_at)
    SELECT :id, :provider_id, :subject_id, :part_id, :kind, :status, :amount, :details, :internal,
           :actor, :request_id, :request, :failure, CASE WHEN :status IN ('succeeded', 'failed') THEN now() END
    FROM asked ON CONFLICT (id) DO UPDATE
    SET status = excluded.status, failure = excluded.failure, closed_at = excluded.closed_at,
        request = CASE WHEN excluded.status <> 'succeeded' THEN coalesce(stored.request, excluded.request) END
    WHERE stored.closed_at IS NULL
    """,
    tables.operations,
)
_SAVE_ATTEMPT = Bulk(
    """
    INSERT INTO attempts AS stored (operation_id, number, kind, outcome, detail, answered_at)
    SELECT :operation_id, :number, :kind, :result, :detail, CASE WHEN :result IS NOT NULL THEN clock_timestamp() END
    FROM asked ON CONFLICT (operation_id, number) DO UPDATE
    SET outcome = excluded.outcome, detail = excluded.detail, answered_at = excluded.answered_at
    WHERE stored.outcome IS NULL
    """,
    tables.attempts,
)


def as_json(subject_id: str, provider_id: str) -> str:
    """SQL for a subject's operations, oldest first. `provider_id` is for those stored without their own."""
    return f"""(
        SELECT coalesce(json_agg(o ORDER BY created_at), '[]') FROM (
            SELECT id, coalesce(provider_id, {provider_id}) AS provider_id, payment_id AS subject_id,
                   refund_id AS part_id, kind, status, amount, details, internal, actor, request_id, failure,
                   created_at, CASE WHEN closed_at IS NULL THEN request END AS request, ARRAY(
                       SELECT json_build_object('number', number, 'kind', kind, 'result', outcome,
                                                'started_at', started_at)
                       FROM attempts WHERE operation_id = o.id AND o.closed_at IS NULL ORDER BY number
                   ) AS attempts
            FROM operations o WHERE payment_id = {subject_id}
        ) o
    )"""


def save(conn: Connection, changes: Iterable[tuple[Operation | None, Operation]]) -> None:
    """Store what differs between each operation as it was loaded, if it was, and as it is now."""
    rows: list[Json] = []
    attempts: list[Json] = []
    for old, new in changes:
        if old is None or (old.status, old.request) != (new.status, new.request):
            rows.append(vars(new) | ({"request": None} if old and old.request else {}))
        known = set(old.attempts if old else ())
        attempts += [vars(each) | {"operation_id": new.id} for each in new.attempts if each not in known]
    _SAVE.write(conn, rows)
    _SAVE_ATTEMPT.write(conn, attempts)


def make_due(conn: Connection, due: Sequence[tuple[str, str, bool]], topic: outbox.Topic = topics.OPERATION) -> None:
    """Have workers take the next step of each (operation, provider account, whether it can wait behind others)."""
    rows = [outbox.Row(topic, subject, lane, int(can_wait)) for subject, lane, can_wait in due]
    outbox.enqueue_each(conn, rows)
