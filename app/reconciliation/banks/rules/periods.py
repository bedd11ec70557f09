"""How the statements of one account fit together."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

_SATURDAY = 5


@dataclass(frozen=True)
class Period:
    """What one statement covers. A CSV file may have no balances."""

    id: str
    first_day: date
    last_day: date
    opening: int | None
    closing: int | None
    last_day_net: int  # The sum of its entries on that day.


@dataclass(frozen=True)
class Gap:
    after: date
    before: date
    amount: int | None  # How far the balance moved in it, if both sides have one.

    @property
    def summary(self) -> str:
        if self.amount is None:
            return f"No statement covers the days between {self.after} and {self.before}."
        return f"A statement is missing between {self.after} and {self.before}: the balances do not join up."


def gaps(periods: Sequence[Period]) -> list[Gap]:
    """Balances that join up show that nothing is missing. Without them, any weekday may hide an entry."""
    found: list[Gap] = []
    reach: date | None = None
    closings: list[int] = []  # Of the statements that end on that day.
    for period in sorted(periods, key=lambda each: (each.first_day, each.last_day)):
        if reach and period.first_day > reach:
            if period.opening is None or not closings:
                if _has_weekday_between(reach, period.first_day):
                    found.append(Gap(reach, period.first_day, None))
            elif period.opening not in closings:
                found.append(Gap(reach, period.first_day, period.opening - closings[-1]))
        if reach is None or period.last_day > reach:
            reach, closings = period.last_day, []
        if period.last_day == reach and period.closing is not None:
            closings.append(period.closing)
    return found


def other_parts_of_its_days(new: Period, known: Sequence[Period]) -> set[str]:
    """A bank may cut a day into several statements. These share a day with `new`, and certainly no entry."""
    earlier = _chain(new, [each for each in known if each.last_day == new.first_day], backwards=True)
    later = _chain(new, [each for each in known if each.first_day == new.last_day], backwards=False)
    # Where the balance comes round to the same figure, `new` may as well be those statements over again.
    if any((each.first_day, each.opening) == (new.first_day, new.opening) for each in earlier):
        earlier = []
    if any((each.last_day, each.closing) == (new.last_day, new.closing) for each in later):
        later = []
    return {each.id for each in earlier + later}


def _chain(start: Period, others: list[Period], *, backwards: bool) -> list[Period]:
    chain = [start]
    for link in chain:
        found = [each for each in others if (_leads_to(each, link) if backwards else _leads_to(link, each))]
        chain += found
        others = [each for each in others if each not in found]
    return chain[1:]


def _leads_to(first: Period, second: Period) -> bool:
    """After a day that nets to nothing, a statement that repeats the day would open with the same balance."""
    joins_up = (first.last_day, first.closing) == (second.first_day, second.opening)
    return joins_up and first.closing is not None and first.last_day_net != 0


def _has_weekday_between(after: date, before: date) -> bool:
    return any((after + timedelta(days)).weekday() < _SATURDAY for days in range(1, (before - after).days))
