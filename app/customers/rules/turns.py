"""A worker's turn at an operation of a set-up or a saved method. None moves money, so none is ever left in doubt."""

from dataclasses import replace
from typing import Any, Literal

from app.customers.rules import methods, setups
from app.customers.rules.model import Record, SavedMethod, Setup
from app.operations import planning
from app.operations.details import Details, stand_ins
from app.operations.model import Operation, Status
from app.operations.planning import Call, Next, Situation, Turn
from app.providers.contract import Answered, Done, Kind, NotFound, NotSent, Order, Outcome, Refused, Unknown
from app.providers.facts import PaymentFact, Tag, failure

_NOT_UNDERSTOOD = failure("provider_error", "The provider's answer is not one that Payonce knows.")


def take(record: Record, turn: Turn) -> Next:
    after = _record(record, *turn.answered) if turn.answered else record.operations[turn.operation_id]
    if not isinstance(after, Operation):
        return Next(turn.operation_id, after)
    if not after.is_open:
        return Next(after.id, "done")
    return Next(after.id, (_begin(record, after, turn) or "done") if turn.may_call else "not_now")


def _begin(record: Record, operation: Operation, turn: Turn) -> Call | None:
    setup = record.setups.get(operation.subject_id)
    has_expired = setup is not None and setup.has_expired(record.now) and operation.kind is not Kind.CANCEL
    is_named = setup is None or setup.is_named
    situation = Situation(operation, turn.adapter.traits(operation.kind), is_named, record.now, has_expired)
    step = "too_late" if setup is None and situation.too_old else planning.next_step(situation)
    if step == "too_late":
        record.set_status(operation.id, Status.FAILED)
        if setup:
            setups.expire(record, setup.id)
    if step in ("too_late", "wait"):
        return None

    details = setup.details(turn.decrypt) if setup else {}
    fields = _of_setup(setup, operation, details) if setup else _of_method(record.methods[operation.subject_id])
    tag = Tag(turn.installation, operation.subject_id, operation.id)
    order = Order(kind=operation.kind, tag=tag, customer_id=record.customer.id, refund_reference=None, **fields)
    record.operations[operation.id], call = planning.begin(situation, step, order, turn.adapter, details)
    return call


def _of_setup(setup: Setup, operation: Operation, details: Details) -> dict[str, Any]:
    names = {"payment_reference": setup.provider_reference, "page_reference": setup.page_reference}
    return setup.terms() | stand_ins(details) | names | {"details": operation.details}


def _of_method(saved: SavedMethod) -> dict[str, Any]:
    unused = dict.fromkeys(("return_url", "description", "payment_reference", "details"))
    flags = dict.fromkeys(("save_payment_method", "manual_capture", "off_session"), False)
    which = {"payment_method": saved.token, "customer": saved.provider_customer}
    return {"amount": 0, "currency": "", **unused, **flags, **which}


def _record(record: Record, call: Call, outcome: Outcome) -> Literal["done", "again"] | Operation:
    result, detail = planning.result_of(call, outcome)
    operation = record.operations[call.situation.operation.id]
    operation = record.operations[operation.id] = operation.with_attempt(
        replace(call.attempt, result=result, detail=detail)
    )
    if isinstance(outcome, NotSent | Unknown):
        return "again" if operation.is_open else "done"
    if operation.subject_id in record.setups:
        return _answered(record, operation, call, outcome)
    # A token that the provider does not have needs no removal, and has nothing to show.
    record.set_status(operation.id, Status.SUCCEEDED if isinstance(outcome, Done) else Status.FAILED)
    if isinstance(outcome, Done) and operation.kind is Kind.READ_METHOD:
        methods.show_as(record, operation.subject_id, outcome.method)
    return "done"


def _answered(
    record: Record, operation: Operation, call: Call, outcome: Outcome
) -> Literal["done", "again"] | Operation:
    fact = outcome.fact if isinstance(outcome, Answered | Refused) else None
    # The reply to a cancel lacks what a read shows of a saved method.
    was_cancel = operation.kind is Kind.CANCEL and call.attempt.kind == "send"
    if isinstance(fact, PaymentFact) and not was_cancel:
        setups.hear(record, operation.subject_id, fact, is_reply=True)
    setup = record.setups[operation.subject_id]
    if not record.operations[operation.id].is_open:
        return "done"

    if operation.kind is Kind.CUSTOMER and isinstance(outcome, Done) and outcome.reference:
        record.set_status(operation.id, Status.SUCCEEDED)
        return setups.customer_made(record, setup, outcome.reference)
    if operation.kind is Kind.REFRESH:
        record.set_status(operation.id, Status.SUCCEEDED)
    elif operation.kind is Kind.CANCEL and not was_cancel:
        setups.end(record, setup, "expired", setups.EXPIRED)
    elif was_cancel or isinstance(fact, PaymentFact):
        record.set_status(operation.id, Status.WAITING)
    elif isinstance(outcome, NotFound) and not record.adapters[setup.provider_id].can_cancel_unpaid:
        # Such a page is gone once it has lapsed, or has been used by our own call.
        if not setups.is_being_saved(record, setup):
            setups.end(record, setup, "expired", setups.EXPIRED)
    else:
        setups.end(record, setup, "failed", outcome.failure if isinstance(outcome, Refused) else _NOT_UNDERSTOOD)
    return "again" if was_cancel else "done"
