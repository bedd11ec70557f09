"""What operators did. An entry commits with the change that it tells of."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, text

from app.db import columns, paging, tables
from app.ids import new_id


@dataclass(frozen=True)
class Action:
    id: str
    operator: str
    action: str
    subject: str | None  # The id of what it was done to.
    summary: str
    reason: str | None
    created_at: datetime


_INSERT = text(f"""
    INSERT INTO operator_actions (id, operator, action, subject, summary, reason, form_digest)
    VALUES (:id, :operator, :action, :subject, :summary, :reason, :form_digest) RETURNING {columns(Action)}
""")
_WAIT_FOR_FORM = text("SELECT pg_advisory_xact_lock(hashtextextended(encode(:form_digest, 'hex'), 0))")
_OF_FORM = text(f"SELECT {columns(Action)} FROM operator_actions WHERE form_digest = :form_digest")


def record(
    conn: Connection,
    operator: str,
    action: str,
    summary: str,
    *,
    subject: str | None = None,
    reason: str | None = None,
    form_digest: bytes | None = None,
) -> Action:
    told = {"operator": operator, "action": action, "summary": summary, "subject": subject, "reason": reason}
    return Action(*conn.execute(_INSERT, told | {"id": new_id("act"), "form_digest": form_digest}).one())


def of_form(conn: Connection, form_digest: bytes) -> Action | None:
    """What this form did when it was sent before. A twin that is still running is waited for."""
    conn.execute(_WAIT_FOR_FORM, {"form_digest": form_digest})
    row = conn.execute(_OF_FORM, {"form_digest": form_digest}).first()
    return Action(*row) if row else None


def list_actions(conn: Connection, window: paging.Window, **equal: str | None) -> paging.Page[Action]:
    return paging.newest_first(conn, tables.operator_actions, Action, equal, window)
