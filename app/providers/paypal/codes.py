"""What a row of PayPal's reports means to us. The API and the files both come through here, so their lines agree."""

import re
from datetime import datetime
from typing import NamedTuple

from app.providers.facts import Tag
from app.providers.lines import MOVEMENT_KINDS, Line, LineKind, shared_id_key
from app.providers.paypal.fields import read_tag

# An event code such as T0006 begins with its group. Any code can be a credit or a debit, so these give the kind
# of a credit and then that of a debit.
_TAKEN_BACK = (LineKind.DISPUTE_REVERSAL, LineKind.DISPUTE)
_BY_DIRECTION = {
    "T00": (LineKind.CAPTURE, LineKind.PURCHASE),
    "T0001": (LineKind.CAPTURE, LineKind.EXTERNAL),  # Payouts to other people.
    "T1107": (LineKind.PURCHASE, LineKind.REFUND),
    **dict.fromkeys(("T1106", "T1116", "T1118", "T1201", "T1202", "T1205", "T1207", "T1208"), _TAKEN_BACK),
}
_EITHER_WAY = {
    LineKind.FEE: "T01 T1108 T1109",
    LineKind.CONVERSION: "T02",
    LineKind.TOPUP: "T03 T07 T1104",
    LineKind.PAYOUT: "T04 T06 T17 T1101",
    LineKind.PURCHASE: "T05 T10 T1102",
    LineKind.ADJUSTMENT: "T08 T09 T14 T19 T1117 T1200 T1203 T1204",
    # A dispute's hold is released whoever wins. The loss, if there is one, has a row of its own.
    LineKind.RESERVE: "T15 T21 T1105 T1110 T1111",
    LineKind.LOAN: "T16 T18 T2004 T9701 T9702",
    LineKind.EXTERNAL: "T1114 T1115",
}
_KINDS = _BY_DIRECTION | {code: (kind, kind) for kind, codes in _EITHER_WAY.items() for code in codes.split()}
_NO_MONEY = ("T13", "T98")  # Authorisations, and rows that are only for display.

# While one of these is pending, our books have nothing for it. A withdrawal or a hold counts whatever its status.
COUNT_WHEN_COMPLETE = frozenset({LineKind.CAPTURE, LineKind.REFUND})

is_code = re.compile(r"T[0-9]{4}").fullmatch
_is_payment_id = re.compile(r"pay_[0-9a-z]{26}").fullmatch
_is_operation_id = re.compile(r"op_[0-9a-z]{26}").fullmatch


class Row(NamedTuple):
    id: str
    code: str  # Or a file's name for the type, if we know no code for it.
    occurred_at: datetime
    currency: str
    gross: int
    fee: int  # Positive when charged.
    earlier_id: str  # Of the transaction that this one follows from.
    custom: str
    invoice: str


def moves_money(code: str) -> bool:
    return not (is_code(code) and code.startswith(_NO_MONEY))


def line_kind(code: str, gross: int) -> LineKind:
    kinds = is_code(code) and (_KINDS.get(code) or _KINDS.get(code[:3]))
    return kinds[gross < 0] if kinds else LineKind.UNKNOWN


def line_of(number: int, row: Row) -> Line:
    kind, tag = line_kind(row.code, row.gross), _tag(row)
    # The kind stands in for the code, which most files do not have.
    key = shared_id_key(row.id, row.currency, row.gross, kind)
    reference, charge_reference = row.id, row.earlier_id
    if kind is LineKind.CAPTURE:
        # Its journal goes by the order's id, which no report has. The capture's id finds the payment.
        reference, charge_reference = "", row.id
    elif row.code == "T1107" and kind is LineKind.PURCHASE and (tag.payment_id or tag.operation_id):
        # Our own refund has come back. Without our ids, it is a seller's refund of something that we bought.
        kind, reference, charge_reference = LineKind.REFUND_FAILURE, row.earlier_id, ""
    may_be_movement = kind in MOVEMENT_KINDS or kind is LineKind.UNKNOWN
    return Line(
        number=number,
        key=key,
        kind=kind,
        provider_type=row.code,
        occurred_at=row.occurred_at,
        amount=row.gross,
        currency=row.currency,
        gross=row.gross,
        fee=row.fee,
        settled_currency=row.currency,
        reference=reference or None,
        charge_reference=charge_reference or None,
        installation=tag.installation if may_be_movement else None,
        payment_id=tag.payment_id if may_be_movement else None,
        operation_id=tag.operation_id if may_be_movement else None,
    )


def _tag(row: Row) -> Tag:
    """Both fields are free text, and only our ids are kept. A file may have the invoice id alone.

    A refund can inherit its order's custom field, so only its invoice id names its operation.
    """
    operation_id = row.invoice if _is_operation_id(row.invoice) else None
    if (tag := read_tag(row.custom)) and _is_payment_id(tag.payment_id or ""):
        return Tag(tag.installation, tag.payment_id, operation_id)
    return Tag(None, row.invoice if _is_payment_id(row.invoice) else None, operation_id)
