"""What the API takes. Written by client/generate.py: do not edit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NotRequired, TypedDict


class Address(TypedDict):
    line1: NotRequired[str | None]
    line2: NotRequired[str | None]
    city: NotRequired[str | None]
    postal_code: NotRequired[str | None]
    state: NotRequired[str | None]
    country: NotRequired[str | None]


class AdoptRequest(TypedDict):
    provider: NotRequired[str | None]
    """A provider account's id or name. """
    token: str
    provider_customer: NotRequired[str | None]
    """The provider's id for the customer that has the token. """


class BrowserInfo(TypedDict):
    accept_header: str
    color_depth: int
    java_enabled: bool
    language: str
    screen_height: int
    screen_width: int
    time_zone_offset: int
    """In minutes, as JavaScript gives it. """
    user_agent: str


class CaptureRequest(TypedDict):
    platform_fee: NotRequired[PlatformFee | None]
    splits: NotRequired[Sequence[Split] | None]
    amount: NotRequired[int | None]
    """Less than was authorised releases the rest. """


class CustomerChange(TypedDict):
    reference: NotRequired[str | None]
    """Your own name for them. No two have the same. """
    email: NotRequired[str | None]
    name: NotRequired[str | None]
    metadata: NotRequired[Mapping[str, str]]
    default_payment_method_id: NotRequired[str | None]


class CustomerRequest(TypedDict):
    reference: NotRequired[str | None]
    """Your own name for them. No two have the same. """
    email: NotRequired[str | None]
    name: NotRequired[str | None]
    metadata: NotRequired[Mapping[str, str]]


class DestinationRequest(TypedDict):
    account: str
    """The wallet. """
    currency: str
    type: Literal["stripe_connect", "sepa"]
    provider: NotRequired[str | None]
    """For `stripe_connect`: a provider account's id or name. """
    connected_account: NotRequired[str | None]
    """For `stripe_connect`. """
    bank: NotRequired[str | None]
    """For `sepa`: the id or name of your bank that pays. """
    iban: NotRequired[str | None]
    """For `sepa`: the seller's. """
    name: NotRequired[str | None]
    """For `sepa`: the holder's, as the seller's bank has it. """


class DisbursementRequest(TypedDict):
    destination: str
    amount: NotRequired[int | None]
    """By default, all that the wallet holds. """
    reference: NotRequired[str | None]
    """Your own name for it, which the seller may see. """


class EndpointChange(TypedDict):
    url: NotRequired[str | None]
    events: NotRequired[Sequence[str] | None]
    description: NotRequired[str | None]
    enabled: NotRequired[bool | None]


class EndpointRequest(TypedDict):
    url: str
    events: NotRequired[Sequence[str]]
    description: NotRequired[str | None]


class EntryRequest(TypedDict):
    account: str
    direction: Literal["debit", "credit"]
    amount: int
    """In ISO 4217 minor units. """
    currency: str


class Fallback(TypedDict):
    provider: NotRequired[str | None]
    """A provider account's id or name. """
    payment_method: NotRequired[str | None]
    """That provider's token. """
    customer: NotRequired[str | None]
    """That provider's id for the customer. """
    payment_method_id: NotRequired[str | None]
    """A saved method of the same customer. """


class GetBalance(TypedDict):
    currency: str
    at: NotRequired[datetime | None]
    """Count what was effective at or before this time. """


class GetDisbursement(TypedDict):
    wait: NotRequired[float]
    """Seconds to hold the reply while it is pending. """


class GetPayment(TypedDict):
    wait: NotRequired[float]
    """Seconds to hold the reply while it is pending. """


class GetRefund(TypedDict):
    wait: NotRequired[float]
    """Seconds to hold the reply while it is pending. """


class GetSetup(TypedDict):
    wait: NotRequired[float]
    """Seconds to hold the reply while it is pending. """


class JournalRequest(TypedDict):
    reason: str
    reference: NotRequired[str | None]
    effective_at: NotRequired[datetime | None]
    """When it counts from. By default, now. """
    entries: Sequence[EntryRequest]


class ListAccounts(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]
    prefix: NotRequired[str]
    """Only codes that start with this. """
    currency: NotRequired[str | None]
    at: NotRequired[datetime | None]


class ListCases(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]
    created_from: NotRequired[datetime | None]
    """Inclusive. """
    created_to: NotRequired[datetime | None]
    """Exclusive. """
    payment_id: NotRequired[str | None]
    status: NotRequired[Literal["open", "closed"] | None]


class ListCustomerPaymentMethods(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]
    created_from: NotRequired[datetime | None]
    """Inclusive. """
    created_to: NotRequired[datetime | None]
    """Exclusive. """
    status: NotRequired[Literal["active", "removed"]]


class ListCustomers(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]
    created_from: NotRequired[datetime | None]
    """Inclusive. """
    created_to: NotRequired[datetime | None]
    """Exclusive. """
    status: NotRequired[Literal["active", "erased"]]
    reference: NotRequired[str | None]
    email: NotRequired[str | None]


class ListDeliveries(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]
    created_from: NotRequired[datetime | None]
    """Inclusive. """
    created_to: NotRequired[datetime | None]
    """Exclusive. """
    endpoint_id: NotRequired[str | None]
    event_id: NotRequired[str | None]
    status: NotRequired[Literal["pending", "succeeded", "failed"] | None]


class ListDestinations(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]
    created_from: NotRequired[datetime | None]
    """Inclusive. """
    created_to: NotRequired[datetime | None]
    """Exclusive. """
    status: NotRequired[Literal["active", "removed"]]
    account: NotRequired[str | None]


class ListDisbursements(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]
    created_from: NotRequired[datetime | None]
    """Inclusive. """
    created_to: NotRequired[datetime | None]
    """Exclusive. """
    status: NotRequired[Literal["pending", "in_transit", "paid", "failed", "returned", "cancelled"] | None]
    account: NotRequired[str | None]
    reference: NotRequired[str | None]
    file_id: NotRequired[str | None]


class ListDisputes(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]
    created_from: NotRequired[datetime | None]
    """Inclusive. """
    created_to: NotRequired[datetime | None]
    """Exclusive. """
    payment_id: NotRequired[str | None]
    status: NotRequired[Literal["inquiry", "open", "won", "lost", "closed"] | None]


class ListEndpoints(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]


class ListEntries(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]
    currency: NotRequired[str | None]
    effective_from: NotRequired[datetime | None]
    """Inclusive. """
    effective_to: NotRequired[datetime | None]
    """Exclusive. """


class ListEvents(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]


class ListMonths(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]


class ListPaymentMethods(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]
    created_from: NotRequired[datetime | None]
    """Inclusive. """
    created_to: NotRequired[datetime | None]
    """Exclusive. """
    status: NotRequired[Literal["active", "removed"]]


class ListPayments(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]
    created_from: NotRequired[datetime | None]
    """Inclusive. """
    created_to: NotRequired[datetime | None]
    """Exclusive. """
    state: NotRequired[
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
        | None
    ]
    reference: NotRequired[str | None]
    customer: NotRequired[str | None]
    """The provider's id for the customer. """
    customer_id: NotRequired[str | None]
    provider_reference: NotRequired[str | None]
    currency: NotRequired[str | None]
    provider: NotRequired[str | None]
    """A provider account's id or name. """


class ListRefunds(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]
    created_from: NotRequired[datetime | None]
    """Inclusive. """
    created_to: NotRequired[datetime | None]
    """Exclusive. """
    payment_id: NotRequired[str | None]
    status: NotRequired[Literal["pending", "succeeded", "failed"] | None]


class ListSetups(TypedDict):
    limit: NotRequired[int]
    cursor: NotRequired[str | None]
    created_from: NotRequired[datetime | None]
    """Inclusive. """
    created_to: NotRequired[datetime | None]
    """Exclusive. """
    status: NotRequired[Literal["pending", "requires_action", "succeeded", "failed", "expired"] | None]
    customer_id: NotRequired[str | None]


class PaymentRequest(TypedDict):
    payment_method: NotRequired[str | None]
    """The provider's token. """
    payment_method_id: NotRequired[str | None]
    """A saved method. """
    confirmation_token: NotRequired[str | None]
    """From Stripe's Payment Element. """
    adyen_component_data: NotRequired[Mapping[str, Any] | None]
    """The `state.data` of Adyen's form. """
    checkout: NotRequired[Literal["hosted"] | None]
    """Send the shopper to the provider's page. """
    customer_id: NotRequired[str | None]
    """With no other way in, its default method is used. """
    customer: NotRequired[str | None]
    """The provider's id for the customer. """
    provider: NotRequired[str | None]
    """A provider account's id or name. """
    return_url: NotRequired[str | None]
    """Where a page or a bank sends the shopper back. """
    cancel_url: NotRequired[str | None]
    """A hosted page's Back link. It ends nothing. """
    expires_at: NotRequired[datetime | None]
    """Then nothing more is sent, and an open page is closed. """
    shopper: NotRequired[Shopper | None]
    billing_address: NotRequired[Address | None]
    metadata: NotRequired[Mapping[str, str]]
    platform_fee: NotRequired[PlatformFee | None]
    splits: NotRequired[Sequence[Split] | None]
    amount: int
    """In ISO 4217 minor units. """
    currency: str
    save_payment_method: NotRequired[bool]
    """Keep the method for later. Needs a customer. """
    capture: NotRequired[Literal["automatic", "manual"]]
    off_session: NotRequired[bool]
    """The customer is away. Waiting shoppers go first. """
    reference: NotRequired[str | None]
    """Your own name for the payment, such as an order. """
    unique_reference: NotRequired[str | bool | None]
    """Text that at most one live or paid payment may have, or `true` to mean `reference`. """
    description: NotRequired[str | None]
    statement_descriptor: NotRequired[str | None]
    """For the shopper's bank statement. """
    receipt_email: NotRequired[str | None]
    shipping: NotRequired[Shipping | None]
    provider_metadata: NotRequired[Mapping[str, str] | None]
    """Shown in the provider's dashboard. """
    disputes_borne_by: NotRequired[Literal["platform", "recipients"]]
    """`recipients` give back their shares of a dispute, as they do of a refund. """
    fallbacks: NotRequired[Sequence[Fallback] | None]
    """Tried in order, each only if the account before cannot be reached. """


class PlatformFee(TypedDict):
    basis_points: NotRequired[int]
    """300 is 3%. """
    fixed: NotRequired[int]


class RefreshRequest(TypedDict):
    details: NotRequired[Mapping[str, str] | None]
    """What the provider gave the returning shopper, if anything. """


class RefundRequest(TypedDict):
    amount: NotRequired[int | None]
    """By default, all that is left. """
    reason: NotRequired[str | None]
    funded_by: NotRequired[str | None]
    """An account that pays for it all, in place of the recipients. """
    metadata: NotRequired[Mapping[str, str]]
    provider_metadata: NotRequired[Mapping[str, str] | None]


class ReversalRequest(TypedDict):
    reason: str
    reference: NotRequired[str | None]
    effective_at: NotRequired[datetime | None]
    """When it counts from. By default, now. """


class SetupRequest(TypedDict):
    payment_method: NotRequired[str | None]
    """The provider's token. """
    payment_method_id: NotRequired[str | None]
    """A saved method. """
    confirmation_token: NotRequired[str | None]
    """From Stripe's Payment Element. """
    adyen_component_data: NotRequired[Mapping[str, Any] | None]
    """The `state.data` of Adyen's form. """
    checkout: NotRequired[Literal["hosted"] | None]
    """Send the shopper to the provider's page. """
    customer_id: str
    customer: NotRequired[str | None]
    """The provider's id for the customer. """
    provider: NotRequired[str | None]
    """A provider account's id or name. """
    return_url: NotRequired[str | None]
    """Where a page or a bank sends the shopper back. """
    cancel_url: NotRequired[str | None]
    """A hosted page's Back link. It ends nothing. """
    expires_at: NotRequired[datetime | None]
    """Then nothing more is sent, and an open page is closed. """
    shopper: NotRequired[Shopper | None]
    billing_address: NotRequired[Address | None]
    metadata: NotRequired[Mapping[str, str]]
    currency: NotRequired[str]
    """Decides which methods are offered. Debits need EUR. """


class Shipping(TypedDict):
    name: str
    address: Address
    phone: NotRequired[str | None]
    carrier: NotRequired[str | None]
    tracking_number: NotRequired[str | None]


class Shopper(TypedDict):
    ip: NotRequired[str | None]
    email: NotRequired[str | None]
    origin: NotRequired[str | None]
    """The scheme and host of the page with the form. """
    browser_info: NotRequired[BrowserInfo | None]


class Split(TypedDict):
    account: str
    amount: NotRequired[int | None]
    """One item may leave it out, and takes the rest. """
    available_at: NotRequired[datetime | None]
    """Until then the share waits in the wallet's `:pending` account. """


class TransferRequest(TypedDict):
    from_: str
    """Debited. """
    to: str
    """Credited. """
    amount: int
    """In ISO 4217 minor units. """
    currency: str
    reason: NotRequired[str]
    reference: NotRequired[str | None]
