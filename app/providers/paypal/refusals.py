"""PayPal's errors in our words."""

from pydantic import BaseModel

from app.providers.contract import Refused, Unknown
from app.providers.facts import Advice, Failure, failure
from app.providers.paypal.fields import Word
from app.providers.storable import Text

_DECLINES: dict[str, Advice] = {
    "INSTRUMENT_DECLINED": "unexplained",
    "TRANSACTION_REFUSED": "unexplained",
    "PAYMENT_DENIED": "unexplained",
    "PAYER_ACTION_REQUIRED": "authenticate",
    "ORDER_NOT_APPROVED": "authenticate",
    "REDIRECT_PAYER_FOR_ALTERNATE_FUNDING": "update_method",
    "PAYER_CANNOT_PAY": "update_method",
    "AGREEMENT_ALREADY_CANCELLED": "update_method",
    "REFERENCED_CARD_EXPIRED": "update_method",
    "TRANSACTION_LIMIT_EXCEEDED": "retry_later",
    "MAX_NUMBER_OF_PAYMENT_ATTEMPTS_EXCEEDED": "do_not_retry",
    "PAYER_ACCOUNT_LOCKED_OR_CLOSED": "do_not_retry",
    "PAYER_ACCOUNT_RESTRICTED": "do_not_retry",
    "PAYEE_BLOCKED_TRANSACTION": "do_not_retry",
    "TRANSACTION_BLOCKED_BY_PAYEE": "do_not_retry",
    "COMPLIANCE_VIOLATION": "do_not_retry",
}
_BAD_TOKEN = ("INVALID_VAULT_ID", "TOKEN_ID_NOT_FOUND", "TOKEN_EXPIRED", "MISMATCHED_VAULT_ID_TO_PAYMENT_SOURCE")
_SHOPPER_MAY_RETRY = (
    "INSTRUMENT_DECLINED",
    "PAYER_ACTION_REQUIRED",
    "ORDER_NOT_APPROVED",
    "REDIRECT_PAYER_FOR_ALTERNATE_FUNDING",
)
_STILL_RUNNING = ("ORDER_COMPLETION_IN_PROGRESS", "PREVIOUS_REQUEST_IN_PROGRESS")
# These can mean that our own earlier attempt did it.
_DONE_BEFORE = (
    "order_already_captured",
    "order_already_authorized",
    "order_completed_or_voided",
    "authorization_already_captured",
    "previously_captured",
    "previously_voided",
)
_HOLD_IS_OVER = ("authorization_expired", "authorization_voided")


class _Detail(BaseModel):
    issue: Word
    description: Text | None = None


class Error(BaseModel):
    name: Word
    message: Text | None = None
    details: list[_Detail] = []

    def outcome(self) -> Refused | Unknown:
        first = self.details[0] if self.details else _Detail(issue=self.name)
        if first.issue in _STILL_RUNNING:
            return Unknown(first.issue)
        if first.issue == "DUPLICATE_INVOICE_ID":
            return Unknown("DUPLICATE_INVOICE_ID: something with this invoice id has moved money", key_spent=True)
        return refusal(first.issue, first.description or self.message or "Refused.")


def refusal(issue: str, message: str) -> Refused:
    """Never definite, since PayPal does not say that it stores a refusal under the key."""
    if issue in _DECLINES:
        return Refused(declined(issue, message), reopens_page=issue in _SHOPPER_MAY_RETRY)
    return Refused(failure(issue.lower(), message, advice="update_method" if issue in _BAD_TOKEN else None))


def declined(issue: str, message: str) -> Failure:
    return failure("card_declined", message, issue.lower(), _DECLINES.get(issue))


def is_a_decline(refused: Refused) -> bool:
    return refused.failure["code"] == "card_declined"


def was_done_before(refused: Refused) -> bool:
    return refused.failure["code"] in _DONE_BEFORE


def hold_is_over(refused: Refused) -> bool:
    return refused.failure["code"] in _HOLD_IS_OVER
