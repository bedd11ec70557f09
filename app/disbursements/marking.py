"""A person's word on a disbursement, or on a whole file. Later evidence corrects it."""

from sqlalchemy import Connection, Engine

from app import db
from app.disbursements import files, guard
from app.disbursements.rules import outcomes, turns
from app.disbursements.rules.model import Disbursement
from app.disbursements.rules.outcomes import Word
from app.errors import Conflict, Invalid, NotFound
from app.merchants import provider_accounts
from app.merchants.provider_accounts import Keyring
from app.providers.facts import Transfer
from app.sensitive import has_card_number


def named_by(conn: Connection, subject_id: str) -> list[str]:
    """A disbursement, or those of a file."""
    return files.members(conn, subject_id) or [subject_id]


def mark(conn: Connection, subject_id: str, word: Word, *, reason: str, actor: str) -> list[Disbursement]:
    if not reason.strip() or has_card_number(reason):
        raise Invalid("invalid_reason", "A reason is needed, and it must not hold a card number.")
    db.lift_timeouts(conn)
    with guard.changing(conn, named_by(conn, subject_id), actor=actor) as records:
        if not (chosen := list(records.values())):
            raise NotFound("disbursement or file")
        if subject_id not in records and not (chosen := outcomes.to_mark_in_file(chosen, word)):
            raise Conflict(
                "invalid_state", f"Nothing in {subject_id} is in transit. Mark a disbursement by its own id."
            )
        for record in chosen:
            outcomes.mark(record, word, reason)
    return [each.disbursement for each in chosen]


def ask_provider(engine: Engine, keyring: Keyring, subject_id: str) -> None:
    """Before a person's word on a transfer. If the provider has it, that is booked and no word is needed."""
    with engine.connect() as conn:
        record = guard.read(conn, [subject_id]).get(subject_id)
        if not (record and record.operation) or record.disbursement.provider_reference:
            return
        account = provider_accounts.get(conn, record.operation.provider_id)
        order = turns.order_of(record, provider_accounts.installation_id(conn))
    if isinstance(found := keyring.adapter(account).look_up(order), Transfer):
        db.transact(engine, lambda conn: guard.hear_of_transfer(conn, account, found, actor=account.name))
