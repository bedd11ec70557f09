"""Telling a file's format, and checking each statement against the bank account and against its own balances."""

import io
import re
from collections.abc import Iterator
from datetime import date
from typing import Any, BinaryIO

from schwifty import IBAN

from app import money
from app.merchants.banks import Bank
from app.reconciliation.banks.statements import camt, delimited, mt940
from app.reconciliation.banks.statements.model import (
    MAX_AMOUNT,
    MAX_BYTES,
    MAX_STATEMENTS,
    BadStatement,
    Ending,
    Entry,
    Heading,
    Items,
    Layout,
    Statement,
)

_XML = re.compile(rb"[^!-~]*<")
_MT940 = re.compile(rb"(^|[\r\n])[ \t]*:(25|60[FM]):|^[^!-~]*(:20:|\{1:)", re.IGNORECASE)
_AN_IBAN = re.compile(r"(?<![A-Z0-9])[A-Z]{2}[0-9]{2}[A-Z0-9]{11,}")
_FIRST_YEAR, _LAST_YEAR = 1970, 2199


class _Limited(io.RawIOBase):
    """A pipe has no size to check beforehand. Closing this leaves the caller's file open."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._room = file, MAX_BYTES

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        self._room -= len(data)
        if self._room < 0:
            raise BadStatement(f"The file is over the limit of {MAX_BYTES // 2**20} MiB. Download a shorter period.")
        buffer[: len(data)] = data
        return len(data)


def read(file: BinaryIO, bank: Bank, layout: Layout) -> tuple[str, Iterator[Heading | Entry | Statement]]:
    """The format, and for each statement its heading, entries and totals. Trust none before the last is read."""
    stream = io.BufferedReader(_Limited(file))
    if not (start := stream.peek()):
        raise BadStatement("The file is empty.")
    if _XML.match(start):
        return "camt.053", _checked(camt.read(stream), bank)
    if _MT940.search(start):
        return "mt940", _checked(mt940.read(stream), bank)
    return "csv", _checked(delimited.read(stream, bank.currency, layout), bank)


def _checked(items: Items, bank: Bank) -> Iterator[Heading | Entry | Statement]:
    number = count = credits = debits = 0
    days: set[date] = set()
    for item in items:
        if isinstance(item, Entry):
            count, credits, debits = count + 1, credits + max(item.amount, 0), debits - min(item.amount, 0)
            days.add(item.day)
            yield item
        elif isinstance(item, Heading):
            if (number := number + 1) > MAX_STATEMENTS:
                raise BadStatement(f"The file has over {MAX_STATEMENTS:,} statements. Download a shorter period.")
            _check_account(f"Statement {number}", item, bank)
            count, credits, debits, days = 0, 0, 0, set()
            yield item
        else:
            days.update(item.days)
            totals = Statement(bank.currency, count, credits, debits, item.opening, item.closing, min(days), max(days))
            _check_totals(f"Statement {number}", totals, item)
            yield totals
    if not number:
        raise BadStatement("The file holds no statement.")


def _check_account(name: str, heading: Heading, bank: Bank) -> None:
    if bank.iban and heading.account and not is_account(heading.account, IBAN(bank.iban)):
        end = "".join(filter(str.isdigit, heading.account))[-4:]
        raise BadStatement(
            f"{name} is of another account: its number ends in {end}, and the IBAN of {bank.name} in {bank.iban[-4:]}. "
            "Download each account's statements by themselves."
        )
    if heading.currency != bank.currency:
        raise BadStatement(f"{name} is in the currency {heading.currency}, and {bank.name} is in {bank.currency}.")


def is_account(written: str, iban: IBAN) -> bool:
    """Banks write the IBAN or a national number, maybe after a bank code and before a currency or a sub-account."""
    written = re.sub(r"[\s.-]", "", written.upper())
    if iban.compact in written:
        return True
    if _AN_IBAN.search(written):
        return False
    *bank_codes, number = re.sub(r"/?[A-Z]{3}$", "", written).split("/")
    number, ours = (re.sub(r"[^0-9]", "", each).lstrip("0") for each in (number, iban.account_code or iban.bban))
    is_this_bank = all(code in iban.compact for code in bank_codes if code.isdigit())
    # A short number could turn up in a longer one by chance.
    return is_this_bank and (number == ours or (len(ours) >= 7 and ours in number))


def _check_totals(name: str, totals: Statement, ending: Ending) -> None:
    if totals.first_day.year < _FIRST_YEAR or totals.last_day.year > _LAST_YEAR:
        raise BadStatement(f"{name} has a date that is not in the years {_FIRST_YEAR} to {_LAST_YEAR}.")
    if max(totals.credits, totals.debits) > MAX_AMOUNT * 1000:
        raise BadStatement(f"{name} has amounts that are too large to add up.")
    if ending.opening is None or ending.closing is None:
        return
    if (reached := ending.opening + totals.credits - totals.debits) != ending.closing:
        figures = (ending.opening, totals.credits, totals.debits, reached, ending.closing)
        raise BadStatement(
            "{} does not add up: it opens at {}, with credits of {} and debits of {}, which makes {}, and it closes "
            "at {}. Download it again.".format(name, *(money.display(each, totals.currency) for each in figures))
        )
