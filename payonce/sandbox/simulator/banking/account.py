"""One account at the bank. It lives in memory, in the process that uses it."""

import secrets
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import UTC, date, datetime

from payonce.sandbox.simulator.banking import camt, delimited, mt940, orders
from payonce.sandbox.simulator.banking.model import Entry, Payment, Statement
from payonce.sandbox.simulator.records import ControlError, Payout

WRITERS = {"camt": camt.write, "mt940": mt940.write, "csv": delimited.write}


class BankAccount:
    """In a currency with two decimals. Whatever happens is booked on `today`, which its user may move on."""

    def __init__(self, iban: str, currency: str = "EUR", opening: int = 0) -> None:
        self.iban, self.currency, self.opening = iban.replace(" ", ""), currency, opening
        self.today = datetime.now(UTC).date()
        self.entries: list[Entry] = []
        self._heard_of: set[str] = set()
        self._returnable: list[Payment] = []
        self._statements = 0

    @property
    def balance(self) -> int:
        return self.opening + sum(entry.amount for entry in self.entries)

    def payments(self) -> list[Payment]:
        """All the money that moved, oldest first, with a batch in its parts."""
        return [payment for entry in self.entries for payment in entry.payments]

    def book(self, amount: int, name: str, text: str) -> None:
        """Anything else that a business pays or is paid."""
        self._enter([Payment(amount=amount, name=name, text=text)])

    def receive(self, payouts: Iterable[Payout], *, leave_off: Collection[str] = ()) -> None:
        """Credit each payout in this currency once. One whose id is left off has not arrived yet."""
        for payout in payouts:
            if payout.currency == self.currency and payout.id not in self._heard_of and payout.id not in leave_off:
                self._heard_of.add(payout.id)
                self.book(payout.amount, payout.sender, payout.text)

    def upload(self, file: bytes, *, as_batch: bool = False, reject: Collection[str] = ()) -> None:
        """Pay a pain.001 file, however often it has been paid. A payment to a rejected IBAN leaves no trace."""
        for batch in orders.read(file, self.iban, self.currency):
            accepted = [payment for payment in batch if payment.iban not in reject]
            self._returnable += accepted
            for payments in [accepted] if as_batch and accepted else [[each] for each in accepted]:
                self._enter(payments, is_batch=as_batch)

    def send_back(self, iban: str, reason: str = "AC04") -> None:
        """The latest payment to that account comes back, under its own end-to-end id."""
        if not (paid := [payment for payment in self._returnable if payment.iban == iban]):
            raise ControlError(f"no payment to {iban} is left to return")
        self._returnable.remove(paid[-1])
        self._enter([replace(paid[-1], amount=-paid[-1].amount, batch_id=None, return_reason=reason)])

    def statement(self, format: str = "camt", first: date | None = None, last: date | None = None) -> str:
        """Both days are included. By default it runs from the first entry to today."""
        if format not in WRITERS:
            raise ControlError(f"unknown format {format!r}; choose from {', '.join(WRITERS)}")
        by_day = sorted(self.entries, key=lambda entry: entry.day)
        last = last or self.today
        first = first or min([last, *(entry.day for entry in by_day[:1])])
        opening = self.opening + sum(entry.amount for entry in by_day if entry.day < first)
        shown = [entry for entry in by_day if first <= entry.day <= last]
        self._statements += 1
        return WRITERS[format](Statement(self.iban, self.currency, self._statements, first, last, opening, shown))

    def _enter(self, payments: list[Payment], *, is_batch: bool = False) -> None:
        self.entries.append(Entry(self.today, f"{secrets.randbelow(10**16):016}", tuple(payments), is_batch))
