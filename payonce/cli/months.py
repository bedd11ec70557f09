"""Commands for closing months, and for their reports."""

from __future__ import annotations

import csv
import sys
from typing import TYPE_CHECKING

import click

from payonce.cli.output import json_option, plain, print_json, print_rows
from payonce.cli.wiring import open_database, operator_name, transaction

if TYPE_CHECKING:
    from app.reconciliation.months.views import MonthView, Report

month_argument = click.argument("name", metavar="YYYY-MM")
merchant_option = click.option("--merchant", "merchant_id", metavar="ID", required=True)


@click.group()
def months() -> None:
    """Close a month, and report on it. Months are in UTC."""


@months.command()
@month_argument
@merchant_option
@click.option("--dry-run", is_flag=True, help="List what is still open in it, and close nothing.")
@json_option
def close(name: str, merchant_id: str, dry_run: bool, as_json: bool) -> None:
    """List what is still open in a month, and close it for good. The first closing closes all earlier months too."""
    from app import db
    from app.reconciliation.months import closing, open_items, store
    from app.reconciliation.months.month import Month

    month, engine = Month.parse(name), open_database()[0]
    with db.snapshot(engine) as conn:
        found, is_first = store.get(conn, merchant_id, month), store.first_open(conn, merchant_id) is None
        if was_open := found.status == "open":
            closing.require_closable(conn, merchant_id, month)
            found.left_open = open_items.find(conn, merchant_id, month)
    asks = was_open and not dry_run and _is_terminal()
    if asks or not as_json:
        _print_open_items(found, err=as_json)

    what = f"{month} and every month before it" if is_first else str(month)
    if asks:
        click.confirm(f"Close {what}? This cannot be undone.", abort=True, err=True)
    if not dry_run:
        found = db.transact(engine, lambda conn: closing.close(conn, merchant_id, month, actor=operator_name()))
    if as_json:
        print_json(dict(found) | {"dry_run": dry_run})
    elif was_open:
        click.echo(f"{'Would close' if dry_run else 'Closed'} {what}.")
    else:
        click.echo(f"{month} was closed already, at {plain(found.closed_at)} by {plain(found.closed_by)}.")


@months.command("list")
@click.option("--merchant", "merchant_id", metavar="ID", help="Default: every merchant.")
@json_option
def list_months(merchant_id: str | None, as_json: bool) -> None:
    """List the months that are over, newest first."""
    from app.merchants import list_merchants
    from app.reconciliation.months import store

    with transaction() as conn:
        merchant_ids = [merchant_id] if merchant_id else list_merchants(conn)
        found = [month for each in merchant_ids for month in store.ended(conn, each)]
    rows = [dict(each) | ({} if as_json else {"left_open": len(each.left_open) or None}) for each in found]
    print_rows(rows, ["merchant_id", "month", "status", "closed_at", "closed_by", "left_open"], as_json)


@months.command("report")
@month_argument
@merchant_option
@click.option("--format", "form", type=click.Choice(["table", "csv"], case_sensitive=False), default="table")
@json_option
def show_report(name: str, merchant_id: str, form: str, as_json: bool) -> None:
    """Each clearing account from its opening to its closing balance, and what was on its way at the month's end."""
    from app import db
    from app.reconciliation.months import report
    from app.reconciliation.months.month import Month

    if as_json and form == "csv":
        raise click.UsageError("Choose one of --json and --format csv.")
    month = Month.parse(name)
    with db.snapshot(open_database()[0]) as conn:
        built = report.build(conn, merchant_id, month)
    if as_json:
        print_json(built)
    elif form == "csv":
        csv.writer(sys.stdout, lineterminator="\n").writerows(report.csv_rows(built))
    else:
        _print_table(built)
    if not built.ok:
        click.echo("An account's movements do not add up to its closing balance. Run: payonce audit", err=True)
    sys.exit(0 if built.ok else 1)


def _is_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _print_open_items(month: MonthView, *, err: bool) -> None:
    if month.left_open:
        click.echo(f"{'Still' if month.status == 'open' else 'Left'} open in {month.month}:", err=err)
    elif month.status == "open":
        click.echo(f"Nothing is open in {month.month}.", err=err)
    for item in month.left_open:
        click.echo("\n    ".join([f"  {plain(item.summary)}", *item.ids]), err=err)


def _print_table(built: Report) -> None:
    from app.reconciliation.months import report

    headings, *rows = report.csv_rows(built)
    print_rows((dict(zip(headings, row, strict=True)) for row in rows), headings[1:], False, numbers=report.FIGURES)
    click.echo(f"{built.month} is {'closed' if built.status == 'closed' else 'open, so these figures can change'}.")
