"""A payment's page."""

from collections import Counter

from flask import Blueprint

from app import cases, ledger
from app.db import paging
from app.merchants import operator_log, provider_accounts
from app.payments import loading, store
from app.payments.rules.model import Record
from app.payments.states import ENDED
from app.payments.timeline import timeline
from app.web.console import naming, pages, payment_actions

blueprint = Blueprint("payments", __name__)

_OF_ONE_PAYMENT = paging.Window(limit=200)


@blueprint.get("/payments/<payment_id>")
def show(payment_id: str) -> str:
    with pages.reading() as conn:
        record = loading.read_one(conn, payment_id)
        payment = record.payment
        return naming.render(
            conn,
            "payment.html",
            payment=payment,
            record=record,
            shown=store.as_views(conn, [payment])[0],
            provider=provider_accounts.get(conn, payment.provider_id),
            timeline=timeline(conn, payment.id),
            journals=ledger.of_payment(conn, payment.id),
            cases=cases.list_cases(conn, _OF_ONE_PAYMENT, payment_id=payment.id, status="open").rows,
            done=operator_log.list_actions(conn, _OF_ONE_PAYMENT, subject=payment.id).rows,
            actions=[action for action in payment_actions.ACTIONS if not payment_actions.obstacle(record, action)],
            taken=_cleared(record, "capture") if payment.state in ENDED else {},
            kept=_cleared(record, ""),
        )


def _cleared(record: Record, kind: str) -> Counter[str]:
    """What its journals of this kind, with their failures and corrections, have brought in, by currency."""
    sums = Counter[str]()
    for journal in record.journals:
        for entry in journal.entries:
            if journal.kind.startswith(kind) and entry.account == record.clearing_account:
                sums[entry.currency] += entry.amount
    return +sums
