"""Reading Adyen's replies as outcomes. A refusal of a payment is a 200, and a modification is only ever received."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, ValidationError
from pydantic.alias_generators import to_camel

from app.errors import Invalid
from app.outbound import Reply
from app.providers import transport
from app.providers.adyen import methods
from app.providers.adyen.amounts import Amount
from app.providers.adyen.declines import advice_for
from app.providers.contract import Accepted, Answered, Done, Kind, NotFound, NotSent, Outcome, Refused, Unknown
from app.providers.facts import NextAction, PaymentFact, ProviderFact, Puzzle, RefundFact, Reported, failure
from app.providers.storable import Text

STORED_METHOD_KEYS = ("tokenization.storedPaymentMethodId", "recurring.recurringDetailReference")
_KEY_IN_USE = "704"
_GONE = ("172", "800", "803")  # The encrypted fields are too old, or the token is no longer stored.
_NOT_THIS_PAYMENT = failure("details_mismatch", "Adyen's answer to these details does not name this payment.")

# Adyen sends these types of error as a 500 too, and takes no such request. An "internal" one may have been taken.
_NEVER_ACCEPTED = ("validation", "security", "configuration")
_CHECK_THE_SET_UP = "Check the set-up of the merchant account at Adyen, and the roles of its API credential."
_ADVICE = {
    "800": "Give as customer the shopperReference that the token was stored for.",
    "803": "Give as payment_method a token that is stored for this customer, and is not disabled.",
    "820": "Ask Adyen's support to turn on skipCvcForOneClick, or let the shopper type the code into Adyen's form.",
    "905": "Check the set-up of the merchant account at Adyen: add this card's brand, for this currency and country.",
}

_RESULT_CODES = {
    "Authorised": Reported.APPROVED,
    **dict.fromkeys(("Refused", "Error"), Reported.FAILED),
    "Cancelled": Reported.CANCELLED,
    **dict.fromkeys(("Pending", "Received"), Reported.PROCESSING),
    **dict.fromkeys(
        ("RedirectShopper", "IdentifyShopper", "ChallengeShopper", "PresentToShopper"), Reported.REQUIRES_ACTION
    ),
}

Reference = Annotated[str, Field(pattern=r"^[!-9;-~]{1,200}$")]


def _storable(action: dict[str, Any]) -> dict[str, Any]:
    """It is passed on as it came, so it cannot be mended."""
    if "\\u0000" in json.dumps(action, allow_nan=False):
        raise ValueError("it has a NUL")
    return action


class Message(BaseModel, alias_generator=to_camel):
    pass


class _Error(Message):
    error_code: Text
    error_type: str | None = None
    message: Text = "Refused."


class _Received(Message):
    psp_reference: Reference
    status: str
    amount: Amount | None = None


class _Result(Message):
    result_code: str
    merchant_reference: str | None = None
    psp_reference: Reference | None = None
    amount: Amount | None = None
    refusal_reason: Text | None = None
    refusal_reason_code: Text | None = None
    action: Annotated[dict[str, Any], AfterValidator(_storable)] = {}
    payment_method: dict[str, Any] = {}
    additional_data: dict[str, Any] = {}


class _Stored(Message):
    stored_payment_methods: list[dict[str, Any]] = []


def stored_method(additional_data: Mapping[str, Any]) -> str | None:
    tokens = (additional_data.get(name) for name in STORED_METHOD_KEYS)
    return next((token for token in tokens if isinstance(token, str) and re.fullmatch(r"[!-~]{1,200}", token)), None)


def outcome(request: Mapping[str, Any], reply: Reply) -> Outcome:
    if request["kind"] == Kind.REMOVE_METHOD and reply.status_code == 204:
        return Done()
    if reply.status_code not in (200, 201):
        return trouble(reply)
    try:
        if request["kind"] in (Kind.CHARGE, Kind.SETUP):
            return _answer(_Result.model_validate_json(reply.content))
        if request["kind"] == Kind.REFRESH:
            return _answer_to_details(_Result.model_validate_json(reply.content), request["payment_id"])
        return _received(request, _Received.model_validate_json(reply.content))
    except ValidationError:
        return Unknown("unreadable reply")
    except Invalid as error:
        return Answered(Puzzle(payment_reference=None, detail=f"Adyen answers with an amount we cannot read: {error}"))


def listed_method(reply: Reply, token: str) -> Outcome:
    if reply.status_code != 200:
        return trouble(reply)
    try:
        listed = _Stored.model_validate_json(reply.content).stored_payment_methods
    except ValidationError:
        return Unknown("unreadable reply")
    return next((Done(method=methods.of_stored(each)) for each in listed if each.get("id") == token), NotFound())


def trouble(reply: Reply) -> NotSent | Unknown | Refused:
    status, transient = reply.status_code, reply.headers.get("transient-error") == "true"
    try:
        error = _Error.model_validate_json(reply.content)
    except ValidationError:
        return transport.after_status(status) or Unknown(f"HTTP {status} with an unreadable body")
    if status != 500 and (other := transport.after_status(status)):
        return other
    if transient or error.error_code == _KEY_IN_USE:
        return Unknown(f"HTTP {status}, error {error.error_code}: try again")
    if status == 500 and error.error_type not in _NEVER_ACCEPTED:
        return Unknown(f"HTTP 500, error {error.error_code}", may_be_stored=True)
    # A code may have a suffix, as in 905_1.
    advice = _ADVICE.get(error.error_code.partition("_")[0], _CHECK_THE_SET_UP if status == 500 else None)
    message = f"{advice} Adyen says: {error.message}" if advice else error.message
    return Refused(failure(error.error_code, message, advice="update_method" if error.error_code in _GONE else None))


def _answer(result: _Result) -> Outcome:
    if result.result_code == "Authorised" and result.psp_reference is None:
        return Unknown("authorised with no pspReference")
    return Answered(_result_fact(result))


def _answer_to_details(result: _Result, payment_id: str) -> Outcome:
    """Details come through the shopper's browser, so they can be those of any payment."""
    if result.merchant_reference == payment_id:
        return _answer(result)
    if result.merchant_reference is None and _RESULT_CODES.get(result.result_code) is Reported.REQUIRES_ACTION:
        # A further step of the challenge decides nothing, as long as we take no reference from it.
        return _answer(result.model_copy(update={"psp_reference": None}))
    return Refused(_NOT_THIS_PAYMENT, definite=True)


def _result_fact(result: _Result) -> ProviderFact:
    status = _RESULT_CODES.get(result.result_code)
    if status is None:
        detail = f"Adyen answers with the result {result.result_code!r}, which we do not act on."
        return Puzzle(payment_reference=result.psp_reference, detail=detail)
    declined = failure(
        "card_declined" if result.result_code == "Refused" else "provider_error",
        result.refusal_reason or "Adyen refused the payment.",
        result.refusal_reason_code,
        advice_for(result.refusal_reason_code, result.refusal_reason),
    )
    used = result.payment_method.get("brand") or result.payment_method.get("type")
    return PaymentFact(
        payment_reference=result.psp_reference,
        status=status,
        amount=result.amount.in_iso_units() if result.amount else None,
        currency=result.amount.currency if result.amount else None,
        saved_payment_method=stored_method(result.additional_data),
        payment_method=stored_method(result.additional_data),
        method=methods.of_payment(used, result.additional_data),
        failure=declined if status is Reported.FAILED else None,
        next_action=_next_action(result.action) if status is Reported.REQUIRES_ACTION else None,
    )


def _next_action(action: dict[str, Any]) -> NextAction:
    """Anything but a plain link is for Adyen's own components, which take the action as it came."""
    if action.get("type") == "redirect" and action.get("method", "GET") == "GET":
        return {"type": "redirect", "url": str(action.get("url")), "client_secret": None, "data": action}
    return {"type": "sdk", "url": None, "client_secret": None, "data": action}


def _received(request: Mapping[str, Any], received: _Received) -> Outcome:
    if received.status != "received":
        return Answered(Puzzle(payment_reference=None, detail=f"Adyen answers with the status {received.status!r}."))
    if request["kind"] != Kind.REFUND:
        return Accepted(received.psp_reference)
    amount = received.amount or Amount.model_validate(request["body"]["amount"])
    return Answered(
        RefundFact(
            payment_reference=None,
            reference=received.psp_reference,
            status="pending",
            amount=amount.in_iso_units(),
            currency=amount.currency,
        )
    )
