"""Where sellers are paid, and what their wallets hold."""

from flask import Blueprint, Response
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection

from app.db import tables
from app.disbursements import store
from app.disbursements.rules.model import Destination, Disbursement
from app.ledger.balances import balances_of
from app.ledger.codes import pending_account
from app.merchants import list_merchants
from app.web.console import downloads, naming, pages, typed

blueprint = Blueprint("destinations", __name__)

# Available, and pending. None for an account that was never used, which has no statement to link to.
Held = tuple[int | None, int | None]


@blueprint.get("/destinations")
def listing() -> ResponseReturnValue:
    with pages.reading() as conn:
        equal = {
            "merchant_id": typed.one_of("merchant", list_merchants(conn)),
            "status": pages.parameter("status", ("active", "removed")) or "active",
            "account": pages.parameter("wallet"),
        }
        page = pages.across_merchants(conn, tables.destinations, Destination, equal)
        held = _held(conn, page.rows)
        if downloads.is_wanted():
            return _as_csv(conn, page.rows, held)
        return naming.render(conn, "destinations.html", page=page, held=held, status=equal["status"])


@blueprint.get("/destinations/<destination_id>")
def show(destination_id: str) -> str:
    with pages.reading() as conn:
        found = store.get(conn, Destination, destination_id)
        its_own = {"merchant_id": found.merchant_id, "account": found.account, "destination_id": found.id}
        return naming.render(
            conn,
            "destination.html",
            destination=found,
            held=_held(conn, [found])[found.id],
            pending_account=pending_account(found.account),
            page=store.newest_first(conn, Disbursement, pages.window(), **its_own),
        )


def _held(conn: Connection, found: list[Destination]) -> dict[str, Held]:
    """By destination."""
    held = {}
    for merchant_id in {each.merchant_id for each in found}:
        its_own = [each for each in found if each.merchant_id == merchant_id]
        keys = {(code, each.currency) for each in its_own for code in (each.account, pending_account(each.account))}
        read = {(one.account, one.currency): one.balance for one in balances_of(conn, merchant_id, keys)}
        for each in its_own:
            held[each.id] = (
                read.get((each.account, each.currency)),
                read.get((pending_account(each.account), each.currency)),
            )
    return held


def _as_csv(conn: Connection, found: list[Destination], held: dict[str, Held]) -> Response:
    merchants = list_merchants(conn)
    headings = (
        "Destination",
        "Created (UTC)",
        "Merchant",
        "Wallet",
        "Type",
        "Name",
        "Currency",
        "Available",
        "Pending",
    )
    rows = (
        (
            *(each.id, each.created_at, merchants[each.merchant_id], each.account, each.type, each.name, each.currency),
            *(downloads.Amount(amount or 0, each.currency) for amount in held[each.id]),
        )
        for each in found
    )
    return downloads.as_csv("destinations", headings, rows)
