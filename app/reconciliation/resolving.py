"""Resolving a case. A fix is itself a transition or a new journal, recorded with who made it and why."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import TypeAdapter
from sqlalchemy import Connection, text

from app import cases, ledger
from app.cases import Case, CaseKind
from app.errors import Conflict, Invalid
from app.ledger import Journal, accounts, credit, debit
from app.payments import guard, operations, postings, refund_rows, store
from app.payments.decisions import Fact, Move, NoEffect
from app.payments.operations import CHARGING, Operation
from app.payments.states import ENDED, PAID, State
from app.payments.store import Cause, Payment
from app.providers.contract import Kind
from app.providers.facts import PaymentFact, RefundFact, Reported, Tag, failure
from app.reconciliation import parked
from app.reconciliation.settlements import differences, fixes, sql
from app.sensitive import has_card_number

_BY_OPERATOR = failure("resolved_by_operator", "An operator confirmed with the provider that it did not happen.")
_IS_A_KNOWN_REFUND = text("""
    SELECT true FROM refunds r JOIN payments p ON p.id = r.payment_id
    WHERE r.merchant_id = :merchant_id AND p.provider_id = :provider_id AND r.provider_reference = :reference
""")


@dataclass(frozen=True)
class Resolution:
    action: str
    reason: str
    actor: str
    reference: str | None = None  # The provider's id, for `mark_succeeded`.
    account: str | None = None  # Where the money belongs, for `reclassify`.


@dataclass(frozen=True)
class _Fix:
    conn: Connection
    case: Case
    resolution: Resolution

    @property
    def payment(self) -> Payment:
        return store.get(self.conn, str(self.case.payment_id))

    @property
    def operation(self) -> Operation:
        operation = operations.find(self.conn, self.case.subject)
        if operation is None or not operation.is_open:
            raise Conflict("invalid_state", "This case is not about an operation that is still open.")
        return operation

    def apply(self, fact: Fact) -> None:
        cause = Cause("operator", self.case.id, self.resolution.actor, self.resolution.reason)
        if guard.apply(self.conn, self.payment.id, fact, cause).verdict in ("early", "unexpected"):
            raise Conflict("invalid_state", "That does not fit the payment as it stands, so nothing was changed.")


def _dismiss(fix: _Fix) -> None:
    """Close the case and change nothing. If Payonce meets the problem again, it opens another."""


def _retry(fix: _Fix) -> None:
    """Try again now."""
    if fix.case.kind == CaseKind.PARKED:
        parked.retry(fix.conn, fix.case.evidence["row_id"], actor=fix.resolution.actor)
        return
    payment = fix.payment
    waiting = operations.open_of(fix.conn, payment.id)
    # After a refused cancel, closing the case is enough: the sweep then asks for another.
    if not waiting and fix.case.kind != CaseKind.CANCEL_REFUSED:
        raise Conflict("invalid_state", "The payment has no open operation, so there is nothing to retry.")
    for operation in waiting:
        operations.make_due(fix.conn, operation.id, payment.provider_id, off_session=False)


def _mark_failed(fix: _Fix) -> None:
    """The provider confirms that it did not happen and cannot. Should it happen after all, it is still booked."""
    if fix.case.kind != CaseKind.CANCEL_REFUSED and fix.operation.kind not in CHARGING:
        _give_up(fix)
    elif fix.payment.state in PAID | ENDED:
        raise Conflict("invalid_state", f"The payment is {fix.payment.state} by now.")
    else:
        fix.apply(Move(State.FAILED, _BY_OPERATOR))


def _give_up(fix: _Fix) -> None:
    operation = fix.operation
    # A refund's failure outranks its success, so a wrong word here would hide money that leaves later.
    if operation.refund_id and (named := refund_rows.get(fix.conn, operation.refund_id).provider_reference):
        raise Conflict("invalid_state", f"The provider has this refund as {named}. Cancel it there, then use retry.")
    fix.apply(NoEffect(operation, _BY_OPERATOR))


def _mark_succeeded(fix: _Fix) -> None:
    """The provider confirms that it happened. Give its id as the reference, if we do not have it."""
    payment, operation = fix.payment, fix.operation
    if operation.kind in (Kind.PREPARE, Kind.REFRESH):
        raise Conflict("invalid_state", f"A {operation.kind} moves no money, so it cannot be marked as paid.")
    known = refund_rows.get(fix.conn, operation.refund_id) if operation.refund_id else payment
    reference = known.provider_reference or fix.resolution.reference
    if reference is None or fix.resolution.reference not in (None, reference):
        # Journals are unique on it, which is what keeps a later webhook from booking the money again.
        detail = f"The provider's id is {reference}." if reference else "The provider's id is needed as the reference."
        raise Invalid("invalid_reference", detail)

    if operation.kind is Kind.REFUND:
        scope = {"merchant_id": payment.merchant_id, "provider_id": payment.provider_id}
        if not known.provider_reference and fix.conn.scalar(_IS_A_KNOWN_REFUND, scope | {"reference": reference}):
            raise Invalid("invalid_reference", "That reference belongs to another refund.")
        fix.apply(
            RefundFact(
                payment_reference=payment.provider_reference,
                tag=Tag(None, payment.id, operation.id),
                reference=reference,
                status="succeeded",
                amount=operation.amount,
                currency=payment.currency,
            )
        )
        return
    if operation.kind is Kind.CANCEL:
        status = Reported.CANCELLED
    elif operation.kind is Kind.CAPTURE or payment.capture == "automatic":
        status = Reported.CAPTURED
    else:
        status = Reported.AUTHORISED
    fix.apply(PaymentFact(payment_reference=reference, status=status, amount_captured=operation.amount))


def _accept(fix: _Fix) -> None:
    """Book what the provider reported. Anything above the payment's amount goes to suspense."""
    evidence = fix.case.evidence
    if fix.case.kind == CaseKind.MISSING_IN_LEDGER:
        fix.apply(fixes.fact_to_accept(fix.conn, fix.case))
        fixes.require_matched(fix.conn, fix.case)
    elif evidence["fact_type"] == PaymentFact.__name__:
        fix.apply(TypeAdapter(PaymentFact).validate_python(evidence["fact"]))
    elif evidence["fact_type"] == RefundFact.__name__:
        # Ours was not made as asked. With it out of the way, the provider's is adopted.
        _give_up(fix)
        fix.apply(TypeAdapter(RefundFact).validate_python(evidence["fact"] | {"tag": None}))
    else:
        raise Conflict("invalid_state", "The provider's answer holds no amount to accept.")


def _reclassify(fix: _Fix) -> None:
    """Move what is in suspense, or a difference with the provider, to the account where it belongs."""
    account = fix.resolution.account
    if account is None or account.partition(":")[0] in (postings.SUSPENSE, "psp_clearing"):
        raise Invalid("invalid_account", "An account is needed, other than suspense or clearing.")
    accounts.require_open_to_merchants(account)
    if fix.case.kind in differences.KINDS:
        fixes.write_off(fix.conn, fix.case, account, reason=fix.resolution.reason, actor=fix.resolution.actor)
        return
    payment = fix.payment
    for currency, amount in postings.in_suspense(fix.conn, payment.id).items():
        journal = Journal(
            kind="reclassification",
            entries=(debit(postings.SUSPENSE, amount, currency), credit(account, amount, currency)),
            reason=fix.resolution.reason,
            reference=fix.case.id,
            payment_id=payment.id,
        )
        ledger.post(fix.conn, payment.merchant_id, journal, actor=fix.resolution.actor)


ACTIONS: dict[str, Callable[[_Fix], None]] = {
    "dismiss": _dismiss,
    "retry": _retry,
    "mark_failed": _mark_failed,
    "mark_succeeded": _mark_succeeded,
    "accept": _accept,
    "reclassify": _reclassify,
}

_FIXES: dict[str, tuple[str, ...]] = {
    CaseKind.UNKNOWN_OUTCOME: ("retry", "mark_succeeded", "mark_failed"),
    CaseKind.OVERDUE: ("retry", "mark_succeeded", "mark_failed"),
    CaseKind.UNEXPECTED_ANSWER: ("retry", "accept", "mark_succeeded", "mark_failed"),
    CaseKind.CANCEL_REFUSED: ("retry", "mark_failed"),
    CaseKind.MONEY_IN_SUSPENSE: ("reclassify",),
    CaseKind.PARKED: ("retry",),
    CaseKind.MISSING_IN_LEDGER: ("accept", "reclassify"),
    CaseKind.MISSING_AT_PROVIDER: ("reclassify",),
    CaseKind.AMOUNT_DIFFERS: ("reclassify",),
    CaseKind.UNKNOWN_LINE: ("reclassify",),
}
# Nothing would open these again, and their fix is the only way out for the money or the row.
_CANNOT_BE_DISMISSED = (CaseKind.MONEY_IN_SUSPENSE, CaseKind.PARKED)


def actions_of(kind: str) -> tuple[str, ...]:
    names = _FIXES.get(kind, ())
    return names if kind in _CANNOT_BE_DISMISSED else (*names, "dismiss")


def actions_for(case: Case) -> dict[str, str]:
    """What may be done about a case, each with a line on what it does."""
    names = actions_of(case.kind) if case.status == "open" else ()
    return {name: ACTIONS[name].__doc__ or "" for name in names}


def resolve(conn: Connection, case_id: str, resolution: Resolution) -> Case:
    case = cases.get_case(conn, case_id)
    if not resolution.reason.strip() or has_card_number(resolution.reason):
        raise Invalid("invalid_reason", "A reason is needed, and it must not hold a card number.")
    if resolution.reference is not None and not re.fullmatch(r"[!-~]{1,255}", resolution.reference):
        raise Invalid("invalid_reference", "The reference is the provider's id, which has no spaces.")
    if case.kind in differences.KINDS:
        sql.take_turn(conn, case.evidence["provider"])
    if case.payment_id:
        store.lock(conn, case.payment_id)
    closed = cases.close_case(conn, case.id, action=resolution.action, reason=resolution.reason, actor=resolution.actor)
    if closed is None:
        raise Conflict("invalid_state", f"{case.id} is closed already.")
    if resolution.action not in (allowed := actions_for(case)):
        raise Invalid("invalid_action", f"The action for a {case.kind} case is one of: {', '.join(allowed)}.")
    ACTIONS[resolution.action](_Fix(conn, case, resolution))
    return closed
