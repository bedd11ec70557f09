"""Disputes: the open ones by their deadline, and the decided ones."""

from datetime import UTC, datetime
from operator import attrgetter

from flask import Blueprint, Response
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection, select, text

from app.db import columns, paging, tables
from app.merchants import list_merchants
from app.payments.rules.model import Dispute
from app.web.console import downloads, formats, pages

blueprint = Blueprint("disputes", __name__)

_IS_OPEN = "status IN ('inquiry', 'open')"
_PLACE = "coalesce(respond_by, 'infinity'), id"
_COUNT_OPEN = text(f"SELECT count(*) FROM disputes WHERE {_IS_OPEN}")
_EXISTS = text("SELECT true FROM disputes WHERE id = :id")
_BY_DEADLINE = text(f"""
    SELECT {columns(Dispute)} FROM disputes
    WHERE {_IS_OPEN}
      AND (CAST(:after AS text) IS NULL OR ({_PLACE}) > (SELECT {_PLACE} FROM disputes WHERE id = :after))
    ORDER BY {_PLACE} LIMIT :limit
""")


def count_open(conn: Connection) -> int:
    """Inquiries count too, since they also need an answer."""
    return int(conn.execute(_COUNT_OPEN).scalar_one())


@blueprint.get("/disputes")
def listing() -> ResponseReturnValue:
    status = pages.parameter("status", ("open", "decided")) or "open"
    with pages.reading() as conn:
        if status == "open":
            page = _by_deadline(conn, pages.window())
        else:
            decided = tables.disputes.c.status.not_in(("inquiry", "open"))
            page = pages.across_merchants(conn, tables.disputes, Dispute, {}, [decided])
        payment = tables.payments.c
        of_the_page = select(payment.id, payment.reference).where(payment.id.in_({d.payment_id for d in page.rows}))
        references = {row.id: row.reference for row in conn.execute(of_the_page)}
        if downloads.is_wanted():
            return _as_csv(conn, page.rows, references)
        now = datetime.now(UTC)
        return pages.render(conn, "disputes.html", page=page, status=status, references=references, now=now)


def _by_deadline(conn: Connection, window: paging.Window) -> paging.Page[Dispute]:
    if window.cursor and not conn.scalar(_EXISTS, {"id": window.cursor}):
        raise paging.invalid_cursor()
    rows = conn.execute(_BY_DEADLINE, {"after": window.cursor, "limit": window.limit + 1})
    return paging.cut([Dispute(**row._asdict()) for row in rows], window.limit, attrgetter("id"))


def _as_csv(conn: Connection, found: list[Dispute], references: dict[str, str | None]) -> Response:
    merchants = list_merchants(conn)
    headings = (
        *("Dispute", "Provider reference", "Opened (UTC)", "Respond by (UTC)", "Merchant", "Payment", "Reference"),
        *("Reason", "Status", "Currency", "Amount"),
    )
    rows = (
        (
            *(each.id, each.provider_reference, each.created_at, each.respond_by, merchants[each.merchant_id]),
            *(each.payment_id, references[each.payment_id], each.reason, formats.words(each.status)),
            *(each.currency, downloads.Amount(each.amount, each.currency)),
        )
        for each in found
    )
    return downloads.as_csv("disputes", headings, rows)
