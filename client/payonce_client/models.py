"""What the API replies with. Written by client/generate.py: do not edit."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

from payonce_client.replies import Model


class Account(Model):
    code: str
    currency: str
    normal_side: Literal["debit", "credit"] | str
    balance: int
    """Positive on the normal side. """


class Address(Model):
    line1: str | None = None
    line2: str | None = None
    city: str | None = None
    postal_code: str | None = None
    state: str | None = None
    country: str | None = None


class AdvisedFailure(Model):
    code: str
    decline_code: str | None = None
    message: str
    advice: Literal["retry_later", "authenticate", "update_method", "do_not_retry", "unexplained"] | str


class AttemptItem(Model):
    at: datetime
    type: Literal["attempt"]
    operation_id: str
    operation: str
    number: int
    call: Literal["send", "look_up"] | str
    outcome: str
    detail: str | None = None


class BrowserInfo(Model):
    accept_header: str
    color_depth: int
    java_enabled: bool
    language: str
    screen_height: int
    screen_width: int
    time_zone_offset: int
    """In minutes, as JavaScript gives it. """
    user_agent: str


class Case(Model):
    id: str
    kind: str
    status: Literal["open", "closed"] | str
    version: int
    payment_id: str | None = None
    subject: str
    summary: str
    evidence: dict[str, Any]
    action: str | None = None
    reason: str | None = None
    actor: str | None = None
    created_at: datetime
    closed_at: datetime | None = None


class CaseItem(Model):
    at: datetime
    type: Literal["case"]
    id: str
    kind: str
    status: Literal["open", "closed"] | str
    actor: str
    reason: str


class ClearingRow(Model):
    account: str
    currency: str
    opening: int
    captures: int
    refunds: int
    disputes: int
    fees: int
    payouts: int
    other: int
    closing: int
    other_by_kind: dict[str, int]
    """`other`, by the kind of journal. """


class Customer(Model):
    id: str
    status: Literal["active", "erased"] | str
    version: int
    reference: str | None = None
    email: str | None = None
    name: str | None = None
    metadata: dict[str, str]
    default_payment_method_id: str | None = None
    provider_customers: dict[str, str]
    """Its id at each provider account where it has been used. """
    created_at: datetime


class DeliveryAttempt(Model):
    at: datetime
    status_code: int | None = None
    error: str | None = None


class Destination(Model):
    id: str
    status: Literal["active", "removed"] | str
    version: int
    account: str
    currency: str
    type: Literal["stripe_connect", "sepa"] | str
    provider: str | None = None
    connected_account: str | None = None
    bank: str | None = None
    iban: str | None = None
    """This and `name` are null in events. """
    name: str | None = None
    created_at: datetime


class Disbursement(Model):
    id: str
    status: Literal["pending", "in_transit", "paid", "failed", "returned", "cancelled"] | str
    """One that is `paid` can still be `returned`. """
    version: int
    destination: str
    account: str
    amount: int
    amount_returned: int
    currency: str
    reference: str | None = None
    provider_reference: str | None = None
    file_id: str | None = None
    failure: Failure | None = None
    vouched_for: bool
    """Its status rests on a person's word, which later evidence may correct. """
    created_at: datetime


class Dispute(Model):
    id: str
    payment_id: str
    status: Literal["inquiry", "open", "won", "lost", "closed"] | str
    version: int
    amount: int
    currency: str
    reason: str | None = None
    provider_reference: str
    respond_by: datetime | None = None
    """The deadline for answering it in the provider's dashboard. """
    created_at: datetime


class Entry(Model):
    account: str
    direction: Literal["debit", "credit"] | str
    amount: int
    currency: str


class Event(Model):
    id: str
    type: str
    timestamp: datetime
    data: dict[str, Any]
    """The object as it was then, with its `version`. """


class Failure(Model):
    code: str
    decline_code: str | None = None
    message: str
    advice: Literal["retry_later", "authenticate", "update_method", "do_not_retry", "unexplained"] | str | None = None


class Fallback(Model):
    provider: str
    payment_method: str
    """Empty for a hosted payment. """
    payment_method_id: str | None = None
    customer: str | None = None


class FallbackItem(Model):
    at: datetime
    type: Literal["fallback"]
    from_: str
    to: str
    reason: str


class Journal(Model):
    id: str
    kind: str
    reason: str
    actor: str
    reference: str | None = None
    payment_id: str | None = None
    reverses: str | None = None
    effective_at: datetime
    occurred_at: datetime | None = None
    """Its real time, if that month was closed by then. """
    posted_at: datetime
    entries: list[Entry]


class JournalItem(Model):
    at: datetime
    type: Literal["journal"]
    id: str
    kind: str
    reason: str
    actor: str
    reference: str | None = None
    entries: list[Entry]


class Method(Model):
    type: str
    brand: str | None = None
    last4: str | None = None
    exp_month: int | None = None
    exp_year: int | None = None


class Month(Model):
    merchant_id: str
    month: str
    status: Literal["open", "closed"] | str
    closed_at: datetime | None = None
    closed_by: str | None = None
    closed_with: str | None = None
    """The later month whose closing closed this one too. """
    left_open: list[OpenItem]
    """What was still open when it was closed. """


class MonthReport(Model):
    merchant_id: str
    month: str
    status: Literal["open", "closed"] | str
    ok: bool
    """Whether each row adds up. Its balances and its columns are read separately. """
    accounts: list[ClearingRow]
    on_its_way: list[OnItsWay]


class NextAction(Model):
    type: Literal["redirect", "sdk"] | str
    url: str | None = None
    client_secret: str | None = None
    data: dict[str, Any] | None = None


class OnItsWay(Model):
    currency: str
    payouts: int
    """Paid out by a provider, and on no bank statement by the month's end. """
    disbursements: int
    """Taken from wallets, and neither paid nor given back by the month's end. """


class OpenItem(Model):
    kind: (
        Literal[
            "cases", "payments", "refunds", "disbursements", "suspense", "provider_report", "bank_statement", "payouts"
        ]
        | str
    )
    summary: str
    ids: list[str]
    """What it is about: the ten oldest at most. """


class Operation(Model):
    kind: Literal["charge", "refresh", "capture", "cancel", "refund"] | str
    status: Literal["pending", "requires_action", "succeeded", "failed"] | str
    failure: AdvisedFailure | None = None


class Payment(Model):
    id: str
    state: (
        Literal[
            "created",
            "submitted",
            "unknown",
            "processing",
            "requires_action",
            "authorised",
            "captured",
            "partially_refunded",
            "refunded",
            "failed",
            "cancelled",
            "expired",
        ]
        | str
    )
    status: (
        Literal[
            "pending",
            "requires_action",
            "authorised",
            "captured",
            "partially_refunded",
            "refunded",
            "failed",
            "cancelled",
            "expired",
        ]
        | str
    )
    """What a customer may be shown. """
    version: int
    """Grows with every change, so an older copy can be told from a newer one. """
    amount: int
    currency: str
    amount_captured: int
    amount_refunded: int
    amount_refundable: int
    amount_disputed: int
    provider: str
    """The account that it is at now, which may be one of its fallbacks. """
    provider_reference: str | None = None
    method: Method | None = None
    provider_fee: ProviderFee | None = None
    """Null until a settlement report has it, and in events. """
    failure: AdvisedFailure | None = None
    next_action: NextAction | None = None
    last_operation: Operation
    capture_before: datetime | None = None
    created_at: datetime
    payment_method: str
    """The provider's token. Empty until the provider names one. """
    payment_method_id: str | None = None
    confirmation_token: str | None = None
    checkout: Literal["hosted"] | None = None
    customer_id: str | None = None
    customer: str | None = None
    save_payment_method: bool
    saved_payment_method: str | None = None
    """The token to charge next time, if it was saved. """
    capture: Literal["automatic", "manual"] | str
    off_session: bool
    return_url: str | None = None
    cancel_url: str | None = None
    expires_at: datetime | None = None
    reference: str | None = None
    unique_reference: str | bool | None = None
    description: str | None = None
    metadata: dict[str, str]
    fallbacks: list[Fallback] | None = None
    splits: list[Split] | None = None
    platform_fee: PlatformFee | None = None
    disputes_borne_by: Literal["platform", "recipients"] | str
    statement_descriptor: str | None = None
    provider_metadata: dict[str, str] | None = None
    receipt_email: str | None = None
    """This and the next three are null in events, and once redacted. """
    shipping: Shipping | None = None
    billing_address: Address | None = None
    shopper: Shopper | None = None
    redacted: bool


class PaymentMethod(Model):
    id: str
    status: Literal["active", "removed"] | str
    version: int
    customer_id: str
    provider: str
    token: str
    provider_customer: str | None = None
    type: str | None = None
    """This and the next four are null until the provider has said. """
    brand: str | None = None
    last4: str | None = None
    exp_month: int | None = None
    exp_year: int | None = None
    created_at: datetime


class PlatformFee(Model):
    basis_points: int
    """300 is 3%. """
    fixed: int


class ProviderFee(Model):
    amount: int
    currency: str


class Refund(Model):
    id: str
    payment_id: str
    status: Literal["pending", "succeeded", "failed"] | str
    """A succeeded refund can still fail. """
    version: int
    origin: Literal["api", "provider"] | str
    """`provider` if it was not made through Payonce. """
    amount: int
    currency: str
    reason: str | None = None
    funded_by: str | None = None
    metadata: dict[str, str]
    provider_metadata: dict[str, str] | None = None
    shares: dict[str, int]
    """What each account gives back. """
    provider_reference: str | None = None
    failure: Failure | None = None
    reserved: bool
    """It failed, and the provider may still make it. Do not refund it again. """
    created_at: datetime


class RequestItem(Model):
    at: datetime
    type: Literal["operation"]
    id: str
    kind: str
    amount: int
    refund_id: str | None = None
    actor: str
    request_id: str | None = None


class Setup(Model):
    id: str
    status: Literal["pending", "requires_action", "succeeded", "failed", "expired"] | str
    version: int
    customer_id: str
    payment_method_id: str | None = None
    method: Method | None = None
    next_action: NextAction | None = None
    failure: AdvisedFailure | None = None
    provider: str
    provider_reference: str | None = None
    currency: str
    checkout: Literal["hosted"] | None = None
    return_url: str | None = None
    cancel_url: str | None = None
    expires_at: datetime | None = None
    metadata: dict[str, str]
    created_at: datetime


class Shipping(Model):
    name: str
    address: Address
    phone: str | None = None
    carrier: str | None = None
    tracking_number: str | None = None


class Shopper(Model):
    ip: str | None = None
    email: str | None = None
    origin: str | None = None
    """The scheme and host of the page with the form. """
    browser_info: BrowserInfo | None = None


class Split(Model):
    account: str
    amount: int | None = None
    """One item may leave it out, and takes the rest. """
    available_at: datetime | None = None
    """Until then the share waits in the wallet's `:pending` account. """


class StatementLine(Model):
    account: str
    direction: Literal["debit", "credit"] | str
    amount: int
    currency: str
    journal_id: str
    effective_at: datetime
    occurred_at: datetime | None = None
    """Its real time, if that month was closed by then. """
    kind: str
    reason: str
    reference: str | None = None
    payment_id: str | None = None


class Transfer(Model):
    id: str
    kind: str
    reason: str
    actor: str
    reference: str | None = None
    payment_id: str | None = None
    reverses: str | None = None
    effective_at: datetime
    occurred_at: datetime | None = None
    """Its real time, if that month was closed by then. """
    posted_at: datetime
    entries: list[Entry]
    from_: str
    to: str
    amount: int
    currency: str


class TransitionItem(Model):
    at: datetime
    type: Literal["transition"]
    from_: str | None = None
    to: str
    source: str
    reference: str | None = None
    actor: str
    reason: str | None = None


class WebhookDelivery(Model):
    id: str
    endpoint_id: str
    event_id: str
    event_type: str
    url: str
    status: Literal["pending", "succeeded", "failed"] | str
    attempts: list[DeliveryAttempt]
    created_at: datetime


class WebhookEndpoint(Model):
    id: str
    url: str
    events: list[str]
    description: str | None = None
    enabled: bool
    created_at: datetime


class WebhookEndpointWithSecret(Model):
    id: str
    url: str
    events: list[str]
    description: str | None = None
    enabled: bool
    created_at: datetime
    secret: str
    """Shown only now. """


class WebhookItem(Model):
    at: datetime
    type: Literal["webhook"]
    id: str
    event: str
    event_key: str
    result: str
