"""Months: the list, each one's report, and closing one."""

import csv

from flask import Blueprint, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection

from app import db
from app.errors import Conflict
from app.merchants import list_merchants
from app.reconciliation.months import closing, open_items, report, store
from app.reconciliation.months.month import Month
from app.web.console import acting, downloads, naming, pages
from app.web.console.access import operator_name
from app.web.console.acting import Offer
from app.web.context import services

blueprint = Blueprint("months", __name__)


@blueprint.get("/months")
def listing() -> str:
    with pages.reading() as conn:
        months = []
        if merchant_id := pages.merchant(conn):
            months = [store.get(conn, merchant_id, Month.of(store.now(conn))), *store.ended(conn, merchant_id)]
        closable = [
            each.month
            for each in months
            if each.status == "open" and not _obstacle(conn, merchant_id, Month.parse(each.month))
        ]
        return pages.render(conn, "months.html", merchant_id=merchant_id, months=months, closable=closable)


@blueprint.get("/months/<merchant_id>/<month_name>")
def show(merchant_id: str, month_name: str) -> ResponseReturnValue:
    month = Month.parse(month_name)
    with db.snapshot(services().engine) as conn:
        built = report.build(conn, merchant_id, month)
        if downloads.is_wanted():
            rows = report.csv_rows(built)
            return downloads.as_file(f"month-{month}.csv", "text/csv", lambda out: csv.writer(out).writerows(rows))
        return naming.render(
            conn,
            "month.html",
            month=store.get(conn, merchant_id, month),
            days={"from": month.starts_at.date(), "to": month.last_instant.date()},
            report=built,
            movements=report.MOVEMENTS,
            obstacle=_obstacle(conn, merchant_id, month),
        )


@blueprint.route("/months/<merchant_id>/<month_name>/close", methods=["GET", "POST"])
def close(merchant_id: str, month_name: str) -> ResponseReturnValue:
    month = Month.parse(month_name)

    def offer(conn: Connection) -> Offer:
        db.lift_timeouts(conn)
        obstacle = _obstacle(conn, merchant_id, month)
        also = "" if store.first_open(conn, merchant_id) else ", or in any month before it"
        effects = (
            f"No journal can ever again be dated in {month}{also}. This cannot be undone.",
            f"What a provider or a bank reports of it later is booked in {month.plus(1)}, or the first open month.",
            "The list of what is still open is kept with the month.",
        )
        title = f"Close {month} for {list_merchants(conn)[merchant_id]}"
        items = None if obstacle else open_items.find(conn, merchant_id, month)
        return Offer(title, effects, obstacle, shown={"open_items": items})

    def work(conn: Connection, _why: str) -> str:
        closing.wait_for_journals_in_flight(conn, merchant_id)
        if obstacle := _obstacle(conn, merchant_id, month):
            raise Conflict("invalid_state", obstacle)
        closing.close(conn, merchant_id, month, actor=operator_name())
        return f"Closed {month} for {list_merchants(conn)[merchant_id]}."

    then = url_for("months.show", merchant_id=merchant_id, month_name=month_name)
    return acting.confirmed("close_month", merchant_id, offer, work, then, template="close_month.html")


def _obstacle(conn: Connection, merchant_id: str, month: Month) -> str | None:
    if (found := store.get(conn, merchant_id, month)).status == "closed":
        return f"{month} is closed already, by {found.closed_by}."
    try:
        closing.require_closable(conn, merchant_id, month)
    except Conflict as refusal:
        return refusal.detail
    return None
