"""A calendar month, in UTC."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from app.errors import Invalid

PATTERN = r"^[12][0-9]{3}-(0[1-9]|1[0-2])$"


@dataclass(frozen=True, order=True)
class Month:
    year: int
    number: int

    def __str__(self) -> str:
        return f"{self.year:04}-{self.number:02}"

    @classmethod
    def parse(cls, given: str) -> Self:
        if not re.fullmatch(PATTERN, given):
            raise Invalid("invalid_month", "A month is written like 2026-01.")
        return cls(int(given[:4]), int(given[5:]))

    @classmethod
    def of(cls, time: datetime) -> Self:
        in_utc = time.astimezone(UTC)
        return cls(in_utc.year, in_utc.month)

    def plus(self, months: int) -> "Month":
        year, index = divmod(self.year * 12 + self.number - 1 + months, 12)
        return Month(year, index + 1)

    @property
    def starts_at(self) -> datetime:
        return datetime(self.year, self.number, 1, tzinfo=UTC)

    @property
    def ends_at(self) -> datetime:
        """The first instant that is not in it."""
        return self.plus(1).starts_at

    @property
    def last_instant(self) -> datetime:
        return self.ends_at - timedelta.resolution


def newest_first(last: Month, first: Month) -> list[Month]:
    """Both are included."""
    return [last.plus(-back) for back in range((last.year - first.year) * 12 + last.number - first.number + 1)]
