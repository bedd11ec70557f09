"""Routes for reading months. Only an operator closes one."""

from flask import Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app import db
from app.db import paging
from app.reconciliation.months import report, store
from app.reconciliation.months.month import PATTERN, Month
from app.reconciliation.months.views import MonthView, Report
from app.web.api import common
from app.web.api.common import Listing, PageQuery, Parameters, merchant_id, read, respond
from app.web.context import services

api = common.blueprint("months")


class ByMonth(Parameters):
    month: str = Field(pattern=PATTERN, examples=["2026-01"])


class MonthList(Listing[MonthView]):
    pass


@api.get("/months", responses={200: MonthList})
def list_months(query: PageQuery) -> Response:
    """List the months that are over, newest first"""

    def page(conn: Connection) -> BaseModel:
        months = store.ended(conn, merchant_id())
        if query.cursor and query.cursor not in (each.month for each in months):
            raise paging.invalid_cursor()
        older = [each for each in months if not query.cursor or each.month < query.cursor]
        found = paging.cut(older, query.limit, lambda last: last.month)
        return MonthList(data=found.rows, next_cursor=found.next_cursor)

    return read(page)


@api.get("/months/<month>/report", responses={200: Report})
def get_month_report(path: ByMonth) -> Response:
    """A month's report: each clearing account from its opening to its closing balance"""
    with db.snapshot(services().engine) as conn:
        return respond(report.build(conn, merchant_id(), Month.parse(path.month)))
