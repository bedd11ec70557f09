"""What is kept of an entry's text. It names people, so only digests are kept, and only of what could be a reference."""

import re
from hashlib import blake2b

from app import sensitive
from app.reconciliation.banks.statements.model import Entry

MAX_WORDS = 40
_RUN = re.compile(r"[A-Z0-9]+(?:[_-][A-Z0-9]+)*")
_NOT_PLAIN = re.compile(r"[^A-Z0-9]")
_JOINER = re.compile(r"[_-]")
_COULD_BE_A_REFERENCE = re.compile(r"(?=.*[0-9]).{6,}|.{20,}")
_LONG_ENOUGH_ALONE = 12


def words(text: str) -> list[int]:
    found: dict[str, None] = {}
    for run in _RUN.findall(sensitive.redact(text).upper()):
        parts = _JOINER.split(run)
        found |= dict.fromkeys(filter(_COULD_BE_A_REFERENCE.fullmatch, ("".join(parts), *parts)))
    return [_digest(_without_prefix(word)) for word in list(found)[:MAX_WORDS]]


def word_of(reference: str | None) -> int | None:
    """The word by which an entry would name a payout. A short reference could be anything, and has none."""
    folded = _NOT_PLAIN.sub("", (reference or "").upper())
    return _digest(_without_prefix(folded)) if _COULD_BE_A_REFERENCE.fullmatch(folded) else None


def _without_prefix(word: str) -> str:
    """Banks drop the underscore of Stripe's `po_`, or make it a space."""
    return word.removeprefix("PO") if len(word) > _LONG_ENOUGH_ALONE + 2 else word


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


def mark(entry: Entry, dialect: str) -> str:
    """What tells it from another entry of its day and amount: our id, or else a digest of its text.

    Two marks can be compared only if they begin alike, up to the underscore.
    """
    if ours := [name for claim in entry.claims for name in claim.ids]:
        return min(ours)
    # Without case, spacing or bare numbers, which a spreadsheet may change.
    cells = [_NOT_PLAIN.sub("", cell) for cell in entry.text.upper().split("|")]
    return f"{_digest(dialect) % 2**32:x}_{_digest(''.join(cell for cell in cells if not cell.isdigit()))}"
