"""A payment's page."""

from flask import Blueprint

from app import cases, ledger
from app.db import paging
from app.merchants import provider_accounts
from app.payments import store
from app.payments.timeline import timeline
from app.web.console import pages

blueprint = Blueprint("payments", __name__)

_OF_ONE_PAYMENT = paging.Window(limit=200)


@blueprint.get("/payments/<payment_id>")
def show(payment_id: str) -> str:
    with pages.reading() as conn:
        payment = store.get(conn, payment_id)
        return pages.render(
            conn,
            "payment.html",
            payment=payment,
            shown=store.as_views(conn, [payment])[0],
            provider=provider_accounts.get(conn, payment.provider_id),
            timeline=timeline(conn, payment.id),
            journals=ledger.of_payment(conn, payment.id),
            refunds=store.list_refunds(conn, _OF_ONE_PAYMENT, payment_id=payment.id),
            disputes=store.list_disputes(conn, _OF_ONE_PAYMENT, payment_id=payment.id).rows,
            cases=cases.list_cases(conn, _OF_ONE_PAYMENT, payment_id=payment.id, status="open").rows,
        )
