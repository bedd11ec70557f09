"""Everything that happened to a payment, in order: who moved this money, when and why."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter
from sqlalchemy import Connection, text

from app import ledger
from app.ledger.views import EntryView, JournalView
from app.payments.rules.fallbacks import MOVED_ON


class _Item(BaseModel, validate_by_name=True):
    at: datetime


class TransitionItem(_Item):
    type: Literal["transition"]
    from_state: str | None = Field(alias="from")
    to_state: str = Field(alias="to")
    source: str
    reference: str | None
    actor: str
    reason: str | None


class AttemptItem(_Item):
    type: Literal["attempt"]
    operation_id: str
    operation: str
    number: int
    call: Literal["send", "look_up"]
    outcome: str
    detail: str | None


class WebhookItem(_Item):
    type: Literal["webhook"]
    id: str
    event: str
    event_key: str
    result: str


class JournalItem(_Item):
    type: Literal["journal"] = "journal"
    id: str
    kind: str
    reason: str
    actor: str
    reference: str | None
    entries: list[EntryView]


class CaseItem(_Item):
    type: Literal["case"]
    id: str
    kind: str
    status: Literal["open", "closed"]
    actor: str
    reason: str


class RequestItem(_Item):
    type: Literal["operation"]
    id: str
    kind: str
    amount: int
    refund_id: str | None
    actor: str
    request_id: str | None


class FallbackItem(_Item):
    type: Literal["fallback"]
    from_provider: str = Field(alias="from")
    to_provider: str = Field(alias="to")
    reason: str


Item = Annotated[
    TransitionItem | RequestItem | AttemptItem | WebhookItem | JournalItem | CaseItem | FallbackItem,
    Field(discriminator="type"),
]
_ITEM: TypeAdapter[Item] = TypeAdapter(Item)

_QUERIES = [
    text("""
        SELECT 'transition' AS type, created_at AS at, from_state, to_state, source, reference, actor, reason
        FROM transitions WHERE payment_id = :id
    """),
    text(f"""
        SELECT 'fallback' AS type, * FROM (
            SELECT lead(created_at) OVER turn AS at, provider_id AS from_provider, failure ->> 'code' AS code,
                   lead(provider_id) OVER turn AS to_provider, failure ->> 'message' AS reason
            FROM operations WHERE payment_id = :id WINDOW turn AS (ORDER BY created_at)
        ) in_turn WHERE code = '{MOVED_ON}'
    """),
    text("""
        SELECT 'operation' AS type, created_at AS at, id, kind, amount, refund_id, actor, request_id
        FROM operations WHERE payment_id = :id
    """),
    text("""
        SELECT 'attempt' AS type, a.started_at AS at, a.operation_id, o.kind AS operation, a.number,
               a.kind AS call, coalesce(a.outcome, 'unanswered') AS outcome, a.detail
        FROM attempts a JOIN operations o ON o.id = a.operation_id WHERE o.payment_id = :id
    """),
    text("""
        SELECT 'webhook' AS type, received_at AS at, id, type AS event, event_key,
               coalesce(result, 'waiting') AS result
        FROM inbox WHERE payment_id = :id
    """),
    text("""
        SELECT 'case' AS type, created_at AS at, id, kind, 'open' AS status, 'payonce' AS actor, summary AS reason
        FROM cases WHERE payment_id = :id
        UNION ALL
        SELECT 'case', closed_at, id, kind, status, actor, action || ': ' || reason
        FROM cases WHERE payment_id = :id AND status = 'closed'
    """),
]


def timeline(conn: Connection, payment_id: str) -> list[Item]:
    rows = (row for query in _QUERIES for row in conn.execute(query, {"id": payment_id}))
    items = [_ITEM.validate_python(row._asdict()) for row in rows]
    for journal in ledger.of_payment(conn, payment_id):
        items.append(JournalItem(at=journal.posted_at, **dict(JournalView.of(journal))))
    return sorted(items, key=lambda item: item.at)
