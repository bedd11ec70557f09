"""What a page shows, as a CSV file."""

import csv
import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, TextIO, TypeVar

from flask import Response, request
from werkzeug.utils import secure_filename

from app import money
from app.db import paging
from app.ledger.export import as_cell

T = TypeVar("T")

_ROWS_A_FETCH = 1000
_CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True)
class Amount:
    """A number to a spreadsheet, where text that starts with a minus is not."""

    minor: int
    currency: str


Cell = str | int | datetime | Amount | None


def is_wanted() -> bool:
    return request.args.get("format") == "csv"


def as_csv(name: str, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Response:
    def write(out: TextIO) -> None:
        # Excel reads a file as UTF-8 only if it starts with the mark.
        out.write("\N{BYTE ORDER MARK}")
        writer = csv.writer(out)
        writer.writerow(headings)
        writer.writerows(map(_written, row) for row in rows)

    return as_file(f"{name}.csv", "text/csv", write)


def as_file(name: str, mimetype: str, write: Callable[[TextIO], None]) -> Response:
    """All is written to disk before any is sent, so a slow download holds neither memory nor a connection."""
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        out = io.TextIOWrapper(file, encoding="utf-8", newline="")
        write(out)
        out.detach()
        on_failure.pop_all()
    response = Response(_chunks(file), mimetype=mimetype)
    response.content_length = file.tell()
    response.headers.set("Content-Disposition", "attachment", filename=secure_filename(name))
    response.call_on_close(file.close)
    return response


def every_row(fetch: Callable[[paging.Window], paging.Page[T]]) -> Iterator[T]:
    """All the pages of a list."""
    page = fetch(paging.Window(_ROWS_A_FETCH))
    yield from page.rows
    while page.next_cursor:
        page = fetch(paging.Window(_ROWS_A_FETCH, page.next_cursor))
        yield from page.rows


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def _written(cell: Cell) -> str | int | None:
    match cell:
        case str():
            return as_cell(cell)
        case datetime():
            return f"{cell.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
        case Amount():
            return money.major_units(cell.minor, money.exponent(cell.currency))
    return cell
