"""A payment's page."""

from flask import Blueprint

from app import cases, ledger
from app.db import paging
from app.ledger.journals import reversals_of
from app.merchants import operator_log, provider_accounts
from app.payments import loading, store
from app.payments.rules import waiting
from app.payments.timeline import timeline
from app.web.console import late_money, naming, pages, payment_actions

blueprint = Blueprint("payments", __name__)

_OF_ONE_PAYMENT = paging.Window(limit=200)


@blueprint.get("/payments/<payment_id>")
def show(payment_id: str) -> str:
    with pages.reading() as conn:
        record = loading.read_one(conn, payment_id)
        payment, journals = record.payment, ledger.of_payment(conn, payment_id)
        return naming.render(
            conn,
            "payment.html",
            payment=payment,
            record=record,
            shown=store.as_views(conn, [payment])[0],
            provider=provider_accounts.get(conn, payment.provider_id),
            timeline=timeline(conn, payment.id),
            journals=journals,
            reversals=reversals_of(conn, [each.id for each in journals]),
            cases=cases.list_cases(conn, _OF_ONE_PAYMENT, payment_id=payment.id, status="open").rows,
            done=operator_log.list_actions(conn, _OF_ONE_PAYMENT, subject=payment.id).rows,
            actions=[action for action in payment_actions.ACTIONS if not payment_actions.obstacle(record, action)],
            taken=late_money.taken(record),
            waiting=waiting.left_of(payment, record.operations, record.journals).items(),
            kept=late_money.kept(record),
        )
