"""What an operator typed into a form that could not be taken, kept for them to send again."""

import hashlib
import json
from datetime import timedelta

from sqlalchemy import Connection, text

from app.db import Json

LIFETIME = timedelta(hours=12)

_EXPIRE = text("DELETE FROM unsent_forms WHERE expires_at <= now()")
_KEEP = text("""
    INSERT INTO unsent_forms (operator_id, key, form, expires_at)
    VALUES (:operator_id, :key, CAST(:form AS jsonb), now() + :lifetime) ON CONFLICT DO NOTHING
""")
_FIND = text("SELECT form FROM unsent_forms WHERE operator_id = :operator_id AND key = :key AND expires_at > now()")


def keep(conn: Connection, operator_id: str, form: Json) -> str:
    """Return the key to find it by."""
    content = json.dumps(form)
    key = hashlib.sha256(content.encode()).hexdigest()[:16]
    conn.execute(_EXPIRE)
    conn.execute(_KEEP, {"operator_id": operator_id, "key": key, "form": content, "lifetime": LIFETIME})
    return key


def find(conn: Connection, operator_id: str, key: str) -> Json | None:
    form: Json | None = conn.scalar(_FIND, {"operator_id": operator_id, "key": key})
    return form
