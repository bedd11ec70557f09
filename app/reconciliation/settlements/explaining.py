"""A settled line is the provider's word too, and so can settle a payment or refund that we were unsure of."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import structlog
from psycopg.errors import DeadlockDetected, LockNotAvailable
from sqlalchemy import Connection, text

from app import db
from app.db import AnyRow
from app.merchants.provider_accounts import ProviderAccount
from app.payments import guard, loading
from app.payments.rules.draft import Verdict
from app.payments.rules.model import Cause, Record
from app.providers.facts import (
    DisputeFact,
    DisputeMovement,
    PaymentFact,
    ProviderFact,
    RefundFact,
    Reported,
    Tag,
    failure,
)
from app.providers.lines import LineKind
from app.reconciliation import reports
from app.reconciliation.settlements import sql

log = structlog.get_logger()

# Whoever holds one lock for long may hold thousands.
_WAIT_FOR_LOCKS = text("SELECT current_setting('lock_timeout'), set_config('lock_timeout', :wait, true)")
_FIRST_WAIT, _LATER_WAITS = "5s", "50ms"

_RETURNED = failure("refund_returned", "The provider's report shows that the refund came back.")
_REFUND_KINDS = (LineKind.REFUND, LineKind.REFUND_FAILURE)
_DISPUTE_KINDS = (LineKind.DISPUTE, LineKind.DISPUTE_REVERSAL)

_LATER_TRY = re.compile(r"(.+)#([1-9][0-9]{0,3})")

# With a line, the part of its capture that another line took back.
WITH_REST = """*, CASE WHEN kind = 'capture' THEN (
    SELECT coalesce(sum(amount), 0) FROM settlement_lines
    WHERE reference = l.reference AND kind = l.kind AND provider_id = :provider_id AND currency = l.currency
      AND sign(amount) = -sign(l.amount) AND provider_type <> 'write_off'
) ELSE 0 END AS rest"""

# Try by try, and each one's failure after it.
_WITHOUT_A_JOURNAL = text(f"""
    SELECT {WITH_REST} FROM settlement_lines l
    WHERE provider_id = :provider_id AND status = 'open' AND payment_id IS NOT NULL AND NOT {sql.HAS_JOURNAL}
      AND NOT ({sql.IS_UNDECIDED} AND kind IN ('capture', 'capture_failure'))
    ORDER BY split_part(kind, '_', 1), lpad(split_part(reference, '#', 2), 4, '0'), kind, occurred_at
""")

# Refunds of one payment for one amount are interchangeable, so a line that names none may take any that is free.
_NAME_BY_AMOUNT = text(f"""
    UPDATE settlement_lines l SET reference = (
        SELECT j.reference FROM {sql.BOOKED}
        WHERE j.payment_id = l.payment_id AND j.kind = l.kind AND (e.amount, e.currency) = (l.amount, l.currency)
          AND NOT EXISTS (
              SELECT FROM settlement_lines
              WHERE reference = j.reference AND kind = j.kind AND provider_id = :provider_id
          )
        ORDER BY j.posted_at LIMIT 1
    )
    WHERE key = :key AND provider_id = :provider_id RETURNING reference
""")


def explain_open_lines(conn: Connection, account: ProviderAccount, due_until: datetime, *, actor: str) -> None:
    """Only what we asked for, at the amount that we asked, and a dispute's money where nothing else tells of it.

    Anything else is a difference for a person. So is a line whose payment stays locked or raises an error, until a
    later review explains it.
    """
    wait, early = _FIRST_WAIT, defaultdict[str, list[AnyRow]](list)
    for line in db.stream(conn, _WITHOUT_A_JOURNAL, **sql.scope(account), due_until=due_until):
        if line.reference is None:
            is_booked = conn.scalar(_NAME_BY_AMOUNT, sql.scope(account) | {"key": line.key}) is not None
            if is_booked or line.kind != LineKind.CAPTURE:
                continue
        # A second try under a new name comes before the first one's failure, and has to follow it.
        for each in (line, *early.pop(line.payment_id, ())):
            with by_itself(conn, each) as errors:
                if _explain(conn, account, each, wait, actor) == "early":
                    early[each.payment_id].append(each)
            if any(db.caused_by(error, LockNotAvailable) for error in errors):
                wait = _LATER_WAITS


@contextmanager
def by_itself(conn: Connection, line: AnyRow) -> Iterator[list[Exception]]:
    """An error undoes only this line's work, and is left in the list."""
    errors: list[Exception] = []
    try:
        with conn.begin_nested():
            yield errors
    except Exception as error:
        if db.is_outage(error) or db.caused_by(error, DeadlockDetected):
            raise
        log.exception("line_not_explained", payment_id=line.payment_id or line.tagged_payment_id)
        errors.append(error)


def _explain(conn: Connection, account: ProviderAccount, line: AnyRow, wait: str, actor: str) -> Verdict:
    usual = conn.scalar(_WAIT_FOR_LOCKS, {"wait": wait})
    loading.lock(conn, [line.payment_id])
    conn.execute(_WAIT_FOR_LOCKS, {"wait": usual})
    record = loading.read(conn, {line.payment_id: []})[line.payment_id]
    # A capture with no name cannot be booked. But if it was made at a fallback, no other charge may follow it.
    is_usable = line.reference is not None or record.payment.provider_id != account.id
    if not (is_usable and _is_expected(account, record, line)):
        return "no_change"
    cause = Cause("settlement", line.import_id, actor, provider_id=line.provider_id)
    return guard.apply(conn, line.payment_id, fact_of(line), cause).verdict


def fact_of(line: AnyRow) -> ProviderFact:
    amount, (reference, try_number) = abs(_amount(line)), _try_of(line)
    may_be_retried = line.provider_type in reports.MAY_BE_RETRIED
    if line.kind in _REFUND_KINDS:
        failed = line.kind == LineKind.REFUND_FAILURE
        return RefundFact(
            payment_reference=line.payment_reference,
            tag=Tag(None, line.payment_id, line.operation_id) if line.operation_id else None,
            reference=reference,
            try_number=try_number,
            may_be_retried=may_be_retried,
            status="failed" if failed else "succeeded",
            amount=amount,
            currency=line.currency,
            failure=_RETURNED if failed else None,
            returned=failed,
        )
    if line.kind in _DISPUTE_KINDS:
        return DisputeFact(
            payment_reference=line.payment_reference,
            reference=None,
            status="open",
            amount=amount,
            currency=line.currency,
            reason=None,
            sequence=0,
            movements=(DisputeMovement(line.kind, line.reference, amount),),
        )
    return PaymentFact(
        payment_reference=reference,
        try_number=try_number,
        may_be_retried=may_be_retried,
        status=Reported.CAPTURED if line.kind == LineKind.CAPTURE else Reported.CAPTURE_FAILED,
        currency=line.currency,
        amount_captured=amount,
        charge_reference=line.charge_reference,
    )


def has_its_usual_sign(line: AnyRow) -> bool:
    money_in = line.kind in (LineKind.CAPTURE, LineKind.REFUND_FAILURE, LineKind.DISPUTE_REVERSAL)
    return _amount(line) > 0 if money_in else _amount(line) < 0


def _amount(line: AnyRow) -> int:
    return int(line.amount + line.rest)


def _try_of(line: AnyRow) -> tuple[str, int]:
    later = _LATER_TRY.fullmatch(line.reference or "")
    return (later[1], int(later[2])) if later else (line.reference, 1)


def _is_expected(account: ProviderAccount, record: Record, line: AnyRow) -> bool:
    payment = record.payment
    if line.currency != payment.currency or not has_its_usual_sign(line):
        return False
    if line.kind in _REFUND_KINDS:
        named = [each.amount for each in record.refunds if each.provider_reference == _try_of(line)[0]]
        tagged = [each.amount for each in record.operations if each.id == line.operation_id and each.part_id]
        return [*named, *tagged][:1] == [abs(line.amount)]
    if line.kind in _DISPUTE_KINDS:
        return account.adapter_type.disputes_from_report and abs(line.amount) <= payment.amount_captured
    if line.kind == LineKind.CAPTURE_FAILURE:
        return bool(-line.amount == (payment.amount_captured or payment.amount))
    in_part = payment.capture == "manual" and _amount(line) < payment.amount
    return line.kind == LineKind.CAPTURE and (_amount(line) == payment.amount or in_part)
