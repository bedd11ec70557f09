"""Importing a report, in one transaction: all of it or none, and nothing twice."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import BinaryIO

from sqlalchemy import Connection, Engine, text

from app import db, ledger
from app.cases import CaseKind
from app.db import AnyRow, Json, paging, tables
from app.errors import NotFound, UsageError
from app.ids import new_id
from app.merchants import provider_accounts
from app.merchants.provider_accounts import ProviderAccount
from app.reconciliation import reports, runs
from app.reconciliation.settlements import booking, coverage, differences, ownership, results, sql, staging
from app.reconciliation.settlements.differences import Difference
from app.reconciliation.settlements.staging import Source
from app.settings import Settings


@dataclass(frozen=True)
class Summary:
    id: str | None  # None for a dry run.
    format: str
    lines: int
    new_lines: int
    matched: int
    external: int
    # By currency. `net` is the change in the balance at the provider, with payouts left out.
    net: dict[str, int]
    fees: dict[str, int]
    payouts: dict[str, int]
    mismatches: list[Difference]  # In this report's lines, or missing from every report.
    open_differences: int  # In all of this account's reports.
    within_grace: int  # Movements in the ledger that no report shows, and that are too recent to be called missing.
    clearing: dict[str, int]  # What the ledger now says is at the provider, by currency.

    @property
    def agrees(self) -> bool:
        """Past the limit on cases, this report may have differences that `mismatches` lacks."""
        return not self.mismatches and self.open_differences <= differences.MAX_CASES


@dataclass(frozen=True)
class Import:
    id: str
    provider_id: str
    source: str
    format: str
    actor: str
    lines: int
    new_lines: int
    mismatches: int
    covers_from: datetime | None
    covers_to: datetime | None
    created_at: datetime
    totals: Json | None = None  # The rest of its `Summary`. An earlier release kept none.


_RECORD = text("""
    INSERT INTO settlement_imports (id, merchant_id, provider_id, source, format, actor, covers_from, covers_to)
    VALUES (:id, :merchant_id, :provider_id, :source, :format, :actor, :covers_from, :covers_to)
""")
_RECORD_RESULT = text("""
    UPDATE settlement_imports SET lines = :lines, new_lines = :new, mismatches = :bad, totals = :totals WHERE id = :id
""")
_KEPT_TOTALS = (
    "matched",
    "external",
    "net",
    "fees",
    "payouts",
    "open_differences",
    "within_grace",
    "clearing",
    "agrees",
)
_BY_ID = text(f"SELECT {db.columns(Import)} FROM settlement_imports WHERE id = :id")
_TOTALS = text("""
    SELECT settled_currency, count(*) AS lines, sum(fee) AS fees, sum(gross) FILTER (WHERE kind = 'fee') AS other_fees,
           sum(gross - fee) FILTER (WHERE kind <> 'payout') AS net,
           -sum(gross) FILTER (WHERE kind = 'payout') AS payouts
    FROM staged GROUP BY 1 ORDER BY 1
""")
# Only the lines that the review may have moved on are looked up again.
_COUNT_BY_STATUS = text("""
    SELECT CASE WHEN status IN ('open', 'external')
                THEN (SELECT status FROM settlement_lines WHERE key = l.key AND provider_id = :provider_id)
                ELSE status END AS status,
           count(*) AS lines
    FROM (SELECT key, status FROM fresh UNION ALL SELECT stored_key, status FROM known) l GROUP BY 1
""")
_CURRENCIES = text("SELECT currency FROM accounts WHERE merchant_id = :merchant_id AND code = :clearing ORDER BY 1")
_IN_THIS_REPORT = text("SELECT key FROM staged WHERE key = ANY(:keys)")
_LEFT_IN_SUSPENSE = text("""
    SELECT 'money_in_suspense', l.reference, l.kind, l.payment_id, l.occurred_at, l.key,
           jsonb_build_object(l.currency, l.amount), jsonb_build_object(l.currency, l.amount)
    FROM fresh l WHERE l.status = 'open' AND l.kind = 'capture'
      AND l.payment_id IN (SELECT subject FROM cases WHERE status = 'open' AND kind = 'money_in_suspense')
    LIMIT :limit
""")


def file_source(account: ProviderAccount, name: str, file: BinaryIO, options: reports.ReadOptions) -> Source:
    report = reports.read_report(file, replace(options, merchant_account=account.merchant_account), name)
    if report.provider_kind not in (None, account.kind):
        raise UsageError(
            f"This is a report from {report.provider_kind}, and {account.id} is an account at {account.kind}."
        )
    return Source(name, report.format, report.lines, report.keys_are_ids, has_providers_ids=bool(report.provider_kind))


def import_report(
    engine: Engine, settings: Settings, provider_id: str, source: Source, *, actor: str, dry_run: bool = False
) -> Summary:
    """A dry run does all the same work, and rolls it back."""
    with engine.connect() as conn:
        summary = import_within(conn, settings, provider_id, source, actor=actor)
        if dry_run:
            return replace(summary, id=None)
        conn.commit()
    return summary


def import_within(conn: Connection, settings: Settings, provider_id: str, source: Source, *, actor: str) -> Summary:
    """For a caller that has more to do in the import's transaction."""
    sql.take_turn(conn, provider_id)
    staging.load(conn, source)
    # An import locks many payments and accounts, so it can deadlock with a worker.
    return db.in_savepoint(conn, lambda: _import_staged(conn, settings, provider_id, source, actor))


def get_import(conn: Connection, import_id: str) -> Import:
    if (row := conn.execute(_BY_ID, {"id": import_id}).first()) is None:
        raise NotFound("import")
    return Import(*row)


def list_imports(conn: Connection, window: paging.Window) -> paging.Page[Import]:
    return paging.newest_first(conn, tables.settlement_imports, Import, {}, window)


def _import_staged(conn: Connection, settings: Settings, provider_id: str, source: Source, actor: str) -> Summary:
    account, import_id = provider_accounts.get(conn, provider_id), new_id("imp")
    scope = sql.scope(account)
    first, last = source.period or coverage.of_staged_lines(conn)
    about: Json = {"id": import_id, "source": source.name, "format": source.format, "actor": actor}
    conn.execute(_RECORD, scope | about | {"covers_from": first, "covers_to": last})

    staging.find_known(conn, scope, source)
    if staging.supersede(conn, scope):
        coverage.forget(conn, account)
        booking.book(conn, account, "superseded", reference=import_id, actor=actor, undo=True)
    retold = staging.restated(conn, scope, differences.MAX_CASES)
    restated = [_restatement(row) for row in retold]
    new_lines = staging.store_new(conn, scope, import_id)
    if source.period is None:  # A file, and not what the account's own key fetched.
        ownership.require_ours(conn, account, has_providers_ids=source.has_providers_ids)
    booking.book(conn, account, "fresh", reference=import_id, actor=actor)

    review = differences.review(
        conn, account, settings.settlement_grace, reference=import_id, actor=actor, in_import=True
    )
    here = {None, *conn.scalars(_IN_THIS_REPORT, {"keys": [each.line for each, _ in review.differences]})}
    found = [(each, subject) for each, subject in review.differences if each.line in here]
    for number, (row, difference) in enumerate(zip(retold, restated, strict=True)):
        subject, amounts = f"restated:{account.id}:{row.key}", {name: getattr(row, name) for name in sql.AMOUNTS}
        differences.open_case(conn, account, difference, subject, alert=number == 0, restated_as=amounts)
        found.append((difference, subject))
    in_suspense = conn.execute(_LEFT_IN_SUSPENSE, {"limit": differences.MAX_CASES})
    found += [(Difference(*row), row.payment_id) for row in in_suspense]
    mismatches = [difference for difference, _ in found]

    totals = conn.execute(_TOTALS).all()
    counts = {row.status: row.lines for row in conn.execute(_COUNT_BY_STATUS, scope)}
    summary = Summary(
        id=import_id,
        format=source.format,
        lines=sum(row.lines for row in totals),
        new_lines=new_lines,
        matched=counts.get("matched", 0),
        external=counts.get("external", 0),
        net={row.settled_currency: int(row.net or 0) for row in totals},
        fees={row.settled_currency: int(row.fees - (row.other_fees or 0)) for row in totals},
        payouts={row.settled_currency: int(row.payouts or 0) for row in totals},
        mismatches=mismatches,
        open_differences=review.total,
        within_grace=differences.count_within_grace(conn, account, settings.settlement_grace),
        clearing={
            currency: ledger.balance(conn, account.merchant_id, account.clearing_account, currency)
            for currency in conn.scalars(_CURRENCIES, scope).all()
        },
    )
    counted = {"id": import_id, "lines": summary.lines, "new": new_lines, "bad": len(mismatches)}
    conn.execute(_RECORD_RESULT, counted | {"totals": {name: getattr(summary, name) for name in _KEPT_TOTALS}})
    results.keep(conn, import_id, found)
    runs.record(conn, "settlement", {"provider": account.id, "lines": summary.lines, "mismatches": len(mismatches)})
    return summary


def _restatement(row: AnyRow) -> Difference:
    """The books keep the amounts that they have. A provider never changes a line, so one of the files was edited."""
    views = zip(_views(**{name: getattr(row, name) for name in sql.AMOUNTS}), _views(**row.booked), strict=True)
    reported, booked = next((now, before) for now, before in views if now != before)
    return Difference(
        kind=CaseKind.AMOUNT_DIFFERS,
        reference=row.reference,
        movement=f"restated {row.kind}",
        payment_id=row.payment_id,
        occurred_at=row.occurred_at,
        line=row.key,
        reported=reported,
        booked=booked,
    )


def _views(amount: int, currency: str, gross: int, fee: int, settled_currency: str) -> list[dict[str, int]]:
    """A line's net, its gross, and what the customer saw."""
    return [{settled_currency: gross - fee}, {settled_currency: gross}, {currency: amount}]
