"""Gathering disbursements into a file for the bank. Each belongs to one file for ever, whose bytes are stored."""

from sqlalchemy import Connection, select, text

from app import db
from app.db import tables
from app.disbursements import guard, pausing, sepa
from app.disbursements.rules import outcomes
from app.disbursements.store import File
from app.errors import NotFound
from app.ids import new_id
from app.merchants import banks

MAX_IN_A_FILE = 5000

_PENDING = text("SELECT id FROM disbursements WHERE bank_id = :bank_id AND status = 'pending' ORDER BY id LIMIT :limit")
_COUNT_PENDING = text("SELECT count(*) FROM disbursements WHERE bank_id = :bank_id AND status = 'pending'")
_MEMBERS = text("SELECT id FROM disbursements WHERE file_id = :id ORDER BY id")


def gather(conn: Connection, bank_id: str, *, actor: str, version: sepa.Version = "pain.001.001.09") -> File | None:
    """None if nothing is pending. A rival that locked the same ones first has left them in its own file."""
    db.lift_timeouts(conn)
    bank = banks.get(conn, bank_id)
    pausing.require_running(conn, bank.merchant_id)
    listed = conn.scalars(_PENDING, {"bank_id": bank.id, "limit": MAX_IN_A_FILE}).all()
    with guard.changing(conn, listed, actor=actor) as records:
        if not (pending := [each for each in records.values() if each.disbursement.status == "pending"]):
            return None
        total = sum(each.disbursement.amount for each in pending)
        file = File(new_id("dsf"), bank.merchant_id, bank.id, len(pending), total, bank.currency, actor, pending[0].now)
        written = sepa.write(file, bank, [(each.disbursement, each.destination) for each in pending], version)
        conn.execute(tables.disbursement_files.insert().values(**vars(file), content=written))
        for record in pending:
            outcomes.put_in_file(record, file.id)
    return file


def count_pending(conn: Connection, bank_id: str) -> int:
    return int(conn.execute(_COUNT_PENDING, {"bank_id": bank_id}).scalar_one())


def content(conn: Connection, file_id: str) -> bytes:
    stored = tables.disbursement_files.c
    if (found := conn.scalar(select(stored.content).where(stored.id == file_id))) is None:
        raise NotFound("file")
    return bytes(found)


def members(conn: Connection, file_id: str) -> list[str]:
    return list(conn.scalars(_MEMBERS, {"id": file_id}))
