"""Operations: one for each thing that we ask of a provider. Change them under their payment's lock."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto

import structlog
from sqlalchemy import Connection, text

import outbox
from app import cases, topics
from app.db import Bulk, Json, Prepared, by_key, columns
from app.ids import new_id
from app.payments.states import ENDED, State
from app.payments.store import Cause, Payment
from app.providers.contract import Kind
from app.providers.facts import Failure

# The operations that get a payment its first answer.
CHARGING = (Kind.PREPARE, Kind.CHARGE)
# Doing these twice moves no money, so they alone may be sent again under a new key.
HARMLESS = (Kind.PREPARE, Kind.CANCEL)


class Status(StrEnum):
    QUEUED = auto()  # Nothing has reached the provider, as far as is recorded.
    UNKNOWN = auto()  # A send may have taken effect.
    WAITING = auto()  # The provider has answered and the result is still to come. It is never sent again.
    SUCCEEDED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Operation:
    id: str
    payment_id: str
    refund_id: str | None
    kind: Kind
    status: Status
    amount: int
    details: Json | None
    internal: bool  # We started it ourselves, so it is not the payment's `last_operation`.
    request_id: str | None
    request: Json | None
    failure: Failure | None
    created_at: datetime

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", Kind(self.kind))
        object.__setattr__(self, "status", Status(self.status))

    @property
    def is_open(self) -> bool:
        return self.status not in (Status.SUCCEEDED, Status.FAILED)


_FIRST_ANSWER = (Kind.PREPARE, Kind.CHARGE, Kind.REFRESH)

# What a payment's new state means for its open operations, whichever way the news came.
_SETTLED_BY: dict[State, dict[Kind, Status]] = {
    State.REQUIRES_ACTION: dict.fromkeys(CHARGING, Status.WAITING),
    State.PROCESSING: dict.fromkeys(CHARGING, Status.WAITING),
    State.AUTHORISED: dict.fromkeys(_FIRST_ANSWER, Status.SUCCEEDED),
    State.CAPTURED: dict.fromkeys((*_FIRST_ANSWER, Kind.CAPTURE), Status.SUCCEEDED) | {Kind.CANCEL: Status.FAILED},
    **dict.fromkeys(
        ENDED,
        dict.fromkeys((*CHARGING, Kind.CAPTURE), Status.FAILED)
        | dict.fromkeys((Kind.CANCEL, Kind.REFRESH), Status.SUCCEEDED),
    ),
}

_SELECT = f"SELECT {columns(Operation)} FROM operations"
_BY_ID = Bulk.select(f"{_SELECT} WHERE id = :id")
# The same as `closed_at IS NULL`, which would invite the planner to read the index of all open operations.
_IS_OPEN = "status NOT IN ('succeeded', 'failed')"
_OPEN_OF_PAYMENT = Bulk.select(f"{_SELECT} WHERE payment_id = :payment_id AND {_IS_OPEN} ORDER BY created_at")
_OF_REFUND = text(f"{_SELECT} WHERE refund_id = :refund_id")
_LAST = f"{_SELECT} WHERE payment_id = {{}} AND NOT internal ORDER BY created_at DESC LIMIT 1"
_LAST_OF_PAYMENT = Bulk.select(_LAST.format(":payment_id"))
_LAST_OF_EACH = Prepared(
    f"SELECT o.* FROM unnest(CAST(:payment_ids AS text[])) p (id), LATERAL ({_LAST.format('p.id')}) o"
)
_INSERT = Bulk(
    f"""
    WITH made AS (
        INSERT INTO operations (id, payment_id, refund_id, kind, amount, details, internal, actor, request_id)
        SELECT :id, :payment_id, :refund_id, :kind, :amount, :details, :internal, :actor, :request_id FROM asked
        RETURNING {columns(Operation)}
    )
    SELECT asked.caller, made.* FROM asked JOIN made ON id = :id
    """,
    amount="bigint",
    details="jsonb",
    internal="boolean",
)
_FREEZE = Bulk(
    f"UPDATE operations SET request = :request FROM asked WHERE {by_key('id', 'id')} RETURNING asked.caller, request",
    request="jsonb",
)
_SET_STATUS = Bulk(
    f"""
    UPDATE operations SET status = :status, failure = :failure, closed_at = CASE WHEN :closed THEN now() END
    FROM asked WHERE {by_key("id", "id")} AND {_IS_OPEN}
    RETURNING asked.caller, {cases.is_open_for(":id")}
    """,
    failure="jsonb",
    closed="boolean",
)


def create(
    conn: Connection,
    payment: Payment,
    kind: Kind,
    cause: Cause,
    *,
    amount: int | None = None,
    refund_id: str | None = None,
    details: Json | None = None,
) -> Operation:
    """Record an operation. The caller gives it an outbox row."""
    values = {
        "id": new_id("op"),
        "payment_id": payment.id,
        "refund_id": refund_id,
        "kind": kind,
        "amount": amount or payment.amount,
        "details": details,
        "internal": kind in (Kind.CANCEL, Kind.REFUND) and cause.source != "api",
        "actor": cause.actor,
        # Only so that the worker's log lines can be joined to the request's.
        "request_id": structlog.contextvars.get_contextvars().get("request_id"),
    }
    return Operation(*_INSERT.first(conn, values))


def make_due(conn: Connection, operation_id: str, provider_id: str, *, off_session: bool) -> None:
    """Have a worker take the operation's next step. A waiting shopper goes before billing."""
    outbox.enqueue(conn, topics.OPERATION, operation_id, lane=provider_id, priority=int(off_session))


def get(conn: Connection, operation_id: str) -> Operation:
    return Operation(*_BY_ID.first(conn, {"id": operation_id}))


def find(conn: Connection, operation_id: str) -> Operation | None:
    row = _BY_ID.first(conn, {"id": operation_id})
    return Operation(*row) if row else None


def of_refund(conn: Connection, refund_id: str) -> Operation | None:
    row = conn.execute(_OF_REFUND, {"refund_id": refund_id}).first()
    return Operation(*row) if row else None


def open_of(conn: Connection, payment_id: str, kinds: Collection[Kind] = tuple(Kind)) -> list[Operation]:
    found = (Operation(*row) for row in _OPEN_OF_PAYMENT.all(conn, {"payment_id": payment_id}))
    return [operation for operation in found if operation.kind in kinds]


def last_of(conn: Connection, payment_id: str) -> Operation:
    return Operation(*_LAST_OF_PAYMENT.first(conn, {"payment_id": payment_id}))


def last_of_each(conn: Connection, payment_ids: list[str]) -> dict[str, Operation]:
    found = (Operation(*row) for row in _LAST_OF_EACH.all(conn, {"payment_ids": payment_ids}))
    return {operation.payment_id: operation for operation in found}


def freeze(conn: Connection, operation: Operation, request: Json) -> Json:
    """Store the request, and return it as it is stored, so that the first send has the bytes of a replay."""
    return dict(_FREEZE.first(conn, {"id": operation.id, "request": request})[0])


def set_status(conn: Connection, operation: Operation, status: Status, failure: Failure | None = None) -> None:
    closed = status in (Status.SUCCEEDED, Status.FAILED)
    values = {"id": operation.id, "status": status, "failure": failure if status is Status.FAILED else None}
    has_a_case = _SET_STATUS.first(conn, values | {"closed": closed}) == (True,)
    if closed and has_a_case:
        cases.settle(conn, [operation.id], f"The {operation.kind} {status}.")


def settle(conn: Connection, payment: Payment) -> None:
    """Bring the open operations into line with the state that the payment has just entered."""
    if statuses := _SETTLED_BY.get(payment.state):
        for operation in open_of(conn, payment.id, statuses):
            set_status(conn, operation, statuses[operation.kind], payment.failure)
