"""A method for each route, sync and then async. Written by client/generate.py: do not edit."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from typing import Unpack

from payonce_client import models, params
from payonce_client.calls import Call, checked_key, path
from payonce_client.replies import Page
from payonce_client.sessions import AsyncListing, AsyncResource, AsyncSession, Listing, Resource, Session


class Accounts(Resource):
    def balance(self, code: str, **query: Unpack[params.GetBalance]) -> models.Account:
        """An account's balance, now or at a time."""
        return self._session.send(Call("GET", path("/v1/accounts/{}/balance", code), query=query), models.Account)

    def entries(self, code: str, **query: Unpack[params.ListEntries]) -> Listing[models.StatementLine]:
        """An account's statement, newest first by effective time."""
        return Listing(
            self._session, Call("GET", path("/v1/accounts/{}/entries", code), query=query), models.StatementLine
        )

    def list(self, **query: Unpack[params.ListAccounts]) -> Listing[models.Account]:
        """List accounts with their balances, by code."""
        return Listing(self._session, Call("GET", "/v1/accounts", query=query), models.Account)


class Cases(Resource):
    def list(self, **query: Unpack[params.ListCases]) -> Listing[models.Case]:
        """List cases, newest first."""
        return Listing(self._session, Call("GET", "/v1/cases", query=query), models.Case)


class Customers(Resource):
    def adopt_payment_method(
        self, customer_id: str, *, idempotency_key: str, **body: Unpack[params.AdoptRequest]
    ) -> models.PaymentMethod:
        """Adopt a token that the provider already has."""
        return self._session.send(
            Call(
                "POST",
                path("/v1/customers/{}/payment_methods", customer_id),
                key=checked_key(idempotency_key),
                body=body,
            ),
            models.PaymentMethod,
        )

    def change(self, customer_id: str, **body: Unpack[params.CustomerChange]) -> models.Customer:
        """Change a customer or its default method."""
        return self._session.send(Call("PATCH", path("/v1/customers/{}", customer_id), body=body), models.Customer)

    def create(self, *, idempotency_key: str, **body: Unpack[params.CustomerRequest]) -> models.Customer:
        """Make a customer."""
        return self._session.send(
            Call("POST", "/v1/customers", key=checked_key(idempotency_key), body=body), models.Customer
        )

    def erase(self, customer_id: str) -> models.Customer:
        """Erase a customer.

        This removes its saved methods and redacts its payments. It is refused while any of them is unfinished."""
        return self._session.send(Call("DELETE", path("/v1/customers/{}", customer_id)), models.Customer)

    def get(self, customer_id: str) -> models.Customer:
        """Read a customer."""
        return self._session.send(Call("GET", path("/v1/customers/{}", customer_id)), models.Customer)

    def list(self, **query: Unpack[params.ListCustomers]) -> Listing[models.Customer]:
        """List customers, newest first."""
        return Listing(self._session, Call("GET", "/v1/customers", query=query), models.Customer)

    def payment_methods(
        self, customer_id: str, **query: Unpack[params.ListCustomerPaymentMethods]
    ) -> Listing[models.PaymentMethod]:
        """List a customer's saved methods, newest first."""
        return Listing(
            self._session,
            Call("GET", path("/v1/customers/{}/payment_methods", customer_id), query=query),
            models.PaymentMethod,
        )


class Destinations(Resource):
    def create(self, *, idempotency_key: str, **body: Unpack[params.DestinationRequest]) -> models.Destination:
        """Say where a wallet is paid."""
        return self._session.send(
            Call("POST", "/v1/destinations", key=checked_key(idempotency_key), body=body), models.Destination
        )

    def get(self, destination_id: str) -> models.Destination:
        """Read a destination."""
        return self._session.send(Call("GET", path("/v1/destinations/{}", destination_id)), models.Destination)

    def list(self, **query: Unpack[params.ListDestinations]) -> Listing[models.Destination]:
        """List destinations, newest first."""
        return Listing(self._session, Call("GET", "/v1/destinations", query=query), models.Destination)

    def remove(self, destination_id: str) -> models.Destination:
        """Remove a destination.

        Disbursements that were made for it still go there, unless you cancel them."""
        return self._session.send(Call("DELETE", path("/v1/destinations/{}", destination_id)), models.Destination)


class Disbursements(Resource):
    def cancel(self, disbursement_id: str, *, idempotency_key: str) -> models.Disbursement:
        """Cancel a disbursement that is not sent or in a file yet."""
        return self._session.send(
            Call("POST", path("/v1/disbursements/{}/cancel", disbursement_id), key=checked_key(idempotency_key)),
            models.Disbursement,
        )

    def create(self, *, idempotency_key: str, **body: Unpack[params.DisbursementRequest]) -> models.Disbursement:
        """Pay a seller from their wallet."""
        return self._session.send(
            Call("POST", "/v1/disbursements", key=checked_key(idempotency_key), body=body), models.Disbursement
        )

    def get(self, disbursement_id: str, **query: Unpack[params.GetDisbursement]) -> models.Disbursement:
        """Read a disbursement."""
        return self._session.send(
            Call("GET", path("/v1/disbursements/{}", disbursement_id), query=query), models.Disbursement
        )

    def wait(self, disbursement_id: str, *, timeout: float = 30) -> models.Disbursement:
        """Read it once it is no longer pending, or raise `StillPending` after `timeout` seconds."""
        return self._session.wait(
            Call("GET", path("/v1/disbursements/{}", disbursement_id)), models.Disbursement, timeout
        )

    def list(self, **query: Unpack[params.ListDisbursements]) -> Listing[models.Disbursement]:
        """List disbursements, newest first."""
        return Listing(self._session, Call("GET", "/v1/disbursements", query=query), models.Disbursement)


class Disputes(Resource):
    def list(self, **query: Unpack[params.ListDisputes]) -> Listing[models.Dispute]:
        """List disputes, newest first."""
        return Listing(self._session, Call("GET", "/v1/disputes", query=query), models.Dispute)


class Events(Resource):
    def list(self, **query: Unpack[params.ListEvents]) -> Listing[models.Event]:
        """Read the feed, oldest first.

        Keep the last `next_cursor` that was not null, and ask again with it. No event is ever skipped."""
        return Listing(self._session, Call("GET", "/v1/events", query=query), models.Event)

    def follow(self, cursor: str | None = None, *, poll_seconds: float = 1) -> Iterator[Page[models.Event]]:
        """Pages of the events after `cursor`, without end. Store each `next_cursor` with your own work."""
        return self.list(cursor=cursor)._follow(poll_seconds)


class Journals(Resource):
    def create(self, *, idempotency_key: str, **body: Unpack[params.JournalRequest]) -> models.Journal:
        """Post a general journal."""
        return self._session.send(
            Call("POST", "/v1/journals", key=checked_key(idempotency_key), body=body), models.Journal
        )

    def get(self, journal_id: str) -> models.Journal:
        """Read a journal."""
        return self._session.send(Call("GET", path("/v1/journals/{}", journal_id)), models.Journal)

    def reverse(
        self, journal_id: str, *, idempotency_key: str, **body: Unpack[params.ReversalRequest]
    ) -> models.Journal:
        """Undo a journal with its mirror image, at most once."""
        return self._session.send(
            Call("POST", path("/v1/journals/{}/reverse", journal_id), key=checked_key(idempotency_key), body=body),
            models.Journal,
        )


class Months(Resource):
    def list(self, **query: Unpack[params.ListMonths]) -> Listing[models.Month]:
        """List the months that are over, newest first."""
        return Listing(self._session, Call("GET", "/v1/months", query=query), models.Month)

    def report(self, month: str) -> models.MonthReport:
        """A month's report: each clearing account from its opening to its closing balance."""
        return self._session.send(Call("GET", path("/v1/months/{}/report", month)), models.MonthReport)


class PaymentMethods(Resource):
    def get(self, payment_method_id: str) -> models.PaymentMethod:
        """Read a saved method."""
        return self._session.send(Call("GET", path("/v1/payment_methods/{}", payment_method_id)), models.PaymentMethod)

    def list(self, **query: Unpack[params.ListPaymentMethods]) -> Listing[models.PaymentMethod]:
        """List all saved methods, newest first."""
        return Listing(self._session, Call("GET", "/v1/payment_methods", query=query), models.PaymentMethod)

    def remove(self, payment_method_id: str) -> models.PaymentMethod:
        """Remove a saved method, here and at the provider."""
        return self._session.send(
            Call("DELETE", path("/v1/payment_methods/{}", payment_method_id)), models.PaymentMethod
        )


class Payments(Resource):
    def cancel(self, payment_id: str, *, idempotency_key: str) -> models.Payment:
        """Cancel a payment that has not been sent, requires action or is authorised."""
        return self._session.send(
            Call("POST", path("/v1/payments/{}/cancel", payment_id), key=checked_key(idempotency_key)), models.Payment
        )

    def capture(
        self, payment_id: str, *, idempotency_key: str, **body: Unpack[params.CaptureRequest]
    ) -> models.Payment:
        """Capture an authorised payment."""
        return self._session.send(
            Call("POST", path("/v1/payments/{}/capture", payment_id), key=checked_key(idempotency_key), body=body),
            models.Payment,
        )

    def create(self, *, idempotency_key: str, **body: Unpack[params.PaymentRequest]) -> models.Payment:
        """Take a payment.

        It is stored and will be carried out. Read it with `wait` to learn the result."""
        return self._session.send(
            Call("POST", "/v1/payments", key=checked_key(idempotency_key), body=body), models.Payment
        )

    def get(self, payment_id: str, **query: Unpack[params.GetPayment]) -> models.Payment:
        """Read a payment.

        `wait` holds the reply while the payment or its last operation is pending.
        When too many requests are waiting already, the reply comes early, so check it and ask again."""
        return self._session.send(Call("GET", path("/v1/payments/{}", payment_id), query=query), models.Payment)

    def wait(self, payment_id: str, *, timeout: float = 30) -> models.Payment:
        """Read it once it is no longer pending, or raise `StillPending` after `timeout` seconds."""
        return self._session.wait(Call("GET", path("/v1/payments/{}", payment_id)), models.Payment, timeout)

    def list(self, **query: Unpack[params.ListPayments]) -> Listing[models.Payment]:
        """List payments, newest first."""
        return Listing(self._session, Call("GET", "/v1/payments", query=query), models.Payment)

    def redact(self, payment_id: str, *, idempotency_key: str) -> models.Payment:
        """Erase a finished payment's personal details."""
        return self._session.send(
            Call("POST", path("/v1/payments/{}/redact", payment_id), key=checked_key(idempotency_key)), models.Payment
        )

    def refresh(
        self, payment_id: str, *, idempotency_key: str | None = None, **body: Unpack[params.RefreshRequest]
    ) -> models.Payment:
        """Ask the provider now, because the shopper is back from a page or a challenge."""
        return self._session.send(
            Call(
                "POST",
                path("/v1/payments/{}/refresh", payment_id),
                key=None if idempotency_key is None else checked_key(idempotency_key),
                body=body,
            ),
            models.Payment,
        )

    def timeline(
        self, payment_id: str
    ) -> Listing[
        models.TransitionItem
        | models.RequestItem
        | models.AttemptItem
        | models.WebhookItem
        | models.JournalItem
        | models.CaseItem
        | models.FallbackItem
    ]:
        """Everything that happened to a payment, oldest first."""
        return Listing(
            self._session,
            Call("GET", path("/v1/payments/{}/timeline", payment_id)),
            models.TransitionItem
            | models.RequestItem
            | models.AttemptItem
            | models.WebhookItem
            | models.JournalItem
            | models.CaseItem
            | models.FallbackItem,
        )


class Refunds(Resource):
    def create(self, payment_id: str, *, idempotency_key: str, **body: Unpack[params.RefundRequest]) -> models.Refund:
        """Refund a payment, in full or in part."""
        return self._session.send(
            Call("POST", path("/v1/payments/{}/refunds", payment_id), key=checked_key(idempotency_key), body=body),
            models.Refund,
        )

    def get(self, refund_id: str, **query: Unpack[params.GetRefund]) -> models.Refund:
        """Read a refund."""
        return self._session.send(Call("GET", path("/v1/refunds/{}", refund_id), query=query), models.Refund)

    def wait(self, refund_id: str, *, timeout: float = 30) -> models.Refund:
        """Read it once it is no longer pending, or raise `StillPending` after `timeout` seconds."""
        return self._session.wait(Call("GET", path("/v1/refunds/{}", refund_id)), models.Refund, timeout)

    def list(self, **query: Unpack[params.ListRefunds]) -> Listing[models.Refund]:
        """List refunds, newest first."""
        return Listing(self._session, Call("GET", "/v1/refunds", query=query), models.Refund)


class Setups(Resource):
    def create(self, *, idempotency_key: str, **body: Unpack[params.SetupRequest]) -> models.Setup:
        """Save a method without a payment."""
        return self._session.send(Call("POST", "/v1/setups", key=checked_key(idempotency_key), body=body), models.Setup)

    def get(self, setup_id: str, **query: Unpack[params.GetSetup]) -> models.Setup:
        """Read a set-up."""
        return self._session.send(Call("GET", path("/v1/setups/{}", setup_id), query=query), models.Setup)

    def wait(self, setup_id: str, *, timeout: float = 30) -> models.Setup:
        """Read it once it is no longer pending, or raise `StillPending` after `timeout` seconds."""
        return self._session.wait(Call("GET", path("/v1/setups/{}", setup_id)), models.Setup, timeout)

    def list(self, **query: Unpack[params.ListSetups]) -> Listing[models.Setup]:
        """List set-ups, newest first."""
        return Listing(self._session, Call("GET", "/v1/setups", query=query), models.Setup)

    def refresh(
        self, setup_id: str, *, idempotency_key: str | None = None, **body: Unpack[params.RefreshRequest]
    ) -> models.Setup:
        """Ask the provider now, because the shopper is back."""
        return self._session.send(
            Call(
                "POST",
                path("/v1/setups/{}/refresh", setup_id),
                key=None if idempotency_key is None else checked_key(idempotency_key),
                body=body,
            ),
            models.Setup,
        )


class Transfers(Resource):
    def create(self, *, idempotency_key: str, **body: Unpack[params.TransferRequest]) -> models.Transfer:
        """Move money between two accounts."""
        return self._session.send(
            Call("POST", "/v1/transfers", key=checked_key(idempotency_key), body=body), models.Transfer
        )


class WebhookDeliveries(Resource):
    def list(self, **query: Unpack[params.ListDeliveries]) -> Listing[models.WebhookDelivery]:
        """List deliveries with their attempts, newest first."""
        return Listing(self._session, Call("GET", "/v1/webhook_deliveries", query=query), models.WebhookDelivery)

    def resend(self, webhook_delivery_id: str) -> models.WebhookDelivery:
        """Send a delivery's event again."""
        return self._session.send(
            Call("POST", path("/v1/webhook_deliveries/{}/resend", webhook_delivery_id), repeatable=False),
            models.WebhookDelivery,
        )


class WebhookEndpoints(Resource):
    def change(self, webhook_endpoint_id: str, **body: Unpack[params.EndpointChange]) -> models.WebhookEndpoint:
        """Change, disable or enable a webhook endpoint."""
        return self._session.send(
            Call("PATCH", path("/v1/webhook_endpoints/{}", webhook_endpoint_id), body=body), models.WebhookEndpoint
        )

    def create(self, **body: Unpack[params.EndpointRequest]) -> models.WebhookEndpointWithSecret:
        """Add a webhook endpoint."""
        return self._session.send(
            Call("POST", "/v1/webhook_endpoints", repeatable=False, body=body), models.WebhookEndpointWithSecret
        )

    def delete(self, webhook_endpoint_id: str) -> models.WebhookEndpoint:
        """Delete a webhook endpoint, and give up its pending deliveries."""
        return self._session.send(
            Call("DELETE", path("/v1/webhook_endpoints/{}", webhook_endpoint_id)), models.WebhookEndpoint
        )

    def get(self, webhook_endpoint_id: str) -> models.WebhookEndpoint:
        """Read a webhook endpoint."""
        return self._session.send(
            Call("GET", path("/v1/webhook_endpoints/{}", webhook_endpoint_id)), models.WebhookEndpoint
        )

    def list(self, **query: Unpack[params.ListEndpoints]) -> Listing[models.WebhookEndpoint]:
        """List webhook endpoints, newest first."""
        return Listing(self._session, Call("GET", "/v1/webhook_endpoints", query=query), models.WebhookEndpoint)

    def rotate_secret(self, webhook_endpoint_id: str) -> models.WebhookEndpointWithSecret:
        """Make a new secret.

        The old one also signs for another day."""
        return self._session.send(
            Call("POST", path("/v1/webhook_endpoints/{}/rotate_secret", webhook_endpoint_id), repeatable=False),
            models.WebhookEndpointWithSecret,
        )


class Resources:
    def __init__(self, session: Session) -> None:
        self.accounts = Accounts(session)
        self.cases = Cases(session)
        self.customers = Customers(session)
        self.destinations = Destinations(session)
        self.disbursements = Disbursements(session)
        self.disputes = Disputes(session)
        self.events = Events(session)
        self.journals = Journals(session)
        self.months = Months(session)
        self.payment_methods = PaymentMethods(session)
        self.payments = Payments(session)
        self.refunds = Refunds(session)
        self.setups = Setups(session)
        self.transfers = Transfers(session)
        self.webhook_deliveries = WebhookDeliveries(session)
        self.webhook_endpoints = WebhookEndpoints(session)


class AsyncAccounts(AsyncResource):
    async def balance(self, code: str, **query: Unpack[params.GetBalance]) -> models.Account:
        """An account's balance, now or at a time."""
        return await self._session.send(Call("GET", path("/v1/accounts/{}/balance", code), query=query), models.Account)

    def entries(self, code: str, **query: Unpack[params.ListEntries]) -> AsyncListing[models.StatementLine]:
        """An account's statement, newest first by effective time."""
        return AsyncListing(
            self._session, Call("GET", path("/v1/accounts/{}/entries", code), query=query), models.StatementLine
        )

    def list(self, **query: Unpack[params.ListAccounts]) -> AsyncListing[models.Account]:
        """List accounts with their balances, by code."""
        return AsyncListing(self._session, Call("GET", "/v1/accounts", query=query), models.Account)


class AsyncCases(AsyncResource):
    def list(self, **query: Unpack[params.ListCases]) -> AsyncListing[models.Case]:
        """List cases, newest first."""
        return AsyncListing(self._session, Call("GET", "/v1/cases", query=query), models.Case)


class AsyncCustomers(AsyncResource):
    async def adopt_payment_method(
        self, customer_id: str, *, idempotency_key: str, **body: Unpack[params.AdoptRequest]
    ) -> models.PaymentMethod:
        """Adopt a token that the provider already has."""
        return await self._session.send(
            Call(
                "POST",
                path("/v1/customers/{}/payment_methods", customer_id),
                key=checked_key(idempotency_key),
                body=body,
            ),
            models.PaymentMethod,
        )

    async def change(self, customer_id: str, **body: Unpack[params.CustomerChange]) -> models.Customer:
        """Change a customer or its default method."""
        return await self._session.send(
            Call("PATCH", path("/v1/customers/{}", customer_id), body=body), models.Customer
        )

    async def create(self, *, idempotency_key: str, **body: Unpack[params.CustomerRequest]) -> models.Customer:
        """Make a customer."""
        return await self._session.send(
            Call("POST", "/v1/customers", key=checked_key(idempotency_key), body=body), models.Customer
        )

    async def erase(self, customer_id: str) -> models.Customer:
        """Erase a customer.

        This removes its saved methods and redacts its payments. It is refused while any of them is unfinished."""
        return await self._session.send(Call("DELETE", path("/v1/customers/{}", customer_id)), models.Customer)

    async def get(self, customer_id: str) -> models.Customer:
        """Read a customer."""
        return await self._session.send(Call("GET", path("/v1/customers/{}", customer_id)), models.Customer)

    def list(self, **query: Unpack[params.ListCustomers]) -> AsyncListing[models.Customer]:
        """List customers, newest first."""
        return AsyncListing(self._session, Call("GET", "/v1/customers", query=query), models.Customer)

    def payment_methods(
        self, customer_id: str, **query: Unpack[params.ListCustomerPaymentMethods]
    ) -> AsyncListing[models.PaymentMethod]:
        """List a customer's saved methods, newest first."""
        return AsyncListing(
            self._session,
            Call("GET", path("/v1/customers/{}/payment_methods", customer_id), query=query),
            models.PaymentMethod,
        )


class AsyncDestinations(AsyncResource):
    async def create(self, *, idempotency_key: str, **body: Unpack[params.DestinationRequest]) -> models.Destination:
        """Say where a wallet is paid."""
        return await self._session.send(
            Call("POST", "/v1/destinations", key=checked_key(idempotency_key), body=body), models.Destination
        )

    async def get(self, destination_id: str) -> models.Destination:
        """Read a destination."""
        return await self._session.send(Call("GET", path("/v1/destinations/{}", destination_id)), models.Destination)

    def list(self, **query: Unpack[params.ListDestinations]) -> AsyncListing[models.Destination]:
        """List destinations, newest first."""
        return AsyncListing(self._session, Call("GET", "/v1/destinations", query=query), models.Destination)

    async def remove(self, destination_id: str) -> models.Destination:
        """Remove a destination.

        Disbursements that were made for it still go there, unless you cancel them."""
        return await self._session.send(Call("DELETE", path("/v1/destinations/{}", destination_id)), models.Destination)


class AsyncDisbursements(AsyncResource):
    async def cancel(self, disbursement_id: str, *, idempotency_key: str) -> models.Disbursement:
        """Cancel a disbursement that is not sent or in a file yet."""
        return await self._session.send(
            Call("POST", path("/v1/disbursements/{}/cancel", disbursement_id), key=checked_key(idempotency_key)),
            models.Disbursement,
        )

    async def create(self, *, idempotency_key: str, **body: Unpack[params.DisbursementRequest]) -> models.Disbursement:
        """Pay a seller from their wallet."""
        return await self._session.send(
            Call("POST", "/v1/disbursements", key=checked_key(idempotency_key), body=body), models.Disbursement
        )

    async def get(self, disbursement_id: str, **query: Unpack[params.GetDisbursement]) -> models.Disbursement:
        """Read a disbursement."""
        return await self._session.send(
            Call("GET", path("/v1/disbursements/{}", disbursement_id), query=query), models.Disbursement
        )

    async def wait(self, disbursement_id: str, *, timeout: float = 30) -> models.Disbursement:
        """Read it once it is no longer pending, or raise `StillPending` after `timeout` seconds."""
        return await self._session.wait(
            Call("GET", path("/v1/disbursements/{}", disbursement_id)), models.Disbursement, timeout
        )

    def list(self, **query: Unpack[params.ListDisbursements]) -> AsyncListing[models.Disbursement]:
        """List disbursements, newest first."""
        return AsyncListing(self._session, Call("GET", "/v1/disbursements", query=query), models.Disbursement)


class AsyncDisputes(AsyncResource):
    def list(self, **query: Unpack[params.ListDisputes]) -> AsyncListing[models.Dispute]:
        """List disputes, newest first."""
        return AsyncListing(self._session, Call("GET", "/v1/disputes", query=query), models.Dispute)


class AsyncEvents(AsyncResource):
    def list(self, **query: Unpack[params.ListEvents]) -> AsyncListing[models.Event]:
        """Read the feed, oldest first.

        Keep the last `next_cursor` that was not null, and ask again with it. No event is ever skipped."""
        return AsyncListing(self._session, Call("GET", "/v1/events", query=query), models.Event)

    def follow(self, cursor: str | None = None, *, poll_seconds: float = 1) -> AsyncIterator[Page[models.Event]]:
        """Pages of the events after `cursor`, without end. Store each `next_cursor` with your own work."""
        return self.list(cursor=cursor)._follow(poll_seconds)


class AsyncJournals(AsyncResource):
    async def create(self, *, idempotency_key: str, **body: Unpack[params.JournalRequest]) -> models.Journal:
        """Post a general journal."""
        return await self._session.send(
            Call("POST", "/v1/journals", key=checked_key(idempotency_key), body=body), models.Journal
        )

    async def get(self, journal_id: str) -> models.Journal:
        """Read a journal."""
        return await self._session.send(Call("GET", path("/v1/journals/{}", journal_id)), models.Journal)

    async def reverse(
        self, journal_id: str, *, idempotency_key: str, **body: Unpack[params.ReversalRequest]
    ) -> models.Journal:
        """Undo a journal with its mirror image, at most once."""
        return await self._session.send(
            Call("POST", path("/v1/journals/{}/reverse", journal_id), key=checked_key(idempotency_key), body=body),
            models.Journal,
        )


class AsyncMonths(AsyncResource):
    def list(self, **query: Unpack[params.ListMonths]) -> AsyncListing[models.Month]:
        """List the months that are over, newest first."""
        return AsyncListing(self._session, Call("GET", "/v1/months", query=query), models.Month)

    async def report(self, month: str) -> models.MonthReport:
        """A month's report: each clearing account from its opening to its closing balance."""
        return await self._session.send(Call("GET", path("/v1/months/{}/report", month)), models.MonthReport)


class AsyncPaymentMethods(AsyncResource):
    async def get(self, payment_method_id: str) -> models.PaymentMethod:
        """Read a saved method."""
        return await self._session.send(
            Call("GET", path("/v1/payment_methods/{}", payment_method_id)), models.PaymentMethod
        )

    def list(self, **query: Unpack[params.ListPaymentMethods]) -> AsyncListing[models.PaymentMethod]:
        """List all saved methods, newest first."""
        return AsyncListing(self._session, Call("GET", "/v1/payment_methods", query=query), models.PaymentMethod)

    async def remove(self, payment_method_id: str) -> models.PaymentMethod:
        """Remove a saved method, here and at the provider."""
        return await self._session.send(
            Call("DELETE", path("/v1/payment_methods/{}", payment_method_id)), models.PaymentMethod
        )


class AsyncPayments(AsyncResource):
    async def cancel(self, payment_id: str, *, idempotency_key: str) -> models.Payment:
        """Cancel a payment that has not been sent, requires action or is authorised."""
        return await self._session.send(
            Call("POST", path("/v1/payments/{}/cancel", payment_id), key=checked_key(idempotency_key)), models.Payment
        )

    async def capture(
        self, payment_id: str, *, idempotency_key: str, **body: Unpack[params.CaptureRequest]
    ) -> models.Payment:
        """Capture an authorised payment."""
        return await self._session.send(
            Call("POST", path("/v1/payments/{}/capture", payment_id), key=checked_key(idempotency_key), body=body),
            models.Payment,
        )

    async def create(self, *, idempotency_key: str, **body: Unpack[params.PaymentRequest]) -> models.Payment:
        """Take a payment.

        It is stored and will be carried out. Read it with `wait` to learn the result."""
        return await self._session.send(
            Call("POST", "/v1/payments", key=checked_key(idempotency_key), body=body), models.Payment
        )

    async def get(self, payment_id: str, **query: Unpack[params.GetPayment]) -> models.Payment:
        """Read a payment.

        `wait` holds the reply while the payment or its last operation is pending.
        When too many requests are waiting already, the reply comes early, so check it and ask again."""
        return await self._session.send(Call("GET", path("/v1/payments/{}", payment_id), query=query), models.Payment)

    async def wait(self, payment_id: str, *, timeout: float = 30) -> models.Payment:
        """Read it once it is no longer pending, or raise `StillPending` after `timeout` seconds."""
        return await self._session.wait(Call("GET", path("/v1/payments/{}", payment_id)), models.Payment, timeout)

    def list(self, **query: Unpack[params.ListPayments]) -> AsyncListing[models.Payment]:
        """List payments, newest first."""
        return AsyncListing(self._session, Call("GET", "/v1/payments", query=query), models.Payment)

    async def redact(self, payment_id: str, *, idempotency_key: str) -> models.Payment:
        """Erase a finished payment's personal details."""
        return await self._session.send(
            Call("POST", path("/v1/payments/{}/redact", payment_id), key=checked_key(idempotency_key)), models.Payment
        )

    async def refresh(
        self, payment_id: str, *, idempotency_key: str | None = None, **body: Unpack[params.RefreshRequest]
    ) -> models.Payment:
        """Ask the provider now, because the shopper is back from a page or a challenge."""
        return await self._session.send(
            Call(
                "POST",
                path("/v1/payments/{}/refresh", payment_id),
                key=None if idempotency_key is None else checked_key(idempotency_key),
                body=body,
            ),
            models.Payment,
        )

    def timeline(
        self, payment_id: str
    ) -> AsyncListing[
        models.TransitionItem
        | models.RequestItem
        | models.AttemptItem
        | models.WebhookItem
        | models.JournalItem
        | models.CaseItem
        | models.FallbackItem
    ]:
        """Everything that happened to a payment, oldest first."""
        return AsyncListing(
            self._session,
            Call("GET", path("/v1/payments/{}/timeline", payment_id)),
            models.TransitionItem
            | models.RequestItem
            | models.AttemptItem
            | models.WebhookItem
            | models.JournalItem
            | models.CaseItem
            | models.FallbackItem,
        )


class AsyncRefunds(AsyncResource):
    async def create(
        self, payment_id: str, *, idempotency_key: str, **body: Unpack[params.RefundRequest]
    ) -> models.Refund:
        """Refund a payment, in full or in part."""
        return await self._session.send(
            Call("POST", path("/v1/payments/{}/refunds", payment_id), key=checked_key(idempotency_key), body=body),
            models.Refund,
        )

    async def get(self, refund_id: str, **query: Unpack[params.GetRefund]) -> models.Refund:
        """Read a refund."""
        return await self._session.send(Call("GET", path("/v1/refunds/{}", refund_id), query=query), models.Refund)

    async def wait(self, refund_id: str, *, timeout: float = 30) -> models.Refund:
        """Read it once it is no longer pending, or raise `StillPending` after `timeout` seconds."""
        return await self._session.wait(Call("GET", path("/v1/refunds/{}", refund_id)), models.Refund, timeout)

    def list(self, **query: Unpack[params.ListRefunds]) -> AsyncListing[models.Refund]:
        """List refunds, newest first."""
        return AsyncListing(self._session, Call("GET", "/v1/refunds", query=query), models.Refund)


class AsyncSetups(AsyncResource):
    async def create(self, *, idempotency_key: str, **body: Unpack[params.SetupRequest]) -> models.Setup:
        """Save a method without a payment."""
        return await self._session.send(
            Call("POST", "/v1/setups", key=checked_key(idempotency_key), body=body), models.Setup
        )

    async def get(self, setup_id: str, **query: Unpack[params.GetSetup]) -> models.Setup:
        """Read a set-up."""
        return await self._session.send(Call("GET", path("/v1/setups/{}", setup_id), query=query), models.Setup)

    async def wait(self, setup_id: str, *, timeout: float = 30) -> models.Setup:
        """Read it once it is no longer pending, or raise `StillPending` after `timeout` seconds."""
        return await self._session.wait(Call("GET", path("/v1/setups/{}", setup_id)), models.Setup, timeout)

    def list(self, **query: Unpack[params.ListSetups]) -> AsyncListing[models.Setup]:
        """List set-ups, newest first."""
        return AsyncListing(self._session, Call("GET", "/v1/setups", query=query), models.Setup)

    async def refresh(
        self, setup_id: str, *, idempotency_key: str | None = None, **body: Unpack[params.RefreshRequest]
    ) -> models.Setup:
        """Ask the provider now, because the shopper is back."""
        return await self._session.send(
            Call(
                "POST",
                path("/v1/setups/{}/refresh", setup_id),
                key=None if idempotency_key is None else checked_key(idempotency_key),
                body=body,
            ),
            models.Setup,
        )


class AsyncTransfers(AsyncResource):
    async def create(self, *, idempotency_key: str, **body: Unpack[params.TransferRequest]) -> models.Transfer:
        """Move money between two accounts."""
        return await self._session.send(
            Call("POST", "/v1/transfers", key=checked_key(idempotency_key), body=body), models.Transfer
        )


class AsyncWebhookDeliveries(AsyncResource):
    def list(self, **query: Unpack[params.ListDeliveries]) -> AsyncListing[models.WebhookDelivery]:
        """List deliveries with their attempts, newest first."""
        return AsyncListing(self._session, Call("GET", "/v1/webhook_deliveries", query=query), models.WebhookDelivery)

    async def resend(self, webhook_delivery_id: str) -> models.WebhookDelivery:
        """Send a delivery's event again."""
        return await self._session.send(
            Call("POST", path("/v1/webhook_deliveries/{}/resend", webhook_delivery_id), repeatable=False),
            models.WebhookDelivery,
        )


class AsyncWebhookEndpoints(AsyncResource):
    async def change(self, webhook_endpoint_id: str, **body: Unpack[params.EndpointChange]) -> models.WebhookEndpoint:
        """Change, disable or enable a webhook endpoint."""
        return await self._session.send(
            Call("PATCH", path("/v1/webhook_endpoints/{}", webhook_endpoint_id), body=body), models.WebhookEndpoint
        )

    async def create(self, **body: Unpack[params.EndpointRequest]) -> models.WebhookEndpointWithSecret:
        """Add a webhook endpoint."""
        return await self._session.send(
            Call("POST", "/v1/webhook_endpoints", repeatable=False, body=body), models.WebhookEndpointWithSecret
        )

    async def delete(self, webhook_endpoint_id: str) -> models.WebhookEndpoint:
        """Delete a webhook endpoint, and give up its pending deliveries."""
        return await self._session.send(
            Call("DELETE", path("/v1/webhook_endpoints/{}", webhook_endpoint_id)), models.WebhookEndpoint
        )

    async def get(self, webhook_endpoint_id: str) -> models.WebhookEndpoint:
        """Read a webhook endpoint."""
        return await self._session.send(
            Call("GET", path("/v1/webhook_endpoints/{}", webhook_endpoint_id)), models.WebhookEndpoint
        )

    def list(self, **query: Unpack[params.ListEndpoints]) -> AsyncListing[models.WebhookEndpoint]:
        """List webhook endpoints, newest first."""
        return AsyncListing(self._session, Call("GET", "/v1/webhook_endpoints", query=query), models.WebhookEndpoint)

    async def rotate_secret(self, webhook_endpoint_id: str) -> models.WebhookEndpointWithSecret:
        """Make a new secret.

        The old one also signs for another day."""
        return await self._session.send(
            Call("POST", path("/v1/webhook_endpoints/{}/rotate_secret", webhook_endpoint_id), repeatable=False),
            models.WebhookEndpointWithSecret,
        )


class AsyncResources:
    def __init__(self, session: AsyncSession) -> None:
        self.accounts = AsyncAccounts(session)
        self.cases = AsyncCases(session)
        self.customers = AsyncCustomers(session)
        self.destinations = AsyncDestinations(session)
        self.disbursements = AsyncDisbursements(session)
        self.disputes = AsyncDisputes(session)
        self.events = AsyncEvents(session)
        self.journals = AsyncJournals(session)
        self.months = AsyncMonths(session)
        self.payment_methods = AsyncPaymentMethods(session)
        self.payments = AsyncPayments(session)
        self.refunds = AsyncRefunds(session)
        self.setups = AsyncSetups(session)
        self.transfers = AsyncTransfers(session)
        self.webhook_deliveries = AsyncWebhookDeliveries(session)
        self.webhook_endpoints = AsyncWebhookEndpoints(session)
