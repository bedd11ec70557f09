"""The books as CSV or as Beancount, streamed, so that memory does not grow with the ledger."""

import csv
import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import TextIO

from sqlalchemy import Connection, text

from app import db, money
from app.db import AnyRow
from app.ledger import balances, chain
from app.ledger.journals import POSTED_COLUMNS, as_posted

_TICK = timedelta(microseconds=1)

CSV_COLUMNS = (
    *("effective_at", "journal_id", "line", "account", "direction", "amount", "amount_minor", "currency"),
    *("kind", "reason", "reference", "actor", "merchant_id", "provider_id", "payment_id", "reverses", "posted_at"),
    *("position", "previous_hash", "hash", "occurred_at"),
)

_BEANCOUNT_ROOTS = {
    **dict.fromkeys(("psp_clearing", "bank", "asset"), "Assets"),
    **dict.fromkeys(("user", "seller", "liability", "suspense"), "Liabilities"),
    **dict.fromkeys(("equity", "external", "fx"), "Equity"),
    **dict.fromkeys(("psp_fees", "disputes", "expense"), "Expenses"),
    "revenue": "Income",
}

_IN_RANGE = """
    j.merchant_id = :merchant_id AND j.effective_at
        BETWEEN coalesce(CAST(:first AS timestamptz), '-infinity') AND coalesce(CAST(:last AS timestamptz), 'infinity')
"""
_EXTENT = text(f"SELECT count(*), min(effective_at), max(effective_at), now() FROM journals j WHERE {_IN_RANGE}")
_JOURNALS = text(f"""
    SELECT {POSTED_COLUMNS}, s.position, s.hash, (SELECT hash FROM seals WHERE position = s.position - 1) AS previous
    FROM journals j LEFT JOIN seals s ON s.journal_id = j.id WHERE {_IN_RANGE} ORDER BY j.effective_at, j.id
""")
_EXPONENTS = text("SELECT DISTINCT currency, exponent FROM accounts WHERE merchant_id = :merchant_id")


@dataclass(frozen=True)
class Selection:
    """One merchant's journals, by effective time. Both ends are included."""

    merchant_id: str
    first: datetime | None = None
    last: datetime | None = None


Progress = Callable[[Iterator[AnyRow], int], Iterator[AnyRow]]


def write_csv(conn: Connection, selection: Selection, out: TextIO, progress: Progress) -> None:
    """One row for each entry. It holds all that is needed to recompute the hash chain."""
    exponents = _exponents(conn, selection)
    writer = csv.writer(out)
    writer.writerow(CSV_COLUMNS)
    count = conn.execute(_EXTENT, vars(selection)).one()[0]
    for row in progress(db.stream(conn, _JOURNALS, **vars(selection)), count):
        journal = as_posted(row)
        seal = (row.position, (row.previous or chain.GENESIS).hex(), row.hash.hex()) if row.hash else ("", "", "")
        shared = (
            *map(as_cell, (journal.kind, journal.reason, journal.reference or "", journal.actor)),
            *(journal.merchant_id, journal.provider_id, journal.payment_id, journal.reverses),
            *(chain.timestamp(journal.posted_at), *seal, journal.occurred_at and chain.timestamp(journal.occurred_at)),
        )
        effective_at = chain.timestamp(journal.effective_at)
        for line, entry in enumerate(journal.entries, start=1):
            direction, amount = "debit" if entry.amount > 0 else "credit", abs(entry.amount)
            sums = (money.major_units(amount, exponents[entry.currency]), amount, entry.currency)
            writer.writerow((effective_at, journal.id, line, entry.account, direction, *sums, *shared))


def as_cell(value: str) -> str:
    """Keep a spreadsheet from running text as a formula. Dropping one leading apostrophe undoes it."""
    return f"'{value}" if re.match(r"[\t\r\n']|\s*[=+\-@]", value) else value


def write_beancount(conn: Connection, selection: Selection, out: TextIO, progress: Progress) -> None:
    """The assertions at the end come from the snapshots, so `bean-check` tests those against the entries."""
    exponents = _exponents(conn, selection)
    count, earliest, latest, now = conn.execute(_EXTENT, vars(selection)).one()
    first_day: date = (selection.first or earliest or selection.last or now).date()
    last_day: date = max(first_day, (selection.last or latest or now).date())

    def posting(code: str, amount: int, currency: str) -> str:
        return f"  {beancount_name(code, currency)}  {money.major_units(amount, exponents[currency])} {currency}\n"

    out.write(f'option "title" "Payonce books of {selection.merchant_id}"\n\n')
    for account in balances.all_balances(conn, selection.merchant_id):
        name = beancount_name(account.account, account.currency)
        out.write(f"{first_day} open {name} {account.currency}\n  code: {_quoted(account.account)}\n")

    if selection.first:
        out.write(f'\n{first_day} * "Balances brought forward"\n')
        for account in balances.all_balances(conn, selection.merchant_id, selection.first - _TICK):
            if account.debits_less_credits:
                out.write(posting(account.account, account.debits_less_credits, account.currency))

    for row in progress(db.stream(conn, _JOURNALS, **vars(selection)), count):
        journal = as_posted(row)
        out.write(f"\n{journal.effective_at.date()} * {_quoted(journal.reason)}\n")
        for key in ("id", "kind", "actor", "reference", "payment_id", "reverses"):
            if value := getattr(journal, key):
                out.write(f"  {key}: {_quoted(value)}\n")
        if journal.occurred_at:
            out.write(f"  occurred_at: {_quoted(chain.timestamp(journal.occurred_at))}\n")
        out.writelines(posting(entry.account, entry.amount, entry.currency) for entry in journal.entries)

    out.write("\n")
    for account in balances.all_balances(conn, selection.merchant_id, selection.last):
        name = beancount_name(account.account, account.currency)
        amount = money.major_units(account.debits_less_credits, account.exponent)
        # An assertion holds at the start of its day.
        out.write(f"{last_day + timedelta(days=1)} balance {name}  {amount} ~ 0 {account.currency}\n")


@lru_cache(maxsize=10_000)
def beancount_name(code: str, currency: str) -> str:
    """Ends in the currency, because Beancount would count `revenue:fees` into the balance of `revenue`."""
    parts = code.split(":")
    return ":".join([_BEANCOUNT_ROOTS[parts[0]], *map(_beancount_part, parts), currency])


def _beancount_part(part: str) -> str:
    plain = re.sub(r"[^a-z0-9]+", "-", part.lower()).strip("-").capitalize()
    if re.fullmatch(r"[a-z0-9]+(_[a-z0-9]+)*", part):
        return plain
    # Beancount allows fewer characters than we do, and two accounts must not fall together.
    return f"{plain or 'X'}--{hashlib.sha256(part.encode()).hexdigest()[:12]}"


def _quoted(value: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", " ".join(value.split())) + '"'


def _exponents(conn: Connection, selection: Selection) -> dict[str, int]:
    return {row.currency: row.exponent for row in conn.execute(_EXPONENTS, vars(selection))}
