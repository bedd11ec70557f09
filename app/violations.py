"""What the audit reports. Each feature states its own invariants, as queries that should find nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, text

# Enough to see the pattern, when one fault has broken a million rows.
MAX_PER_INVARIANT = 100


@dataclass(frozen=True)
class Violation:
    invariant: str
    merchant_id: str | None
    subject: str
    detail: str


def find(conn: Connection, queries: Mapping[str, str], **values: Any) -> Iterator[Violation]:
    """Each query is named after its invariant, and selects a merchant id, a subject and a sentence."""
    for invariant, query in queries.items():
        for row in conn.execute(text(f"{query} LIMIT {MAX_PER_INVARIANT}"), values):
            yield Violation(invariant, *row)
