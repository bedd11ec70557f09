"""Commands for whoever is on call."""

import os
import sys
from datetime import datetime
from pathlib import Path

import click

from app.errors import NotFound
from payonce.cli.output import json_option, plain, print_json, print_record, print_rows
from payonce.cli.wiring import open_database, operator_name, transaction

_LINES_SHOWN = 20


@click.command()
@json_option
def status(as_json: bool) -> None:
    """The backlog, what needs a person, and when the periodic jobs last ran."""
    from app.reconciliation.runs import Run
    from app.reconciliation.status import status

    with transaction() as conn:
        report = vars(status(conn))
    for name, run in report.items():
        if isinstance(run, Run) and not as_json:
            found = (
                f"{what.replace('_', ' ')}: {plain(value)}" for what, value in run.result.items() if what != "as_of"
            )
            report[name] = f"{plain(run.finished_at)} ({', '.join(found)})"
    print_record(report, as_json)


@click.command()
@json_option
def sweep(as_json: bool) -> None:
    """Make one pass over stuck operations, now. The workers then ask the providers."""
    from app.reconciliation.sweep import sweep

    swept = sweep(*open_database())
    print_record(swept.counts, as_json)
    if swept.failed:
        raise click.ClickException("Some rows could not be swept. See: payonce cases list")


@click.command()
@click.option(
    "--head", metavar="HEAD|FILE", help="What `ledger head` printed earlier, which the chain must still hold."
)
@json_option
def audit(head: str | None, as_json: bool) -> None:
    """Check every invariant. A broken one opens a case and pauses that merchant's providers."""
    from app.ledger.chain import Head
    from app.reconciliation.audit import audit_all

    if head is not None and os.path.isfile(head):  # noqa: PTH113 (Path.is_file raises for a long name)
        head = Path(head).read_text(encoding="utf-8", errors="replace")
    saved_head = None if head is None else Head.parse(head)
    report = audit_all(open_database()[0], saved_head)
    if as_json:
        print_json(report)
    else:
        for violation in report.violations:
            click.echo(plain(f"{violation.invariant}: {violation.subject}: {violation.detail}"))
        for warning in report.warnings:
            click.echo(f"Warning: {warning}")
        click.echo("Every invariant holds." if report.ok else "The audit failed. See: payonce cases list")
    sys.exit(0 if report.ok else 1)


@click.group()
def cases() -> None:
    """What Payonce could not decide by itself."""


@cases.command("list")
@click.option("--all", "closed_too", is_flag=True, help="Closed cases too.")
@click.option("--merchant", metavar="ID")
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=1000, show_default=True)
@json_option
def list_cases(closed_too: bool, merchant: str | None, limit: int, as_json: bool) -> None:
    """List open cases, newest first."""
    from app.cases import list_cases
    from app.db.paging import Window

    with transaction() as conn:
        page = list_cases(conn, Window(limit), merchant_id=merchant, status=None if closed_too else "open")
    print_rows(map(vars, page.rows), ["id", "kind", "status", "created_at", "summary"], as_json)
    if page.next_cursor:
        click.echo("There are more. Raise --limit to see them.", err=True)


@cases.command("show")
@click.argument("case_id")
@json_option
def show_case(case_id: str, as_json: bool) -> None:
    """Show a case, its evidence, its payment's timeline and what can be done."""
    from app.cases import get_case
    from app.payments.timeline import timeline
    from app.reconciliation.resolving import actions_for, lines_of, wanted_reference

    with transaction() as conn:
        case = get_case(conn, case_id)
        items = timeline(conn, case.payment_id) if case.payment_id else []
        wanted, lines = wanted_reference(conn, case), lines_of(conn, case)
    if as_json:
        more = {"actions": actions_for(case), "reference_wanted": wanted, "timeline": items, "lines": lines}
        print_json(vars(case) | more)
        return
    first = dict(case.evidence)
    later = first.pop("later", [])
    print_record(vars(case) | {"evidence": first}, as_json=False)
    if later:
        click.echo("\nSince it opened")
    for news in later:
        at = datetime.fromisoformat(news["at"])
        click.echo(f"  {plain(at)}  {plain(news['summary'])}  {plain(news['evidence'])}")
    if lines:
        click.echo(f"\nLines: {len(lines)}. With --json, all are listed.")
    for line in lines[:_LINES_SHOWN]:
        click.echo(f"  {plain(line.summary)}")
    if items:
        click.echo("\nTimeline")
    for item in items:
        details = item.model_dump(exclude={"at", "type"}, exclude_none=True, by_alias=True)
        click.echo(f"  {plain(item.at)}  {item.type:10}  {' '.join(f'{k}={plain(v)}' for k, v in details.items())}")
    if actions := actions_for(case):
        click.echo(f"\nResolve with: payonce cases resolve {case.id} --action ACTION --reason TEXT")
    for action, effect in actions.items():
        click.echo(f"  {action:15} {effect}")
    if wanted:
        click.echo(f"mark_succeeded needs --reference: {wanted}.")


@cases.command("resolve")
@click.argument("case_id")
@click.option("--action", required=True, help="One of those that `cases show` lists.")
@click.option("--reason", required=True, help="What you checked, for whoever reads the books later.")
@click.option("--reference", help="The provider's id, for mark_succeeded.")
@click.option("--account", help="Where the money belongs, for reclassify.")
@click.option("--actor", help="Who decided. Default: your login name.")
@json_option
def resolve_case(
    case_id: str, action: str, reason: str, reference: str | None, account: str | None, actor: str | None, as_json: bool
) -> None:
    """Fix a case and close it."""
    from app.db import transact
    from app.merchants.provider_accounts import Keyring
    from app.reconciliation.resolving import Resolution, check_at_provider, resolve

    engine, settings = open_database()
    resolution = Resolution(action.replace("-", "_"), reason, actor or operator_name(), reference, account)
    check_at_provider(engine, Keyring(settings), case_id, resolution)
    print_record(vars(transact(engine, lambda conn: resolve(conn, case_id, resolution))), as_json)


@click.group()
def outbox() -> None:
    """The queue of work in PostgreSQL."""


@outbox.command("retry")
@click.argument("row_id", type=click.IntRange(1, 2**63 - 1), required=False)
@json_option
def retry_rows(row_id: int | None, as_json: bool) -> None:
    """Give one parked row, or all of them, a fresh start."""
    from app.reconciliation import parked

    with transaction() as conn:
        retried = parked.retry(conn, row_id, actor=operator_name())
    if row_id and not retried:
        raise NotFound(f"parked row: {row_id}")
    print_record({"retried": retried}, as_json)
