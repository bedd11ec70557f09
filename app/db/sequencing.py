"""Giving rows a final order.

Rows commit out of id order, so a reader that remembers the last id skips some. Instead each row is
queued as it is written, and one process at a time drains the queue and hands out positions.
"""

from collections.abc import Sequence

from sqlalchemy import Connection, text


def take_turn(conn: Connection, queue: str) -> None:
    """Wait to be the only one working on this queue, until the transaction ends."""
    conn.execute(text("SELECT pg_advisory_xact_lock(hashtext(:name))"), {"name": f"payonce.{queue}"})


def waiting(conn: Connection, queue: str, after: str, limit: int) -> Sequence[str]:
    take_turn(conn, queue)
    page = text(f"SELECT id FROM {queue} WHERE id > :after ORDER BY id LIMIT :limit")
    return conn.scalars(page, {"after": after, "limit": limit}).all()


def drain(conn: Connection, queue: str, limit: int, only: Sequence[str] | None = None) -> list[str]:
    """Take ids off a queue table, oldest first. Whatever is read after this sees every earlier turn."""
    take_turn(conn, queue)
    take = text(f"""
        DELETE FROM {queue} WHERE id = ANY(ARRAY(
            SELECT id FROM {queue} WHERE {"true" if only is None else "id = ANY(:only)"}
            ORDER BY id LIMIT :limit FOR UPDATE SKIP LOCKED
        )) RETURNING id
    """)
    return sorted(conn.scalars(take, {"limit": limit, "only": only}))
