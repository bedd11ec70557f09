"""Load: lock payments, then read all that a rule could need. The lock also covers whatever belongs to a payment."""

import json
from collections.abc import Collection, Mapping
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import Connection

from app.db import Bulk, Prepared
from app.errors import NotFound
from app.ledger import Journal
from app.merchants.provider_accounts import clearing_account
from app.operations import store as operations
from app.operations.model import Operation
from app.payments.rules.model import Dispute, Payment, Record, Refund
from app.providers import ADAPTERS

# The planner cannot see how long a JSON list is, and so keeps one plan. For an array it would plan every call.
_IDS = "ARRAY(SELECT json_array_elements_text(CAST(:ids AS json)))"
_BY_ID = f"id = ANY({_IDS}) AND merchant_id = coalesce(:merchant_id, merchant_id)"
_BY_OPERATION = f"id = ANY(ARRAY(SELECT payment_id FROM operations WHERE id = ANY({_IDS})))"
# Not FOR UPDATE, which would also block the foreign keys that point here.
_LOCK = {
    (chosen, wait): Prepared(
        f"SELECT id FROM payments WHERE {chosen} ORDER BY id FOR NO KEY UPDATE {'' if wait else 'SKIP LOCKED'}"
    )
    for chosen in (_BY_ID, _BY_OPERATION)
    for wait in (True, False)
}

# OFFSET 0 keeps a subquery as it is written, so that it stays one index look-up however small the tables once were.
_READ = Bulk.select(
    f"""
    SELECT CAST(json_build_array(
        p, a.kind, a.name, clock_timestamp(), {operations.as_json("p.id", "p.provider_id")},
        ARRAY(SELECT r FROM refunds r WHERE payment_id = p.id ORDER BY created_at),
        ARRAY(SELECT d FROM disputes d WHERE payment_id = p.id ORDER BY created_at),
        ARRAY(
            SELECT json_build_object(
                'id', id, 'kind', kind, 'reason', reason, 'reference', reference, 'provider_id', provider_id,
                'payment_id', payment_id, 'reverses', reverses, 'entries', ARRAY(
                    SELECT json_build_object(
                        'account', (SELECT code FROM accounts WHERE id = e.account_id),
                        'amount', amount, 'currency', currency
                    ) FROM entries e WHERE journal_id = j.id ORDER BY line
                )
            ) FROM (SELECT * FROM journals WHERE payment_id = p.id OFFSET 0) j ORDER BY posted_at
        ),
        ARRAY(SELECT json_build_array(kind, subject) FROM cases WHERE payment_id = p.id AND closed_at IS NULL),
        ARRAY(SELECT json_build_array(named, kind, payment_id) FROM unnest(:named) named, LATERAL (
            SELECT kind, payment_id FROM journals WHERE reference = named AND provider_id = p.provider_id
            UNION ALL SELECT 'payment', id FROM payments
            WHERE provider_reference = named AND provider_id = p.provider_id OFFSET 0
        ) booked WHERE payment_id <> p.id)
    ) AS text)
    FROM payments p, LATERAL (SELECT kind, name FROM provider_accounts WHERE id = p.provider_id OFFSET 0) a
    WHERE p.id = :id
    """,
    named="text[]",
)
_STORED = TypeAdapter(
    tuple[
        Payment,
        str,
        str,
        datetime,
        tuple[Operation, ...],
        tuple[Refund, ...],
        tuple[Dispute, ...],
        tuple[Journal, ...],
        frozenset[tuple[str, str]],
        list[tuple[str, str, str]],
    ]
)


def lock(conn: Connection, ids: Collection[str], *, wait: bool = True, merchant_id: str | None = None) -> list[str]:
    """Return those that are now locked. Without `wait`, that leaves out any that another transaction holds."""
    rows = _LOCK[_BY_ID, wait].all(conn, {"ids": json.dumps(list(ids)), "merchant_id": merchant_id})
    return [row[0] for row in rows]


def read_one(conn: Connection, payment_id: str) -> Record:
    """To show it, or to ask the rules what they would do."""
    if (record := read(conn, {payment_id: []}).get(payment_id)) is None:
        raise NotFound("payment")
    return record


def lock_for_operations(conn: Connection, operation_ids: Collection[str], *, wait: bool) -> list[str]:
    return [row[0] for row in _LOCK[_BY_OPERATION, wait].all(conn, {"ids": json.dumps(list(operation_ids))})]


def read(conn: Connection, named: Mapping[str, Collection[str]]) -> dict[str, Record]:
    """`named` has, for each payment's id, the provider's references in its input.

    This is a statement of its own, since a read in the one that locks would predate the wait.
    """
    rows = _READ.first_of_each(conn, [{"id": each, "named": list(named[each])} for each in named])
    return {payment_id: _record(row[0]) for payment_id, row in zip(named, rows, strict=True) if row}


def _record(stored: str) -> Record:
    payment, kind, name, now, ours, refunds, disputes, journals, cases, elsewhere = _STORED.validate_json(stored)
    corrected = frozenset(reference for reference, movement, _ in elsewhere if movement.endswith("_correction"))
    return Record(
        payment=payment,
        adapter=ADAPTERS[kind],
        clearing_account=clearing_account(name),
        now=now,
        adapters=ADAPTERS,
        operations=ours,
        refunds=refunds,
        disputes=disputes,
        journals=journals,
        open_cases=cases,
        booked_elsewhere=next(((each, owner) for each, _, owner in elsewhere if each not in corrected), None),
        corrected_elsewhere=corrected,
    )
