"""The Adyen adapter.

Adyen cannot be asked about a payment. A lost reply is settled by replaying its key, by a webhook or by the
settlement report. Its SDK is not used, because that raises the same error for a 404 and a 500.
"""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, BinaryIO, ClassVar
from urllib.parse import urlencode

from app import outbound
from app.errors import Invalid
from app.outbound import Reply
from app.providers import transport
from app.providers.adyen import (
    calls,
    certifying,
    downloads,
    limits,
    methods,
    notifications,
    replies,
    signatures,
    tokens,
)
from app.providers.adyen.amounts import UNITS
from app.providers.certifying import CertifyPlan
from app.providers.contract import Adapter, Credentials, IdShape, Kind, Notice, Order, Outcome, Refused, Terms
from app.providers.facts import Method, MethodNews, ProviderFact, Remark, ReportReady

_TEST_URL = "https://checkout-test.adyen.com"
_API_VERSION = "v72"
_PSP_REFERENCE = "[A-Z0-9]{16}"


class AdyenAdapter(Adapter):
    first_operation: ClassVar[Kind] = Kind.CHARGE
    key_lifetime: ClassVar[timedelta] = timedelta(days=6, hours=12)
    default_rate_limit: ClassVar[int] = 50
    can_cancel_challenge: ClassVar[bool] = False
    retries_refunds: ClassVar[bool] = True
    # No hosted page: Adyen's cannot be closed, so nothing could rule out a second charge.
    also_does = frozenset({Kind.SETUP, Kind.READ_METHOD, Kind.REMOVE_METHOD})
    form_field = "adyen_component_data"
    payment_id: ClassVar[IdShape] = IdShape("the payment's PSP reference, of 16 capitals and digits", _PSP_REFERENCE)
    refund_id: ClassVar[IdShape] = IdShape("the refund's own PSP reference, and not the payment's", _PSP_REFERENCE)

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._merchant_account = credentials.merchant_account or ""
        base = credentials.base_url or _TEST_URL
        self._url = base if re.search(r"/v\d+$", base) else f"{base}/{_API_VERSION}"
        self._client = outbound.client_for(self._url)

    @staticmethod
    def check_account(credentials: Credentials, webhook_secret: str | None) -> None:
        if not credentials.merchant_account:
            raise Invalid("missing_merchant_account", "An Adyen account needs --merchant-account.")
        if credentials.client_id:
            raise Invalid("invalid_option", "An Adyen account takes no --client-id.")
        if webhook_secret and not re.fullmatch(r"(?:[0-9A-Fa-f]{2})+", webhook_secret):
            raise Invalid("invalid_secret", "Adyen's webhook secret is its HMAC key, in hexadecimal.")

    @staticmethod
    def check_amount(amount: int, currency: str) -> None:
        UNITS.to_provider(amount, currency)

    @classmethod
    def check_payment(cls, terms: Terms) -> None:
        super().check_payment(terms)
        limits.check_payment(terms)

    @classmethod
    def check_refund(cls, amount: int, currency: str, provider_metadata: Mapping[str, str] | None = None) -> None:
        super().check_refund(amount, currency)
        limits.check_refund(amount, currency, provider_metadata)

    @staticmethod
    def name_for_customer(customer_id: str) -> str:
        return customer_id

    @staticmethod
    def read_form(data: Mapping[str, Any]) -> dict[str, Any]:
        return methods.read_form(data)

    @staticmethod
    def method_in(form: Mapping[str, Any]) -> Method | None:
        # The reply to a pending debit does not name its method.
        return None if (kind := form["paymentMethod"]["type"]) == "scheme" else methods.shown(kind)

    @staticmethod
    def certify_plan(credentials: Credentials) -> CertifyPlan:
        return certifying.plan(credentials)

    def build_request(self, order: Order) -> dict[str, Any]:
        return calls.build_request(order, self._merchant_account)

    def send(self, request: Mapping[str, Any], key: str) -> Outcome:
        method = "DELETE" if request["kind"] == Kind.REMOVE_METHOD else "POST"
        try:
            reply = self._call(method, request["path"], key, body=request.get("body"), query=request.get("query"))
        except outbound.NoReply as error:
            return transport.after_network_error(error)
        return replies.outcome(request, reply)

    def look_up(self, order: Order) -> Outcome:
        """Saved methods are all that can be read."""
        try:
            reply = self._call("GET", calls.STORED_METHODS, query=calls.whose_methods(order, self._merchant_account))
        except outbound.NoReply as error:
            return transport.after_network_error(error)
        return replies.listed_method(reply, order.payment_method)

    def check_credentials(self) -> str | None:
        try:
            reply = self._call("POST", "/paymentMethods", body={"merchantAccount": self._merchant_account})
        except outbound.NoReply as error:
            return transport.after_network_error(error).detail
        if reply.status_code == 200:
            return None
        trouble = replies.trouble(reply)
        return trouble.failure["message"] if isinstance(trouble, Refused) else trouble.detail

    def verify_webhook(self, body: bytes, headers: Mapping[str, str], secrets: Sequence[str]) -> list[Notice]:
        if signature := tokens.signature_in(headers, body):
            return [tokens.verify(body, signature, secrets)]
        return signatures.verify(body, secrets)

    def read_notice(self, body: bytes) -> ProviderFact | Remark | ReportReady | MethodNews | None:
        return notifications.read(body, self._merchant_account) or tokens.read(body, self._merchant_account)

    def download_report(self, url: str, into: BinaryIO, max_bytes: int) -> None:
        downloads.download(self._credentials, url, into, max_bytes)

    def _call(self, method: str, path: str, key: str | None = None, body: Any = None, query: Any = None) -> Reply:
        url = self._url + path + (f"?{urlencode(query)}" if query else "")
        headers = {"X-API-Key": self._credentials.api_key, "Content-Type": "application/json"}
        headers |= {"Idempotency-Key": key} if key else {}
        content = None if body is None else json.dumps(body)
        return self._client.request(method, url, headers, content, seconds=self._credentials.timeout_seconds)
