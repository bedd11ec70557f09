"""What is kept of an entry's text. It names people, so only digests are kept, and only of what could be a reference."""

import re
from hashlib import blake2b

from app import sensitive

MAX_WORDS = 40
_RUN = re.compile(r"[A-Z0-9]+(?:[_-][A-Z0-9]+)*")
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
    folded = re.sub(r"[^A-Z0-9]", "", (reference or "").upper())
    return _digest(_without_prefix(folded)) if _COULD_BE_A_REFERENCE.fullmatch(folded) else None


def _without_prefix(word: str) -> str:
    """Banks drop the underscore of Stripe's `po_`, or make it a space."""
    return word.removeprefix("PO") if len(word) > _LONG_ENOUGH_ALONE + 2 else word


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)
