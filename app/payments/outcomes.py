"""The outcome table: what each answer, or lack of one, does to an operation."""

from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import Connection

from app import cases, money
from app.cases import CaseKind, Problem
from app.payments import attempts, guard, operations
from app.payments.attempts import AttemptKind, Result
from app.payments.decisions import Close, Move, NoEffect
from app.payments.operations import HARMLESS, Operation, Status
from app.payments.planning import Situation
from app.payments.states import State
from app.payments.store import Cause, Payment
from app.providers.contract import Accepted, Answered, Kind, NotFound, NotSent, Order, Outcome, Refused, Unknown
from app.providers.facts import PaymentFact, ProviderFact, Puzzle, Rejection, Reported, failure

_NEVER_COMPLETED = failure("provider_error", "The provider failed to process the payment, and took nothing.")

# The operation's row is finished, is tried again, or goes on with the operation that follows.
Next = Literal["finish", "again"] | tuple[Payment, Operation]


@dataclass(frozen=True)
class Call:
    """An attempt that has been committed, and how things stood before it."""

    situation: Situation
    kind: AttemptKind
    number: int
    order: Order
    request: dict[str, object] | None

    @property
    def cause(self) -> Cause:
        return Cause("worker", self.situation.operation.id)


def record(conn: Connection, call: Call, payment: Payment, outcome: Outcome) -> Next:
    """Record a call's outcome. The caller has locked `payment`."""
    operation_id = call.situation.operation.id
    result, detail = _classify(call, outcome)
    if fact := outcome.fact if isinstance(outcome, Answered | Refused) else None:
        applied = guard.apply_to_locked(conn, payment, _tagged(fact, call.order), call.cause)
        payment = applied.payment
        result = "unexpected" if applied.verdict == "unexpected" else result
    attempts.answer(conn, operation_id, call.number, result, detail)
    _review_credentials(conn, call, payment, outcome)

    # The fact that was just applied, or a webhook that beat it, may have settled the operation.
    operation = operations.get(conn, operation_id)
    if not operation.is_open:
        return "finish"
    if result in ("unknown", "key_spent", "unexpected") and call.kind == "send":
        mark_unknown(conn, payment, operation, call.cause)
    if result in ("not_sent", "unknown", "key_spent"):
        return "again"
    if result == "unexpected" or operation.status is Status.WAITING:
        return "finish"
    if isinstance(outcome, Accepted):
        operations.set_status(conn, operation, Status.WAITING)
        return "finish"
    if isinstance(outcome, Refused):
        guard.apply(conn, payment.id, NoEffect(operation, outcome.failure), call.cause)
        return "finish"
    return _after_answer(conn, call, payment, operation, fact)


def mark_unknown(conn: Connection, payment: Payment, operation: Operation, cause: Cause) -> None:
    """Only a doubtful charge makes the payment unknown. Any other operation keeps the doubt to itself."""
    if operation.status is Status.QUEUED:
        operations.set_status(conn, operation, Status.UNKNOWN)
        if operation.kind is Kind.CHARGE and payment.state is State.SUBMITTED:
            guard.apply(conn, payment.id, Move(State.UNKNOWN), cause)


def escalate(conn: Connection, payment: Payment, operation: Operation) -> bool:
    """Hand an unknown outcome to a person. We keep asking, and the case closes if we learn the answer."""
    amount = money.display(operation.amount, payment.currency)
    summary = f"We cannot tell whether the {operation.kind} of {amount} for {payment.id} took effect."
    evidence = {
        "operation": operation.kind,
        "provider_key": operation.id,
        "provider_reference": payment.provider_reference,
        "refund_id": operation.refund_id,
    }
    problem = Problem(CaseKind.UNKNOWN_OUTCOME, operation.id, summary, evidence)
    return cases.open_case(conn, problem, merchant_id=payment.merchant_id, payment_id=payment.id) is not None


def _classify(call: Call, outcome: Outcome) -> tuple[Result, str | None]:
    match outcome:
        case NotSent():
            return "not_sent", outcome.detail
        case Unknown(may_be_stored=True) if call.situation.operation.kind in HARMLESS:
            return "key_spent", outcome.detail
        case Unknown():
            return "key_spent" if outcome.key_spent else "unknown", outcome.detail
        case Refused() if call.situation.may_have_moved_money and not outcome.definite:
            return "key_spent", f"{outcome.failure['code']}, which says nothing of the earlier attempt"
        case Refused():
            return "refused", outcome.failure["code"]
        case Answered():
            return "answered", None if isinstance(outcome.fact, Puzzle | Rejection) else str(outcome.fact.status)
        case Accepted():
            return "answered", f"received as {outcome.reference}"
        case NotFound():
            return "not_found", None


def _after_answer(
    conn: Connection, call: Call, payment: Payment, operation: Operation, fact: ProviderFact | None
) -> Next:
    """The provider answered, and the payment's state has not settled the operation."""
    status = fact.status if isinstance(fact, PaymentFact) else None
    if operation.kind is Kind.REFRESH:
        operations.set_status(conn, operation, Status.SUCCEEDED)
        return "finish"
    if operation.kind is Kind.PREPARE and status is Reported.PREPARED:
        operations.set_status(conn, operation, Status.SUCCEEDED)
        return payment, operations.create(conn, payment, Kind.CHARGE, call.cause)
    if operation.kind is Kind.CAPTURE and status is Reported.PROCESSING:
        operations.set_status(conn, operation, Status.WAITING)
        return "finish"
    if call.kind == "send":
        # A success that changed nothing. Only a look-up can say more.
        attempts.answer(conn, operation.id, call.number, "key_spent", f"answered {status}, with no effect")
        mark_unknown(conn, payment, operation, call.cause)
        return "again"

    # A look-up shows no trace of the send, which may still be on its way.
    if call.situation.can_replay:
        return "again"
    if operation.kind is Kind.CHARGE and status is Reported.PREPARED:
        guard.apply(conn, payment.id, Close(State.FAILED, _NEVER_COMPLETED), call.cause)
    else:
        escalate(conn, payment, operation)
    return "finish"


def _tagged(fact: ProviderFact, order: Order) -> ProviderFact:
    """The answer to our own call is ours, whether or not it repeats the tag."""
    return replace(fact, tag=order.tag)


def _review_credentials(conn: Connection, call: Call, payment: Payment, outcome: Outcome) -> None:
    if isinstance(outcome, NotSent) and outcome.bad_credentials:
        summary = f"The provider refuses the credentials of {payment.provider_id}. Its payments are waiting."
        problem = Problem(CaseKind.CREDENTIALS_REFUSED, payment.provider_id, summary, {"answer": outcome.detail})
        cases.open_case(conn, problem, merchant_id=payment.merchant_id)
    elif call.number > 1 and isinstance(outcome, Answered | Accepted | Refused):
        cases.settle(conn, [payment.provider_id], "A call went through.", kind=CaseKind.CREDENTIALS_REFUSED)
