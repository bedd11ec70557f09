"""Commands for paying sellers."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Literal

import click

from payonce.cli.output import json_option, print_json, print_record, print_rows
from payonce.cli.wiring import open_database, operator_name, transaction

if TYPE_CHECKING:
    from app.disbursements.sepa import Version
    from app.disbursements.store import File

merchant_option = click.option("--merchant", "merchant_id", metavar="ID", required=True)
reason_option = click.option("--reason", required=True, help="Kept with your name.")


@click.group()
def disbursements() -> None:
    """Pay sellers what their wallets hold."""


@disbursements.command()
@merchant_option
@click.option("--currency", required=True)
@click.option("--minimum", type=click.IntRange(min=0), default=1, help="Leave a smaller balance, in minor units.")
@click.option("--dry-run", is_flag=True, help="Show who would be paid, and pay nobody.")
@json_option
def run(merchant_id: str, currency: str, minimum: int, dry_run: bool, as_json: bool) -> None:
    """Pay each wallet that has a destination. It is safe to run again, and twice at once."""
    from app import money
    from app.disbursements import intake

    engine, currency = open_database()[0], currency.upper()
    found = list(intake.run(engine, merchant_id, currency, minimum=minimum, actor=operator_name(), dry_run=dry_run))
    paid, skipped = [vars(each) for each in found if not each.skipped], [vars(each) for each in found if each.skipped]
    total = sum(each["amount"] for each in paid)
    if as_json:
        totals = {"count": len(paid), "total": total, "currency": currency, "dry_run": dry_run}
        print_json(totals | {"disbursements": paid, "skipped": skipped})
    else:
        rows = [each | {"amount": money.display(each["amount"], currency)} for each in paid + skipped]
        print_rows(rows, ["account", "amount", "id", "skipped"], as_json=False, numbers=["amount"])
        click.echo(
            f"{'Would pay' if dry_run else 'Paying'} {money.display(total, currency)} from {len(paid)} wallet(s)."
        )
    sys.exit(1 if skipped else 0)


@disbursements.command("file")
@click.option("--bank", "bank_id", metavar="ID", required=True)
@click.option(
    "--format", "version", type=click.Choice(["pain.001.001.09", "pain.001.001.03"]), default="pain.001.001.09"
)
@json_option
def make_file(bank_id: str, version: "Version", as_json: bool) -> None:
    """Gather the bank's pending disbursements into a new SEPA file."""
    from app import db, money
    from app.disbursements import files

    engine = open_database()[0]
    made = db.transact(engine, partial(files.gather, bank_id=bank_id, actor=operator_name(), version=version))
    if as_json:
        print_json(vars(made) if made else {"id": None, "count": 0, "total": 0})
    elif made:
        print_record({"id": made.id, "count": made.count, "total": money.display(made.total, made.currency)}, False)
        click.echo(f"Give it to the bank once: payonce disbursements download {made.id} > {made.id}.xml")
    else:
        click.echo("No disbursement is pending at this bank.")
    if made and made.count == files.MAX_IN_A_FILE:
        click.echo("This file is full. Run the command again for the rest.", err=True)


@disbursements.command("files")
@click.option("--bank", "bank_id", metavar="ID")
@json_option
def list_files(bank_id: str | None, as_json: bool) -> None:
    """List the files, newest first."""
    from app import money

    rows = [vars(each) for each in _all_files(bank_id)]
    shown = rows if as_json else [each | {"total": money.display(each["total"], each["currency"])} for each in rows]
    print_rows(shown, ["id", "bank_id", "count", "total", "actor", "created_at"], as_json, numbers=["count", "total"])


@disbursements.command()
@click.argument("file_id")
def download(file_id: str) -> None:
    """Write a stored file to standard output. It is the same file each time, so give it to the bank only once."""
    from app.disbursements import files

    with transaction() as conn:
        content = files.content(conn, file_id)
    click.echo(content, nl=False)


@disbursements.command()
@click.argument("subject_id", metavar="ID")
@click.option("--as", "word", type=click.Choice(["paid", "failed"]), required=True)
@reason_option
@json_option
def mark(subject_id: str, word: Literal["paid", "failed"], reason: str, as_json: bool) -> None:
    """Record what the bank or the provider told you of one disbursement, or of a whole file."""
    from app import db
    from app.disbursements import marking, views
    from app.merchants.provider_accounts import Keyring

    engine, settings = open_database()
    marking.ask_provider(engine, Keyring(settings), subject_id)
    marked = db.transact(
        engine, lambda conn: marking.mark(conn, subject_id, word, reason=reason, actor=operator_name())
    )
    print_rows([dict(views.of_disbursement(each)) for each in marked], ["id", "account", "status"], as_json)


@disbursements.command()
@merchant_option
@click.option("--reason", required=True, help="Shown to whoever asks for a disbursement meanwhile.")
def pause(merchant_id: str, reason: str) -> None:
    """Accept, send and file no disbursement, as after a restore."""
    from app.disbursements import pausing

    with transaction() as conn:
        pausing.pause(conn, merchant_id, reason)
    click.echo("Disbursements are paused.")


@disbursements.command()
@merchant_option
def resume(merchant_id: str) -> None:
    """End a pause."""
    from app.disbursements import pausing

    with transaction() as conn:
        pausing.resume(conn, merchant_id)
    click.echo("Disbursements are running.")


def _all_files(bank_id: str | None) -> Iterator["File"]:
    from app.db.paging import Window
    from app.disbursements import store

    with transaction() as conn:
        window: Window | None = Window(1000)
        while window:
            page = store.newest_first(conn, store.File, window, bank_id=bank_id)
            yield from page.rows
            window = Window(1000, page.next_cursor) if page.next_cursor else None
