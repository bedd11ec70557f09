"""An intent's changes of status, each with its charge, its money and its events."""

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.cards import CARDS, Decline
from payonce.sandbox.simulator.records import Json
from payonce.sandbox.simulator.stripe import balance, disputes, objects

HOLD_SECONDS = 7 * 24 * 3600
OFF_SESSION_VISA_HOLD_SECONDS = (4 * 24 + 18) * 3600


def start_charge(account: Account, intent: Json, *, off_session: bool = False) -> None:
    brand = CARDS[intent["payment_method"]].brand
    card: Json = {"brand": brand}
    if intent["capture_method"] == "manual":
        hold_seconds = OFF_SESSION_VISA_HOLD_SECONDS if off_session and brand == "visa" else HOLD_SECONDS
        card["capture_before"] = account.now() + hold_seconds
    inherited = ("amount", "currency", "customer", "description", "livemode", "metadata", "payment_method")
    charge = objects.new(
        account,
        "charge",
        **{name: intent[name] for name in inherited},
        amount_captured=0,
        amount_refunded=0,
        balance_transaction=None,
        captured=False,
        disputed=False,
        failure_code=None,
        failure_message=None,
        paid=False,
        payment_intent=intent["id"],
        payment_method_details={"type": "card", "card": card},
        refunded=False,
        status="pending",
    )
    objects.update(account, intent, latest_charge=charge["id"])


def challenge(account: Account, intent: Json, next_action: Json) -> None:
    _enter(account, intent, "requires_action", "requires_action", next_action=next_action)


def process(account: Account, intent: Json) -> None:
    _enter(account, intent, "processing", "processing")


def approve(account: Account, intent: Json) -> None:
    objects.update(account, _charge(account, intent), paid=True, status="succeeded")
    if intent["capture_method"] == "manual":
        _enter(
            account,
            intent,
            "requires_capture",
            "amount_capturable_updated",
            amount_capturable=intent["amount"],
        )
    else:
        collect(account, intent, intent["amount"])


def collect(account: Account, intent: Json, amount: int) -> None:
    """Take the money. Whatever is left of a hold is released without a refund."""
    charge = _charge(account, intent)
    transaction = balance.move(account, "capture", charge, amount)
    objects.update(account, charge, amount_captured=amount, captured=True, balance_transaction=transaction["id"])
    _enter(account, intent, "succeeded", "succeeded", amount_received=amount)
    objects.announce(account, "charge.updated", charge)
    if CARDS[intent["payment_method"]].disputes:
        disputes.open_dispute(account, intent["id"])


def decline(account: Account, intent: Json, reason: Decline) -> None:
    """Not final: the intent can be confirmed again until someone cancels it."""
    error = {"type": "card_error", **vars(reason)}
    if intent["latest_charge"] and (charge := _charge(account, intent))["status"] == "pending":
        objects.update(account, charge, status="failed", failure_code=reason.code, failure_message=reason.message)
        error["charge"] = charge["id"]
    _enter(
        account,
        intent,
        "requires_payment_method",
        "payment_failed",
        last_payment_error=error,
        payment_method=None,
    )


def cancel(account: Account, intent: Json, reason: str | None) -> None:
    _enter(account, intent, "canceled", "canceled", canceled_at=account.now(), cancellation_reason=reason)


def lapse_if_due(account: Account, intent: Json) -> None:
    if intent["status"] == "requires_capture":
        card = _charge(account, intent)["payment_method_details"]["card"]
        if account.now() >= card["capture_before"]:
            cancel(account, intent, "automatic")


def _charge(account: Account, intent: Json) -> Json:
    return objects.find(account, "charge", intent["latest_charge"])


def _enter(account: Account, intent: Json, status: str, event: str, **fields: object) -> None:
    # Each of these describes one status only. Even the reason for a decline is gone after a cancel.
    cleared = {"amount_capturable": 0, "last_payment_error": None, "next_action": None}
    objects.update(account, intent, status=status, **(cleared | fields))
    objects.announce(account, f"payment_intent.{event}", intent)
