"""How Payonce behaves when it is quiet, large, behind, spread over workers or beside trouble."""

import click

from bench import tables
from bench.scaling import backlog, console, fallbacks, neighbours, quiet, size, storage, workers

commands = [
    *(quiet.latency, quiet.idle, size.size, console.console, storage.storage),
    *(backlog.backlog, workers.workers, neighbours.neighbours, fallbacks.fallbacks),
]


@click.group(help=__doc__, commands=commands, context_settings={"show_default": True})
def main() -> None:
    tables.show_machine()


if __name__ == "__main__":
    main()
