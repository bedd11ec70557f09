"""Commands for the books."""

import io
import sys
from collections import Counter
from datetime import datetime

import click

from payonce.cli.output import json_option, print_json, print_record, print_rows, with_progress
from payonce.cli.times import END_OF_DAY, START_OF_DAY, require_order
from payonce.cli.wiring import open_database, transaction


@click.group()
def ledger() -> None:
    """The books."""


@ledger.command("trial-balance")
@click.option("--merchant", required=True, metavar="ID")
@click.option("--at", type=END_OF_DAY, help="As of this time, or the end of this day. Default: now.")
@json_option
def trial_balance(merchant: str, at: datetime | None, as_json: bool) -> None:
    """Every account's balance, and the totals, which are zero in each currency."""
    from app import db, money
    from app.ledger.balances import all_balances
    from app.ledger.views import AccountView
    from app.merchants import require_merchant

    with db.snapshot(open_database()[0]) as conn:
        require_merchant(conn, merchant)
        accounts = list(all_balances(conn, merchant, at))
    debits, credits = Counter[str](), Counter[str]()
    for account in accounts:
        debits[account.currency] += max(account.debits_less_credits, 0)
        credits[account.currency] += max(-account.debits_less_credits, 0)
    totals = {currency: debits[currency] - credits[currency] for currency in sorted(debits)}
    ok = not any(totals.values())

    if as_json:
        print_json({"ok": ok, "at": at, "accounts": [AccountView.of(each) for each in accounts], "totals": totals})
    else:
        places = {account.currency: account.exponent for account in accounts}
        lines = [
            (a.currency, a.account, max(a.debits_less_credits, 0), max(-a.debits_less_credits, 0)) for a in accounts
        ]
        lines += [(currency, "Total", debits[currency], credits[currency]) for currency in totals]
        rows = [
            {
                "currency": currency,
                "account": account,
                "debit": money.major_units(debit, places[currency]) if debit else "",
                "credit": money.major_units(credit, places[currency]) if credit else "",
            }
            for currency, account, debit, credit in sorted(lines, key=lambda line: line[0])
        ]
        print_rows(rows, ["currency", "account", "debit", "credit"], as_json=False, numbers={"debit", "credit"})
        click.echo("Debits equal credits." if ok else "Debits and credits differ. Run: payonce audit")
    sys.exit(0 if ok else 1)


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
