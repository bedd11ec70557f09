"""Customers, with their saved methods and their payments."""

from flask import Blueprint, Response
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection

from app.customers import store
from app.customers.rules.model import Customer, SavedMethod
from app.db import paging
from app.errors import Invalid
from app.merchants import list_merchants, provider_accounts
from app.web.console import downloads, finding, late_money, lookup, pages, search, terms, typed

blueprint = Blueprint("customers", __name__)


@blueprint.get("/customers")
def listing() -> ResponseReturnValue:
    if elsewhere := typed.without_card_number():
        return elsewhere
    with pages.reading() as conn:
        try:
            words, merchant_id = typed.words(), typed.one_of("merchant", list_merchants(conn))
        except Invalid as refusal:
            return pages.render(conn, "customers.html", error=refusal.detail), refusal.status
        page = finding.customers(conn, words, lookup.named_by(conn, words), merchant_id, pages.window())
        if downloads.is_wanted():
            return _as_csv(conn, page.rows)
        is_short = words and len(words) < terms.SHORTEST_PART
        return pages.render(conn, "customers.html", error=None, page=page, is_short=is_short)


@blueprint.get("/customers/<customer_id>")
def show(customer_id: str) -> ResponseReturnValue:
    with pages.reading() as conn:
        customer = store.get(conn, Customer, customer_id)
        page = finding.payments_of(conn, customer.id, pages.window())
        if downloads.is_wanted():
            return search.as_csv(conn, page.rows)
        return pages.render(
            conn,
            "customer.html",
            customer=customer,
            page=page,
            paid_late=late_money.among(conn, page.rows),
            methods=store.newest_first(conn, SavedMethod, paging.Window(), customer_id=customer.id),
            providers={each.id: each.name for each in provider_accounts.list_accounts(conn, customer.merchant_id)},
        )


def _as_csv(conn: Connection, found: list[Customer]) -> Response:
    merchants = list_merchants(conn)
    rows = (
        (each.id, each.created_at, merchants[each.merchant_id], each.name, each.email, each.reference, each.status)
        for each in found
    )
    headings = ("Customer", "Created (UTC)", "Merchant", "Name", "E-mail", "Reference", "Status")
    return downloads.as_csv("customers", headings, rows)
