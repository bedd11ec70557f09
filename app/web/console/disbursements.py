"""Disbursements: the list, and one with all that happened to it."""

from typing import get_args

from flask import Blueprint, Response
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection, text

from app import cases
from app.db import paging, tables
from app.disbursements import guard, pausing, store
from app.disbursements.invariants import ITS_JOURNALS
from app.disbursements.rules import outcomes
from app.disbursements.rules.model import Disbursement, Status
from app.ledger import journals
from app.merchants import list_merchants, provider_accounts
from app.web.console import downloads, formats, naming, pages, typed

blueprint = Blueprint("disbursements", __name__)

_STATUSES = list(get_args(Status))
_JOURNAL_IDS = text(f"""
    SELECT j.id FROM disbursements d, LATERAL (SELECT id FROM journals WHERE {ITS_JOURNALS} OFFSET 0) j WHERE d.id = :id
""")
_ATTEMPTS = text("""
    SELECT a.number, a.kind, coalesce(a.outcome, 'unanswered') AS outcome, a.detail, a.started_at
    FROM attempts a JOIN operations o ON o.id = a.operation_id WHERE o.payment_id = :id ORDER BY a.number
""")


@blueprint.get("/disbursements")
def listing() -> ResponseReturnValue:
    with pages.reading() as conn:
        equal = {
            "merchant_id": typed.one_of("merchant", list_merchants(conn)),
            "status": pages.parameter("status", _STATUSES),
            "account": pages.parameter("wallet"),
        }
        page = pages.across_merchants(conn, tables.disbursements, Disbursement, equal)
        if downloads.is_wanted():
            return as_csv(conn, page.rows)
        return naming.render(conn, "disbursements.html", page=page, statuses=_STATUSES, paused=pausing.reasons(conn))


@blueprint.get("/disbursements/<disbursement_id>")
def show(disbursement_id: str) -> str:
    with pages.reading() as conn:
        ours, asked = store.get(conn, Disbursement, disbursement_id), {"id": disbursement_id}
        record = guard.read(conn, [ours.id])[ours.id]
        posted = journals.with_ids(conn, list(conn.scalars(_JOURNAL_IDS, asked)))
        return naming.render(
            conn,
            "disbursement.html",
            ours=ours,
            destination=record.destination,
            was_sent=outcomes.was_sent(record),
            words=[word for word in get_args(outcomes.Word) if outcomes.can_be_marked(record, word)],
            paused_reason=pausing.paused_reason(conn, ours.merchant_id),
            provider=provider_accounts.get(conn, ours.provider_id) if ours.provider_id else None,
            attempts=conn.execute(_ATTEMPTS, asked).all(),
            journals=sorted(posted, key=lambda journal: journal.posted_at),
            cases=cases_of(conn, ours),
        )


def cases_of(conn: Connection, subject: Disbursement | store.File) -> list[cases.Case]:
    """Open and closed. Only cases since it was made are read, for closed ones have no index by subject."""
    since = paging.Window(created_from=subject.created_at)
    return cases.list_cases(conn, since, merchant_id=subject.merchant_id, subject=subject.id).rows


def as_csv(conn: Connection, found: list[Disbursement]) -> Response:
    merchants = list_merchants(conn)
    headings = (
        *("Disbursement", "Created (UTC)", "Merchant", "Wallet", "Reference", "Destination", "File"),
        *("Provider reference", "Status", "Currency", "Amount", "Returned"),
    )
    rows = (
        (
            *(each.id, each.created_at, merchants[each.merchant_id], each.account, each.reference),
            *(each.destination_id, each.file_id, each.provider_reference, formats.words(each.status), each.currency),
            *(downloads.Amount(amount, each.currency) for amount in (each.amount, each.amount_returned)),
        )
        for each in found
    )
    return downloads.as_csv("disbursements", headings, rows)
