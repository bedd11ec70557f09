"""What goes into reading a report, what comes out, and what a format has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar
from zoneinfo import ZoneInfo

from app.errors import UsageError
from app.providers.lines import Line

MAX_BYTES = 2 * 1024**3
MAX_ROW_CHARACTERS = 100_000

DateOrder = Literal["dmy", "mdy"]
Row = TypeVar("Row")


class BadReport(UsageError):
    """The file cannot be read as a settlement report."""


class BadCell(Exception):
    """Raised by field name. The table adds the line, the column as the file spells it, and the value."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(problem)
        self.field = field
        self.problem = problem


@dataclass(frozen=True)
class ReadOptions:
    timezone: ZoneInfo | None = None
    date_order: DateOrder | None = None
    decimal_mark: Literal["point", "comma"] | None = None
    merchant_account: str | None = None  # A row that names another is refused.


@dataclass(frozen=True)
class Report:
    format: str
    provider_kind: str | None
    # If not, two rows with one key are still two lines.
    keys_are_ids: bool
    lines: Iterator[Line]


@dataclass(frozen=True)
class Header:
    delimiter: str
    # For each field that the file has, which of its format's column names was found.
    columns: Mapping[str, str]


# Takes a line number and a row's trimmed cells, in the order of `Format.columns`. Absent ones are empty.
RowReader = Callable[[int, Iterator[str]], Line]


class WholeReader(ABC, Generic[Row]):
    """For a format in which some rows are no lines, or cannot be understood without later ones."""

    @abstractmethod
    def read(self, number: int, cells: Iterator[str]) -> Row:
        """Called as a `RowReader` is."""

    @abstractmethod
    def lines(self, rows: Iterator[Row]) -> Iterator[Line]: ...


@dataclass(frozen=True)
class Format:
    name: str
    provider_kind: str | None
    keys_are_ids: bool
    # Each field's column names, best first. No other column is ever read.
    columns: Mapping[str, tuple[str, ...]]
    required: tuple[str, ...]
    # A header with all of these fields is meant as this format, whatever else it lacks.
    signature: tuple[str, ...]
    advice: str
    reader: Callable[[Header, ReadOptions], RowReader | WholeReader[Any]]
    may_repeat: tuple[str, ...] = ()  # Fields whose column the provider writes twice. The first is read.
