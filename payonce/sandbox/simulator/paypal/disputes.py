"""Disputes. The money is held while one is open, and released when it ends. A lost one is then charged back.

Held money is still the merchant's, so only the chargeback is a movement.
"""

import secrets

from payonce.sandbox.simulator import books
from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.paypal import activity, events, money, objects, refunds, views
from payonce.sandbox.simulator.records import ControlError, Json

WON, LOST = "RESOLVED_SELLER_FAVOUR", "RESOLVED_BUYER_FAVOUR"
SUMMARY = ("dispute_id", "create_time", "update_time", "reason", "status", "dispute_amount", "links")


def start(account: Account, capture: Json, amount: int, *, inquiry: bool) -> Json:
    dispute = objects.add_part(
        account,
        objects.order_of(account, capture),
        "dispute",
        id=f"PP-D-{secrets.randbelow(10**12):012}",
        capture=capture["id"],
        amount=amount,
        invoice_id=capture["invoice_id"],
        stage="INQUIRY" if inquiry else "CHARGEBACK",
    )
    objects.save(account, dispute, outcome=None, money_movements=[], hold=None if inquiry else objects.new_id())
    if dispute["hold"]:
        _book(account, dispute, "T1110", -amount, id=dispute["hold"], status="P")
    events.announce(account, "CUSTOMER.DISPUTE.CREATED", dispute)
    return dispute


def close_dispute(account: Account, dispute_id: str, won: bool) -> None:
    dispute = objects.find(account, "dispute", dispute_id)
    if dispute["outcome"]:
        raise ControlError(f"{dispute_id} is resolved already")
    if dispute["hold"]:
        _book(account, dispute, "T1111", dispute["amount"], id=dispute["hold"])
    if not won:
        _charge_back(account, dispute)
    objects.save(account, dispute, outcome=WON if won else LOST)
    events.announce(account, "CUSTOMER.DISPUTE.RESOLVED", dispute)


def reverse_chargeback(account: Account, dispute_id: str) -> None:
    dispute = objects.find(account, "dispute", dispute_id)
    if dispute["outcome"] != LOST:
        raise ControlError(f"{dispute_id} has not been charged back")
    _book(account, dispute, "T1202", dispute["amount"], id=objects.new_id())
    _note(account, dispute, "CREDIT", "DISPUTE_SETTLEMENT", dispute["amount"])
    activity.record(account, "dispute_reversal", dispute, dispute["amount"])
    reversal = objects.save(account, objects.find(account, "refund", dispute["reversal"]), status="CANCELLED")
    refunds.restate_capture(account, reversal)
    objects.save(account, dispute, outcome=WON)
    events.announce(account, "CUSTOMER.DISPUTE.UPDATED", dispute)


def listing(account: Account, query: Json) -> Json:
    capture_id = query.get("disputed_transaction_id")
    found = [each for each in objects.every(account, "dispute") if capture_id in (None, each["capture"])]
    shown = [views.show(account, dispute) for dispute in reversed(found)]
    return views.present({"items": [{name: each[name] for name in SUMMARY} for each in shown] or None})


def _charge_back(account: Account, dispute: Json) -> None:
    """The loss is told three ways: by the dispute, by a refund that nobody asked for, and by a row."""
    capture, amount = objects.find(account, "capture", dispute["capture"]), dispute["amount"]
    reversal = refunds.add(account, capture, amount, status="COMPLETED", dispute=dispute["id"])
    objects.save(account, dispute, reversal=reversal["id"], stage="CHARGEBACK")
    _book(account, dispute, "T1201", -amount, id=reversal["id"])
    _note(account, dispute, "DEBIT", "DISPUTE_SETTLEMENT", amount)
    _book(account, dispute, "T0106", -books.DISPUTE_FEE, id=objects.new_id())
    _note(account, dispute, "DEBIT", "CHARGEBACK_FEE", books.DISPUTE_FEE)
    activity.record(account, "dispute", dispute, -amount)
    events.announce(account, "PAYMENT.CAPTURE.REVERSED", reversal)


def _book(account: Account, dispute: Json, code: str, amount: int, **fields: object) -> None:
    """A row names the disputed capture, and never the dispute. A hold is not converted."""
    row = activity.add_for(account, dispute, code, amount, reference=dispute["capture"], **fields)
    if row["id"] != dispute["hold"]:
        activity.convert(account, row)


def _note(account: Account, dispute: Json, side: str, reason: str, amount: int) -> None:
    movement = {
        "affected_party": "SELLER",
        "amount": money.write(amount, dispute["currency"]),
        "initiated_time": views.time(account.now()),
        "type": side,
        "reason": reason,
    }
    objects.save(account, dispute, money_movements=[*dispute["money_movements"], movement])
