"""Where the reports and the ledger disagree. Each difference has one case, for as long as it lasts."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from sqlalchemy import Connection, text

from app import cases, db, money
from app.cases import CaseKind, Problem
from app.db import Json
from app.merchants.provider_accounts import ProviderAccount
from app.reconciliation.settlements import coverage, matching, sql

# Past this, the report is another account's or a start date is missing, and one more case says so.
MAX_CASES = 10_000
_MAX_ALERTS = 20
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
        reported, booked = (
            " and ".join(money.display(amount, currency) for currency, amount in side.items()) or "nothing"
            for side in (self.reported, self.booked)
        )
        if self.kind == CaseKind.UNKNOWN_LINE:
            return f"Line {self.reference} for {reported} has the type {self.movement!r}, and is in suspense."
        return f"For the {self.movement} {self.reference}, the reports show {reported} and the ledger {booked}."


@dataclass(frozen=True)
class Review:
    differences: list[Difference]  # Those that have a case.
    total: int


_OF_OPEN_LINES = text(f"""
    SELECT CASE WHEN l.kind = 'unknown' THEN 'unknown_line'
                WHEN gap.booked IS NULL THEN 'missing_in_ledger' ELSE 'amount_differs' END,
           coalesce(l.reference, CASE WHEN l.kind = 'capture' THEN l.charge_reference END, l.key),
           CASE WHEN l.kind = 'unknown' THEN l.provider_type ELSE l.kind END, l.payment_id, l.occurred_at, l.key,
           CASE WHEN l.kind = 'unknown' THEN jsonb_build_object(l.settled_currency, l.gross)
                ELSE coalesce(gap.reported, '{{}}') END,
           coalesce(gap.booked, '{{}}')
    FROM (
        SELECT DISTINCT ON (kind, name) *, coalesce(CASE WHEN kind <> 'unknown' THEN reference END, key) AS name
        FROM settlement_lines l WHERE provider_id = :provider_id AND status = 'open'
          AND NOT {sql.IS_UNDECIDED}
        ORDER BY kind, name, occurred_at DESC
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
    prefix = f"{account.id}:"
    had_case = {
        (kind.value, subject)
        for kind in KINDS
        for subject in cases.open_subjects(conn, kind)
        if subject.startswith(prefix)
    }
    old: list[Difference] = []
    new: list[Difference] = []
    gone, total = set(had_case), 0
    for difference in _find(conn, account, due, in_import):
        total += 1
        if (known := (difference.kind, subject_of(account, difference))) in had_case:
            gone.discard(known)
            old.append(difference)
        elif len(new) < MAX_CASES:
            new.append(difference)
    del new[max(MAX_CASES - len(old), 0) :]

    for kind, subject in gone:
        cases.settle(conn, [subject], "The reports and the ledger no longer differ in this way.", kind=CaseKind(kind))
    for number, difference in enumerate(new):
        open_case(conn, account, difference, subject_of(account, difference), alert=number < _MAX_ALERTS)
    if total > MAX_CASES:
        summary = f"Settlement of {account.id} has {total} differences. Only {MAX_CASES} at a time get a case."
        cases.open_case(
            conn, Problem(CaseKind.TOO_MANY_DIFFERENCES, account.id, summary), merchant_id=account.merchant_id
        )
    else:
        cases.settle(conn, [account.id], "Every difference has its own case.", kind=CaseKind.TOO_MANY_DIFFERENCES)
    return Review(old + new, total)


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


def _until(due: coverage.Due | None) -> datetime:
    """Before this, the reports should show everything."""
    return due.last if due else datetime.fromtimestamp(0, UTC)


def _find(
    conn: Connection, account: ProviderAccount, due: coverage.Due | None, in_import: bool
) -> Iterator[Difference]:
    scope = sql.scope(account)
    for row in db.stream(conn, _OF_OPEN_LINES, **scope, due_until=_until(due)):
        yield Difference(*row)
    if due:
        oldest = None
        query = text(_OF_UNREPORTED_JOURNALS.format(due=_POSTED_AND_NOT_FRESH if in_import else _POSTED))
        for row in db.stream(conn, query, **scope, first=due.unchecked_from, last=due.last):
            oldest = min(oldest or row.posted_at, row.posted_at)
            yield Difference(*row)
        coverage.advance(conn, account, due, oldest)
