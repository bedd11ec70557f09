"""The control commands that play the buyer, the bank and the merchant's staff."""

from payonce.sandbox.simulator import books
from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.paypal import (
    activity,
    approval,
    authorizations,
    captures,
    disputes,
    download,
    oauth,
    objects,
    orders,
    refunds,
    settings,
    vault,
)
from payonce.sandbox.simulator.provider import Command
from payonce.sandbox.simulator.records import ControlError, Hold, Json

PAID = ("COMPLETED", "PARTIALLY_REFUNDED", "REFUNDED")


def finish_processing(account: Account, intent_id: str, succeed: bool = True) -> None:
    if objects.find(account, "order", intent_id)["intent"] == "AUTHORIZE":
        authorizations.end_review(account, _part(account, intent_id, "authorization", "PENDING"), succeed=succeed)
    else:
        (captures.complete if succeed else captures.deny)(account, _part(account, intent_id, "capture", "PENDING"))


def lapse_hold(account: Account, intent_id: str) -> None:
    hold = objects.save(account, _hold(account, intent_id), expires_at=account.now())
    authorizations.find(account, hold["id"])


def dashboard_capture(account: Account, intent_id: str, amount: int | None = None) -> None:
    hold = _hold(account, intent_id)
    authorizations.take(account, hold, _amount(amount, hold["amount"]), final=True)


def dashboard_cancel(account: Account, intent_id: str) -> None:
    authorizations.void(account, {}, _hold(account, intent_id)["id"])


def dashboard_refund(account: Account, intent_id: str, amount: int) -> str:
    books.check_amount(amount)
    return str(refunds.start(account, _part(account, intent_id, "capture", *PAID), amount)["id"])


def dashboard_remove_method(account: Account, token: str) -> None:
    vault.delete(account, vault.find_token(account, token)["id"])


def pay_again(account: Account, intent_id: str) -> str:
    """As on an account that does not check invoice ids."""
    first = objects.find(account, "order", intent_id)
    copied = {name: first[name] for name in ("intent", "amount", "currency", *orders.LONGEST)}
    expires_at = account.now() + orders.LIFE_SECONDS
    order = objects.new(account, "order", **copied, funding="pm_card_visa", parts=[], expires_at=expires_at)
    return str(orders.pay(account, order)["id"])


def open_dispute(account: Account, intent_id: str, amount: int | None = None, inquiry: bool = False) -> str:
    capture = _part(account, intent_id, "capture", *PAID)
    return str(disputes.start(account, capture, _amount(amount, capture["amount"]), inquiry=inquiry)["id"])


def holds(account: Account) -> list[Json]:
    return [
        vars(Hold(each["order"], {"payonce_payment": each["custom_id"] or ""}, each["status"] in authorizations.OPEN))
        for each in objects.every(account, "authorization")
        if each["status"] != "DENIED"
    ]


def catch_up(account: Account) -> None:
    for order in objects.every(account, "order"):
        orders.apply_deadlines(account, order)
    for refund in objects.every(account, "refund"):
        refunds.schedule_failure(account, refund)


def _part(account: Account, order_id: str, kind: objects.Kind, *statuses: str) -> Json:
    order = orders.apply_deadlines(account, objects.find(account, "order", order_id))
    for part in objects.parts(account, order, kind):
        if part["status"] in statuses:
            return part
    raise ControlError(f"{order_id} has no {kind} that is {' or '.join(statuses)}")


def _hold(account: Account, order_id: str) -> Json:
    return _part(account, order_id, "authorization", *authorizations.OPEN)


def _amount(given: int | None, whole: int) -> int:
    amount = whole if given is None else given
    books.check_amount(amount)
    return amount


COMMANDS: dict[str, Command] = {
    "intent": approval.describe,
    "pages": approval.pages,
    "pay_on_page": approval.pay_on_page,
    "authenticate": approval.authenticate,
    "configure": settings.configure,
    "revoke_tokens": oauth.revoke_tokens,
    "saved_methods": vault.saved_methods,
    "dashboard_remove_method": dashboard_remove_method,
    "finish_processing": finish_processing,
    "holds": holds,
    "lapse_hold": lapse_hold,
    "pay_again": pay_again,
    "dashboard_capture": dashboard_capture,
    "dashboard_cancel": dashboard_cancel,
    "dashboard_refund": dashboard_refund,
    "finish_refund": refunds.finish_refund,
    "fail_refund": refunds.fail_refund,
    "open_dispute": open_dispute,
    "close_dispute": disputes.close_dispute,
    "reverse_chargeback": disputes.reverse_chargeback,
    "payout": activity.payout,
    "account_fee": activity.account_fee,
    "balance_line": activity.balance_line,
    "report": download.report,
}
