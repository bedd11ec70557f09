"""The PayPal adapter.

Every payment is an order that takes no money until we capture or authorize it, and its id is committed first. An
order can be captured once, so a lost reply is settled by reading a known id, even after PayPal has forgotten the key.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, ClassVar

from app.errors import Invalid
from app.providers.certifying import CertifyPlan
from app.providers.contract import (
    Adapter,
    Answered,
    Credentials,
    IdShape,
    Kind,
    Notice,
    Order,
    Outcome,
    Terms,
    Traits,
)
from app.providers.facts import MethodNews, Prompt
from app.providers.lines import Line
from app.providers.paypal import calls, certifying, limits, sending, transactions, webhooks
from app.providers.paypal.certificates import Certificates
from app.providers.paypal.client import Client
from app.providers.paypal.fields import to_provider
from app.providers.paypal.reading import Reader, Unread

_ID = "[A-Z0-9]{17}"


class PayPalAdapter(Adapter):
    title = "PayPal"
    first_operation: ClassVar[Kind] = Kind.PREPARE
    key_lifetime: ClassVar[timedelta] = timedelta(hours=5, minutes=30)
    # PayPal publishes no limit.
    default_rate_limit: ClassVar[int] = 25
    can_look_up: ClassVar[bool] = True
    can_pull: ClassVar[bool] = True
    # A sale that was pending, as an eCheck is for days, can keep the time at which it began.
    pull_overlap: ClassVar[timedelta] = timedelta(days=10)
    disputes_from_report: ClassVar[bool] = True
    can_cancel_unpaid: ClassVar[bool] = False
    also_does = frozenset({Kind.PAGE, Kind.SETUP, Kind.READ_METHOD, Kind.REMOVE_METHOD})
    page_lifetime = timedelta(hours=3)
    token_shape = IdShape("the id of a payment token in PayPal's vault", r"[\w-]{1,64}")
    payment_id: ClassVar[IdShape] = IdShape("the order's id at PayPal, and not its transaction id", _ID)
    refund_id: ClassVar[IdShape] = IdShape("the refund's own transaction id, of 17 capitals and digits", _ID)

    def __init__(self, credentials: Credentials) -> None:
        self._client, self._certificates = Client(credentials), Certificates(credentials)

    @staticmethod
    def check_account(credentials: Credentials, webhook_secret: str | None) -> None:
        if not credentials.client_id:
            raise Invalid("missing_client_id", "A PayPal account needs --client-id.")
        if credentials.merchant_account or credentials.report_host:
            raise Invalid("invalid_option", "A PayPal account takes neither --merchant-account nor --report-host.")

    @staticmethod
    def check_amount(amount: int, currency: str) -> None:
        to_provider(amount, currency)

    @classmethod
    def check_payment(cls, terms: Terms) -> None:
        limits.check_payment(terms)

    @classmethod
    def check_refund(cls, amount: int, currency: str, provider_metadata: Mapping[str, str] | None = None) -> None:
        super().check_refund(amount, currency)
        limits.check_metadata(provider_metadata)

    @classmethod
    def traits(cls, kind: Kind) -> Traits:
        usual = super().traits(kind)
        if kind in (Kind.CAPTURE, Kind.REFUND):
            return replace(usual, key_lifetime=timedelta(days=44))
        if kind is Kind.SETUP:
            # No read shows the payment token, so only a replay can bring it.
            return replace(usual, key_lifetime=timedelta(hours=2, minutes=30), can_look_up=False)
        return usual

    @staticmethod
    def certify_plan(credentials: Credentials) -> CertifyPlan:
        return certifying.plan(credentials)

    def build_request(self, order: Order) -> dict[str, Any]:
        return calls.build_request(order)

    def send(self, request: Mapping[str, Any], key: str) -> Outcome:
        return sending.send(self._client, request, key)

    def look_up(self, order: Order) -> Outcome:
        try:
            return Reader(self._client).look_up(order)
        except Unread as unread:
            return unread.outcome

    def check_credentials(self) -> str | None:
        return self._client.check_login()

    def verify_webhook(self, body: bytes, headers: Mapping[str, str], secrets: Sequence[str]) -> list[Notice]:
        return [webhooks.admit(body, headers, self._certificates)]

    def verify_notice(self, body: bytes, secrets: Sequence[str]) -> Notice:
        return webhooks.verify(body, secrets, self._certificates)

    def read_notice(self, body: bytes) -> Prompt | None:
        return webhooks.read(body)

    def read_object(self, prompt: Prompt) -> Outcome | MethodNews | None:
        try:
            found = Reader(self._client).prompted(prompt)
        except Unread as unread:
            return unread.outcome
        return found if found is None or isinstance(found, MethodNews) else Answered(found)

    def settled_until(self) -> datetime:
        return transactions.settled_until(self._client)

    def settled_lines(self, first: datetime, last: datetime | None) -> Iterator[Line]:
        return transactions.settled_lines(self._client, first, last)
