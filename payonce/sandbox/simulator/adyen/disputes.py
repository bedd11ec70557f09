"""Chargebacks. Every event of one dispute has the same reference, and a reversal is not final."""

from payonce.sandbox.simulator import books
from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.adyen import notifications, objects, settlement
from payonce.sandbox.simulator.adyen.objects import DISPUTE, PAYMENT
from payonce.sandbox.simulator.records import ControlError, Json

REASON = "Other Fraud-Card Absent Environment"
ROW_TYPES = {
    "CHARGEBACK": "Chargeback",
    "CHARGEBACK_REVERSED": "ChargebackReversed",
    "SECOND_CHARGEBACK": "SecondChargeback",
}


def open_dispute(account: Account, intent_id: str, amount: int | None = None, inquiry: bool = False) -> str:
    payment = objects.find(account, PAYMENT, intent_id, "captured")
    amount = payment["amount_captured"] if amount is None else amount
    books.check_amount(amount)
    dispute = objects.new(account, DISPUTE, payment=payment["id"], amount=amount, currency=payment["currency"])
    if inquiry:
        _enter(account, dispute, "inquiry", "REQUEST_FOR_INFORMATION")
    else:
        _enter(account, dispute, "open", "NOTIFICATION_OF_CHARGEBACK")
        _enter(account, dispute, "open", "CHARGEBACK")
    return str(dispute["id"])


def close_dispute(account: Account, dispute_id: str, won: bool) -> None:
    dispute = objects.find(account, DISPUTE, dispute_id)
    match dispute["status"], bool(won):
        case "inquiry", _:
            objects.update(account, dispute, status="closed")
        case "open", False:
            _enter(account, dispute, "lost", "DISPUTE_DEFENSE_PERIOD_ENDED")
        case "open" | "lost", True:
            _enter(account, dispute, "won", "CHARGEBACK_REVERSED")
        case status, _:
            raise ControlError(f"{dispute_id} is already {status}")


def second_chargeback(account: Account, dispute_id: str) -> None:
    _enter(account, objects.find(account, DISPUTE, dispute_id, "won"), "lost for good", "SECOND_CHARGEBACK")


def _enter(account: Account, dispute: Json, status: str, code: str) -> None:
    payment = objects.payment_of(account, dispute)
    objects.update(account, dispute, status=status)
    if row_type := ROW_TYPES.get(code):
        settlement.move(account, row_type, payment, dispute, f"{dispute['id']}:{code}")
        withdrawn = -dispute["amount"] if status == "won" else dispute["amount"]
        objects.update(account, payment, amount_disputed=payment["amount_disputed"] + withdrawn)
    notifications.announce(account, code, payment, dispute, reason=REASON)
