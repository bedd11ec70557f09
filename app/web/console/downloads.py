"""What a page shows, as a CSV file."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from flask import Response, request, send_file

from app import money
from app.ledger.export import as_cell


@dataclass(frozen=True)
class Amount:
    """A number to a spreadsheet, where text that starts with a minus is not."""

    minor: int
    currency: str


Cell = str | int | datetime | Amount | None


def is_wanted() -> bool:
    return request.args.get("format") == "csv"


def as_csv(name: str, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Response:
    out = io.StringIO()
    csv.writer(out).writerows([headings, *([_written(cell) for cell in row] for row in rows)])
    # Excel reads a file as UTF-8 only if it starts with the mark.
    file = io.BytesIO(out.getvalue().encode("utf-8-sig"))
    return send_file(file, "text/csv", as_attachment=True, download_name=f"{name}.csv")


def _written(cell: Cell) -> str | int | None:
    match cell:
        case str():
            return as_cell(cell)
        case datetime():
            return f"{cell.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
        case Amount():
            return money.major_units(cell.minor, money.exponent(cell.currency))
    return cell
