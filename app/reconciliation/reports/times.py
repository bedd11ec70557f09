"""Cells that hold a date and a time, as a provider or a spreadsheet writes them."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

from dateutil import parser

from app.reconciliation.reports.contract import BadCell, DateOrder, ReadOptions

_FIRST_YEAR, _LAST_YEAR = 1970, 9998
_MAX_CHARACTERS = 60

# IST is left out, since India, Ireland and Israel all use it.
_HOURS_AHEAD = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "CST MDT",
    -5: "EST CDT",
    -4: "EDT",
    -3: "BRT",
    0: "UTC GMT WET Z",
    1: "CET BST WEST",
    2: "EET CEST SAST",
    3: "EEST MSK",
    8: "SGT HKT AWST",
    9: "JST KST",
    10: "AEST",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_ZONES = {name: timezone(timedelta(hours=hours)) for hours, names in _HOURS_AHEAD.items() for name in names.split()}
# Chicago and China both use this.
_SHARED_NAMES = ("CST",)
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])([01]?[0-9])(?::?([0-5][0-9]))?")

_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)(?=$|[ ,T])", re.ASCII)
# With hyphens and a short year, the year could as well be first.
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|(?<!-)\d\d)(?=$|[ ,T])", re.ASCII)
_DAY_COUNT = re.compile(r"\d{5}([.,]\d+)?")
_MONTH_NAME = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
# dateutil reads GMT+1 as POSIX does, an hour behind.
_BEFORE_OFFSET = re.compile(r"(UTC|GMT) ?(?=[+-])")
_UNLIKE_DATES = (datetime(2000, 1, 1), datetime(2004, 3, 2))  # noqa: DTZ001


def date_orders(text: str) -> tuple[DateOrder, ...]:
    """The orders that a date could be in. There are none if it reads the same in both."""
    found = _YEAR_LAST.match(text)
    return _orders(found) if found else ()


def _orders(found: re.Match[str]) -> tuple[DateOrder, ...]:
    first, second = int(found[1]), int(found[3])
    if second > 12:
        return ("mdy",)
    # Nobody who writes dates with points puts the month first.
    if first > 12 or found[2] == ".":
        return ("dmy",)
    return () if first == second else ("dmy", "mdy")


class Times:
    """Reads the field `date`, and the field `zone` where a format has one. Every result is in UTC."""

    def __init__(self, options: ReadOptions, *, column_is_utc: bool = False, needs_zone: bool = False) -> None:
        """`needs_zone` is for a report in the account's own time, which could be that of any country."""
        self._needs_zone = needs_zone and not options.timezone
        self._date_order = options.date_order
        self._given_zone = options.timezone
        self._default_zone: tzinfo = UTC if column_is_utc else options.timezone or UTC

    def read(self, text: str, zone_name: str = "") -> datetime:
        is_utc = self._default_zone is UTC and not (zone_name or self._needs_zone)
        if is_utc and len(text) == len("2026-01-30 10:11:12"):
            try:
                moment = datetime.fromisoformat(text + "Z")
                if _FIRST_YEAR <= moment.year <= _LAST_YEAR and text[10] in " T" and text[13] == text[16] == ":":
                    return moment
            except ValueError:
                pass  # Another spelling of the same length.
        try:
            moment = self._parse(text)
            if not _FIRST_YEAR <= moment.year <= _LAST_YEAR:
                raise BadCell("date", f"is not in the years {_FIRST_YEAR} to {_LAST_YEAR}")
            if moment.tzinfo is None:
                if self._needs_zone and not zone_name:
                    raise BadCell("date", "has no time zone; pass --timezone, such as America/Los_Angeles")
                moment = (
                    self._in_zone(moment, zone_name, "zone") if zone_name else moment.replace(tzinfo=self._default_zone)
                )
            return moment.astimezone(UTC)
        except (ValueError, ArithmeticError):
            raise BadCell("date", "is not a date such as 2026-01-30 10:11:12") from None

    def _parse(self, text: str) -> datetime:
        if len(text) > _MAX_CHARACTERS or "\x00" in text:
            raise ValueError(text)
        if _DAY_COUNT.fullmatch(text.partition(" ")[0]):
            raise BadCell("date", "is a spreadsheet's count of days; format the column as dates and save it again")
        if found := _YEAR_FIRST.match(text):
            day = date(int(found[1]), int(found[3]), int(found[4]))
        elif found := _YEAR_LAST.match(text):
            day = self._year_last(found)
        elif _MONTH_NAME.search(text):
            return self._spelled_out(text)
        else:
            return datetime.fromisoformat(text)
        text = day.isoformat() + text[found.end() :].removeprefix(",")
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return self._spelled_out(text)

    def _year_last(self, found: re.Match[str]) -> date:
        first, second = int(found[1]), int(found[3])
        year = int(found[4]) + (2000 if len(found[4]) == 2 else 0)
        orders = (self._date_order,) if self._date_order else _orders(found)
        if len(orders) > 1:
            raise BadCell("date", "is ambiguous: day or month may be first; pass --date-order dmy or --date-order mdy")
        month, day = (first, second) if "mdy" in orders else (second, first)
        if (order := self._date_order) and month > 12:
            raise BadCell("date", f"is not a date in the order that --date-order {order} gives")
        return date(year, month, day)

    def _spelled_out(self, text: str) -> datetime:
        zone_names: list[str] = []

        def offset_only(name: str | None, offset: int | None) -> tzinfo | None:
            if name and offset is None:
                zone_names.append(name)
            return None if offset is None else timezone(timedelta(seconds=offset))

        # dateutil fills gaps from a default, so a whole date is one that no default changes.
        text = _BEFORE_OFFSET.sub("", text)
        moments: list[datetime] = [parser.parse(text, default=day, tzinfos=offset_only) for day in _UNLIKE_DATES]
        if moments[0] != moments[1]:
            raise ValueError(text)
        return self._in_zone(moments[0], zone_names[0], "date") if zone_names else moments[0]

    def _in_zone(self, moment: datetime, name: str, field: str) -> datetime:
        name = name.upper()
        if offset := _OFFSET.fullmatch(name):
            ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return moment.replace(tzinfo=timezone(ahead if offset[1] == "+" else -ahead))
        if self._needs_zone and name in _SHARED_NAMES:
            raise BadCell(field, "is the name of several time zones; pass --timezone, such as America/Chicago")
        if self._given_zone:
            # The given zone may have its own use for an abbreviation, as China has for CST.
            local = moment.replace(tzinfo=self._given_zone)
            if name not in _ZONES or local.tzname() == name:
                return local
        if name not in _ZONES:
            raise BadCell(field, "names a time zone that we do not know; pass --timezone, such as Asia/Kolkata")
        return moment.replace(tzinfo=_ZONES[name])
