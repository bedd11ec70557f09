"""Routes for cases. Operators resolve them; a merchant can only look."""

from typing import Literal

from flask import Response

from app import cases
from app.cases.store import CaseView
from app.fields import Label
from app.web.api import common
from app.web.api.common import Listing, ListQuery, listing, read

api = common.blueprint("cases")


class CasesQuery(ListQuery):
    payment_id: Label | None = None
    status: Literal["open", "closed"] | None = None


class CaseList(Listing[CaseView]):
    pass


@api.get("/cases", responses={200: CaseList})
def list_cases(query: CasesQuery) -> Response:
    """List cases, newest first"""
    return read(lambda conn: listing(CaseView, cases.list_cases(conn, query.window, **query.filters)))
