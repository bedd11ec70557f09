"""Reading the journals that were posted."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import fields

from sqlalchemy import Connection, text

from app.db import AnyRow
from app.errors import NotFound
from app.ledger.entries import Entry, Movement, Posted

# For a query that has `journals` as `j`. The entries come as text and are parsed a journal at a time,
# since a batch of wide journals takes ten times the memory as objects.
POSTED_COLUMNS = """
    j.id, j.merchant_id, j.kind, j.reason, j.actor, j.reference, j.provider_id, j.payment_id, j.reverses,
    j.effective_at, j.occurred_at, j.posted_at,
    (SELECT CAST(json_agg(json_build_array(a.code, e.amount, e.currency) ORDER BY e.line) AS text)
     FROM entries e, LATERAL (SELECT code FROM accounts WHERE id = e.account_id OFFSET 0) a
     WHERE journal_id = j.id) AS entries
"""
_SELECT = f"SELECT {POSTED_COLUMNS} FROM journals j"
_BY_ID = text(f"{_SELECT} WHERE id = :id AND merchant_id = :merchant_id")
_BY_IDS = text(f"{_SELECT} WHERE id = ANY(:ids) ORDER BY id")
_BY_MOVEMENT = text(f"{_SELECT} WHERE reference = :reference AND kind = :kind AND provider_id = :provider_id")
_BY_PAYMENT = text(f"{_SELECT} WHERE payment_id = :payment_id ORDER BY posted_at")
_REVERSALS = text("SELECT reverses, id FROM journals WHERE reverses = ANY(:ids)")
_FIELDS = {each.name for each in fields(Posted)}


def as_posted(row: AnyRow) -> Posted:
    values = {name: value for name, value in zip(row._fields, row, strict=True) if name in _FIELDS}
    values["entries"] = tuple(Entry(*entry) for entry in json.loads(row.entries or "[]"))
    return Posted(**values)


def get(conn: Connection, merchant_id: str, journal_id: str) -> Posted:
    if (row := conn.execute(_BY_ID, {"id": journal_id, "merchant_id": merchant_id}).first()) is None:
        raise NotFound("journal")
    return as_posted(row)


def with_ids(conn: Connection, ids: list[str]) -> Iterator[Posted]:
    return map(as_posted, conn.execute(_BY_IDS, {"ids": ids}))


def reversals_of(conn: Connection, ids: Iterable[str]) -> dict[str, str]:
    """For each of these journals that was reversed, the id of its reversal."""
    return {row.reverses: row.id for row in conn.execute(_REVERSALS, {"ids": list(ids)})}


def find_movement(conn: Connection, movement: Movement) -> Posted | None:
    row = conn.execute(_BY_MOVEMENT, vars(movement)).first()
    return as_posted(row) if row else None


def of_payment(conn: Connection, payment_id: str) -> list[Posted]:
    return [as_posted(row) for row in conn.execute(_BY_PAYMENT, {"payment_id": payment_id})]
