"""The fault drill's command."""

import secrets

import click

from payonce.cli.output import json_option, print_json, progress_bar


@click.command()
@click.option("--payments", type=click.IntRange(50, 100_000), default=1000, show_default=True)
@click.option("--seed", type=int, help="Fixes the orders and the schedule of faults. Default: a new one.")
@json_option
def drill(payments: int, seed: int | None, as_json: bool) -> None:
    """Break everything while taking payments, then check every promise.

    Runs on a throwaway stack. Exits with 1, and keeps its logs, if a promise broke or could not be checked.
    """
    from rich.console import Console

    from payonce.sandbox.drill import report, run
    from payonce.sandbox.drill.plan import Plan
    from payonce.sandbox.supervisor import signals_interrupt

    plan = Plan(payments, secrets.randbelow(1_000_000) if seed is None else seed)
    click.echo(f"A drill of {payments} payments, with seed {plan.seed}.", err=True)
    with signals_interrupt(), progress_bar() as progress:
        task = progress.add_task("", total=payments)
        result = run.run(plan, lambda doing, done: progress.update(task, description=f"{doing:34}", completed=done))
    if as_json:
        print_json(result.as_json())
    else:
        report.show(result, Console(highlight=False))
    if not result.ok:
        raise click.ClickException(f"The drill failed with seed {plan.seed}. Its logs are in {result.folder}.")
