"""The Stripe adapter.

A payment is two operations. The intent is created unconfirmed, which moves no money; its id is
committed; then it is confirmed. So a lost confirmation is settled by reading a known id, and since
one intent cannot succeed twice, not even a forgotten key can charge again.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, ClassVar

from pydantic import ValidationError

from app.errors import Invalid
from app.providers.certifying import CertifyPlan
from app.providers.contract import (
    Adapter,
    Answered,
    Credentials,
    Done,
    IdShape,
    Kind,
    NotFound,
    Notice,
    Order,
    Outcome,
    Refused,
    Terms,
    Unknown,
)
from app.providers.facts import MethodNews, PastPayment, Prompt, ProviderFact, Transfer, Unfit
from app.providers.lines import Line
from app.providers.stripe import balance, calls, certifying, history, limits, webhooks
from app.providers.stripe.client import Client, Trouble
from app.providers.stripe.fields import UNITS, PaymentMethod
from app.providers.stripe.objects import is_release, read_fact
from app.providers.stripe.transfers import lacks_reversals, read_transfer

_MAX_PAGES = 10


class StripeAdapter(Adapter):
    first_operation: ClassVar[Kind] = Kind.PREPARE
    key_lifetime: ClassVar[timedelta] = timedelta(hours=23)
    # Stripe allows 25 calls a second per endpoint, and a payment uses two endpoints.
    default_rate_limit: ClassVar[int] = 50
    can_look_up: ClassVar[bool] = True
    can_pull: ClassVar[bool] = True
    also_does = frozenset({Kind.CUSTOMER, Kind.PAGE, Kind.SETUP, Kind.READ_METHOD, Kind.REMOVE_METHOD, Kind.TRANSFER})
    form_field = "confirmation_token"
    page_lifetime = timedelta(hours=24)
    token_shape = IdShape("the id of a payment method at Stripe, such as pm_…", r"[a-z]+_\w+")
    payment_id: ClassVar[IdShape] = IdShape("the payment's id at Stripe, which starts with pi_", r"pi_\w+")
    seller_id = IdShape("the connected account's id at Stripe, which starts with acct_", r"acct_\w+")
    refund_id: ClassVar[IdShape] = IdShape("the refund's id at Stripe, which starts with re_ or pyr_", r"(re|pyr)_\w+")

    def __init__(self, credentials: Credentials) -> None:
        self._client = Client(credentials)
        self._live = credentials.api_key.startswith(("sk_live_", "rk_live_"))

    @staticmethod
    def check_account(credentials: Credentials, webhook_secret: str | None) -> None:
        if credentials.merchant_account or credentials.report_host or credentials.client_id:
            raise Invalid(
                "invalid_option", "A Stripe account takes no --merchant-account, --report-host or --client-id."
            )

    @staticmethod
    def check_amount(amount: int, currency: str) -> None:
        UNITS.to_provider(amount, currency)

    @classmethod
    def check_payment(cls, terms: Terms) -> None:
        limits.check_payment(terms)

    @classmethod
    def check_refund(cls, amount: int, currency: str, provider_metadata: Mapping[str, str] | None = None) -> None:
        super().check_refund(amount, currency)
        limits.check_metadata(provider_metadata)

    @classmethod
    def rate_limit_for(cls, credentials: Credentials) -> int:
        return limits.rate_limit(credentials, cls.default_rate_limit)

    @staticmethod
    def certify_plan(credentials: Credentials) -> CertifyPlan:
        return certifying.plan(credentials)

    def build_request(self, order: Order) -> dict[str, Any]:
        return calls.build_request(order)

    def send(self, request: Mapping[str, Any], key: str) -> Outcome:
        options = {"idempotency_key": key, "stripe_version": request["version"]}
        reply = self._client.call("post", request["path"], **request["params"], **options)
        if request["path"].endswith("/expire") and isinstance(reply, dict | Refused):
            # Only a read says what became of the page. If it was refused and is still open, it is sent again.
            return Done() if isinstance(reply, dict) else Unknown(reply.failure["code"], may_be_stored=True)
        return _outcome(reply)

    def look_up(self, order: Order) -> Outcome:
        if order.kind is Kind.TRANSFER:
            outcome = self._find(order, "/v1/transfers", transfer_group=order.tag.payment_id)
        elif order.kind is not Kind.REFUND:
            path, query = calls.look_up(order)
            reply = self._client.call("get", path, **query)
            if order.kind is Kind.READ_METHOD and isinstance(reply, dict) and reply.get("customer") != order.customer:
                return NotFound()
            outcome = _outcome(reply)
        elif order.refund_reference:
            outcome = _outcome(self._client.call("get", calls.path_of("/v1/refunds", order.refund_reference)))
        else:
            outcome = self._find(order, "/v1/refunds", payment_intent=order.payment_reference)
        return NotFound() if isinstance(outcome, Refused) else outcome

    def settled_lines(self, first: datetime, last: datetime | None) -> Iterator[Line]:
        return balance.settled_lines(self._client, first, last)

    def past_payments(
        self, first: datetime, last: datetime | None, pace: Callable[[], None]
    ) -> Iterator[list[PastPayment | Unfit]]:
        return history.past_payments(self._client, first, last, pace)

    def check_credentials(self) -> str | None:
        # A restricted key is refused a whole payment if it may not read what the reply expands.
        as_in_a_payment = {"limit": 1, "expand": [f"data.{each}" for each in calls.OF_INTENT]}
        for path, query in (("/v1/balance", {}), ("/v1/payment_intents", as_in_a_payment)):
            if not isinstance(reply := self._client.call("get", path, **query), dict):
                return reply.failure["message"] if isinstance(reply, Refused) else reply.detail
        return None

    def verify_webhook(self, body: bytes, headers: Mapping[str, str], secrets: Sequence[str]) -> list[Notice]:
        return [webhooks.verify(body, headers.get("Stripe-Signature", ""), secrets)]

    def read_notice(self, body: bytes) -> ProviderFact | Prompt | MethodNews | None:
        return webhooks.read(body, live=self._live)

    def read_object(self, prompt: Prompt) -> Outcome | None:
        path, expand = webhooks.READS[prompt.kind]
        reply = self._client.call("get", calls.path_of(path, prompt.reference), expand=expand)
        if isinstance(reply, dict) and is_release(reply):
            return None
        if isinstance(reply, dict) and lacks_reversals(reply):
            listed = self._client.call("get", f"{calls.path_of(path, prompt.reference)}/reversals", limit=100)
            reply = reply | {"reversals": listed} if isinstance(listed, dict) else listed
        return NotFound() if isinstance(reply, Refused) else _outcome(reply, prompt.reported_at)

    def _find(self, order: Order, path: str, **query: Any) -> Outcome:
        """Refunds and transfers cannot be searched, so list the likely ones and look for our tag."""
        for _ in range(_MAX_PAGES):
            page = self._client.call("get", path, limit=100, **query)
            if not isinstance(page, dict):
                return page
            if not isinstance(listed := page.get("data"), list):
                return Unknown("unreadable reply")
            for each in listed:
                if (found := read_transfer(each) or read_fact(each)) and found.tag == order.tag:
                    return found if isinstance(found, Transfer) else Answered(found)
            if not (listed and page.get("has_more")):
                break
            query["starting_after"] = listed[-1]["id"]
        return NotFound()


def _outcome(reply: dict[str, Any] | Trouble, reported_at: datetime | None = None) -> Outcome:
    match reply:
        case {"object": "customer", "id": str(reference)}:
            return Done(reference)
        case {"object": "transfer"}:
            return read_transfer(reply) or Unknown("unreadable reply")
        case {"object": "payment_method"}:
            try:
                return Done(method=PaymentMethod.model_validate(reply).shown)
            except ValidationError:
                return Unknown("unreadable reply")
        case dict():
            fact = read_fact(reply, reported_at)
            return Answered(fact) if fact else Unknown("unreadable reply")
    return reply
