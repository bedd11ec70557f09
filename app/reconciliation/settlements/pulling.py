"""Fetching reports from providers, and the periodic jobs of settlement."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, time
from functools import partial

from sqlalchemy import Connection, Engine, text

import outbox
from app import cases, db
from app.cases import CaseKind, Problem
from app.errors import UsageError
from app.merchants import provider_accounts
from app.merchants.provider_accounts import Keyring, ProviderAccount
from app.payments import inbox
from app.providers.contract import ProviderUnavailable
from app.providers.lines import Line
from app.reconciliation import reports
from app.reconciliation.passes import Pass
from app.reconciliation.settlements import differences, importing, sql
from app.reconciliation.settlements.importing import Summary
from app.reconciliation.settlements.staging import Source
from app.settings import Settings

API = "api"
_IMPORT_LEASE_SECONDS = 900
_DOWNLOAD_ATTEMPTS = 12

# Where the unbroken run of pulls that starts at :start ends.
_PULLED_UNTIL = text("""
    SELECT upper(period) FROM (
        SELECT unnest(range_agg(tstzrange(covers_from, covers_to + interval '1 second'))) AS period
        FROM settlement_imports WHERE provider_id = :provider_id AND format = :format
    ) pulled WHERE period @> CAST(:start AS timestamptz)
""")
_WITH_DIFFERENCES = text("""
    SELECT provider_id FROM settlement_lines WHERE status = 'open'
    UNION SELECT evidence ->> 'provider' FROM cases WHERE status = 'open' AND kind = 'missing_at_provider'
""")


def pull(
    engine: Engine,
    settings: Settings,
    provider_id: str,
    first: datetime | None = None,
    last: datetime | None = None,
    *,
    actor: str,
    dry_run: bool = False,
) -> Summary:
    """By default, from a little before where the earlier pulls end, up to now or as far as the provider has got."""
    with engine.connect() as conn:
        account = provider_accounts.get(conn, provider_id)
        first = first or max(_pulled_until(conn, account) - account.adapter_type.pull_overlap, _start(account))
    if not account.adapter_type.can_pull:
        raise UsageError(f"An account at {account.kind} has no API for this. Use: payonce settlements import")
    adapter, started = Keyring(settings).adapter(account), datetime.now(UTC)
    if complete := adapter.settled_until():
        first, last = min(first, complete), min(last or complete, complete)
    with _spooled(adapter.settled_lines(first, last)) as lines:
        source = Source("the provider's API", API, lines, period=(first, max(first, min(last or started, started))))
        return importing.import_report(engine, settings, account.id, source, actor=actor, dry_run=dry_run)


def pull_finished_days(engine: Engine, settings: Settings) -> None:
    """Bring every account up to last midnight. One that fails gets a case, and holds up no other."""
    midnight = datetime.combine(datetime.now(UTC), time.min, UTC)
    with engine.connect() as conn:
        accounts = provider_accounts.list_accounts(conn)
    this = Pass(engine, "settlement pull")
    for account in accounts:
        with this.trying(account.id):
            if (
                account.adapter_type.can_pull
                and db.transact(engine, partial(_pulled_until, account=account)) < midnight
            ):
                with _reporting_failure(engine, account, account.id):
                    pull(engine, settings, account.id, last=midnight, actor="payonce")
    db.transact(engine, this.report)


def import_announced_report(engine: Engine, settings: Settings, keyring: Keyring, lease: outbox.Lease) -> None:
    """Importing twice does no harm, so the import need not commit with the row."""
    with engine.begin() as conn:
        announced = inbox.announced_report(conn, keyring, lease.subject)
        outbox.renew(conn, lease, seconds=_IMPORT_LEASE_SECONDS)
    if announced:
        account, url = announced
        with _reporting_failure(engine, account, lease.subject), tempfile.TemporaryFile() as file:
            try:
                keyring.adapter(account).download_report(url, file, reports.MAX_BYTES)
            except ProviderUnavailable:
                if lease.attempt >= _DOWNLOAD_ATTEMPTS:
                    raise
                delay = outbox.backoff_seconds(lease.attempt, cap_seconds=_IMPORT_LEASE_SECONDS)
                db.transact(engine, lambda conn: outbox.release(conn, lease, delay_seconds=delay))
                return
            file.seek(0)
            name = f"webhook {lease.subject}"
            source = replace(
                importing.file_source(account, url.rpartition("/")[2], file, reports.ReadOptions()), name=name
            )
            importing.import_report(engine, settings, account.id, source, actor="payonce")
    db.transact(engine, lambda conn: outbox.finish(conn, lease))


@contextmanager
def _reporting_failure(engine: Engine, account: ProviderAccount, subject: str) -> Iterator[None]:
    """For an import that nobody is watching."""
    try:
        yield
    except (ProviderUnavailable, UsageError) as error:
        summary = f"A settlement report of {account.id} could not be imported. {error}"
        problem = Problem(CaseKind.SETTLEMENT_FAILED, subject, summary, {"provider": account.id})
        db.transact(engine, lambda conn: cases.open_case(conn, problem, merchant_id=account.merchant_id))
    else:
        with engine.begin() as conn:
            cases.settle(conn, [subject], "The report was imported.", kind=CaseKind.SETTLEMENT_FAILED)


def review_differences(engine: Engine, settings: Settings) -> None:
    """A difference can also be explained from our side, as by a webhook that came late."""
    with engine.connect() as conn:
        provider_ids = conn.scalars(_WITH_DIFFERENCES).all()

    def review(provider_id: str, conn: Connection) -> None:
        # An import that is running ends with a review of its own.
        if sql.try_turn(conn, provider_id):
            account = provider_accounts.get(conn, provider_id)
            differences.review(conn, account, settings.settlement_grace, reference="review", actor="payonce")

    this = Pass(engine, "settlement review")
    for provider_id in provider_ids:
        this.transact(provider_id, partial(review, provider_id))
    db.transact(engine, this.report)


def _start(account: ProviderAccount) -> datetime:
    return datetime.combine(account.books_from or account.created_at.date(), time.min, UTC)


def _pulled_until(conn: Connection, account: ProviderAccount) -> datetime:
    start = _start(account)
    return conn.scalar(_PULLED_UNTIL, {"provider_id": account.id, "format": API, "start": start}) or start


@contextmanager
def _spooled(lines: Iterable[Line]) -> Iterator[Iterator[Line]]:
    """Fetch everything first, into a private file, so that no transaction waits on the network."""
    with tempfile.TemporaryFile() as file:
        count = 0
        for line in lines:
            pickle.dump(line, file)
            count += 1
        file.seek(0)
        yield (pickle.load(file) for _ in range(count))
