"""Routes for payments."""

import structlog
from flask import Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.customers.ways_in import require_account
from app.fields import CurrencyCode, Label
from app.merchants import provider_accounts
from app.payments import erasure, intake, store, timeline
from app.payments.requests import CancelRequest, CaptureRequest, PaymentRequest, RedactRequest, RefreshRequest
from app.payments.rules.inputs import Cancel, Refresh
from app.payments.states import State
from app.payments.views import PaymentView
from app.web.api import common
from app.web.api.common import ById, Listing, ListQuery, WaitQuery, cause, keyed_post, merchant_id, respond_once
from app.web.context import services

api = common.blueprint("payments")


class PaymentsQuery(ListQuery):
    state: State | None = None
    reference: Label | None = None
    customer: Label | None = Field(default=None, description="The provider's id for the customer.")
    customer_id: Label | None = None
    provider_reference: Label | None = None
    currency: CurrencyCode | None = None
    provider: Label | None = Field(default=None, description="A provider account's id or name.")


class PaymentList(Listing[PaymentView]):
    pass


class Timeline(Listing[timeline.Item]):
    pass


@keyed_post(api, "/payments", {202: PaymentView})
def create_payment(body: PaymentRequest) -> Response:
    """Take a payment
    It is stored and will be carried out. Read it with `wait` to learn the result.
    """

    response = common.respond_with(services().accept(intake.NewPayment(common.request_key(), body, cause())))
    structlog.contextvars.bind_contextvars(payment_id=response.get_json()["id"])
    return response


@api.get("/payments", responses={200: PaymentList})
def list_payments(query: PaymentsQuery) -> Response:
    """List payments, newest first"""

    def page(conn: Connection) -> BaseModel:
        filters = query.filters
        if asked_for := filters.pop("provider"):
            [account] = provider_accounts.choose_each(conn, [(merchant_id(), asked_for)])
            filters["provider_id"] = require_account(account, asked_for).id
        found = store.list_payments(conn, query.window, **filters)
        return PaymentList(data=store.as_views(conn, found.rows), next_cursor=found.next_cursor)

    return common.read(page)


@api.get("/payments/<id>", responses={200: PaymentView})
def get_payment(path: ById, query: WaitQuery) -> Response:
    """Read a payment
    `wait` holds the reply while the payment or its last operation is pending.
    When too many requests are waiting already, the reply comes early, so check it and ask again.
    """

    def look(conn: Connection) -> tuple[PaymentView, bool]:
        payment = _read_payment(conn, path.id)
        return payment, payment.is_pending

    return common.read_when_decided(query.wait, look, lambda conn: store.progress(conn, path.id))


@keyed_post(api, "/payments/<id>/capture", {202: PaymentView})
def capture_payment(path: ById, body: CaptureRequest) -> Response:
    """Capture an authorised payment"""
    return respond_once(202, lambda conn: intake.change(conn, merchant_id(), path.id, body, cause()))


@keyed_post(api, "/payments/<id>/cancel", {202: PaymentView})
def cancel_payment(path: ById, body: CancelRequest) -> Response:
    """Cancel a payment that has not been sent, requires action or is authorised"""
    return respond_once(202, lambda conn: intake.change(conn, merchant_id(), path.id, Cancel(), cause()))


@keyed_post(api, "/payments/<id>/refresh", {202: PaymentView}, key_required=False)
def refresh_payment(path: ById, body: RefreshRequest) -> Response:
    """Ask the provider now, because the shopper is back from a page or a challenge"""
    return respond_once(
        202,
        lambda conn: intake.change(conn, merchant_id(), path.id, Refresh(body.details), cause()),
        key_required=False,
    )


@keyed_post(api, "/payments/<id>/redact", {200: PaymentView})
def redact_payment(path: ById, body: RedactRequest) -> Response:
    """Erase a finished payment's personal details"""

    def work(conn: Connection) -> BaseModel:
        erasure.redact(conn, merchant_id(), [path.id], cause())
        return _read_payment(conn, path.id)

    return respond_once(200, work)


@api.get("/payments/<id>/timeline", responses={200: Timeline})
def get_timeline(path: ById) -> Response:
    """Everything that happened to a payment, oldest first"""

    def items(conn: Connection) -> BaseModel:
        payment = store.get(conn, path.id, merchant_id=merchant_id())
        return Timeline(data=timeline.timeline(conn, payment.id), next_cursor=None)

    return common.read(items)


def _read_payment(conn: Connection, payment_id: str) -> PaymentView:
    return store.as_views(conn, [store.get(conn, payment_id, merchant_id=merchant_id())])[0]
