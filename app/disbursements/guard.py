"""The one way to change a disbursement. It loads, lets the rules decide, and writes, in the caller's transaction."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import Connection, text

from app import cases, events, ledger, topics
from app.cases import CaseKind, Problem
from app.cases.kinds import overdrawn
from app.db import tables
from app.db.statements import ShortWrite, upsert
from app.disbursements import pausing, views
from app.disbursements.rules import outcomes, turns
from app.disbursements.rules.model import Destination, Disbursement, Record
from app.ids import new_id
from app.ledger.codes import BANK
from app.merchants import provider_accounts
from app.merchants.provider_accounts import ProviderAccount
from app.operations import store as operations
from app.operations.model import Operation
from app.operations.planning import Next, Turn
from app.providers.facts import Transfer

_LOCK = text("SELECT FROM disbursements WHERE id = ANY(:ids) ORDER BY id FOR NO KEY UPDATE")
_READ = text(f"""
    SELECT CAST(json_build_array(
        d, (SELECT t FROM destinations t WHERE id = d.destination_id),
        (SELECT name FROM provider_accounts WHERE id = d.provider_id), {operations.as_json("d.id", "NULL")},
        ARRAY(SELECT kind FROM cases WHERE subject = d.id AND status = 'open'),
        (SELECT disbursements_paused_reason IS NOT NULL FROM merchants WHERE id = d.merchant_id), clock_timestamp()
    ) AS text) FROM disbursements d WHERE id = ANY(:ids) ORDER BY id
""")
_STORED = TypeAdapter(tuple[Disbursement, Destination, str | None, list[Operation], set[str], bool, datetime])
_SUBJECTS = text("SELECT id, payment_id FROM operations WHERE id = ANY(:ids)")
# A reference that we hold outranks the tag, which can be edited at the provider.
_OF_TRANSFER = text("""
    SELECT id, provider_id FROM disbursements
    WHERE (provider_reference = :reference AND provider_id = :provider_id) OR id = :tagged
    ORDER BY provider_reference = :reference DESC NULLS LAST LIMIT 1
""")
_ENDED_FILES = text("""
    SELECT subject FROM cases WHERE status = 'open' AND subject = ANY(:ids) AND kind = 'disbursement_unresolved'
      AND NOT EXISTS (SELECT FROM disbursements WHERE file_id = subject AND status = 'in_transit')
""")
_SAVE = upsert(
    tables.disbursements,
    Disbursement,
    ("status", "version", "amount_returned", "provider_reference", "movements", "file_id", "failure", "vouched_for"),
)


def lock(conn: Connection, ids: Collection[str]) -> None:
    conn.execute(_LOCK, {"ids": list(ids)})


def read(conn: Connection, ids: Collection[str]) -> dict[str, Record]:
    """By id, in order. Ids that are not ours are left out."""
    records = {}
    for stored in conn.scalars(_READ, {"ids": list(ids)}):
        ours, destination, provider_name, its_operations, open_cases, is_paused, now = _STORED.validate_json(stored)
        source = provider_accounts.clearing_account(provider_name) if provider_name else BANK
        operation = next(iter(its_operations), None)
        records[ours.id] = Record(ours, destination, source, operation, open_cases, is_paused, now, new_id)
    return records


@contextmanager
def changing(conn: Connection, ids: Collection[str], *, actor: str) -> Iterator[dict[str, Record]]:
    """What rules make of these records is written at the end. Money that has moved is booked, even into debt."""
    lock(conn, ids)
    records = read(conn, ids)
    loaded = [(each.disbursement, each.operation) for each in records.values()]
    yield records
    _write(conn, list(records.values()), loaded, actor, is_fact=True)


def create(conn: Connection, record: Record, *, actor: str) -> None:
    """Debits the wallet under its lock, and refuses to overdraw it."""
    outcomes.begin(record)
    _write(conn, [record], [(None, None)], actor, is_fact=False)
    if operation := record.operation:
        operations.make_due(conn, [(operation.id, operation.provider_id, True)], topics.TRANSFER)


def take_turns(conn: Connection, asked: list[Turn], together: bool) -> list[Next]:
    subjects = {row.id: row.payment_id for row in conn.execute(_SUBJECTS, {"ids": [t.operation_id for t in asked]})}
    with changing(conn, set(subjects.values()), actor="payonce") as records:
        return [turns.take(records[subjects[turn.operation_id]], turn) for turn in asked]


def hear_of_transfer(conn: Connection, account: ProviderAccount, transfer: Transfer, *, actor: str) -> bool:
    """Returns whether the transfer is one of this account's disbursements, or has our tag and should have been."""
    tag = transfer.tag
    tagged = tag.payment_id if tag and tag.installation in (None, provider_accounts.installation_id(conn)) else None
    asked = {"reference": transfer.reference, "provider_id": account.id, "tagged": tagged}
    if (found := conn.execute(_OF_TRANSFER, asked).first()) is None:
        if is_lost := tagged is not None and tagged.startswith("dsb_"):
            report_unknown(conn, account.merchant_id, str(tagged), f"The provider has {transfer.reference}", transfer)
        return is_lost
    # Two provider accounts can be one account at the provider, and then each hears of the other's transfers.
    if is_ours := bool(found.provider_id == account.id):
        with changing(conn, [found.id], actor=actor) as records:
            outcomes.transferred(records[found.id], transfer)
    return is_ours


def report_unknown(conn: Connection, merchant_id: str, our_id: str, seen: str, evidence: object) -> None:
    """We have lost data, as after a restore, so wallets may show money that has been paid out."""
    summary = f"{seen}, which we made as {our_id} and have no record of. Disbursements are paused."
    problem = Problem(CaseKind.UNKNOWN_DISBURSEMENT, our_id, summary, {"seen": evidence})
    if case := cases.open_case(conn, problem, merchant_id=merchant_id):
        pausing.pause(conn, merchant_id, f"A disbursement is missing from the books: see {case.id}.")


def _write(
    conn: Connection,
    records: Sequence[Record],
    loaded: Sequence[tuple[Disbursement | None, Operation | None]],
    actor: str,
    *,
    is_fact: bool,
) -> None:
    pairs = list(zip(records, loaded, strict=True))
    changed = [new.disbursement for new, (old, _) in pairs if new.disbursement != old]
    _SAVE.write(conn, [vars(each) for each in changed])
    operations.save(conn, [(old, new.operation) for new, (_, old) in pairs if new.operation])
    _post(conn, records, actor, is_fact=is_fact)
    for record in records:
        _write_cases(conn, record)
    if file_ids := list({each.file_id for each in changed if each.file_id}):
        ended = conn.scalars(_ENDED_FILES, {"ids": file_ids}).all()
        cases.settle(conn, ended, "Nothing in the file is in transit.", kind=CaseKind.DISBURSEMENT_UNRESOLVED)
    news = [news for record in records for news in record.events]
    events.emit_each(conn, [(about.merchant_id, name, views.of_disbursement(about)) for name, about in news])


def _post(conn: Connection, records: Sequence[Record], actor: str, *, is_fact: bool) -> None:
    journals = [(record.disbursement, journal) for record in records for journal in record.journals]
    if not all(ledger.post_each(conn, [ledger.Posting(d.merchant_id, each, actor, is_fact) for d, each in journals])):
        raise ShortWrite("a transfer was booked for another disbursement meanwhile")
    for ours, journal in journals if is_fact else ():
        for (code, currency), left in ledger.overdrawn_by(conn, ours.merchant_id, journal).items():
            problem = overdrawn(ours.merchant_id, code, currency, left, ours.id, journal.id)
            cases.open_case(conn, problem, merchant_id=ours.merchant_id)


def _write_cases(conn: Connection, record: Record) -> None:
    for change in record.cases:
        if isinstance(change, Problem):
            cases.open_case(conn, change, merchant_id=record.disbursement.merchant_id)
        else:
            cases.settle(conn, [record.disbursement.id], change[1], kind=change[0])
