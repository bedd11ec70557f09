"""Accepting disbursements, one by one or for everyone who is due. Nothing here calls a provider."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection, Engine, func, select, text

from app import db, ledger, money
from app.disbursements import guard, pausing, sepa, store
from app.disbursements.requests import DisbursementRequest
from app.disbursements.rules import outcomes
from app.disbursements.rules.model import Destination, Disbursement, Record
from app.errors import Conflict, Invalid, Refusal
from app.ids import new_id
from app.ledger import accounts
from app.ledger.codes import BANK
from app.merchants import provider_accounts, require_merchant
from app.operations.model import Operation
from app.providers.contract import Kind

_DESTINATIONS = text("""
    SELECT id FROM destinations
    WHERE merchant_id = :merchant_id AND currency = :currency AND status = 'active' ORDER BY account
""")
_OPEN_RETURN = text("""
    SELECT min((SELECT id FROM cases WHERE subject = d.id AND kind = 'disbursement_returned' AND status = 'open'))
    FROM disbursements d
    WHERE merchant_id = :merchant_id AND account = :account AND destination_id = :id AND amount_returned > 0
""")


@dataclass(frozen=True)
class Due:
    """A wallet that a run found money in."""

    account: str
    destination: str
    amount: int
    id: str | None = None  # None in a dry run, and if it was skipped.
    skipped: str | None = None  # Why.


def create(conn: Connection, merchant_id: str, request: DisbursementRequest, *, actor: str) -> Disbursement:
    destination = store.get(conn, Destination, request.destination, merchant_id)
    amount = request.amount or _held_under_lock(conn, destination)
    if amount <= 0:
        raise Invalid("insufficient_funds", f"account {destination.account} holds nothing to pay.")
    record = _checked(conn, destination, amount, request.reference, actor)
    guard.create(conn, record, actor=actor)
    return record.disbursement


def cancel(conn: Connection, merchant_id: str | None, disbursement_id: str, *, actor: str) -> Disbursement:
    store.get(conn, Disbursement, disbursement_id, merchant_id)
    with guard.changing(conn, [disbursement_id], actor=actor) as records:
        outcomes.cancel(records[disbursement_id])
    return records[disbursement_id].disbursement


def run(
    engine: Engine, merchant_id: str, currency: str, *, minimum: int = 1, actor: str, dry_run: bool = False
) -> Iterator[Due]:
    """Pay each wallet what it holds, in a transaction of its own. Of two runs at once, the second finds it empty."""
    money.exponent(currency)
    with engine.connect() as conn:
        require_merchant(conn, merchant_id)
        pausing.require_running(conn, merchant_id)
        db.lift_timeouts(conn)
        listed = conn.scalars(_DESTINATIONS, {"merchant_id": merchant_id, "currency": currency}).all()

    def pay(destination_id: str, conn: Connection) -> Due | None:
        destination = store.get(conn, Destination, destination_id)
        if (amount := _held_under_lock(conn, destination)) < max(minimum, 1):
            return None
        due = partial(Due, destination.account, destination.id, amount)
        # After the balance, so that a return which is in it cannot be missed.
        if case_id := conn.scalar(_OPEN_RETURN, vars(destination)):
            return due(skipped=f"Its last disbursement came back: see {case_id}.")
        try:
            record = _checked(conn, destination, amount, None, actor)
        except Refusal as refusal:
            return due(skipped=refusal.detail)
        if dry_run:
            return due()
        guard.create(conn, record, actor=actor)
        return due(id=record.disbursement.id)

    for destination_id in listed:
        if found := db.transact(engine, partial(pay, destination_id)):
            yield found


def _held_under_lock(conn: Connection, destination: Destination) -> int:
    """A wallet with no row has no lock, and had no money when we looked."""
    if not (found := accounts.find(conn, destination.merchant_id, [(destination.account, destination.currency)])):
        return 0
    accounts.lock(conn, list(found.values()))
    return ledger.balance(conn, destination.merchant_id, destination.account, destination.currency)


def _checked(conn: Connection, destination: Destination, amount: int, reference: str | None, actor: str) -> Record:
    if destination.status != "active":
        raise Conflict("invalid_state", f"The destination {destination.id} has been removed.")
    pausing.require_running(conn, destination.merchant_id)
    if amount > (most := money.MAX_AMOUNT if destination.provider_id else sepa.MAX_AMOUNT):
        raise Invalid(
            "unsupported_amount", f"One disbursement can be at most {money.display(most, destination.currency)}."
        )
    now = conn.execute(select(func.clock_timestamp())).scalar_one()
    same = {
        name: getattr(destination, name) for name in ("merchant_id", "account", "currency", "provider_id", "bank_id")
    }
    made = Disbursement(
        id=new_id("dsb"), destination_id=destination.id, amount=amount, reference=reference, created_at=now, **same
    )
    if destination.provider_id is None:
        return Record(made, destination, BANK, None, set(), False, now, new_id)
    account = provider_accounts.get(conn, destination.provider_id)
    account.adapter_type.check_amount(amount, made.currency)
    operation = Operation(
        id=new_id("op"),
        provider_id=account.id,
        subject_id=made.id,
        kind=Kind.TRANSFER,
        amount=amount,
        actor=actor,
        created_at=now,
    )
    return Record(made, destination, account.clearing_account, operation, set(), False, now, new_id)
