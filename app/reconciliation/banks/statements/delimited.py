"""A statement as CSV. Every column that is no field's is the entry's text."""

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import BinaryIO

from app import money
from app.reconciliation.banks.statements import columns, model
from app.reconciliation.banks.statements.model import BadStatement, Ending, Entry, Heading, Items, Layout
from app.reconciliation.reports.amounts import Amounts
from app.reconciliation.reports.contract import BadCell, Header, ReadOptions
from app.reconciliation.reports.table import Table, fold
from app.reconciliation.reports.times import Times

_IN, _OUT = "credit crdt cr c in haben h bij", "debit dbit dr db d out soll s af"
_SIGNS = dict.fromkeys(_IN.split(), 1) | dict.fromkeys(_OUT.split(), -1)
_NOT_BOOKED = ("pending", "declined", "failed", "reverted", "cancelled", "canceled", "rejected")
# The day is the bank's own, whatever the time and its zone.
_TIME = re.compile(r"[ ,T]+[0-9]{1,2}:[0-9]{2}.*")
_ANOTHER_DATE = re.compile("date|datum|valuta|time")
_A_BALANCE = re.compile("balance|forward|saldo|solde", re.IGNORECASE)
_MARKED = re.compile(r"([0-9][^A-Z]*?) ?(CR|DR)")


def read(file: BinaryIO, currency: str, layout: Layout) -> Items:
    table = Table(file)
    delimiter, names, found = columns.find(table, layout.columns, currency)
    texts = [place for place, name in enumerate(names) if place not in found.values()]
    texts = sorted(
        (place for place in texts if not _ANOTHER_DATE.search(fold(names[place]))), key=lambda p: fold(names[p])
    )
    # Counted from the end, past the empty cell that the table adds, so that a row may stop before them.
    places = {field: found.get(field) for field in columns.USUAL}
    places |= {f"text {place}": place - len(names) - 1 for place in texts}
    dialect = " ".join(["csv", *filter(None, (fold(names[place]) for place in texts))])

    rows, balances, heading = _Rows(currency, layout, set(found)), _Balances(currency), None
    for number, account, entry, balance in table.rows(delimiter, names, places, rows.read):
        if entry:
            if heading is None:
                yield (heading := Heading(account or None, currency, dialect))
            if account and fold(account) != fold(heading.account or ""):
                raise BadStatement(f"Line {number} is of another account than the lines before it.")
            yield entry
        balances.add(number, entry, balance)
    if heading is None:
        raise BadStatement("The file has a header and no booked entry.")
    yield Ending(*balances.ends(), ())


class _Rows:
    def __init__(self, currency: str, layout: Layout, fields: set[str]) -> None:
        options = ReadOptions(date_order=layout.date_order, decimal_mark=layout.decimal_mark)
        self._currency, self._places, self._fields = currency, money.exponent(currency), fields
        self._amounts, times = Amounts(Header("", {}), options, may_be_localised=True), Times(options)
        self._day = lru_cache(maxsize=1000)(lambda text: times.read(_TIME.sub("", text)).date())
        self._may_lack_signs = "direction" not in layout.columns
        self._debits_are_negative: bool | None = None

    def read(self, number: int, cells: Iterator[str]) -> tuple[int, str, Entry | None, int | None]:
        """The line's number, its account, its entry and the balance after it."""
        day, amount_text, debit, credit, direction, balance_text, currency, status, account, *texts = cells
        if fold(status) in _NOT_BOOKED:
            return number, account, None, None
        if balance_text and not (amount_text or debit or credit) and _A_BALANCE.search(" ".join([day, *texts])):
            return number, account, None, self._amount("balance", balance_text)
        booked_on = self._day(day)
        if currency and currency.upper() != self._currency:
            raise BadCell("currency", f"is not the bank's currency, {self._currency}")
        if "amount" not in self._fields:
            amount = self._debit_or_credit(debit, credit)
        elif "direction" in self._fields:
            amount = self._directed(self._amount("amount", amount_text), direction)
        else:
            amount = self._signed(self._amount("amount", amount_text), texts)
        text = "|".join(filter(None, texts))
        entry = Entry(booked_on, amount, text, model.claims_in(text, amount))
        return number, account, entry, self._amount("balance", balance_text) if balance_text else None

    def _amount(self, field: str, text: str) -> int:
        text = text.upper().removeprefix(self._currency).removesuffix(self._currency).strip()
        marked = _MARKED.fullmatch(text)
        amount = self._amounts.read(field, marked[1] if marked else text, self._places)
        return _SIGNS[marked[2].lower()] * abs(amount) if marked else amount

    def _signed(self, amount: int, texts: list[str]) -> int:
        if amount > 0 and self._may_lack_signs and any(cell.lower() in ("debit", "dbit", "dr") for cell in texts):
            advice = "name that column with --column direction=HEADER, or leave HEADER out if the signs are right"
            raise BadCell("amount", f"is money in, and another column calls it a debit; {advice}")
        return amount

    def _directed(self, amount: int, direction: str) -> int:
        if (sign := _SIGNS.get(fold(direction))) is None:
            raise BadCell("direction", "is neither debit nor credit")
        if sign > 0 > amount:
            raise BadCell("amount", "is negative, and marked as a credit")
        return sign * abs(amount)

    def _debit_or_credit(self, debit_text: str, credit_text: str) -> int:
        if not (debit_text or credit_text):
            raise BadCell("debit", "is no amount, and the credit is empty too")
        debit, credit = (
            self._amount(*cell) if cell[1] else 0 for cell in (("debit", debit_text), ("credit", credit_text))
        )
        if credit < 0 or (credit and debit):
            raise BadCell("credit", "is negative, or stands beside a debit")
        if debit and self._debits_are_negative is None:
            self._debits_are_negative = debit < 0
        if debit and self._debits_are_negative != (debit < 0):
            raise BadCell("debit", "has another sign than the debits before it, so it may be money in")
        return credit - abs(debit)


class _Balances:
    """A running balance, which some rows may leave out. The rows may be oldest first or newest first."""

    def __init__(self, currency: str) -> None:
        self._currency, self._sum = currency, 0
        self._days: list[date] = []  # Of the first row and the last.
        # For each order that is still possible, the balance at the top of the file.
        self._tops: dict[str, int] | None = None

    def add(self, number: int, entry: Entry | None, balance: int | None) -> None:
        before = self._sum
        if entry:
            self._sum += entry.amount
            self._days = [*(self._days[:1] or [entry.day]), entry.day]
        if balance is not None:
            tops = {"oldest first": balance - self._sum, "newest first": balance + before}
            self._tops = dict(tops.items() & (self._tops or tops).items())
            if not self._tops:
                raise BadStatement(
                    f"Line {number} does not add up: its balance of {money.display(balance, self._currency)} does not "
                    "follow from the lines above it. A row is missing or out of order, or an amount is wrong."
                )

    def ends(self) -> tuple[int | None, int | None]:
        """The opening and the closing balance, unless the order is in doubt and it matters."""
        (first, last), tops = self._days, self._tops or {}
        ends = {
            order: (top, top + self._sum) if order == "oldest first" else (top - self._sum, top)
            for order, top in tops.items()
        }
        if len(set(ends.values())) == 1:
            return next(iter(ends.values()))
        return ends["oldest first" if first < last else "newest first"] if ends and first != last else (None, None)
