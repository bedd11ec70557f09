"""Upgrade an earlier release to this one while it takes payments, then check that nothing was lost or doubled."""

import json
import shutil
import tempfile
from pathlib import Path

import click

from app.errors import UsageError
from payonce.sandbox.stack import IMPORT_ROOT
from payonce.sandbox.supervisor import ProcessFailed, signals_interrupt
from payonce.sandbox.upgrade.run import run
from payonce.sandbox.upgrade.traffic import Unanswered


@click.command(help=__doc__)
@click.option(
    "--released",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    required=True,
    help="A checkout of the earlier release.",
)
@click.option("--sales-per-step", type=click.IntRange(1, 10_000), default=30, show_default=True)
def main(released: Path, sales_per_step: int) -> None:
    # From any other folder, Python would find this release and upgrade it to itself.
    if released == IMPORT_ROOT.resolve() or not (released / "payonce" / "__main__.py").exists():
        raise click.BadParameter("must be another checkout of Payonce", param_hint="--released")
    folder = Path(tempfile.mkdtemp(prefix="payonce-upgrade-"))
    try:
        with signals_interrupt():
            report = run(folder, released, sales_per_step)
    except (ProcessFailed, Unanswered, UsageError) as error:
        report = {"ok": False, "findings": [f"The drill broke off: {error}"]}
    click.echo(json.dumps(report, indent=2))
    if not report["ok"]:
        raise click.ClickException(f"The upgrade drill failed. Its logs are in {folder}.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
