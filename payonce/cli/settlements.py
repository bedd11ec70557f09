"""Commands that check the books against the provider."""

from __future__ import annotations

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from payonce.cli.output import json_option, plain, print_json, print_rows, progress_bar
from payonce.cli.times import END_OF_DAY, START_OF_DAY, require_order
from payonce.cli.wiring import open_database, operator_name

if TYPE_CHECKING:
    from app.reconciliation.settlements.importing import Summary

_MISMATCHES_SHOWN = 50

provider_option = click.option("--provider", "provider_id", required=True, metavar="ID")
dry_run_option = click.option("--dry-run", is_flag=True, help="Report what would happen, and change nothing.")


@click.group()
def settlements() -> None:
    """The provider's reports. Exits with 1 if they and the ledger differ."""


def _zone(_ctx: click.Context, _param: click.Parameter, name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.BadParameter("must be a name such as Europe/Amsterdam") from None


@settlements.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@provider_option
@click.option("--timezone", callback=_zone, help="For times that name none. Default: UTC, but PayPal's need it.")
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"], case_sensitive=False), help="For dates like 01/02/2026."
)
@click.option(
    "--decimal-mark", type=click.Choice(["point", "comma"], case_sensitive=False), help="For amounts like 1,250."
)
@dry_run_option
@json_option
def import_file(
    file: Path,
    provider_id: str,
    timezone: ZoneInfo | None,
    date_order: Literal["dmy", "mdy"] | None,
    decimal_mark: Literal["point", "comma"] | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Import a CSV report: match its lines, book its fees and payouts, and open a case for each difference."""
    from app.merchants import provider_accounts
    from app.reconciliation.reports import ReadOptions, check_size
    from app.reconciliation.settlements import importing

    engine, settings = open_database()
    with engine.connect() as conn:
        account = provider_accounts.get(conn, provider_id)
    size = file.stat().st_size
    check_size(size)
    with progress_bar() as progress, file.open("rb") as opened:
        # The bar follows the reading. Matching comes after it, so the second one only shows signs of life.
        # A pipe has no size to measure against.
        watched = progress.wrap_file(opened, size, description="Reading") if size and not progress.disable else opened
        progress.add_task("Matching", total=None)
        source = importing.file_source(account, file.name, watched, ReadOptions(timezone, date_order, decimal_mark))
        summary = importing.import_report(engine, settings, account.id, source, actor=operator_name(), dry_run=dry_run)
    _report(summary, as_json)


@settlements.command()
@provider_option
@click.option("--from", "first", type=START_OF_DAY, help="Default: a little before the earlier pulls end.")
@click.option("--to", "last", type=END_OF_DAY, help="Default: now.")
@dry_run_option
@json_option
def pull(provider_id: str, first: datetime | None, last: datetime | None, dry_run: bool, as_json: bool) -> None:
    """The same, from the provider's API."""
    from app.providers.contract import ProviderUnavailable
    from app.reconciliation.settlements import pulling

    require_order(first, last)
    engine, settings = open_database()
    try:
        with progress_bar() as progress:
            progress.add_task("Fetching and matching", total=None)
            summary = pulling.pull(engine, settings, provider_id, first, last, actor=operator_name(), dry_run=dry_run)
    except ProviderUnavailable as error:
        raise click.ClickException(f"Nothing was imported. {error}") from None
    _report(summary, as_json)


def _report(summary: Summary, as_json: bool) -> None:
    from app import money

    if as_json:
        print_json(vars(summary) | {"dry_run": summary.id is None})
        sys.exit(0 if summary.agrees else 1)

    counts = f"{summary.new_lines} new, {summary.matched} matched with the ledger, {summary.external} external"
    click.echo(f"{summary.lines} {'line' if summary.lines == 1 else 'lines'} ({summary.format}): {counts}.\n")
    sums = {"fees": summary.fees, "net": summary.net, "payouts": summary.payouts}
    rows = [{name: money.display(by[currency], currency) for name, by in sums.items()} for currency in summary.net]
    if rows:
        print_rows(rows, list(sums), as_json=False, numbers=sums)
        click.echo()
    for mismatch in summary.mismatches[:_MISMATCHES_SHOWN]:
        click.echo(plain(f"{mismatch.kind}: {mismatch.summary}"))
    if summary.mismatches:
        click.echo(f"\nDifferences: {len(summary.mismatches)}. See: payonce cases list")
    elif summary.agrees:
        click.echo(f"This report and the ledger agree{' so far' if summary.within_grace else ''}.")
    if (elsewhere := summary.open_differences - len(summary.mismatches)) > 0:
        click.echo(f"This account has {elsewhere} more open.")
    if summary.within_grace:
        click.echo(f"Movements that no report shows yet, still within the grace period: {summary.within_grace}.")
    left = [money.display(amount, currency) for currency, amount in summary.clearing.items() if amount]
    click.echo(f"Left in clearing: {' and '.join(left) or 'nothing'}.")
    if summary.id is None:
        click.echo("This was a dry run, so nothing was stored and no case was opened.")
    sys.exit(0 if summary.agrees else 1)
