"""Which entry is which payout. A pair is matched only if neither of the two has another candidate."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property

from app.reconciliation.banks.rules import clues

# The provider's day is in UTC, and the bank's is not.
EARLY_DAYS = 1
# How long past the grace period an amount alone is still enough.
LATE_DAYS = 7


@dataclass(frozen=True)
class Payout:
    provider_id: str
    line_key: str
    reference: str | None
    amount: int  # As the bank sees it, so negative for one that came back.
    currency: str
    day: date
    occurred_at: datetime
    # False if it is older than the merchant's first statement in its currency, or there is none.
    is_watched: bool = True
    arrived_on: date | None = None
    entry_id: str | None = None
    bank_id: str | None = None

    @property
    def subject(self) -> str:
        return f"payout:{self.provider_id}:{self.line_key}"

    @cached_property
    def word(self) -> int | None:
        return clues.word_of(self.reference)


@dataclass(frozen=True)
class Candidate:
    """An entry that nothing is matched with."""

    id: str
    bank_id: str
    day: date
    amount: int
    words: Sequence[int]


@dataclass
class Pairing:
    matched: dict[Payout, Candidate] = field(default_factory=dict)
    unclear: dict[Payout, list[Candidate]] = field(default_factory=dict)
    missing: list[Payout] = field(default_factory=list)  # So far. They may be on their way.


def pair(payouts: Sequence[Payout], entries: Sequence[Candidate], grace_days: int) -> Pairing:
    """`payouts` includes those that have their entry, since a credit that names one of them is no other's."""
    result, every_word = Pairing(), {each.word for each in payouts}
    by_word: dict[int | None, list[Candidate]] = defaultdict(list)
    nameless: dict[int, list[Candidate]] = defaultdict(list)
    for entry in entries:
        for word in (named := every_word.intersection(entry.words)):
            by_word[word].append(entry)
        if not named:
            nameless[entry.amount].append(entry)

    def left() -> list[Payout]:
        return [each for each in payouts if not (each.entry_id or each in result.matched or each in result.unclear)]

    def by_amount(those: list[Payout]) -> None:
        for days in (grace_days, grace_days + LATE_DAYS):
            fits = {p: [e for e in nameless[p.amount] if -EARLY_DAYS <= (e.day - p.day).days <= days] for p in those}
            _take(result, {p: fits[p] for p in left() if p in fits})

    def naming(fits: Callable[[Payout, Candidate], bool]) -> dict[Payout, list[Candidate]]:
        return {p: [e for e in by_word[p.word] if fits(p, e)] for p in left()}

    _take(result, naming(lambda p, e: e.amount == p.amount))
    _take(result, naming(lambda p, e: (e.amount > 0) == (p.amount > 0)), is_enough=False)
    # One that failed is usually sent again with the same amount, and the credit is then the second one's.
    undone = cancelling_out(left())
    by_amount([each for each in left() if each not in undone])
    by_amount(left())

    undone = cancelling_out([each for each in payouts if not (each.arrived_on or each in result.matched)])
    result.unclear = {p: found for p, found in result.unclear.items() if not (p.arrived_on or p in undone)}
    result.missing = [each for each in left() if not (each.arrived_on or each in undone)]
    return result


def cancelling_out(payouts: Sequence[Payout]) -> set[Payout]:
    """Of payouts that no statement shows, those that came back, and their returns. The bank may never see either."""
    found: set[Payout] = set()
    for back in (each for each in payouts if each.amount < 0):
        opposite = (back.provider_id, back.currency, -back.amount)
        sent = [p for p in payouts if (p.provider_id, p.currency, p.amount) == opposite and p not in found]
        named = [p for p in sent if p.reference and p.reference == back.reference]
        nameless = [p for p in sent if not (p.reference and back.reference) and p.occurred_at <= back.occurred_at]
        if len(originals := named or nameless) == 1:
            found |= {originals[0], back}
    return found


def _take(result: Pairing, candidates: dict[Payout, list[Candidate]], *, is_enough: bool = True) -> None:
    """An entry that an earlier, better rule gave to a payout, or left in doubt, is not offered again."""
    used = {e.id for e in result.matched.values()} | {e.id for found in result.unclear.values() for e in found}
    free = {payout: [e for e in found if e.id not in used] for payout, found in candidates.items()}
    wanted = Counter(e.id for found in free.values() for e in found)
    for payout, found in free.items():
        if is_enough and len(found) == 1 and wanted[found[0].id] == 1:
            result.matched[payout] = found[0]
        elif found:
            result.unclear[payout] = found
