"""Write: store what the rules decided. Nothing else writes a payment or what belongs to it.

A statement that writes fewer rows than it was given raises, which undoes the transaction.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from datetime import datetime
from operator import attrgetter
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from app import cases, events, ledger, money
from app.cases import CaseKind, Problem
from app.cases.kinds import overdrawn
from app.customers import guard as customers
from app.customers.rules import methods
from app.db import Bulk, Json, Prepared, by_key, tables
from app.db.statements import ShortWrite, upsert
from app.operations import store as operations
from app.payments import views
from app.payments.rules import waiting
from app.payments.rules.draft import Decision
from app.payments.rules.model import CHARGING, Cause, Dispute, Payment, Record, Refund
from app.providers.contract import Kind

_CHANGING = (
    *("state", "version", "provider_reference", "charge_reference", "saved_payment_method"),
    *("amount_captured", "amount_refunded", "amount_reserved", "amount_asked_back", "amount_disputed"),
    *("closing_as", "failure", "vouched_for", "next_action", "capture_before", "page_reference", "redacted"),
    "hold_reference",
)
# Intake sets these. Later they can be filled in, erased, or replaced by those of a fallback.
_LEARNT = (
    *("provider_id", "customer", "payment_method", "payment_method_id", "confirmation_token"),
    *("method", "personal", "encrypted_secrets"),
)
_TERMS = ("exponent", *(each.name for each in fields(Payment) if each.name not in (*_CHANGING, "created_at")))


_INSERT = Bulk(
    f"""
    WITH written AS (
        INSERT INTO payments ({", ".join(_TERMS)}, created_at)
        SELECT {", ".join(f":{name}" for name in _TERMS)},
               CASE WHEN :cause_source = 'import' THEN :created_at ELSE now() END
        FROM asked ON CONFLICT DO NOTHING RETURNING id, version, state, created_at
    ), logged AS (
        INSERT INTO transitions (payment_id, version, to_state, source, reference, actor)
        SELECT id, version, state, :cause_source, :cause_reference, :cause_actor FROM asked JOIN written ON id = :id
    )
    SELECT asked.item, written.created_at FROM asked JOIN written ON id = :id
    """,
    tables.payments,
)
_UPDATE = Bulk(
    f"""
    WITH logged AS (
        INSERT INTO transitions (payment_id, version, from_state, to_state, source, reference, actor, reason)
        SELECT :id, moved.*, :cause_source, :cause_reference, :cause_actor, :cause_reason
        FROM asked, json_to_recordset(:transitions) moved (version integer, from_state text, to_state text)
    )
    UPDATE payments SET {", ".join(f"{name} = :{name}" for name in (*_CHANGING, *_LEARNT))},
        state_since = CASE WHEN state = :state THEN state_since ELSE now() END
    FROM asked WHERE {by_key("id", "id")} AND version = :old_version
    """,
    tables.payments,
    old_version="integer",
    transitions="json",
)
_REFUND = upsert(
    tables.refunds, Refund, ("version", "status", "shares", "provider_reference", "failure", "reserved", "vouched_for")
)
_DISPUTE = upsert(tables.disputes, Dispute)
_FORGET_WAITING = Prepared("DELETE FROM waiting_shares WHERE payment_id = ANY(:ids)")
_WAITING = Bulk(
    """
    INSERT INTO waiting_shares (payment_id, account, merchant_id, currency, amount, release_at)
    SELECT :id, :account, :merchant_id, :currency, :amount, :release_at FROM asked
    """,
    tables.waiting_shares,
)


def insert(conn: Connection, accepted: Sequence[tuple[Payment, Cause]]) -> list[datetime | None]:
    """Store new payments' terms, and return their times. None if a live or paid one has the same unique reference."""
    rows = [vars(new) | {"exponent": money.exponent(new.currency)} | _columns_of(cause) for new, cause in accepted]
    return [row[0] if row else None for row in _INSERT.first_of_each(conn, rows)]


def write(conn: Connection, decisions: Sequence[Decision]) -> None:
    _UPDATE.write(conn, [_row(each) for each in decisions if each.payment != each.before.payment])
    _REFUND.write(conn, [vars(new) for _, new in _changes(decisions, attrgetter("refunds"))])
    _DISPUTE.write(conn, [vars(new) for _, new in _changes(decisions, attrgetter("disputes"))])
    operations.save(conn, _changes(decisions, attrgetter("operations")))
    _tell_customers(conn, decisions)
    _note_waiting(conn, decisions)
    _post(conn, decisions)
    for each in decisions:
        _write_cases(conn, each)
    events.emit_each(conn, [event for each in decisions for event in _events(each)])
    operations.make_due(conn, [due for each in decisions for due in _due(each)])


def _changes(decisions: Sequence[Decision], part: Callable[[Record], Iterable[Any]]) -> list[tuple[Any, Any]]:
    """Each row of one part of the records that is new or different, after what it was."""
    loaded = {row.id: row for each in decisions for row in part(each.before)}
    return [(loaded.get(row.id), row) for each in decisions for row in part(each.after) if row != loaded.get(row.id)]


def _row(decision: Decision) -> Json:
    ours = {"old_version": decision.before.payment.version, "transitions": decision.transitions}
    return vars(decision.payment) | ours | _columns_of(decision.cause)


def _columns_of(cause: Cause) -> Json:
    return {f"cause_{name}": value for name, value in vars(cause).items()}


def _events(decision: Decision) -> list[tuple[str, str, BaseModel]]:
    return [(decision.payment.merchant_id, each.type, views.of(each.about)) for each in decision.events]


def _due(decision: Decision) -> list[tuple[str, str, bool]]:
    """A waiting shopper goes before billing, and so does whatever a person asked for afterwards."""
    is_billing = decision.payment.off_session and decision.cause.source not in ("operator", "console")
    return [(each.id, each.provider_id, is_billing and each.kind in (*CHARGING, Kind.CANCEL)) for each in decision.due]


def _tell_customers(conn: Connection, decisions: Sequence[Decision]) -> None:
    """A payment can make its customer known at the provider, and save a method for it."""
    theirs = [(each.before.payment, each.payment) for each in decisions if each.payment.customer_id]
    for old, new in sorted(theirs, key=lambda pair: str(pair[1].customer_id)):
        if (old.customer, old.saved_payment_method) != (new.customer, new.saved_payment_method):
            with customers.changing(conn, str(new.customer_id)) as record:
                methods.link(record, new.provider_id, new.customer)
                # Saving a saved method again would bring it back if it has been removed meanwhile.
                if new.saved_payment_method and not new.payment_method_id:
                    methods.save_presented(record, new, new.saved_payment_method)


def _note_waiting(conn: Connection, decisions: Sequence[Decision]) -> None:
    """The sweep finds due shares by these rows, and the ledger keeps requests away from their money."""
    if changed := [each.after for each in decisions if _waiting(each.before) != _waiting(each.after)]:
        _FORGET_WAITING.run(conn, {"ids": [each.payment.id for each in changed]})
        _WAITING.write(conn, [vars(each.payment) | row for each in changed for row in _waiting(each)])


def _waiting(record: Record) -> list[Json]:
    is_paid = waiting.may_be_released(record.payment)
    return [
        {"account": share.account, "amount": left, "release_at": share.available_at if is_paid else None}
        for share, left in waiting.left_of(record.payment, record.operations, record.journals).items()
    ]


def _post(conn: Connection, decisions: Sequence[Decision]) -> None:
    """Money that moved is always booked. What a fact leaves overdrawn becomes a case."""
    postings = [
        ledger.Posting(each.payment.merchant_id, journal, each.cause.actor, is_fact=not each.cause.is_request)
        for each in decisions
        for journal in each.journals
    ]
    if not all(ledger.post_each(conn, postings)):
        raise ShortWrite("a movement was booked for another payment meanwhile")
    for posting in postings:
        for (code, currency), left in ledger.overdrawn_by(conn, posting.merchant_id, posting.journal).items():
            why = f"A {posting.journal.kind} of {posting.journal.payment_id}"
            problem = overdrawn(posting.merchant_id, code, currency, left, why, posting.journal.id)
            cases.open_case(conn, problem, merchant_id=posting.merchant_id, payment_id=posting.journal.payment_id)


def _write_cases(conn: Connection, decision: Decision) -> None:
    """One at a time, since they are rare. A case that closes in the decision that opened it alerts nobody."""
    payment = decision.payment
    for change in decision.cases:
        if isinstance(change, Problem):
            stays = (change.kind, change.subject) in decision.after.open_cases
            cases.open_case(conn, change, merchant_id=payment.merchant_id, payment_id=payment.id, alert=stays)
        else:
            cases.settle(conn, [change.subject], change.reason, kind=CaseKind(change.kind))
