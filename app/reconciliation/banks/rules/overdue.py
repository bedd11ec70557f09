"""When a payout that has no entry becomes a case, and what the case says."""

from collections.abc import Mapping, Sequence
from datetime import date

from app import money
from app.cases.kinds import CaseKind, Problem
from app.reconciliation.banks.rules.arrivals import Candidate, Payout

# Someone who imports a statement each month must have had time to.
STATEMENTS_STOPPED_DAYS = 35
MAX_CANDIDATES = 10


def missing(
    payout: Payout, last_days: Mapping[str, date], grace_days: int, today: date, alike: Sequence[Candidate]
) -> Problem | None:
    """`last_days` is how far the statements go of each bank that could get it. `alike` came too late to be matched."""
    if not (payout.is_watched and last_days):
        return None
    reach = min(last_days.values())
    if (reach - payout.day).days >= grace_days:
        why = "is in no bank statement, although the grace period is over"
    elif (today - payout.day).days > grace_days + STATEMENTS_STOPPED_DAYS:
        why = "cannot be confirmed, since the bank's statements have stopped coming"
    else:
        return None
    return _problem(CaseKind.PAYOUT_MISSING, payout, why, alike)


def unclear(payout: Payout, candidates: Sequence[Candidate]) -> Problem:
    if len(candidates) > 1:
        why = f"could be any of {len(candidates)} bank entries"
    elif (amount := candidates[0].amount) != payout.amount:
        why = f"is named by a bank entry of {money.display(abs(amount), payout.currency)}"
    else:
        why = "fits a bank entry that another payout fits too"
    return _problem(CaseKind.PAYOUT_UNCLEAR, payout, why, candidates)


def _problem(kind: CaseKind, payout: Payout, why: str, candidates: Sequence[Candidate]) -> Problem:
    what = " ".join(filter(None, ("The payout" if payout.amount > 0 else "The returned payout", payout.reference)))
    evidence = {
        "provider": payout.provider_id,
        "reference": payout.reference,
        "day": payout.day,
        "amount": payout.amount,
        "currency": payout.currency,
        "candidates": [{"entry": e.id, "day": e.day, "amount": e.amount} for e in candidates[:MAX_CANDIDATES]],
    }
    summary = f"{what} of {money.display(abs(payout.amount), payout.currency)} on {payout.day} {why}."
    return Problem(kind, payout.subject, summary, evidence)
