"""The client of the control routes."""

import json
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from payonce.sandbox.simulator.faults import SLOW_SECONDS
from payonce.sandbox.simulator.records import Call, ControlError, Hold, Json, Movement, Payout, Webhook

TIMEOUT_SECONDS = 30  # a command waits for the early webhooks that it causes


class Control:
    """Watches and steers one account, from any thread or process. A refusal raises ControlError.

    At Adyen, a payment or a refund is named by its PSP reference or by the merchant's `reference`.
    At PayPal, a payment is named by its order's id, and the key is the app's secret.
    """

    def __init__(self, url: str, api_key: str) -> None:
        self.url = url
        self.api_key = api_key

    # What happened

    def movements(self) -> list[Movement]:
        """All the money that moved, oldest first."""
        return [Movement(**row) for row in self._send("movements")]

    def holds(self) -> list[Hold]:
        """Every hold that was ever placed, oldest first."""
        return [Hold(**row) for row in self._send("holds")]

    def payouts(self) -> list[Payout]:
        """All that was sent to the merchant's bank, oldest first."""
        return [Payout(**row) for row in self._send("payouts")]

    def calls(self) -> list[Call]:
        """The most recent API calls, oldest first."""
        return [Call(**row) for row in self._send("calls")]

    def intent(self, id: str) -> Json:
        """The intent as it is now. Unlike a look-up, this is not recorded and meets no fault."""
        return dict(self._send("intent", intent_id=id))

    # Faults

    def inject(self, action: str, fault: str, times: int | None = 1, *, seconds: float = SLOW_SECONDS) -> None:
        """Spoil the next calls of an action ("*" for any). With `times=None`, until cleared."""
        self._send("inject", action=action, fault=fault, times=times, seconds=seconds)

    def fault_rates(self, seed: int, rates: Mapping[str, float], *, seconds: float = SLOW_SECONDS) -> None:
        """Spoil any call with these probabilities."""
        self._send("fault_rates", seed=seed, rates=dict(rates), seconds=seconds)

    def latency(self, seconds: float) -> None:
        """Make every call wait this long before it takes effect."""
        self._send("latency", seconds=seconds)

    def tamper(self, action: str, **fields: object) -> None:
        """Override top-level fields of the next successful reply. The object itself stays true."""
        self._send("tamper", action=action, fields=fields)

    def clear_faults(self) -> None:
        """Drop injections, rates, latency and tampering."""
        self._send("clear_faults")

    def fault_count(self) -> int:
        """How many calls have met an injected or random fault."""
        return int(self._send("fault_count"))

    # Webhooks

    def webhooks(
        self,
        url: str | None,
        secret: str,
        hold: bool = False,
        seed: int = 0,
        lost: float = 0,
        repeated: float = 0,
        reordered: float = 0,
        early: float = 0,
        *,
        at_once: int = 1,
        only: list[str] | None = None,
    ) -> None:
        """Register the account's one endpoint. From `lost` to `early` are probabilities per event."""
        rates = {"lost": lost, "repeated": repeated, "reordered": reordered, "early": early}
        self._send("webhooks", url=url, secret=secret, hold=hold, seed=seed, at_once=at_once, only=only, **rates)

    def held_webhooks(self) -> list[Webhook]:
        """Take the webhooks held so far, oldest first and freshly signed."""
        rows = self._send("held_webhooks")
        return [Webhook(row["type"], row["body"].encode(), row["headers"]) for row in rows]

    # What shoppers, banks and staff do

    def authenticate(self, intent_id: str, succeed: bool = True) -> str | None:
        """Answer a challenge. Adyen returns the `redirectResult` that the shopper would bring back."""
        result: str | None = self._send("authenticate", intent_id=intent_id, succeed=succeed)
        return result

    def update_card(self, token: str, last4: str, exp_month: int, exp_year: int) -> None:
        """Replace a saved card's details, as its issuer does through the card network."""
        self._send("update_card", token=token, last4=last4, exp_month=exp_month, exp_year=exp_year)

    def dashboard_remove_method(self, token: str) -> None:
        self._send("dashboard_remove_method", token=token)

    def saved_methods(self) -> list[Json]:
        """Those that can still be charged, oldest first, each with its `token`, `customer` and `type`."""
        return list(self._send("saved_methods"))

    def finish_processing(self, intent_id: str, succeed: bool = True) -> None:
        self._send("finish_processing", intent_id=intent_id, succeed=succeed)

    def lapse_hold(self, intent_id: str) -> None:
        self._send("lapse_hold", intent_id=intent_id)

    def dashboard_refund(self, intent_id: str, amount: int) -> str:
        """Refund without an API call, and so without metadata. Returns the refund's id."""
        return str(self._send("dashboard_refund", intent_id=intent_id, amount=amount))

    def dashboard_capture(self, intent_id: str, amount: int | None = None) -> None:
        """Capture a hold without an API call, by default in full."""
        self._send("dashboard_capture", intent_id=intent_id, amount=amount)

    def dashboard_cancel(self, intent_id: str) -> None:
        self._send("dashboard_cancel", intent_id=intent_id)

    def pay_again(self, intent_id: str) -> str:
        """Approve a second payment with the first one's amount, capture method and tag. Returns its id."""
        return str(self._send("pay_again", intent_id=intent_id))

    def hold_refunds(self, hold: bool = True) -> None:
        """While on, new refunds stay pending until they are finished or failed."""
        self._send("hold_refunds", hold=hold)

    def finish_refund(self, refund_id: str) -> None:
        self._send("finish_refund", refund_id=refund_id)

    def fail_refund(self, refund_id: str, reason: str | None = None) -> None:
        """Fail a pending refund, or one that has already succeeded. `reason` is in the provider's own words."""
        self._send("fail_refund", refund_id=refund_id, **_given(reason=reason))

    def open_dispute(
        self, intent_id: str, amount: int | None = None, inquiry: bool = False, currency: str | None = None
    ) -> str:
        """Dispute a captured payment, by default in full. Only Adyen takes a currency. Returns the dispute's id."""
        return str(
            self._send("open_dispute", intent_id=intent_id, amount=amount, inquiry=inquiry, **_given(currency=currency))
        )

    def close_dispute(self, dispute_id: str, won: bool) -> None:
        self._send("close_dispute", dispute_id=dispute_id, won=won)

    # What happens at two of the providers

    def pages(self) -> list[Json]:
        """Stripe's Checkout Sessions, or PayPal's orders and setup tokens, as they are now and oldest first."""
        return list(self._send("pages"))

    def pay_on_page(self, page: str, token: str = "pm_card_visa") -> Json:
        """Submit a hosted page, named by its URL or id, with a test token. Returns the page as it is then.

        At PayPal this only approves. The token decides what the capture will do.
        """
        return dict(self._send("pay_on_page", page=page, token=token))

    def configure(self, **settings: bool) -> None:
        """Switch settings of an Adyen or a PayPal account off or on. Each provider's `settings.py` names them."""
        self._send("configure", **settings)

    def reverse_chargeback(self, dispute_id: str) -> None:
        """Give a chargeback's money back. At Adyen this does not decide the dispute; at PayPal it wins a lost one."""
        self._send("reverse_chargeback", dispute_id=dispute_id)

    # What happens only at Stripe

    def add_history(self, payments: int, days: float = 30) -> None:
        """Make payments in the past, as the shop's old system would have, some with refunds and disputes."""
        self._send("add_history", payments=payments, days=days)

    def challenges_outlive_pages(self, outlive: bool = True) -> None:
        """While on, a page that expires during a challenge leaves its intent open to approval."""
        self._send("challenges_outlive_pages", outlive=outlive)

    def confirmation_token(self, token: str = "pm_card_visa") -> str:
        """What the Payment Element gives a shop once the shopper has typed in this test method."""
        return str(self._send("confirmation_token", token=token))

    def pin_version(self, api_version: str | None = None, thin: bool = False) -> None:
        """Send events, and release holds, as an account on that API version does. Thin events hold only an id."""
        self._send("pin_version", api_version=api_version, thin=thin)

    def move_disputed_funds(self, dispute_id: str, amount: int) -> None:
        """Add a signed movement to a dispute, in the currency that its payment settled in."""
        self._send("move_disputed_funds", dispute_id=dispute_id, amount=amount)

    def connected_account(self, account_id: str, standing: str) -> None:
        """Make a seller's account "restricted" or "unknown". Every one starts as "active"."""
        self._send("connected_account", account_id=account_id, standing=standing)

    def dashboard_transfer(self, destination: str, amount: int, currency: str) -> str:
        """Transfer without an API call, and so without metadata. Returns the transfer's id."""
        return str(self._send("dashboard_transfer", destination=destination, amount=amount, currency=currency))

    def reverse_transfer(self, transfer_id: str, amount: int | None = None) -> str:
        """Take back part of a transfer in the dashboard, by default all that is left. Returns the reversal's id."""
        return str(self._send("reverse_transfer", transfer_id=transfer_id, amount=amount))

    def reversals_name_transfers(self, name: bool = True) -> None:
        """While on, the source of a new reversal's balance transaction is its transfer, and not the reversal."""
        self._send("reversals_name_transfers", name=name)

    # What happens only at Adyen

    def component_data(self, token: str = "pm_card_visa") -> Json:
        """What Adyen's form gives a shop once the shopper has typed in this test method."""
        return dict(self._send("component_data", token=token))

    def approve_late(self, intent_id: str) -> None:
        """Authorise a refused payment or a closed offer after all, under the same PSP reference."""
        self._send("approve_late", intent_id=intent_id)

    def dashboard_reversal(self, intent_id: str) -> str:
        """Cancel a hold or refund a whole capture, with CANCEL_OR_REFUND. Returns its reference."""
        return str(self._send("dashboard_reversal", intent_id=intent_id))

    def fail_capture(self, intent_id: str, reason: str | None = None) -> None:
        """Take back a capture that had succeeded. By default the cause is a technical one."""
        self._send("fail_capture", intent_id=intent_id, **_given(reason=reason))

    def recapture(self, intent_id: str, same_reference: bool = True) -> None:
        """Take the money of a failed capture again, under that capture's PSP reference or a new one."""
        self._send("recapture", intent_id=intent_id, same_reference=same_reference)

    def repair_refund(self, refund_id: str, announce: str = "same_reference") -> str:
        """Pay a refund after its REFUND_FAILED, and return the reference that it was paid under.

        `announce` is "same_reference", "new_reference" or "report_only".
        """
        return str(self._send("repair_refund", refund_id=refund_id, announce=announce))

    def reverse_refund(self, refund_id: str) -> None:
        """Return a succeeded refund's money with REFUNDED_REVERSED, where `fail_refund` sends REFUND_FAILED."""
        self._send("reverse_refund", refund_id=refund_id)

    def dispute_event(self, dispute_id: str, code: str, status: str | None = None) -> None:
        """Send one of a dispute's events that moves no money. `status` is its `disputeStatus`."""
        self._send("dispute_event", dispute_id=dispute_id, code=code, status=status)

    def second_chargeback(self, dispute_id: str) -> None:
        """Withdraw the money of a reversed or won dispute again, for good."""
        self._send("second_chargeback", dispute_id=dispute_id)

    # What happens only at PayPal

    def revoke_tokens(self) -> None:
        """End every access token before its time."""
        self._send("revoke_tokens")

    # Settlement

    def settle_in(self, currency: str, rates: Mapping[str, str]) -> None:
        """Convert later movements in the listed currencies. A rate is between major units: {"EUR": "1.08"}."""
        self._send("settle_in", currency=currency, rates=dict(rates))

    def balance(self) -> dict[str, int]:
        """What the provider holds in each currency, after fees."""
        return dict(self._send("balance"))

    def payout(self) -> dict[str, int]:
        """Pay out every positive balance, and return what was paid. At Adyen this closes a batch."""
        return dict(self._send("payout"))

    def account_fee(self, amount: int, currency: str) -> None:
        """Charge a fee that belongs to no payment. The amount is positive."""
        self._send("account_fee", amount=amount, currency=currency)

    def balance_line(self, category: str, amount: int, currency: str) -> None:
        """Change the balance by a signed amount, under any of the provider's words for why."""
        self._send("balance_line", category=category, amount=amount, currency=currency)

    def report(self, format: str = "balance", first: float | None = None, last: float | None = None) -> str:
        """A CSV file: "balance", "payout" or "dashboard". The period is in Unix seconds, with both ends.

        PayPal has one format, the Activity download.
        """
        return str(self._send("report", format=format, first=first, last=last))

    # Time

    def forget_keys(self) -> None:
        """Forget every idempotency key, as if its window had passed."""
        self._send("forget_keys")

    def advance(self, seconds: float) -> None:
        """Move the account's clock on, or back if nothing has happened yet. Webhook signatures keep to the real one."""
        self._send("advance", seconds=seconds)

    def _send(self, command: str, **arguments: object) -> Any:
        headers = {"Authorization": f"Bearer {self.api_key}", "Content-Type": "application/json"}
        with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request("POST", f"/_sandbox/{command}", json.dumps(arguments).encode(), headers)
            response = connection.getresponse()
            result = json.load(response)
        if response.status != 200:
            raise ControlError(result["error"])
        return result


def _given(**arguments: object) -> Json:
    return {name: value for name, value in arguments.items() if value is not None}
