"""The rows of a CSV file, below a header that may come after a title and use any usual delimiter."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter
from typing import Any, BinaryIO

from app import sensitive
from app.reconciliation.reports.contract import MAX_BYTES, MAX_ROW_CHARACTERS, BadCell, BadReport, Row

HEADER_WITHIN_LINES = 50
_DELIMITERS = ",;\t|"
_SHOWN_CHARACTERS = 40
# A NUL and the replacement character stay, so that bytes in another encoding never spell a name.
_PUNCTUATION = re.compile(r"[^\w\x00\ufffd]|_")


def fold(name: str) -> str:
    """A name without its case, spacing and punctuation."""
    return _PUNCTUATION.sub("", name).lower()


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise BadReport(f"The file is over the limit of {MAX_BYTES // 2**30} GiB. Download a shorter period.")


class _Counted(io.RawIOBase):
    """A pipe has no size to check beforehand, and a file can grow. Closing this leaves the caller's file open."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._read_bytes = file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        self._read_bytes += len(data)
        check_size(self._read_bytes)
        buffer[: len(data)] = data
        return len(data)


class Table:
    def __init__(self, file: BinaryIO) -> None:
        self._text = io.TextIOWrapper(
            io.BufferedReader(_Counted(file)), encoding="utf-8-sig", errors="replace", newline=""
        )
        self._number = 0  # Of the last line read.
        self._last_line = ""
        self._room = MAX_ROW_CHARACTERS  # Left in this row, which quotes can spread over many lines.

    def possible_headers(self) -> Iterator[tuple[str, list[str]]]:
        """Each of the first lines, cut by each delimiter. The rows begin where the caller stops."""
        for line in self._physical_lines():
            for delimiter in _DELIMITERS:
                yield delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            self._room = MAX_ROW_CHARACTERS
            if self._number == HEADER_WITHIN_LINES:
                return

    def rows(
        self,
        delimiter: str,
        names: list[str],
        places: Mapping[str, int | None],
        read: Callable[[int, Iterator[str]], Row],
    ) -> Iterator[Row]:
        width = len(names)
        needed = max(place for place in places.values() if place is not None) + 1
        folded_names = [*filter(None, map(fold, names))]
        # Absent columns all read one empty cell, which is added to each row.
        pick = itemgetter(*(width if place is None else place for place in places.values()))
        number, self._room = self._number + 1, MAX_ROW_CHARACTERS
        try:
            for row in csv.reader(self._physical_lines(), delimiter=delimiter, skipinitialspace=True, strict=True):
                if len(row) == width or self._fit(row, number, width, needed):
                    row.append("")
                    try:
                        yield read(number, map(str.strip, pick(row)))
                    except BadCell as bad:
                        # No format can read a blank row or a repeated header, so good rows are spared this test.
                        if not _is_blank(row) and [*filter(None, map(fold, row))] != folded_names:
                            raise _located(bad, number, names, row, places[bad.field]) from None
                number, self._room = self._number + 1, MAX_ROW_CHARACTERS
        except csv.Error as error:
            raise BadReport(f"Line {number} has a stray quote, or the file is cut short there ({error}).") from None

    def _physical_lines(self) -> Iterator[str]:
        readline = self._text.readline
        while line := readline(MAX_ROW_CHARACTERS + 1):
            self._number += 1
            self._last_line = line
            self._room -= len(line)
            if self._room < 0:
                raise BadReport(
                    f"Line {self._number} makes a row longer than {MAX_ROW_CHARACTERS:,} characters. "
                    "Look for a quote that is never closed, and save the file as CSV UTF-8."
                )
            yield line

    def _fit(self, row: list[str], number: int, width: int, needed: int) -> bool:
        """Spreadsheets add and drop empty cells at the end of a row. False for a blank row."""
        if _is_blank(row):
            return False
        count = f"Line {number} has {len(row)} cells and the header has {width}"
        if not _is_blank(row[width:]):
            raise BadReport(f"{count}. Put quotes round a value that holds the delimiter.")
        if len(row) < needed or (len(row) < width and not self._last_line.endswith(("\n", "\r"))):
            raise BadReport(f"{count}. The row is cut short or is no line of the report; download the file again.")
        row[width:] = []
        row += [""] * (width - len(row))
        return True


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _located(bad: BadCell, number: int, names: list[str], row: list[str], place: int | None) -> BadReport:
    if fold("".join(row)).startswith("total"):
        return BadReport(f"Line {number} is a row of totals, not a line of the report. Remove it.")
    if place is None:
        return BadReport(f"Line {number}: the missing column {bad.field} {bad.problem}.")
    return BadReport(f"Line {number}, column {_shown(names[place])}: {_shown(row[place])} {bad.problem}.")


def _shown(cell: str) -> str:
    """Free text can land in any column of a damaged row."""
    text = cell.strip()
    if sensitive.has_card_number(text):
        text = sensitive.redact(text)
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")
