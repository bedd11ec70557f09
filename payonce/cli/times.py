"""Dates and times on the command line."""

from datetime import UTC, date, datetime, time

import click


class Moment(click.ParamType[datetime]):
    """A time, or a date, which stands for the start or the end of that day. Both are UTC unless they say."""

    name = "date"

    def __init__(self, time_of_day: time) -> None:
        self._time_of_day = time_of_day

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        try:
            if len(value) <= len("2026-01-31"):
                moment = datetime.combine(date.fromisoformat(value), self._time_of_day)
            else:
                moment = datetime.fromisoformat(value)
        except ValueError:
            self.fail(f"{value!r} is not a date like 2026-01-31 or a time like 2026-01-31T23:59:59Z.", param, ctx)
        if not 1970 <= moment.year < 9999:
            self.fail("the year must be between 1970 and 9998.", param, ctx)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


START_OF_DAY = Moment(time.min)
END_OF_DAY = Moment(time.max)


def require_order(first: datetime | None, last: datetime | None) -> None:
    if first and last and first > last:
        raise click.UsageError("--from is after --to.")
