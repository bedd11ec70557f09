"""Holds. One can be captured again and again, up to 115% of its amount, until a capture says that it is final."""

from payonce.sandbox.simulator.account import Account
from payonce.sandbox.simulator.paypal import activity, captures, events, fields, money, objects
from payonce.sandbox.simulator.paypal.errors import Refused
from payonce.sandbox.simulator.records import Json

LIFE_SECONDS = 29 * 86_400
MOST_PERCENT = 115
OPEN = ("CREATED", "PENDING", "PARTIALLY_CAPTURED")


def start(account: Account, order: Json, status: str) -> None:
    expires_at = account.now() + LIFE_SECONDS
    hold = objects.add_part(
        account, order, "authorization", status=status, reason="PENDING_REVIEW", expires_at=expires_at, final=False
    )
    if status != "DENIED":
        activity.add_for(account, hold, "T1300", hold["amount"], status="P", memo=True)
        events.announce(account, "PAYMENT.AUTHORIZATION.CREATED", hold)


def end_review(account: Account, hold: Json, *, succeed: bool) -> None:
    objects.save(account, hold, status="CREATED" if succeed else "DENIED")
    events.announce(account, f"PAYMENT.AUTHORIZATION.{'CREATED' if succeed else 'VOIDED'}", hold)


def find(account: Account, hold_id: str) -> Json:
    """A hold that has lapsed reads as voided. Only its `expiration_time` tells the two apart."""
    hold = objects.find(account, "authorization", hold_id)
    if hold["status"] in OPEN and account.now() >= hold["expires_at"]:
        _release(account, hold)
    return hold


def capture(account: Account, body: Json, hold_id: str) -> Json:
    hold = find(account, hold_id)
    amount, currency = money.read(body, "/amount") if "amount" in body else (hold["amount"], hold["currency"])
    if currency != hold["currency"]:
        raise Refused("AUTH_CAPTURE_CURRENCY_MISMATCH")
    final = bool(fields.read(body, "/final_capture", bool))
    return take(account, hold, amount, final=final, invoice_id=fields.text(body, "/invoice_id"))


def take(account: Account, hold: Json, amount: int, *, final: bool, invoice_id: str | None = None) -> Json:
    order = objects.order_of(account, hold)
    total = amount + sum(each["amount"] for each in objects.parts(account, order, "capture"))
    if hold["final"]:
        raise Refused("AUTHORIZATION_ALREADY_CAPTURED")
    if account.now() >= hold["expires_at"]:
        raise Refused("AUTHORIZATION_EXPIRED")
    if hold["status"] in ("VOIDED", "DENIED"):
        raise Refused(f"AUTHORIZATION_{hold['status']}")
    if hold["status"] == "PENDING":
        raise Refused("TRANSACTION_REFUSED")
    if total * 100 > hold["amount"] * MOST_PERCENT:
        raise Refused("MAX_CAPTURE_AMOUNT_EXCEEDED")
    objects.check_invoice(account, "capture", invoice_id)

    status = "CAPTURED" if final or total >= hold["amount"] else "PARTIALLY_CAPTURED"
    objects.save(account, hold, status=status, final=final)
    return captures.start(
        account, order, "COMPLETED", amount=amount, final=final, invoice_id=invoice_id, authorization=hold["id"]
    )


def void(account: Account, body: Json, hold_id: str) -> Json:
    hold = find(account, hold_id)
    if hold["status"] not in OPEN:
        raise Refused("CANNOT_BE_VOIDED" if hold["status"] == "DENIED" else f"PREVIOUSLY_{hold['status']}")
    _release(account, hold)
    return hold


def _release(account: Account, hold: Json) -> None:
    objects.save(account, hold, status="VOIDED")
    events.announce(account, "PAYMENT.AUTHORIZATION.VOIDED", hold)
