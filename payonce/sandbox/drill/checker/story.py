"""The evidence, indexed for the checks."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, TypeVar

from payonce.sandbox.drill.evidence import Case, Evidence, Journal

T = TypeVar("T")
Tally = Literal[
    "double_charges",
    "sellers_paid_twice",
    "lost",
    "unresolved",
    "ledger_mismatches",
    "wrong_answers",
    "limits_exceeded",
    "unchecked",
]
Found = Iterator[tuple[Tally, str]]

PAID = ("captured", "partially_refunded", "refunded")
UNPAID = ("failed", "cancelled", "expired")
# The kind of case that a deed rightly opens about its own subject.
PROVOKES = {
    "fail_capture": "capture_failed",
    "fail_refund": "refund_failed",
    "reverse_transfer": "disbursement_returned",
    "send_back": "disbursement_returned",
    "lose_payout": "payout_missing",
}


class Story:
    """A refund's reason, and the reference of anything else that a request makes, is that request's key."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.books = evidence, evidence.books
        self.tries = group((each for each in evidence.told if each.key), lambda each: each.key)
        self.requests = {key: tries[0].request or {} for key, tries in self.tries.items()}
        self.views = [each.reply for each in evidence.told if each.accepted and "amount_captured" in each.reply]
        self.deeds = group(evidence.deeds, lambda each: each.subject)
        movements = [each for record in evidence.providers.values() for each in record.movements]
        self.movements = group(movements, lambda each: tagged(each.metadata))
        holds = (hold for record in evidence.providers.values() for hold in record.holds)
        self.holds = dict(group(holds, lambda hold: tagged(hold.metadata)))
        self.refunds = group(self.books.refunds, lambda each: each.payment_id)
        self.journals = group(self.books.journals, lambda each: each.payment_id)
        made: list[tuple[str | None, str]] = [(each.reference, each.id) for each in self.books.payments]
        made += [(each.reason, each.id) for each in self.books.refunds if each.accepted_at]
        made += [(each.reference, each.id) for each in self.books.disbursements if each.reference]
        made += [(each.reference, each.id) for each in self.books.journals if each.kind in ("transfer", "general")]
        self.made = {key: [id for _, id in pairs] for key, pairs in group(made, lambda pair: pair[0]).items()}

        self.provoked = [case for case in self.books.cases if self._is_provoked(case)]
        self.unprovoked = [case for case in self.books.cases if not self._is_provoked(case)]
        # A provoked case is there whatever else is wrong, so it explains no missing money.
        self.in_a_case, self.in_an_unprovoked_case = _open_about(self.books.cases), _open_about(self.unprovoked)

    def moved(self, subject: str, *kinds: str) -> list[int]:
        return [each.amount for each in self.movements.get(subject, ()) if each.kind in kinds]

    def taken(self, payment_id: str) -> int:
        return sum(self.moved(payment_id, "capture", "capture_failure"))

    def staged(self, subject: str, *commands: str) -> list[int | None]:
        """The amount of each such deed."""
        return [each.amount for each in self.deeds[subject] if each.command in commands]

    def _is_provoked(self, case: Case) -> bool:
        return any(PROVOKES.get(deed.command) == case.kind for name in _names(case) for deed in self.deeds[name])


def tagged(metadata: Mapping[str, str]) -> str | None:
    """Our id for a payment or a disbursement. PayPal's tag has other ids beside it."""
    found = re.search(r"\b(pay|dsb)_\w+", metadata.get("payonce_payment", ""))
    return found[0] if found else None


def balances(journals: Iterable[Journal]) -> Counter[tuple[str, str]]:
    totals: Counter[tuple[str, str]] = Counter()
    for journal in journals:
        for account, currency, amount in journal.entries:
            totals[account, currency] += amount
    return totals


def group(items: Iterable[T], key: Callable[[T], str | None]) -> defaultdict[str | None, list[T]]:
    groups: defaultdict[str | None, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _names(case: Case) -> set[str]:
    return {name for name in (case.payment_id, case.subject.split(":")[-1], case.reference) if name}


def _open_about(cases: Iterable[Case]) -> set[str]:
    return {name for case in cases if case.status == "open" for name in _names(case)}
