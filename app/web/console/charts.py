"""The geometry of a column chart, in percent of its plot. A template draws it as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

_GAP = 0.26  # Of a column's slot.


@dataclass(frozen=True)
class Segment:
    series: str
    y: float
    height: float


@dataclass(frozen=True)
class Column:
    label: str
    x: float
    counts: Mapping[str, int]
    segments: list[Segment]

    @property
    def total(self) -> int:
        return sum(self.counts.values())


@dataclass(frozen=True)
class Chart:
    series: Sequence[str]
    columns: list[Column]
    width: float  # Of one column.
    top: int  # The value at the top of the axis.


def stacked(series: Sequence[str], counts: Sequence[tuple[str, Mapping[str, int]]]) -> Chart:
    """One column for each label, with the first series at the bottom."""
    top = _round_top(max(sum(parts.values()) for _, parts in counts))
    slot = 100 / len(counts)
    columns = []
    for number, (label, parts) in enumerate(counts):
        segments, y = [], 100.0
        for name in series:
            if height := 100 * parts.get(name, 0) / top:
                y -= height
                segments.append(Segment(name, round(y, 2), round(height, 2)))
        columns.append(Column(label, round((number + _GAP / 2) * slot, 2), parts, segments))
    return Chart(series, columns, round((1 - _GAP) * slot, 2), top)


def _round_top(highest: int) -> int:
    """Even, so that the line halfway up is a whole number too."""
    tops = (digits * 10**power for power in count() for digits in (2, 4, 6, 8, 10, 12, 16, 20, 30))
    return int(next(top for top in tops if top >= highest))
