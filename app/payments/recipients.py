"""Who received a payment's money, and so who gives it back."""

from collections import Counter

from sqlalchemy import Connection

from app.payments import postings, refund_rows, splits
from app.payments.operations import Operation
from app.payments.refund_rows import Refund
from app.payments.splits import Division, Shares
from app.payments.store import Payment


def of_capture(payment: Payment, amount: int, capture: Operation | None) -> Shares:
    """`capture` is our request for it, which may bring a division of its own."""
    asked = capture.details if capture and capture.amount == amount else None
    return splits.of_capture(payment.amount, amount, division_of(payment), Division.model_validate(asked or {}))


def division_of(payment: Payment) -> Division:
    return Division.model_validate({"splits": payment.splits, "platform_fee": payment.platform_fee})


def to_reserve(conn: Connection, payment: Payment, amount: int, funded_by: str | None) -> Shares:
    if funded_by:
        return {funded_by: amount}
    promised = refund_rows.pro_rata_shares(conn, payment.id, ["pending", "succeeded"])
    return splits.of_refund(amount, postings.captured_shares(conn, payment), promised)


def to_charge(conn: Connection, payment: Payment, refund: Refund) -> Shares:
    """Who pays for a refund that has been made. Nobody gives back more than they received."""
    unrefunded = payment.amount_captured - payment.amount_refunded if refund.currency == payment.currency else 0
    if (covered := min(refund.amount, unrefunded)) <= 0:
        return {}
    if refund.funded_by:
        return {refund.funded_by: covered}
    captured = postings.captured_shares(conn, payment)
    given_back = refund_rows.pro_rata_shares(conn, payment.id, ["succeeded"])
    # What was reserved stands, unless a refund made at the provider has got in first.
    if sum(refund.shares.values()) == covered and given_back + Counter(refund.shares) <= Counter(captured):
        return refund.shares
    return splits.of_refund(covered, captured, given_back)
