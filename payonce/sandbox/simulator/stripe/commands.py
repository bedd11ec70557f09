"""The control commands that play the shopper, the bank and the merchant's staff."""

from payonce.sandbox.simulator import books, cards
from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.provider import Command
from payonce.sandbox.simulator.records import Hold, Json
from payonce.sandbox.simulator.stripe import (
    balance,
    challenge,
    confirmation_tokens,
    deadlines,
    disputes,
    intents,
    lifecycle,
    methods,
    objects,
    past,
    refunds,
    reports,
    sessions,
    transfers,
    versions,
)
from payonce.sandbox.simulator.stripe.errors import unexpected_state

DEBIT_RETURNED = cards.Decline("insufficient_funds", None, "The bank account has insufficient funds.")


def read_intent(account: Account, intent_id: str) -> Json:
    return objects.find(account, "payment_intent", intent_id)


def finish_processing(account: Account, intent_id: str, succeed: bool = True) -> None:
    intent = read_intent(account, intent_id)
    is_sepa = intent["payment_method"] and methods.behaviour(account, intent["payment_method"]).type == "sepa_debit"
    if is_sepa and intent["status"] == "succeeded" and not succeed:
        disputes.open_dispute(account, intent_id)
    elif intent["status"] != "processing":
        raise unexpected_state(intent, "finished")
    elif succeed:
        lifecycle.approve(account, intent)
    else:
        lifecycle.decline(account, intent, DEBIT_RETURNED if is_sepa else cards.DECLINED)


def lapse_hold(account: Account, intent_id: str) -> None:
    intent = read_intent(account, intent_id)
    if intent["status"] != "requires_capture":
        raise unexpected_state(intent, "released")
    lifecycle.cancel(account, intent, "automatic")


def dashboard_capture(account: Account, intent_id: str, amount: int | None = None) -> None:
    if amount is not None:
        books.check_amount(amount)
    intents.capture_hold(account, deadlines.apply(account, read_intent(account, intent_id)), amount)


def dashboard_cancel(account: Account, intent_id: str) -> None:
    intents.cancel_intent(account, read_intent(account, intent_id), reason=None)


def pay_again(account: Account, intent_id: str) -> str:
    copied = read_intent(account, intent_id) | {"payment_method": "pm_card_visa", "setup_future_usage": None}
    intent = lifecycle.start(account, copied)
    lifecycle.start_charge(account, intent)
    lifecycle.approve(account, intent)
    return str(intent["id"])


def holds(account: Account) -> list[Json]:
    manual = [each for each in objects.every(account, "payment_intent") if each["capture_method"] == "manual"]
    intents_by_id = {each["id"]: each for each in manual}
    return [
        vars(Hold(intent["id"], intent["metadata"], intent["status"] == "requires_capture"))
        for charge in objects.every(account, "charge")
        if charge["paid"] and (intent := intents_by_id.get(charge["payment_intent"]))
    ]


def catch_up(account: Account) -> None:
    for item in objects.every(account, "checkout.session") + objects.every(account, "payment_intent"):
        deadlines.apply(account, item)
    for refund in objects.every(account, "refund"):
        refunds.schedule_failure(account, refund)


COMMANDS: dict[str, Command] = {
    "intent": objects.find_intent,
    "add_history": past.add_history,
    "pages": sessions.pages,
    "pay_on_page": sessions.pay_on_page,
    "challenges_outlive_pages": deadlines.challenges_outlive_pages,
    "confirmation_token": confirmation_tokens.create,
    "saved_methods": methods.saved_methods,
    "update_card": methods.update_card,
    "dashboard_remove_method": methods.dashboard_remove_method,
    "authenticate": challenge.authenticate,
    "finish_processing": finish_processing,
    "holds": holds,
    "lapse_hold": lapse_hold,
    "pay_again": pay_again,
    "pin_version": versions.pin_version,
    "dashboard_capture": dashboard_capture,
    "dashboard_cancel": dashboard_cancel,
    "dashboard_refund": refunds.dashboard_refund,
    "finish_refund": refunds.finish_refund,
    "fail_refund": refunds.fail_refund,
    "open_dispute": disputes.open_dispute,
    "close_dispute": disputes.close_dispute,
    "move_disputed_funds": disputes.move_disputed_funds,
    "connected_account": transfers.connected_account,
    "dashboard_transfer": transfers.dashboard_transfer,
    "reverse_transfer": transfers.reverse_transfer,
    "reversals_name_transfers": transfers.reversals_name_transfers,
    "payout": balance.payout,
    "account_fee": balance.account_fee,
    "balance_line": balance.balance_line,
    "report": reports.report,
}
