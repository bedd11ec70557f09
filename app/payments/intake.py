"""Accepting requests. Nothing here calls a provider."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from sqlalchemy import Connection, text

from app import idempotency, money
from app.crypto import Vault
from app.customers import ways_in
from app.customers.ways_in import Resolved
from app.db.batches import Served
from app.errors import DuplicateReference, Invalid, Refusal
from app.idempotency import Key, Reply
from app.ids import new_id
from app.merchants.provider_accounts import ProviderAccount
from app.payments import guard, views, writing
from app.payments.requests import CaptureRequest, PaymentRequest, RefundRequest
from app.payments.rules import splits
from app.payments.rules.draft import Decision, last_operation
from app.payments.rules.inputs import Begin, Cancel, Refresh
from app.payments.rules.model import Cause, Payment, Record, Route
from app.payments.views import PaymentView, RefundView
from app.providers.contract import Terms

_LIVE_WITH = {
    column: text(f"""
        SELECT id FROM payments
        WHERE merchant_id = :merchant_id AND {column} = :value AND state NOT IN ('failed', 'cancelled', 'expired')
        LIMIT 1
    """)
    for column in ("reference", "unique_reference")
}
_AS_GIVEN = {
    *("amount", "currency", "save_payment_method", "capture", "off_session", "reference", "description"),
    *("statement_descriptor", "provider_metadata", "platform_fee", "disputes_borne_by"),
}


@dataclass(frozen=True)
class NewPayment:
    key: Key
    request: PaymentRequest
    cause: Cause


def accept_each(vault: Vault, conn: Connection, asks: list[NewPayment], together: bool) -> list[Served[Reply]]:
    """The key, the payment, its first operation and the reply commit together."""
    return idempotency.once_each(conn, [(ask.key, ask) for ask in asks], lambda new: _create_each(conn, vault, new))


def change(
    conn: Connection, merchant_id: str, payment_id: str, request: CaptureRequest | Cancel | Refresh, cause: Cause
) -> PaymentView:
    return _view(guard.apply(conn, payment_id, request, cause, merchant_id=merchant_id))


def refund(conn: Connection, merchant_id: str, payment_id: str, request: RefundRequest, cause: Cause) -> RefundView:
    decision = guard.apply(conn, payment_id, request, cause, merchant_id=merchant_id)
    return RefundView.model_validate(decision.after.refunds[-1])


def _create_each(conn: Connection, vault: Vault, asks: list[NewPayment]) -> list[Served[Reply]]:
    resolved = ways_in.resolve_each(conn, vault, [(ask.key.merchant_id, ask.request) for ask in asks])
    replies: dict[int, Served[Reply]] = {}
    accepted: dict[int, tuple[Payment, ProviderAccount]] = {}
    for index, (ask, way_in) in enumerate(zip(asks, resolved, strict=True)):
        try:
            if isinstance(way_in, Exception):
                raise way_in
            accepted[index] = _checked(conn, vault, ask.request, way_in), way_in.account
        except Refusal as refusal:
            replies[index] = refusal

    times = writing.insert(conn, [(payment, asks[index].cause) for index, (payment, _) in accepted.items()])
    records: dict[int, Record] = {}
    for (index, (payment, account)), now in zip(accepted.items(), times, strict=True):
        if now is None:
            replies[index] = _duplicate(_in_the_way(conn, payment, "unique_reference"))
        else:
            stored, clearing = replace(payment, created_at=now), account.clearing_account
            records[index] = Record(payment=stored, adapter=account.adapter_type, clearing_account=clearing, now=now)

    begun = [(record.payment.id, Begin(), asks[index].cause) for index, record in records.items()]
    decisions = guard.decide_and_write(
        conn, {each.payment.id: each for each in records.values()}, begun, together=False
    )
    for index, decision in zip(records, decisions, strict=True):
        if isinstance(decision, Exception):
            raise decision
        replies[index] = Reply.of(202, _view(decision))
    return [replies[index] for index in range(len(asks))]


def _checked(conn: Connection, vault: Vault, request: PaymentRequest, way_in: Resolved) -> Payment:
    """The payment, unless it must be refused. The database gives it its time."""
    money.require_in_use(request.currency)
    payment = _payment(request, way_in)
    if request.fallbacks:
        payment = _with_fallbacks(conn, vault, payment, request, way_in)
    splits.divide(request.amount, request.platform_fee, request.splits)
    splits.check_waiting(request)
    if payment.reference_is_unique and (other := _in_the_way(conn, payment, "reference")):
        raise _duplicate(other)
    return payment


def _payment(request: PaymentRequest, way_in: Resolved) -> Payment:
    by_reference = request.unique_reference is True
    payment = Payment(
        **way_in.columns,
        **request.model_dump(include=_AS_GIVEN),
        splits=[each.model_dump(mode="json") for each in request.splits or ()] or None,
        id=new_id("pay"),
        unique_reference=request.reference if by_reference else str(request.unique_reference or "") or None,
        reference_is_unique=by_reference,
        created_at=datetime.now(UTC),
    )
    way_in.account.adapter_type.check_payment(Terms(**payment.terms(), **way_in.details))
    return payment


def _with_fallbacks(
    conn: Connection, vault: Vault, payment: Payment, request: PaymentRequest, first: Resolved
) -> Payment:
    """Each is checked as a payment of its own, since there is nobody to tell once it is needed."""
    asks = [(payment.merchant_id, request.as_asked_of(each, payment.customer_id)) for each in request.fallbacks or ()]
    routes, personal = [_route(payment, first.account)], payment.personal or {}
    for number, way_in in enumerate(ways_in.resolve_each(conn, vault, asks)):
        try:
            if isinstance(way_in, Exception):
                raise way_in
            there = _payment(request, way_in)
            if there.customer_id != payment.customer_id:
                raise Invalid("invalid_request", "A saved method needs its customer as the payment's customer_id.")
            if there.provider_id in [each["provider_id"] for each in routes]:
                raise Invalid("invalid_request", f"The payment names the provider {way_in.account.name} already.")
        except Invalid as refusal:
            raise Invalid(refusal.code, f"fallbacks.{number}: {refusal}") from None
        routes.append(_route(there, way_in.account))
        personal = personal | (there.personal or {})
    return replace(payment, routes=routes, personal=personal or None)


def _route(payment: Payment, account: ProviderAccount) -> Route:
    return Route(
        provider_id=account.id,
        name=account.name,
        kind=account.kind,
        clearing_account=account.clearing_account,
        payment_method=payment.payment_method,
        payment_method_id=payment.payment_method_id,
        customer=payment.customer,
        method=payment.method,
    )


def _in_the_way(conn: Connection, payment: Payment, column: str) -> str | None:
    found = conn.scalar(_LIVE_WITH[column], {"merchant_id": payment.merchant_id, "value": payment.unique_reference})
    return str(found) if found else None


def _duplicate(payment_id: str | None) -> DuplicateReference:
    """With no id if that payment has ended in this very moment."""
    return DuplicateReference(
        f"{payment_id or 'A payment'} is live or paid, and has this unique_reference.", payment_id=payment_id
    )


def _view(decision: Decision) -> PaymentView:
    last = last_operation(decision.after.operations)
    return views.payment(decision.payment, last.kind, last.status, last.failure)
