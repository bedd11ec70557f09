"""The differences that an import found, and where their cases stand now."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter
from pydantic_core import to_json
from sqlalchemy import Connection, text

from app.reconciliation.settlements.differences import Difference

# Every day's pull finds a missing movement again, so keeping all would repeat up to 10,000 of them a day.
MAX_KEPT = 1000


@dataclass(frozen=True)
class Finding:
    difference: Difference
    case_id: str | None
    is_open: bool


_DIFFERENCE = TypeAdapter(Difference)
_OPEN_CASE = "(SELECT id FROM cases WHERE subject = item ->> 'subject' AND kind = item ->> 'kind' AND status = 'open')"
_KEEP = text(f"""
    UPDATE settlement_imports SET differences = (
        SELECT jsonb_agg(item || jsonb_build_object('case_id', {_OPEN_CASE}) ORDER BY number)
        FROM jsonb_array_elements(CAST(:items AS jsonb)) WITH ORDINALITY items (item, number)
    ) WHERE id = :id
""")
# A dismissed difference gets a new case for as long as it lasts, and that one counts.
_KEPT = text(f"""
    SELECT item, {_OPEN_CASE} AS open_case_id
    FROM settlement_imports, jsonb_array_elements(differences) WITH ORDINALITY items (item, number)
    WHERE id = :id ORDER BY number
""")


def keep(conn: Connection, import_id: str, found: Sequence[tuple[Difference, str]]) -> None:
    """Each difference comes with the subject of its case."""
    items = [vars(difference) | {"subject": subject} for difference, subject in found[:MAX_KEPT]]
    conn.execute(_KEEP, {"id": import_id, "items": to_json(items).decode()})


def findings(conn: Connection, import_id: str) -> list[Finding]:
    return [
        Finding(_DIFFERENCE.validate_python(item), open_case_id or item["case_id"], open_case_id is not None)
        for item, open_case_id in conn.execute(_KEPT, {"id": import_id})
    ]
