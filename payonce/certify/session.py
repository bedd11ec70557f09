"""What the checks share: the account, calls to Payonce's API, and waiting."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import requests
from sqlalchemy import Engine

from app import money
from app.merchants.provider_accounts import ProviderAccount
from app.providers.certifying import CertifyPlan, Scenario
from app.providers.contract import Adapter
from app.settings import Settings
from payonce.certify.transcript import Transcript
from payonce.sandbox.client import Json, send

RETURN_URL = "https://example.com/certify"

_REMIND_EVERY_SECONDS = 20
_LONGEST_PAUSE_SECONDS = 2
# Made up, from the names and addresses that are set aside for examples.
_SHOPPER = {
    "ip": "192.0.2.1",
    "email": "certify@example.com",
    "origin": "https://example.com",
    "browser_info": {
        "accept_header": "text/html",
        "color_depth": 24,
        "java_enabled": False,
        "language": "en-US",
        "screen_height": 1080,
        "screen_width": 1920,
        "time_zone_offset": 0,
        "user_agent": "Mozilla/5.0 (X11; Linux x86_64)",
    },
}


class Failed(Exception):
    """The check ran and found a problem. The message says what, and how to mend it."""


class Skipped(Exception):
    """The check could not run, or not to its end."""


@dataclass(frozen=True, kw_only=True)
class Options:
    url: str
    tokens: Mapping[Scenario, str]
    customer: str | None
    amount: int
    currency: str
    timeout_seconds: float  # For what the provider does in its own time.
    step_seconds: float  # For the answer to a request.

    @property
    def part(self) -> int:
        """The amount of a partial capture or refund."""
        return self.amount // 2


@dataclass(kw_only=True)
class Session:
    id: str
    started_at: datetime
    engine: Engine
    settings: Settings
    account: ProviderAccount
    adapter: Adapter
    plan: CertifyPlan
    options: Options
    transcript: Transcript
    say: Callable[[str], None]
    api_key: str = field(repr=False)
    payments: dict[str, str] = field(default_factory=dict)  # Ids, by the check that made each.
    customer_id: str | None = None
    stopping: threading.Event = field(default_factory=threading.Event)

    def request(self, method: str, path: str, body: Json | None = None, key: str = "") -> requests.Response:
        headers = {"Authorization": f"Bearer {self.api_key}"} | ({"Idempotency-Key": key} if key else {})
        try:
            reply = send(method, self.options.url + path, headers=headers, json=body, allow_redirects=False)
        except requests.RequestException as error:
            raise Failed(
                f"Nothing answers at {self.options.url} ({type(error).__name__}). "
                "Start `payonce web` or `payonce up`, or give its address with --url."
            ) from None
        if method != "GET":
            self.transcript.note(f"{method} {path}", key=key, body=body, status=reply.status_code, reply=_json(reply))
        return reply

    def read(self, reply: requests.Response) -> Json:
        body = _json(reply)
        if reply.status_code < 300 and body:
            return body
        if reply.status_code == 401 or "code" not in body:
            raise Failed(
                f"{self.options.url} answered HTTP {reply.status_code}, and not as this database's Payonce would. "
                "Check that --url and DATABASE_URL belong to the same installation."
            )
        raise Failed(f"Payonce answered HTTP {reply.status_code}, {body['code']}: {body.get('detail')}")

    def get(self, path: str) -> Json:
        return self.read(self.request("GET", path))

    def items(self, path: str) -> list[Json]:
        return list(self.get(path)["data"])

    def act(self, payment_id: str, action: str, **body: int) -> Json:
        return self.read(self.request("POST", f"/v1/payments/{payment_id}/{action}", body, f"{payment_id}-{action}"))

    def payment(self, payment_id: str) -> Json:
        return self.get(f"/v1/payments/{payment_id}")

    def timeline(self, payment_id: str, item_type: str | None = None) -> list[Json]:
        return [item for item in self.items(f"/v1/payments/{payment_id}/timeline") if item_type in (None, item["type"])]

    def booked(self, payment_id: str, *kinds: str) -> int:
        """What the payment's journals of these kinds have put into the clearing account."""
        return sum(
            entry["amount"] if entry["direction"] == "debit" else -entry["amount"]
            for journal in self.timeline(payment_id, "journal")
            for entry in journal["entries"]
            if journal["kind"] in kinds and entry["account"] == self.account.clearing_account
        )

    def display(self, amount: int) -> str:
        return money.display(amount, self.options.currency)

    def order(self, name: str, scenario: Scenario) -> Json:
        if scenario in self.plan.left_out:
            raise Skipped(self.plan.left_out[scenario])
        if scenario not in self.options.tokens:
            raise Skipped(f"There is no test token for this. Give one with --token {scenario}=TOKEN.")
        return payment_body(self.account, self.plan, self.options, scenario) | {"reference": f"{self.id}-{name}"}

    def pay(self, name: str, scenario: Scenario = Scenario.SUCCESS, **fields: Any) -> str:
        body = self.order(name, scenario) | fields
        self.payments[name] = self.read(self.request("POST", "/v1/payments", body, body["reference"]))["id"]
        return self.payments[name]

    def tries(self, what: str, seconds: float | None = None) -> Iterator[None]:
        """Loop over this to look for something again and again, until the time is up."""
        started, pause_seconds, reminders = time.monotonic(), 0.1, 0
        seconds = seconds or self.options.step_seconds
        yield
        while (waited := time.monotonic() - started) < seconds:
            if waited // _REMIND_EVERY_SECONDS > reminders:
                reminders += 1
                self.say(f"waiting  for {what} ({waited:.0f} of {seconds:g} s)")
            if self.stopping.wait(min(pause_seconds, seconds - waited)):
                raise Skipped("The run was interrupted.")
            pause_seconds = min(pause_seconds * 1.3, _LONGEST_PAUSE_SECONDS)
            yield

    def expect(self, payment_id: str, status: str) -> Json:
        """Wait until nothing about the payment is pending, and require that status."""
        for _ in self.tries(f"{payment_id} to be {status}"):
            payment = self.payment(payment_id)
            if not is_pending(payment):
                break
            if opened := self.items(f"/v1/cases?payment_id={payment_id}&status=open"):
                raise self.failure(payment_id, f"opened {opened[0]['id']}. {opened[0]['summary']}")
        else:
            raise self.unanswered(payment_id, f"its {payment['last_operation']['kind']}")
        if payment["status"] != status:
            why = payment["failure"] or payment["last_operation"]["failure"]
            raise self.failure(payment_id, f"is {payment['status']}, and should be {status}.", why)
        return payment

    def unanswered(self, payment_id: str, what: str) -> Failed:
        return self.failure(
            payment_id,
            f"has no result for {what} after {self.options.step_seconds:g} s.",
            otherwise="Look at `payonce status` and the worker's log, or give a longer --step-timeout. "
            f"The result may need a webhook. {self.plan.webhook_advice}",
        )

    def failure(self, payment_id: str, what: str, why: Json | None = None, otherwise: str = "") -> Failed:
        """With the provider's own words, and the advice that goes with them."""
        words = [f"{why['code']}: {why['message']}"] if why else []
        words = words or [attempt["detail"] for attempt in self.timeline(payment_id, "attempt") if attempt["detail"]]
        last = words[-1].rstrip(".") if words else ""
        known = (text for code, text in self.plan.error_advice.items() if re.search(rf"\b{code}(?![^\W_])", last))
        unknown = "Check that the token does this in test mode. If it does, report a bug and attach the transcript."
        said = f" The last answer was: {last}." if last else ""
        return Failed(f"{payment_id} {what}{said} {next(known, otherwise or unknown)}")


def payment_body(account: ProviderAccount, plan: CertifyPlan, options: Options, scenario: Scenario) -> Json:
    present = {"return_url": RETURN_URL, "shopper": _SHOPPER}
    return {
        "amount": options.amount,
        "currency": options.currency,
        "provider": account.id,
        "payment_method": options.tokens[scenario],
        "customer": options.customer,
        "description": "payonce providers certify",
        **(present if scenario is Scenario.CHALLENGE else {"off_session": plan.off_session}),
    }


def is_pending(payment: Json) -> bool:
    return "pending" in (payment["status"], payment["last_operation"]["status"])


def _json(reply: requests.Response) -> Json:
    try:
        body = reply.json()
    except requests.JSONDecodeError:
        return {}
    return body if isinstance(body, dict) else {}
