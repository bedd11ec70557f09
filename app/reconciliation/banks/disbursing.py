"""Applying the entries that name our disbursements, and opening a case for each that does not fit."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from itertools import islice

from sqlalchemy import Connection, text

from app import cases, db, money
from app.cases import CaseKind, Problem
from app.db import AnyRow
from app.disbursements import guard
from app.disbursements.rules import outcomes
from app.disbursements.rules.model import Record
from app.merchants.banks import Bank
from app.reconciliation.banks.rules import claims
from app.reconciliation.banks.rules.claims import Meaning, Named, Reading
from app.reconciliation.banks.statements import Claim

_BATCH = 500
_AGAIN: Mapping[Meaning, str] = {
    "left_again": "The bank debited {name} again on {day}, after its return. It is booked as paid.",
    "debited_again": "The bank debited {name} again on {day}. Only the first debit is booked.",
    "copy_came_back": "On {day} the bank gave back one of its debits of {name}. The wallet is unchanged.",
    "credited_again": "The bank returned {name} again on {day}. Only the first return is booked.",
}

_LOCK = text("""
    WITH named AS (SELECT jsonb_array_elements_text(jsonb_array_elements(claims) -> 1) AS id FROM read_entries)
    SELECT count(*) FROM (
        SELECT FROM disbursements WHERE id = ANY(ARRAY(
            SELECT id FROM named UNION SELECT id FROM disbursements WHERE file_id IN (SELECT id FROM named)
        )) AND bank_id = :bank_id ORDER BY id FOR NO KEY UPDATE
    ) locked
""")
_NAMING = text("""
    SELECT DISTINCT ON (day, amount > 0, id) id, day, claims,
           (SELECT status FROM bank_entries WHERE id = r.id) AS status
    FROM read_entries r WHERE claims IS NOT NULL ORDER BY day, amount > 0, id
""")
_NAMED = text("""
    SELECT id, merchant_id, bank_id, amount, ARRAY[CAST(id AS text)] FROM disbursements WHERE id = ANY(:ids)
    UNION ALL
    SELECT id, merchant_id, bank_id, total, ARRAY(SELECT CAST(id AS text) FROM disbursements WHERE file_id = f.id)
    FROM disbursement_files f WHERE id = ANY(:ids)
""")
_SEEN = text(
    "SELECT disbursement_id, entry_id, debits, credits FROM disbursement_entries WHERE disbursement_id = ANY(:ids)"
)
_ADD_SEEN = text("INSERT INTO disbursement_entries VALUES (:disbursement_id, :entry_id, :debits, :credits)")
_SET_STATUS = text("UPDATE bank_entries SET status = :status WHERE id = ANY(:ids)")


@dataclass
class _Findings:
    problems: list[Problem] = field(default_factory=list)
    lost: list[tuple[str, dict[str, object]]] = field(default_factory=list)
    # By disbursement and entry, the numbers of debits and of credits.
    seen: dict[str, dict[str, list[int]]] = field(default_factory=lambda: defaultdict(dict))
    newly_seen: set[tuple[str, str]] = field(default_factory=set)


def apply(conn: Connection, bank: Bank, *, actor: str) -> set[str]:
    """For the entries in `read_entries`. Returns what a case about them would have as its subject."""
    conn.execute(_LOCK, {"bank_id": bank.id})
    subjects, rows = set[str](), db.stream(conn, _NAMING)
    while batch := list(islice(rows, _BATCH)):
        subjects |= _apply_batch(conn, bank, batch, actor)
    return subjects


def _apply_batch(conn: Connection, bank: Bank, rows: Sequence[AnyRow], actor: str) -> set[str]:
    told = {row.id: [Claim(*each) for each in row.claims] for row in rows}
    names = {name for each in told.values() for claim in each for name in claim.ids}
    known = {name: Named(*rest) for name, *rest in conn.execute(_NAMED, {"ids": list(names)})}
    readings = {entry: [(claim, claims.read(claim, known, bank)) for claim in each] for entry, each in told.items()}
    shown = list({name for each in readings.values() for _, reading in each for name in reading.shown})

    found, statuses = _Findings(), defaultdict(list)
    for name, entry_id, *counts in conn.execute(_SEEN, {"ids": shown}):
        found.seen[name][entry_id] = counts
    with guard.changing(conn, shown, actor=actor) as records:
        for row in rows:
            before = len(found.problems) + len(found.lost)
            for claim, reading in readings[row.id]:
                for name in reading.shown:
                    _count(found, records[name], bank, row.id, row.day, claim)
                # An entry that comes a second time does not reopen a case that a person has closed.
                if row.status != "differs":
                    _note_misfits(found, reading, bank, row.id, row.day, claim)
            if len(found.problems) + len(found.lost) > before:
                statuses["differs"].append(row.id)
            elif row.status == "unrelated" and any(reading.shown for _, reading in readings[row.id]):
                statuses["matched"].append(row.id)

    _write(conn, bank, found, statuses)
    files = {record.disbursement.file_id or name for name, record in records.items()}
    differing = [*statuses["differs"], *(row.id for row in rows if row.status == "differs")]
    surprising = {name for name, record in records.items() if CaseKind.DISBURSEMENT_DIFFERS in record.open_cases}
    return {f"statement:{name}" for name in (*differing, *files)} | surprising | (names - known.keys())


def _count(found: _Findings, record: Record, bank: Bank, entry_id: str, day: date, claim: Claim) -> None:
    ours = record.disbursement
    seen = found.seen[ours.id]
    if entry_id in seen and (ours.id, entry_id) not in found.newly_seen:
        return
    debits, credits = (sum(counts[side] for counts in seen.values()) for side in (0, 1))
    found.newly_seen.add((ours.id, entry_id))
    seen.setdefault(entry_id, [0, 0])[claim.amount > 0] += 1

    at, meaning = datetime.combine(day, time.min, UTC), claims.meaning(claim.amount, debits, credits)
    if meaning == "debited_again" and ours.vouched_for and ours.status != "paid":
        # The return that a person reported has no entry of its own, so it is counted with this one.
        seen[entry_id][1] += 1
        meaning = "left_again"
    if meaning == "left":
        outcomes.left_the_bank(record, at)
    elif meaning == "came_back":
        outcomes.came_back(record, at, claim.return_reason)
    else:
        if meaning == "left_again":
            outcomes.left_again(record, at)
        # A file that the bank ran twice gets one case, however many disbursements it has.
        whole = ours.file_id or ours.id
        name = whole if abs(claim.amount) != ours.amount else ours.id
        summary = _AGAIN[meaning].format(name=name, day=day)
        evidence = _evidence(bank, entry_id, day, claim) | {"reference": name}
        problem = Problem(CaseKind.DEBITED_TWICE, f"statement:{whole}", summary, evidence)
        if problem not in found.problems[-1:]:
            found.problems.append(problem)


def _note_misfits(found: _Findings, reading: Reading, bank: Bank, entry_id: str, day: date, claim: Claim) -> None:
    evidence = _evidence(bank, entry_id, day, claim)
    if claim.amount < 0:
        found.lost += [(name, evidence) for name in reading.lost]
    elif reading.lost:
        # It pauses nothing: anyone can send such a credit, and money that came back was not paid out.
        summary = f"On {day} the bank credited what reads as the return of a disbursement that we have no record of."
        unknown = evidence | {"reference": reading.lost[0]}
        found.problems.append(Problem(CaseKind.ENTRY_DIFFERS, f"statement:{entry_id}", summary, unknown))
    if reading.differs:
        first, more = reading.differs[0], len(reading.differs) - 1
        moved = f"{'debited' if claim.amount < 0 else 'credited'} {money.display(abs(claim.amount), bank.currency)}"
        should = "not to be paid from this account"
        if reading.expected is not None:
            should = f"made for {money.display(reading.expected, bank.currency)}"
        names = f"{first} and {more} more, which were" if more else f"{first}, which was"
        summary = f"On {day} the bank {moved} for {names} {should}. Nothing is booked for it."
        evidence = evidence | {"reference": first, "amount_expected": reading.expected}
        found.problems.append(Problem(CaseKind.ENTRY_DIFFERS, f"statement:{entry_id}", summary, evidence))


def _evidence(bank: Bank, entry_id: str, day: date, claim: Claim) -> dict[str, object]:
    return {"bank": bank.id, "entry": entry_id, "day": day, "amount": claim.amount, "currency": bank.currency}


def _write(conn: Connection, bank: Bank, found: _Findings, statuses: Mapping[str, list[str]]) -> None:
    columns = ("disbursement_id", "entry_id", "debits", "credits")
    if seen := [
        dict(zip(columns, (name, entry, *found.seen[name][entry]), strict=True)) for name, entry in found.newly_seen
    ]:
        conn.execute(_ADD_SEEN, seen)
    for status, ids in statuses.items():
        conn.execute(_SET_STATUS, {"status": status, "ids": ids})
    for problem in found.problems:
        cases.open_case(conn, problem, merchant_id=bank.merchant_id)
    for name, evidence in found.lost:
        guard.report_unknown(
            conn, bank.merchant_id, name, f"A statement of {bank.name} has an entry on {evidence['day']}", evidence
        )
