"""SWIFT's MT940. The pages of a statement are read as one."""

import io
import re
from collections.abc import Iterator
from datetime import date
from typing import BinaryIO, NamedTuple

from app import money
from app.reconciliation.banks.statements import model
from app.reconciliation.banks.statements.model import MAX_FIELD_CHARACTERS, BadStatement, Ending, Entry, Heading, Items

_TAG = re.compile(r"\s*:([0-9]{2}[A-Z]?|NS):", re.IGNORECASE)
# A wrapped text can begin a line with what looks like a tag, as in the time 12:20:15.
_AFTER_A_TEXT = ("60F", "60M", "61", "62F", "62M", "86", "NS")
_AMOUNT = r"([0-9]+[,.][0-9]*|[0-9]+(?![0-9,.]))(?![0-9,.])"
_BALANCE = re.compile(rf"([CD]) ?([0-9]{{6}}) ?([A-Z]{{3}}) ?{_AMOUNT}", re.IGNORECASE)
# The letter after the mark is the last of the currency's code. So CR and DR are plain entries.
_ENTRY = re.compile(rf"([0-9]{{6}})([0-9]{{4}})? *(R?[CD])[A-Z]? ?{_AMOUNT}(?:[A-Z][A-Z0-9 ]{{3}})?", re.IGNORECASE)
_SIGNS = {"C": 1, "D": -1, "RC": -1, "RD": 1}
# German banks cut a text into numbered pieces, and begin each part of it with a keyword.
_PIECE = re.compile(r"\?(?:2[1-9]|6[0-3])(?![A-Z]{4}\+)")
_OTHER_FIELD = re.compile(r"\?[0-9]{2}")


class _Field(NamedTuple):
    line: int
    tag: str
    lines: list[str]


class _Balance(NamedTuple):
    amount: int
    currency: str
    day: date


def read(file: BinaryIO) -> Items:
    account: str | None = None
    opening: _Balance | None = None  # Of the statement that is being read.
    carried: _Balance | None = None  # To its next page.
    entry: list[_Field] = []
    has_begun = False
    for field in _fields(file):
        if entry and field.tag in ("86", "NS"):
            entry[1:] = [*entry[1:50], field]
            continue
        if entry and opening:
            yield _entry(entry, opening.currency)
            entry = []
        if field.tag in ("20", "25", "25P"):
            has_begun = True
            account = account if field.tag == "20" else field.lines[0].strip()
        elif field.tag in ("60F", "60M"):
            balance = _balance(field)
            if opening is None:
                if not account:
                    raise BadStatement(f"The statement at line {field.line} names no account (:25:).")
                opening = balance
                yield Heading(account, balance.currency, "mt940")
            elif carried is None:
                raise BadStatement(f"The statement before line {field.line} is cut short: it has no closing balance.")
            elif (balance.amount, balance.currency) != (carried.amount, carried.currency):
                ends, begins = (money.display(each.amount, each.currency) for each in (carried, balance))
                raise BadStatement(
                    f"Line {field.line} does not add up: a page ends at {ends}, the next begins at {begins}."
                )
            carried = None
        elif field.tag in ("61", "62F", "62M"):
            if opening is None or carried:
                raise BadStatement(f"Line {field.line} has no opening balance (:60F:) before it. Is the file an MT940?")
            if field.tag == "61":
                entry = [field]
            elif (balance := _balance(field)).currency != opening.currency:
                raise BadStatement(f"Line {field.line} closes in {balance.currency} a statement in {opening.currency}.")
            elif field.tag == "62M":
                carried = balance
            else:
                yield Ending(opening.amount, balance.amount, (opening.day, balance.day))
                opening, account, has_begun = None, None, False
    if opening or has_begun:
        raise BadStatement("The file is cut short: its last statement has no closing balance (:62F:).")


def _fields(file: BinaryIO) -> Iterator[_Field]:
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
    field, number, size, in_entry = _Field(0, "", []), 0, 0, False
    while line := text.readline(MAX_FIELD_CHARACTERS + 1):
        number += 1
        found = _TAG.match(line)
        if found and ((tag := found[1].upper()) in _AFTER_A_TEXT or not (in_entry and field.tag == "86")):
            yield field
            field, size, line = _Field(number, tag, []), 0, line[found.end() :]
            in_entry = tag == "61" or (in_entry and tag in ("86", "NS"))
        if (size := size + len(line)) >= MAX_FIELD_CHARACTERS - 10:
            raise BadStatement(f"Line {number} makes a field of about {MAX_FIELD_CHARACTERS:,} characters or more.")
        field.lines.append(line.rstrip("\n"))
    yield field


def _balance(field: _Field) -> _Balance:
    where = f"Line {field.line}"
    if not (found := _BALANCE.match(field.lines[0].strip())):
        raise BadStatement(f"{where} is cut short, or is not a balance such as C260130EUR1234,56.")
    currency = model.known_currency(found[3].upper(), where)
    amount = _SIGNS[found[1].upper()] * model.minor_units(found[4].replace(",", "."), currency, where)
    return _Balance(amount, currency, _day(2000 + int(found[2][:2]), found[2][2:], where))


def _entry(fields: list[_Field], currency: str) -> Entry:
    where, (first, *rest) = f"Line {fields[0].line}", fields[0].lines
    if not (found := _ENTRY.match(first := first.strip())):
        raise BadStatement(f"{where} is cut short, or is not an entry such as 2601300130C1234,56NTRFNONREF.")
    amount = _SIGNS[found[3].upper()] * model.minor_units(found[4].replace(",", "."), currency, where)
    # Only the value date has a year, and the booking may be on the other side of New Year.
    valued, booked = found[1], found[2] or found[1][2:]
    year = 2000 + int(valued[:2]) + round((int(valued[2:4]) - int(booked[:2])) / 12)

    lines = [line for field in fields[1:] for line in field.lines]
    # Some banks wrap a line in the middle of a word, and others begin a new line for a new word.
    joined = _OTHER_FIELD.sub("|", _PIECE.sub("", "".join(lines)))
    text = "|".join([first[found.end() :], *rest, joined])
    claims = model.claims_in(text, amount)
    return Entry(_day(year, booked, where), amount, "|".join([text, *lines]), claims)


def _day(year: int, month_and_day: str, where: str) -> date:
    try:
        return date(year, int(month_and_day[:2]), int(month_and_day[2:]))
    except ValueError:
        raise BadStatement(f"{where} has a date that does not exist.") from None
