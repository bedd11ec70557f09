"""Commands about a merchant's own bank accounts."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from payonce.cli.output import json_option, plain, print_json, print_record, print_rows, progress_bar
from payonce.cli.wiring import open_database, operator_name, transaction

if TYPE_CHECKING:
    from app.reconciliation.banks.importing import Summary

_SHOWN = 50

iban_option = click.option("--iban", help="Needed to pay sellers. Without it, any account's statement is taken.")
bic_option = click.option("--bic")
holder_option = click.option("--holder", help="The account's holder. Needed to pay sellers.")


@click.group()
def banks() -> None:
    """Your bank accounts and their statements."""


@banks.command()
@click.argument("name")
@click.option("--merchant", "merchant_id", metavar="ID", required=True)
@click.option("--currency", required=True)
@iban_option
@bic_option
@holder_option
@json_option
def add(name: str, merchant_id: str, currency: str, as_json: bool, **details: str | None) -> None:
    """Add a bank account."""
    from app.merchants import banks

    with transaction() as conn:
        bank = banks.add(conn, merchant_id, name, currency, **details)
    print_record(vars(bank), as_json)


@banks.command()
@click.argument("bank_id")
@iban_option
@bic_option
@holder_option
@json_option
def update(bank_id: str, as_json: bool, **details: str | None) -> None:
    """Give a bank account its IBAN, or change its BIC or holder."""
    from app.merchants import banks

    with transaction() as conn:
        bank = banks.update(conn, bank_id, **details)
    print_record(vars(bank), as_json)


@banks.command("list")
@click.option("--merchant", "merchant_id", metavar="ID")
@json_option
def list_banks(merchant_id: str | None, as_json: bool) -> None:
    """List bank accounts."""
    from app.merchants import banks

    with transaction() as conn:
        found = banks.list_banks(conn, merchant_id)
    print_rows(map(vars, found), ["id", "merchant_id", "name", "currency", "iban", "holder"], as_json)


def _columns(_ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in each and each.isprintable() for each in given):
        raise click.BadParameter("must be FIELD=HEADER, such as date=Buchungstag")
    return {field.strip().lower(): header.strip() for field, _, header in (each.partition("=") for each in given)}


@banks.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--bank", "bank_id", metavar="ID", required=True)
@click.option(
    "--column",
    "columns",
    metavar="FIELD=HEADER",
    multiple=True,
    callback=_columns,
    help="The CSV column of date, amount, debit, credit, direction, balance, currency, status or account.",
)
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"], case_sensitive=False), help="For dates like 01/02/2026."
)
@click.option(
    "--decimal-mark", type=click.Choice(["point", "comma"], case_sensitive=False), help="For amounts like 1,250."
)
@click.option("--dry-run", is_flag=True, help="Report what would happen, and change nothing.")
@json_option
def import_file(
    file: Path,
    bank_id: str,
    columns: dict[str, str],
    date_order: Literal["dmy", "mdy"] | None,
    decimal_mark: Literal["point", "comma"] | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Import statements as camt.053, MT940 or CSV, and match them with payouts and disbursements.

    The options for CSV are kept for the bank's next file. Exits with 1 if a case is open about them.
    """
    from app.reconciliation.banks import importing
    from app.reconciliation.banks.statements import Layout

    engine, settings = open_database()
    with progress_bar() as progress, file.open("rb") as opened:
        progress.add_task("Reading and matching", total=None)
        source = importing.Source(file.name, opened, Layout(columns, date_order, decimal_mark))
        summary = importing.import_file(engine, settings, bank_id, source, actor=operator_name(), dry_run=dry_run)
    if as_json:
        print_json(vars(summary) | {"dry_run": dry_run})
    else:
        _describe(summary)
    sys.exit(1 if summary.mismatches else 0)


def _describe(summary: Summary) -> None:
    from app import money

    sums = ["opening", "credits", "debits", "closing"]
    rows = [
        {
            name: money.display(value, each.currency) if name in sums and value is not None else value
            for name, value in vars(each).items()
        }
        for each in summary.statements
    ]
    print_rows(rows, ["first_day", "last_day", "entries", *sums], as_json=False, numbers=["entries", *sums])
    counts = f"{summary.new_entries} new, {summary.matched} matched, {summary.unrelated} unrelated"
    click.echo(f"\n{summary.entries} {'entry' if summary.entries == 1 else 'entries'} ({summary.format}): {counts}.")
    for gap in summary.gaps[-_SHOWN:]:
        click.echo(gap.summary)
    for mismatch in summary.mismatches[:_SHOWN]:
        click.echo(plain(f"{mismatch.kind}: {mismatch.summary}"))
    if summary.mismatches:
        click.echo(f"Differences: {len(summary.mismatches)}. See: payonce cases list")
    if summary.id is None:
        click.echo("This was a dry run, so nothing was stored and no case was opened.")


@banks.command("coverage")
@click.argument("bank_id")
@json_option
def show_coverage(bank_id: str, as_json: bool) -> None:
    """Show the days that a bank's statements cover, the gaps in them, and its CSV layout."""
    from app.merchants import banks
    from app.reconciliation.banks import coverage, layouts

    with transaction() as conn:
        bank = banks.get(conn, bank_id)
        days, gaps, layout = coverage.of_bank(conn, bank.id), coverage.gaps(conn, bank.id), layouts.get(conn, bank.id)
    record = {"first_day": days and days.first_day, "last_day": days and days.last_day, **vars(layout)}
    print_record(record | {"gaps": gaps if as_json else len(gaps)}, as_json)
    for gap in () if as_json else gaps:
        click.echo(gap.summary)
