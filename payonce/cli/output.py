"""Printing a result: as one JSON value for programs, or as a table for people."""

import json
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def print_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    click.echo(json.dumps(to_jsonable_python(value), indent=2))


def print_record(record: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(record)
        return
    width = max(map(len, record))
    for name, value in record.items():
        click.echo(f"{name.replace('_', ' '):{width}}  {plain(value)}")


def print_rows(
    rows: Iterable[Mapping[str, Any]], columns: Sequence[str], as_json: bool, numbers: Collection[str] = ()
) -> None:
    """Cells are never cut short or wrapped, so an id can always be copied."""
    if as_json:
        print_json(list(rows))
        return
    lines = [[name.replace("_", " ").upper() for name in columns]]
    lines += [[plain(row[name]) for name in columns] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if name in numbers else str.ljust for name in columns]
    for line in lines if len(lines) > 1 else [["None."]]:
        click.echo("  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=False)).rstrip())


def progress_bar(*, hidden: bool = False) -> "Progress":
    """On standard error, if that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    hidden = hidden or not sys.stderr.isatty()
    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, disable=hidden)


def with_progress(items: Iterator[T], total: int, doing: str) -> Iterator[T]:
    """For a command that prints as it goes, so no bar if that output is on the terminal too."""
    with progress_bar(hidden=sys.stdout.isatty()) as progress:
        yield from progress.track(items, total=total, description=doing)


def plain(value: object) -> str:
    """One line, with no character that a terminal would obey."""
    from pydantic_core import to_jsonable_python

    match value:
        case None | []:
            return "-"
        case bool():
            return "yes" if value else "no"
        case datetime():
            return f"{value:%F %T} UTC"
        case date():
            return str(value)
        case str():
            return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in value)
        case _:
            return json.dumps(to_jsonable_python(value))
