"""Which of a statement's entries are known already, among those of one day and amount."""

from collections import defaultdict, deque
from collections.abc import Iterable

Marked = tuple[str, str]  # An entry's id and its mark.


def find(new: Iterable[Marked], known: Iterable[Marked]) -> dict[str, str]:
    """From new ids to known ones. Each known entry stands for one new one, so two equal rows stay two.

    Formats share no reference, so between them the day and the amount decide.
    """
    by_mark: dict[str, deque[str]] = defaultdict(deque)
    for known_id, mark in known:
        by_mark[mark].append(known_id)
    same, unpaired = {}, []
    for new_id, mark in new:
        if by_mark.get(mark):
            same[new_id] = by_mark[mark].popleft()
        else:
            unpaired.append((new_id, _kind(mark)))

    by_kind: dict[str, deque[str]] = defaultdict(deque)
    for mark, ids in by_mark.items():
        by_kind[_kind(mark)] += ids
    for new_id, kind in unpaired:
        if others := next((ids for other, ids in by_kind.items() if ids and other != kind), None):
            same[new_id] = others.popleft()
    return same


def _kind(mark: str) -> str:
    return mark.partition("_")[0]
