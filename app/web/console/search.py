"""Finding payments."""

from dataclasses import dataclass
from datetime import datetime

from flask import Blueprint

from app.db import tables
from app.payments.states import State
from app.web.console import pages

blueprint = Blueprint("search", __name__)

# Each has an index, which is why a search is for a whole value.
_SEARCHED = ("id", "reference", "provider_reference", "charge_reference", "customer", "customer_id")


@dataclass(frozen=True)
class Found:
    id: str
    merchant_id: str
    state: str
    amount: int
    currency: str
    reference: str | None
    customer: str | None
    created_at: datetime


@blueprint.get("/payments")
def payments() -> str:
    equal = {"state": pages.parameter("state", list(State)), "merchant_id": pages.parameter("merchant")}
    sought = pages.parameter("q")
    any_of = [tables.payments.c[column] == sought for column in _SEARCHED if sought]
    with pages.reading() as conn:
        page = pages.across_merchants(conn, tables.payments, Found, equal, any_of)
        return pages.render(conn, "payments.html", page=page, states=list(State))
