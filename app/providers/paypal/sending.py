"""Sending a frozen request, and reading what came of it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from app.providers.contract import Answered, Done, Kind, NotFound, NotSent, Outcome, Refused, Unknown
from app.providers.facts import PaymentFact, Reported, failure
from app.providers.paypal import calls, refusals
from app.providers.paypal.client import Client
from app.providers.paypal.orders import OrderObject, Transaction, order_around, order_fact, refund_fact
from app.providers.paypal.reading import Missing, Reader, Unread, parsed
from app.providers.paypal.vault import PaymentToken, SetupToken

# Like any refusal, it covers this attempt only.
_NOT_THERE = Refused(failure("resource_not_found", "PayPal has no such object. An unpaid order lapses within hours."))


def send(client: Client, request: Mapping[str, Any], key: str) -> Outcome:
    reader, path = Reader(client), request["path"]
    if calls.MISSING_ID in path and not isinstance(path := _completed_path(reader, request), str):
        return path
    reply = client.call(request["method"], path, body=request["body"], key=key, deadline=reader.deadline)
    try:
        match reply:
            case dict():
                return _answer(reader, request, reply)
            case Refused() if refusals.was_done_before(reply):
                return _present_state(reader, request)
            case Refused() if refusals.hold_is_over(reply):
                return replace(reply, fact=_present_state(reader, request).fact)
            case Refused() if request["kind"] == Kind.CHARGE and refusals.is_a_decline(reply):
                # A paid order gives other answers. PayPal does not say what one gives that is still being paid.
                return replace(reply, covers_arrived=True)
            case NotFound():
                return Done() if request["kind"] == Kind.REMOVE_METHOD else _NOT_THERE
            case _:
                return reply
    except Unread as unread:
        # The request has arrived, whatever became of the read that followed it.
        return unread.outcome if isinstance(unread.outcome, Unknown) else Unknown("the order could not be read")


def _completed_path(reader: Reader, request: Mapping[str, Any]) -> str | Outcome:
    try:
        fact = _present_state(reader, request).fact
    except Missing:
        return _NOT_THERE
    except Unread as unread:
        return unread.outcome if isinstance(unread.outcome, NotSent) else NotSent("the order could not be read")
    is_refund = request["kind"] == Kind.REFUND
    if isinstance(fact, PaymentFact) and (found := fact.charge_reference if is_refund else fact.hold_reference):
        return str(request["path"]).replace(calls.MISSING_ID, found)
    return Refused(failure("resource_not_found", f"The order at PayPal has nothing to {request['kind']}."))


def _answer(reader: Reader, request: Mapping[str, Any], reply: dict[str, Any]) -> Outcome:
    reference = request["reference"]
    match request["kind"]:
        case Kind.REMOVE_METHOD:
            return Done()
        case Kind.SETUP:
            return Answered(parsed(PaymentToken, reply).fact(reference))
        case Kind.PAGE if request["is_setup"]:
            return Answered(parsed(SetupToken, reply).fact())
        case Kind.REFUND:
            return Answered(refund_fact(parsed(Transaction, reply), reference))
        case Kind.CANCEL if reply.get("status", "VOIDED") == "VOIDED":
            return Answered(
                PaymentFact(payment_reference=reference, page_reference=reference, status=Reported.CANCELLED)
            )
        case Kind.CANCEL:
            return _present_state(reader, request)
        case Kind.CAPTURE:
            fact = order_fact(order_around(reference, "captures", parsed(Transaction, reply)), hosted=False)
            if isinstance(fact, PaymentFact) and fact.failure:
                return Refused(fact.failure, definite=True, fact=_if_ended(_present_state(reader, request)))
            return Answered(fact)
    order = parsed(OrderObject, reply)
    if request["kind"] == Kind.CHARGE and order.status == "PAYER_ACTION_REQUIRED":
        return refusals.refusal(order.status, "The shopper must confirm this payment at PayPal.")
    return Answered(order_fact(order, hosted=request["hosted"]))


def _if_ended(state: Answered) -> PaymentFact | None:
    """A declined capture may or may not use up its hold."""
    return state.fact if isinstance(state.fact, PaymentFact) and state.fact.status is Reported.FAILED else None


def _present_state(reader: Reader, request: Mapping[str, Any]) -> Answered:
    return Answered(order_fact(reader.order(request["reference"]), hosted=False))
