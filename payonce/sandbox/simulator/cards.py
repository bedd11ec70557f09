"""The payment method tokens, and what each one does at every provider."""

from dataclasses import dataclass
from typing import Literal

from payonce.sandbox.simulator.faults import Fault

REFUND_FAILS_AFTER_SECONDS = 1.0


@dataclass(frozen=True)
class Decline:
    code: str
    decline_code: str | None
    message: str
    advice_code: str | None = None


DECLINED = Decline("card_declined", "generic_decline", "Your card was declined.", "try_again_later")
NO_FUNDS = Decline("card_declined", "insufficient_funds", "Your card has insufficient funds.", "try_again_later")
EXPIRED = Decline("expired_card", "expired_card", "Your card has expired.", "confirm_card_data")
STOLEN = Decline("card_declined", "stolen_card", "Your card was declined.", "do_not_try_again")
AUTHENTICATION_REQUIRED = Decline(
    "authentication_required", "authentication_required", "This payment requires authentication."
)
AUTHENTICATION_FAILED = Decline(
    "payment_intent_authentication_failure", None, "The payment method failed authentication."
)


@dataclass(frozen=True)
class Card:
    type: Literal["card", "ideal", "sepa_debit"] = "card"
    brand: str = "visa"
    last4: str = "4242"
    decline: Decline | None = None
    declines_only_charges: bool = False  # so it can still be saved
    refusal_is_unnamed: bool = False  # only at Adyen: no reference in the reply, and no webhook
    declines_in_capture: bool = False  # only at PayPal: the order completes, and its capture is declined
    challenges: bool = False
    stays_processing: bool = False
    refunds_fail: bool = False
    disputes: bool = False
    fault: Fault | None = None


CARDS = {
    "pm_card_visa": Card(),
    "pm_card_mastercard": Card(brand="mastercard", last4="4444"),
    "pm_card_chargeDeclined": Card(decline=DECLINED),
    "pm_card_chargeDeclinedInsufficientFunds": Card(decline=NO_FUNDS),
    "pm_card_chargeDeclinedExpiredCard": Card(last4="0069", decline=EXPIRED),
    "pm_card_chargeDeclinedStolenCard": Card(last4="9979", decline=STOLEN),
    "pm_card_chargeCustomerFail": Card(last4="0341", decline=DECLINED, declines_only_charges=True),
    "pm_card_authenticationRequired": Card(challenges=True),
    "pm_card_refundFail": Card(refunds_fail=True),
    "pm_card_createDispute": Card(disputes=True),
    "pm_sandbox_lostReply": Card(fault=Fault("lost_reply")),
    "pm_sandbox_slowReply": Card(fault=Fault("slow", seconds=3)),
    "pm_sandbox_processing": Card(stays_processing=True),
    "pm_sandbox_refusedUnnamed": Card(decline=DECLINED, refusal_is_unnamed=True),
    "pm_sandbox_captureDeclined": Card(decline=DECLINED, declines_in_capture=True),
    "pm_sandbox_ideal": Card(type="ideal"),
    "pm_sandbox_sepaDebit": Card(type="sepa_debit", last4="3000", stays_processing=True),
}
