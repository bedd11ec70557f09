"""Commands for the books."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

import click

from payonce.cli.output import json_option, print_json, print_record, with_progress
from payonce.cli.times import END_OF_DAY, START_OF_DAY, require_order
from payonce.cli.wiring import open_database, transaction

if TYPE_CHECKING:
    from app.ledger.balances import Balance, Totals


@click.group()
def ledger() -> None:
    """The books."""


@ledger.command("trial-balance")
@click.option("--merchant", required=True, metavar="ID")
@click.option("--at", type=END_OF_DAY, help="As of this time, or the end of this day. Default: now.")
@json_option
def trial_balance(merchant: str, at: datetime | None, as_json: bool) -> None:
    """Every account's balance, and the totals, which are zero in each currency."""
    from app import db
    from app.ledger.balances import all_balances, totals_of
    from app.merchants import require_merchant

    # Read twice and never held, since there may be an account for each of a million users.
    with db.snapshot(open_database()[0]) as conn:
        require_merchant(conn, merchant)
        totals = totals_of(all_balances(conn, merchant, at))
        ok = all(total.debits == total.credits for total in totals.values())
        if as_json:
            differences = {currency: total.debits - total.credits for currency, total in totals.items()}
            _print_as_json({"ok": ok, "at": at, "totals": differences}, all_balances(conn, merchant, at))
        else:
            _print_as_table(totals, all_balances(conn, merchant, at))
            click.echo("Debits equal credits." if ok else "Debits and credits differ. Run: payonce audit")
    sys.exit(0 if ok else 1)


def _print_as_json(summary: Mapping[str, object], accounts: Iterator[Balance]) -> None:
    from pydantic_core import to_json

    from app.ledger.views import AccountView

    sys.stdout.write(to_json(summary).decode().removesuffix("}") + ',"accounts":[')
    for number, account in enumerate(accounts):
        sys.stdout.write(f"{',' if number else ''}\n  {AccountView.of(account).model_dump_json()}")
    sys.stdout.write("\n]}\n")


def _print_as_table(totals: Mapping[str, Totals], accounts: Iterator[Balance]) -> None:
    from app import money

    code_width = max([len("ACCOUNT"), *(total.longest_code for total in totals.values())])
    widest_sums = (money.major_units(max(total.debits, total.credits), total.exponent) for total in totals.values())
    sum_width = max(map(len, ["CREDIT", *widest_sums]))

    def print_line(currency: str, code: str, debit: str, credit: str) -> None:
        print(f"{currency:8}  {code:{code_width}}  {debit:>{sum_width}}  {credit:>{sum_width}}".rstrip())

    def print_sums(currency: str, code: str, *sides: int) -> None:
        places = totals[currency].exponent
        print_line(currency, code, *(money.major_units(side, places) if side > 0 else "" for side in sides))

    print_line("CURRENCY", "ACCOUNT", "DEBIT", "CREDIT")
    for currency, in_currency in groupby(accounts, attrgetter("currency")):
        for account in in_currency:
            print_sums(currency, account.account, account.debits_less_credits, -account.debits_less_credits)
        print_sums(currency, "Total", totals[currency].debits, totals[currency].credits)


@ledger.command()
@click.option("--merchant", required=True, metavar="ID")
@click.option("--from", "first", type=START_OF_DAY, help="The first day or time to include.")
@click.option("--to", "last", type=END_OF_DAY, help="The last day or time to include.")
@click.option("--format", "form", type=click.Choice(["csv", "beancount"], case_sensitive=False), default="csv")
def export(merchant: str, first: datetime | None, last: datetime | None, form: str) -> None:
    """Write the journals to standard output, in UTF-8, by effective time."""
    from app import db
    from app.ledger import export, sealing
    from app.merchants import require_merchant

    require_order(first, last)
    engine, _ = open_database()
    sealing.seal(engine)
    write = export.write_csv if form == "csv" else export.write_beancount
    out = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", newline="")
    try:
        with db.snapshot(engine) as conn:
            require_merchant(conn, merchant)
            selection = export.Selection(merchant, first, last)
            write(conn, selection, out, lambda rows, total: with_progress(rows, total, "Exporting journals"))
    finally:
        out.detach()


@ledger.command()
@json_option
def head(as_json: bool) -> None:
    """Seal what is waiting and print the end of the hash chain. Keep it where the database's owner cannot."""
    from app.ledger import chain, sealing

    engine, _ = open_database()
    sealing.seal(engine)
    with engine.connect() as conn:
        found = chain.head(conn)
    if as_json:
        print_json({"head": str(found), "position": found.position, "hash": found.hash.hex()})
    else:
        click.echo(found)


@ledger.command()
@json_option
def rebuild(as_json: bool) -> None:
    """Make the balance snapshots again from the entries. No journal and no hash changes."""
    from app.ledger import sealing

    with transaction() as conn:
        sealing.rebuild(conn)
    print_record({"rebuilt": True}, as_json)
