"""The merchant's back office, which works by Payonce's commands: sellers, the bank, settlement and a month's end."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TypeVar

import psycopg

from payonce.sandbox.drill.evidence import BankPayment, BankRecord, Closing, Deed, Json
from payonce.sandbox.drill.plan import ADYEN, PAYPAL, STRIPE, UNREACHABLE
from payonce.sandbox.drill.world import HOME_CURRENCY, RATES, World
from payonce.sandbox.ports import HOST
from payonce.sandbox.simulator import BankAccount, Control
from payonce.sandbox.stack import Account, Stack
from payonce.sandbox.supervisor import ProcessFailed

T = TypeVar("T")

OUR_IBAN = "FR1420041010050500013M02606"
SELLERS_IBANS = ("NL91ABNA0417164300", "DE89370400440532013000", "BE68539007547034")
GIVE_UP_SECONDS = 90


def in_a_month_that_can_close() -> datetime:
    """A month can be closed a day after it ends."""
    recently = datetime.now(UTC) - timedelta(days=2)
    return (recently.replace(day=1) - timedelta(days=1)).replace(day=15)


@contextmanager
def unreachable_account(stack: Stack) -> Iterator[None]:
    """Its address is a port of ours that has no listener, so every connection is refused."""
    api_key, secret = "adyen_test_unreachable", stack.accounts[ADYEN].webhook_secret
    with socket.socket() as closed_door:
        closed_door.bind((HOST, 0))
        added = stack.call(
            *("providers", "add", UNREACHABLE, "--merchant", stack.merchant.id, "--kind", "adyen", "--json"),
            *("--merchant-account", "Unreachable", "--base-url", f"http://{HOST}:{closed_door.getsockname()[1]}"),
            *("--report-host", stack.provider.url),
            PAYONCE_PROVIDER_API_KEY=api_key,
            PAYONCE_PROVIDER_REPORT_API_KEY=api_key,
            PAYONCE_PROVIDER_WEBHOOK_SECRET=secret,
        )
        account = stack.accounts[UNREACHABLE] = Account(added["id"], Control(stack.provider.url, api_key), secret)
        account.control.webhooks(stack.url + account.webhook_path, secret)
        yield


class Office:
    """Does one job at a time. A job that meets a fault is done again, as a scheduler would."""

    def __init__(self, stack: Stack, world: World) -> None:
        self.closing: Closing | None = None
        self._stack, self._world, self._merchant = stack, world, ("--merchant", stack.merchant.id)
        self._bank, self._bank_id = BankAccount(OUR_IBAN, HOME_CURRENCY), ""
        self._uploaded: set[str] = set()
        self._statements = 0

    def open(self) -> None:
        for name, control in self._world.controls.items():
            control.settle_in(HOME_CURRENCY, RATES)
            if name == PAYPAL:
                control.configure(report_lag=False)
        if "pay_by_connect" in self._world.plan.mix:
            self._add_sellers("stripe_connect", [{"connected_account": f"acct_{number}"} for number in range(3)])
        if self._world.plan.bank_days:
            details = ("--currency", HOME_CURRENCY, "--iban", OUR_IBAN, "--holder", "Drill SA", "--json")
            self._bank_id = self._stack.call("banks", "add", "main", *self._merchant, *details)["id"]
            self._add_sellers("sepa", [{"bank": "main", "iban": iban, "name": "Seller"} for iban in SELLERS_IBANS])
            self._lose_a_payout()

    def bank_day(self) -> None:
        self._command("disbursements", "run", *self._merchant, "--currency", HOME_CURRENCY, "--json")
        self._visit_bank()

    def close_month(self) -> None:
        long_ago = self._world.long_ago
        ends_at = (long_ago + timedelta(days=20)).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
        self._command("months", "close", f"{long_ago:%Y-%m}", *self._merchant, "--json")
        self.closing = Closing(ends_at, self._ids("SELECT id FROM journals WHERE effective_at < %s", ends_at))

    def end_outage(self) -> None:
        if account := self._stack.accounts.get(UNREACHABLE):
            self._command("providers", "update", account.id, "--base-url", self._stack.provider.url, "--json")

    def settle(self) -> list[str]:
        """The providers pay out, and reports are pulled. Return the accounts whose reports come by webhook instead."""
        announced = []
        for name, account in self._stack.accounts.items():
            if name == UNREACHABLE and not account.control.movements():
                continue
            account.control.payout()
            if name in (ADYEN, UNREACHABLE):
                announced.append(account.id)
            else:
                since = ("--from", f"{self._world.long_ago:%F}") if name == STRIPE else ()
                self._command("settlements", "pull", "--provider", account.id, *since, "--json")
        return announced

    def last_bank_day(self) -> BankRecord | None:
        if not self._bank_id:
            return None
        lost = {deed.subject for deed in self._world.deeds if deed.command == "lose_payout"}
        payouts = [each for control in self._world.controls.values() for each in control.payouts()]
        self._bank.receive(payouts, leave_off=lost)
        self._visit_bank()
        to_sellers = [each for each in self._bank.payments() if each.end_to_end_id]
        payments = [BankPayment(_our_id(each.end_to_end_id), each.iban, each.amount) for each in to_sellers]
        return BankRecord({each.id for each in payouts} - lost, payments)

    def _add_sellers(self, type: str, places: list[Json]) -> None:
        sellers = self._world.sellers[type] = []
        for number, place in enumerate(places):
            wallet = f"seller:{type}-{number}"
            request: Json = place | {"account": wallet, "currency": HOME_CURRENCY, "type": type}
            made = self._world.callers.at(0).destinations.create(idempotency_key=wallet, **request)
            sellers.append((wallet, made.id))

    def _lose_a_payout(self) -> None:
        """Stripe sent it in the month that will be closed by the time that its report comes, and it never arrives."""
        stripe, seconds = self._world.controls[STRIPE], (datetime.now(UTC) - self._world.long_ago).total_seconds()
        stripe.advance(-seconds)
        stripe.balance_line("other_adjustment", 12_345, HOME_CURRENCY)
        stripe.payout()
        stripe.advance(seconds)
        self._world.deeds.append(Deed("lose_payout", stripe.payouts()[0].id))

    def _visit_bank(self) -> None:
        """The bank pays each file once, and returns one payment of it. Every statement overlaps all before it."""
        self._command("disbursements", "file", "--bank", self._bank_id, "--json")
        # Not the command's answer, since one that failed may have made a file too.
        for file_id in self._ids("SELECT id FROM disbursement_files") - self._uploaded:
            self._bank.upload(self._command("disbursements", "download", file_id), as_batch=self._statements % 2 == 1)
            self._uploaded.add(file_id)
            last = self._bank.payments()[-1]
            self._bank.send_back(str(last.iban))
            self._world.deeds.append(Deed("send_back", _our_id(last.end_to_end_id)))
        self._statements += 1
        self._bank.today = datetime.now(UTC).date()
        path = self._stack.data_dir / f"statement-{self._statements}"
        path.write_text(self._bank.statement("camt", first=self._world.long_ago.date()))
        self._command("banks", "import", str(path), "--bank", self._bank_id, "--json")

    def _command(self, *args: str) -> bytes:
        return self._insist(partial(_run, self._stack, args))

    def _ids(self, query: str, *values: object) -> frozenset[str]:
        def read() -> frozenset[str]:
            with self._stack.connect() as conn:
                return frozenset(id for (id,) in conn.execute(query, values))

        return self._insist(read)

    def _insist(self, job: Callable[[], T]) -> T:
        deadline = time.monotonic() + GIVE_UP_SECONDS
        while True:
            try:
                return job()
            except (ProcessFailed, psycopg.OperationalError):
                if time.monotonic() > deadline or self._world.callers.stopping.wait(1):
                    raise


def _run(stack: Stack, args: tuple[str, ...]) -> bytes:
    """A command that did its work and found a problem exits with 1, and still reports."""
    command = stack.command(*args)
    result = subprocess.run(command.argv, env=command.env, input=b"", capture_output=True, **command.popen_options)
    if result.returncode and not (result.returncode == 1 and "--json" in args and result.stdout):
        raise ProcessFailed(f"payonce {args[0]} {args[1]} failed: {result.stderr.decode(errors='replace').strip()}")
    return bytes(result.stdout)


def _our_id(end_to_end_id: str | None) -> str:
    return str(end_to_end_id).lower().replace("-", "_")
