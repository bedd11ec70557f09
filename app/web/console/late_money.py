"""Money that a provider took after a payment had been recorded as ended. The payment's state does not show it."""

from collections import Counter
from collections.abc import Iterable

from sqlalchemy import Connection

from app.payments import loading
from app.payments.rules.model import Payment, Record
from app.payments.states import ENDED


def taken(record: Record) -> Counter[str]:
    return _cleared(record, "capture") if record.payment.state in ENDED else Counter()


def kept(record: Record) -> Counter[str]:
    return _cleared(record, "")


def among(conn: Connection, payments: Iterable[Payment]) -> set[str]:
    ended: dict[str, list[str]] = {each.id: [] for each in payments if each.state in ENDED}
    return {payment_id for payment_id, record in loading.read(conn, ended).items() if taken(record)}


def _cleared(record: Record, kind: str) -> Counter[str]:
    """What its journals of this kind, with their failures and corrections, have brought in, by currency."""
    sums = Counter[str]()
    for journal in record.journals:
        for entry in journal.entries:
            if journal.kind.startswith(kind) and entry.account == record.clearing_account:
                sums[entry.currency] += entry.amount
    return +sums
