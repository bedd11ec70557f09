"""Turning one payment's ids into patterns, from which SQL makes the ids of many."""

import re

# Our ids, the provider's and the idempotency key.
_ID = re.compile(r"\b([a-z]+_)[0-9A-Za-z]{16}([0-9A-Za-z]{8,})")


def ids_in(text: str) -> set[str]:
    return {found[0] for found in _ID.finditer(text)}


def make_room(text: str, shared_ids: set[str]) -> str:
    """Put `<stamp>` in the place of the first 16 characters of each id that is the payment's own."""
    return _ID.sub(lambda found: found[0] if found[0] in shared_ids else f"{found[1]}<stamp>{found[2]}", text)
