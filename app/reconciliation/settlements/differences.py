"""Where the reports and the ledger disagree. Each difference has one case, for as long as it lasts.

Lines that are about no payment of ours share a case, when one import brings many of a kind.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from sqlalchemy import Connection, text

from app import cases, db, money
from app.cases import Case, CaseKind, Problem
from app.db import Json
from app.errors import Conflict
from app.merchants.provider_accounts import ProviderAccount
from app.providers.lines import TRANSFER_KINDS
from app.reconciliation.settlements import coverage, matching, sql

# Past this, the report is another account's or a start date is missing, and one more case says so.
MAX_CASES = 10_000
_MAX_ALERTS = 20
# More such lines than this share a case, whose evidence names this many.
MAX_SINGLE = 20
KINDS = (CaseKind.MISSING_AT_PROVIDER, CaseKind.MISSING_IN_LEDGER, CaseKind.AMOUNT_DIFFERS, CaseKind.UNKNOWN_LINE)


@dataclass(frozen=True)
class Difference:
    kind: str
    reference: str
    movement: str
    payment_id: str | None
    occurred_at: datetime
    line: str | None  # Its key.
    reported: dict[str, int]
    booked: dict[str, int]

    @property
    def summary(self) -> str:
        reported, booked = _amounts(self.reported), _amounts(self.booked)
        if self.kind == CaseKind.UNKNOWN_LINE:
            return f"Line {self.reference} for {reported} has the type {self.movement!r}, and is in suspense."
        return f"For the {self.movement} {self.reference}, the reports show {reported} and the ledger {booked}."


@dataclass
class _Group:
    """The lines of one import that could share a case. Only the first few are held."""

    import_id: str
    first: list[Difference] = field(default_factory=list)
    types: Counter[str] = field(default_factory=Counter)
    reported: Counter[str] = field(default_factory=Counter)
    lines: int = 0

    def add(self, difference: Difference) -> None:
        self.lines += 1
        self.types[difference.movement] += 1
        self.reported.update(difference.reported)
        if len(self.first) < MAX_SINGLE:
            self.first.append(difference)

    def open_case(self, conn: Connection, account: ProviderAccount, subject: str) -> None:
        kind = CaseKind(self.first[0].kind)
        what = "have a type that is not known, and are in suspense"
        what = what if kind == CaseKind.UNKNOWN_LINE else "are about no payment in the ledger"
        summary = f"Lines of the import {self.import_id} {what}: {self.lines}, for {_amounts(self.reported)} in all."
        evidence = {
            "provider": account.id,
            "import_id": self.import_id,
            "lines": self.lines,
            "reported": self.reported,
            "types": [f"{name} ({count})" for name, count in self.types.most_common(MAX_SINGLE)],
            "first_references": [each.reference for each in self.first],
        }
        cases.open_case(conn, Problem(kind, subject, summary, evidence), merchant_id=account.merchant_id)


@dataclass(frozen=True)
class Review:
    differences: list[tuple[Difference, str]]  # Some of those that have a case, each with its case's subject.
    total: int


_OF_OPEN_LINES = text(f"""
    SELECT CASE WHEN l.kind = 'unknown' THEN 'unknown_line'
                WHEN gap.booked IS NULL THEN 'missing_in_ledger' ELSE 'amount_differs' END,
           coalesce(l.reference, CASE WHEN l.kind = 'capture' THEN l.charge_reference END, l.key),
           CASE WHEN l.kind = 'unknown' THEN l.provider_type ELSE l.kind END, l.payment_id, l.occurred_at, l.key,
           CASE WHEN l.kind = 'unknown' THEN jsonb_build_object(l.settled_currency, l.gross)
                ELSE coalesce(gap.reported, '{{}}') END,
           coalesce(gap.booked, '{{}}'), l.import_id
    FROM (
        SELECT DISTINCT ON (kind, name) *, coalesce(CASE WHEN kind <> 'unknown' THEN reference END, key) AS name
        FROM settlement_lines l WHERE provider_id = :provider_id AND status = 'open'
          AND NOT {sql.IS_UNDECIDED}
        ORDER BY kind, name, occurred_at DESC, key
    ) l, LATERAL (
        SELECT jsonb_object_agg(currency, reported) FILTER (WHERE reported <> 0) AS reported,
               jsonb_object_agg(currency, booked) FILTER (WHERE booked <> 0) AS booked
        FROM ({matching.GAP}) sides
    ) gap
""")

_POSTED = "SELECT reference, kind FROM journals WHERE provider_id = :provider_id AND posted_at BETWEEN :first AND :last"
# Setting aside what an import has just matched is much cheaper than looking each of those journals up.
_POSTED_AND_NOT_FRESH = f"{_POSTED} EXCEPT SELECT reference, kind FROM fresh WHERE status = 'matched'"

_IS_UNREPORTED = """NOT EXISTS (
    SELECT FROM settlement_lines
    WHERE reference = j.reference AND kind = j.kind AND provider_id = :provider_id AND status <> 'external' OFFSET 0
)"""
# What was taken back before it settled shows in no report, and nor does its reversal. So among all the tries,
# failures and corrections of one capture or refund, those that no report shows need only add up to nothing.
_OF_UNREPORTED_JOURNALS = f"""
    SELECT booked.* FROM ({{due}} OFFSET 0) due, LATERAL (
        SELECT 'missing_at_provider', j.reference, j.kind, j.payment_id, j.posted_at, NULL AS line,
               jsonb_build_object() AS reported, jsonb_build_object(e.currency, e.amount) AS booked
        FROM {sql.BOOKED}
        WHERE j.reference = due.reference AND j.kind = due.kind
          AND {_IS_UNREPORTED}
        OFFSET 0
    ) booked
    WHERE EXISTS (
        SELECT FROM {sql.BOOKED}
        WHERE {sql.any_try("j.reference", "split_part(booked.reference, '#', 1)")}
          AND split_part(j.kind, '_', 1) = split_part(booked.kind, '_', 1) AND {_IS_UNREPORTED}
        GROUP BY e.currency HAVING sum(e.amount) <> 0
    )
"""

# A person's word that a transfer was made has no id for a report to show. If it was made, its line gives it one.
_OF_UNREPORTED_WORDS = text("""
    SELECT 'missing_at_provider', id, 'disbursement', NULL, created_at, NULL,
           jsonb_build_object(), jsonb_build_object(currency, -amount)
    FROM disbursements WHERE merchant_id = :merchant_id AND provider_id = :provider_id
      AND status = 'paid' AND provider_reference IS NULL AND created_at BETWEEN :first AND :last
""")

_COUNT_UNREPORTED = text(f"SELECT count(*) FROM ({_OF_UNREPORTED_JOURNALS.format(due=_POSTED_AND_NOT_FRESH)}) each")

_OPEN_LINES_PER_DAY = text("""
    SELECT CAST(occurred_at AS date), count(*) FROM settlement_lines WHERE status = 'open' GROUP BY 1 ORDER BY 1
""")


def review(
    conn: Connection, account: ProviderAccount, grace: timedelta, *, reference: str, actor: str, in_import: bool = False
) -> Review:
    """Match what can be matched, open a case for each new difference, and close the case of each that is gone."""
    due = coverage.due(conn, account, grace)
    matching.match_open_lines(conn, account, _until(due), reference=reference, actor=actor)
    had_case = _with_a_case(conn, account)
    old: list[Difference] = []
    new: list[Difference] = []
    groups: dict[tuple[str, str], _Group] = {}
    grouped: list[tuple[Difference, str]] = []
    gone, total = set(had_case), 0
    for difference, import_id in _find(conn, account, due, in_import):
        total += 1
        if shared := _shared_subject(account, difference, import_id, had_case):
            groups.setdefault((difference.kind, shared), _Group(import_id)).add(difference)
            if len(grouped) < MAX_CASES:
                grouped.append((difference, shared))
        elif (known := (difference.kind, subject_of(account, difference))) in had_case:
            gone.discard(known)
            old.append(difference)
        elif len(new) < MAX_CASES:
            new.append(difference)
    for few in [key for key, group in groups.items() if group.lines <= MAX_SINGLE and key not in had_case]:
        new += groups.pop(few).first
    del new[max(MAX_CASES - len(old), 0) :]

    for kind, subject in gone - groups.keys():
        cases.settle(conn, [subject], "The reports and the ledger no longer differ in this way.", kind=CaseKind(kind))
    for number, difference in enumerate(new):
        open_case(conn, account, difference, subject_of(account, difference), alert=number < _MAX_ALERTS)
    for (_, subject), group in groups.items():
        group.open_case(conn, account, subject)
    if total - sum(group.lines for group in groups.values()) > MAX_CASES:
        summary = f"Settlement of {account.id} has {total} differences. Only {MAX_CASES} at a time get a case."
        cases.open_case(
            conn, Problem(CaseKind.TOO_MANY_DIFFERENCES, account.id, summary), merchant_id=account.merchant_id
        )
    else:
        cases.settle(conn, [account.id], "Every difference has a case.", kind=CaseKind.TOO_MANY_DIFFERENCES)
    single = [(each, subject_of(account, each)) for each in old + new]
    return Review(single + [(each, subject) for each, subject in grouped if (each.kind, subject) in groups], total)


def is_shared(case: Case) -> bool:
    return case.kind in KINDS and "lines" in case.evidence


def lines_of(conn: Connection, account: ProviderAccount, case: Case) -> Iterator[Difference]:
    """Those that a shared case stands for now."""
    had_case = _with_a_case(conn, account) | {(case.kind, case.subject)}
    for difference, import_id in _of_open_lines(conn, account, None):
        if (difference.kind, _shared_subject(account, difference, import_id, had_case)) == (case.kind, case.subject):
            yield difference


def split(conn: Connection, account: ProviderAccount, case: Case) -> None:
    """In a shared case's place, open one for each type of line. If they have one type, open one for each line."""
    by_type: dict[str, _Group] = {}
    for difference in lines_of(conn, account, case):
        by_type.setdefault(difference.movement, _Group(case.evidence["import_id"])).add(difference)
    shared = {name: group for name, group in by_type.items() if group.lines > MAX_SINGLE and len(by_type) > 1}
    if len(shared) + sum(group.lines for name, group in by_type.items() if name not in shared) > MAX_CASES:
        raise Conflict("invalid_state", f"That would open over {MAX_CASES} cases.")
    for difference in [each for each in lines_of(conn, account, case) if each.movement not in shared]:
        open_case(conn, account, difference, subject_of(account, difference), alert=False)
    for name, group in shared.items():
        group.open_case(conn, account, f"{case.subject}:{name}")


def count_within_grace(conn: Connection, account: ProviderAccount, grace: timedelta) -> int:
    """In an import: the movements that no report shows, and that are too recent to be called missing."""
    first = _until(coverage.due(conn, account, grace)) + timedelta.resolution
    period = {"first": first, "last": datetime.max.replace(tzinfo=UTC)}
    return int(conn.execute(_COUNT_UNREPORTED, sql.scope(account) | period).scalar_one())


def open_case(
    conn: Connection, account: ProviderAccount, difference: Difference, subject: str, *, alert: bool, **more: Json
) -> None:
    evidence = vars(difference) | {"provider": account.id} | more
    problem = Problem(CaseKind(difference.kind), subject, difference.summary, evidence)
    cases.open_case(conn, problem, merchant_id=account.merchant_id, payment_id=difference.payment_id, alert=alert)


def subject_of(account: ProviderAccount, difference: Difference) -> str:
    name = (
        difference.line if difference.kind == CaseKind.UNKNOWN_LINE else f"{difference.movement}:{difference.reference}"
    )
    return f"{account.id}:{name}"


def unmatched_lines_per_day(conn: Connection) -> dict[date, int]:
    return {day: count for day, count in conn.execute(_OPEN_LINES_PER_DAY)}  # noqa: C416 (a Result has keys)


def _amounts(side: dict[str, int]) -> str:
    return " and ".join(money.display(amount, currency) for currency, amount in side.items()) or "nothing"


def _with_a_case(conn: Connection, account: ProviderAccount) -> set[tuple[str, str]]:
    every = ((kind.value, subject) for kind in KINDS for subject in cases.open_subjects(conn, kind))
    return {(kind, subject) for kind, subject in every if subject.startswith(f"{account.id}:")}


def _shared_subject(
    account: ProviderAccount, difference: Difference, import_id: str, had_case: set[tuple[str, str]]
) -> str | None:
    """That of the case which it would share. A line stays with its own case, or its type's, if a split made one."""
    may_share = difference.kind in (CaseKind.UNKNOWN_LINE, CaseKind.MISSING_IN_LEDGER) and not difference.payment_id
    # Each transfer belongs to a wallet of its own.
    if (
        not may_share
        or difference.movement in TRANSFER_KINDS
        or (difference.kind, subject_of(account, difference)) in had_case
    ):
        return None
    whole = f"{account.id}:lines:{import_id}"
    return of_type if (difference.kind, of_type := f"{whole}:{difference.movement}") in had_case else whole


def _of_open_lines(
    conn: Connection, account: ProviderAccount, due: coverage.Due | None
) -> Iterator[tuple[Difference, str]]:
    for *found, import_id in db.stream(conn, _OF_OPEN_LINES, **sql.scope(account), due_until=_until(due)):
        yield Difference(*found), import_id


def _until(due: coverage.Due | None) -> datetime:
    """Before this, the reports should show everything."""
    return due.last if due else datetime.fromtimestamp(0, UTC)


def _find(
    conn: Connection, account: ProviderAccount, due: coverage.Due | None, in_import: bool
) -> Iterator[tuple[Difference, str]]:
    """Each with the id of the import that brought its line, if it has one."""
    scope = sql.scope(account)
    yield from _of_open_lines(conn, account, due)
    if due:
        oldest = None
        query = text(_OF_UNREPORTED_JOURNALS.format(due=_POSTED_AND_NOT_FRESH if in_import else _POSTED))
        for row in db.stream(conn, query, **scope, first=due.unchecked_from, last=due.last):
            oldest = min(oldest or row.posted_at, row.posted_at)
            yield Difference(*row), ""
        for row in conn.execute(_OF_UNREPORTED_WORDS, scope | {"first": due.first, "last": due.last}).all():
            yield Difference(*row), ""
        coverage.advance(conn, account, due, oldest)
