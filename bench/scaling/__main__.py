"""How Payonce behaves when it is quiet, large, behind or spread over workers."""

import click

from bench import tables
from bench.scaling import backlog, console, quiet, size, workers

commands = [quiet.latency, quiet.idle, size.size, console.console, backlog.backlog, workers.workers]


@click.group(help=__doc__, commands=commands, context_settings={"show_default": True})
def main() -> None:
    tables.show_machine()


if __name__ == "__main__":
    main()
