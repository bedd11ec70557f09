"""Figures as Markdown tables, which read well in a terminal too."""

import os
from collections.abc import Sequence

import click


def number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def show(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(len(cell) for cell in column) for column in zip(heading, *rows, strict=True)]
    click.echo()
    for first, *rest in (heading, ["-" * width for width in widths], *rows):
        cells = [first.ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))]
        click.echo(f"| {' | '.join(cells)} |")


def show_machine() -> None:
    click.echo(f"{os.cpu_count()} cores, with a load average of {os.getloadavg()[0]:.1f} at the start.")
