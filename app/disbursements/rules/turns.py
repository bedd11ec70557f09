"""A worker's turn at a disbursement's transfer. It has one key for ever, and is looked up before it is sent again."""

from dataclasses import replace
from typing import Any, Literal, cast

from app.disbursements.rules import outcomes
from app.disbursements.rules.model import Record
from app.operations import planning
from app.operations.model import Operation, Status
from app.operations.planning import Call, Next, Situation, Turn
from app.providers.contract import Kind, NotFound, Order, Outcome, Refused
from app.providers.facts import Tag, Transfer, failure

_TOO_LATE = failure("not_sent", "The provider could not be reached in time, and nothing was sent.")


def take(record: Record, turn: Turn) -> Next:
    if turn.answered:
        return Next(turn.operation_id, _record(record, *turn.answered))
    if not _operation(record).is_open:
        return Next(turn.operation_id, "done")
    return Next(turn.operation_id, (_begin(record, turn) or "done") if turn.may_call else "not_now")


def order_of(record: Record, installation: str) -> Order:
    ours = record.disbursement
    unused = dict.fromkeys(("customer", "return_url", "payment_reference", "refund_reference", "details"))
    flags = dict.fromkeys(("save_payment_method", "manual_capture", "off_session"), False)
    terms: dict[str, Any] = {"amount": ours.amount, "currency": ours.currency, "payment_method": "", **unused, **flags}
    return Order(
        kind=Kind.TRANSFER,
        tag=Tag(installation, ours.id, _operation(record).id),
        destination=record.destination.connected_account,
        description=ours.reference,
        **terms,
    )


def _begin(record: Record, turn: Turn) -> Call | None:
    situation = Situation(_operation(record), turn.adapter.traits(Kind.TRANSFER), True, record.now)
    step = planning.next_step(situation)
    if step == "wait" or (step == "send" and record.is_paused):
        return None
    # It is looked up before it is given up, since a restored backup may not show every send.
    kind = "look_up" if step == "too_late" else step
    record.operation, call = planning.begin(situation, kind, order_of(record, turn.installation), turn.adapter, {})
    return call


def _record(record: Record, call: Call, outcome: Outcome) -> Literal["done", "again"]:
    result, detail = planning.result_of(call, outcome)
    record.operation = _operation(record).with_attempt(replace(call.attempt, result=result, detail=detail))
    if isinstance(outcome, Transfer):
        outcomes.transferred(record, outcome)
        return "done"
    if not record.operation.is_open:
        return "done"
    if isinstance(outcome, Refused) and result == "refused":
        outcomes.refused(record, outcome.failure)
        return "done"
    if record.operation.status is Status.QUEUED and record.operation.is_in_doubt:
        outcomes.set_operation(record, Status.UNKNOWN)
    if not isinstance(outcome, NotFound):
        return "again"

    if call.situation.too_old and not record.operation.may_have_arrived:
        outcomes.refused(record, _TOO_LATE)
    elif call.situation.can_replay and record.operation.status is not Status.WAITING:
        return "again"
    else:
        outcomes.escalate(record)
    return "done"


def _operation(record: Record) -> Operation:
    return cast(Operation, record.operation)
