"""Finding payments."""

from collections.abc import Mapping
from datetime import timedelta

from flask import Blueprint, Response
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection

from app.errors import Invalid
from app.merchants import list_merchants, provider_accounts
from app.payments.rules.model import Payment
from app.payments.states import State
from app.web.console import downloads, finding, formats, late_money, lookup, pages, terms, typed

blueprint = Blueprint("search", __name__)

_STATES = [*State, finding.DISPUTED]


@blueprint.get("/payments")
def payments() -> ResponseReturnValue:
    if elsewhere := typed.without_card_number():
        return elsewhere
    with pages.reading() as conn:
        merchants = list_merchants(conn)
        providers = _providers(conn, merchants)
        form = {"states": _STATES, "providers": providers}
        try:
            words, day, filters = typed.words(), typed.day(), _filters(merchants, providers)
        except Invalid as refusal:
            return pages.render(conn, "payments.html", error=refusal.detail, **form), refusal.status
        named = lookup.named_by(conn, words)
        found = finding.payments(conn, words, named, filters, pages.window(day, day and day + timedelta(days=1)))
        if downloads.is_wanted():
            return as_csv(conn, found.page.rows)
        paid_late = late_money.among(conn, found.page.rows)
        return pages.render(
            conn,
            "payments.html",
            error=None,
            page=found.page,
            payers=finding.payers(conn, found.page.rows),
            paid_late=paid_late,
            links=named.links,
            is_short=words and len(words) < terms.SHORTEST_PART,
            only_customers=found.left_out_customers and finding.MOST_CUSTOMERS,
            shows_other_states=filters.state in list(State)
            and any(formats.standing(each, each.id in paid_late) != filters.state for each in found.page.rows),
            **form,
        )


def as_csv(conn: Connection, found: list[Payment]) -> Response:
    merchants, payers = list_merchants(conn), finding.payers(conn, found)
    paid_late = late_money.among(conn, found)
    accounts = provider_accounts.get_each(conn, {each.provider_id for each in found})
    headings = (
        *("Payment", "Created (UTC)", "Merchant", "Reference", "Customer", "Method", "Provider", "Provider reference"),
        *("State", "Currency", "Amount", "Captured", "Refunded", "Disputed"),
    )

    def row(payment: Payment) -> list[downloads.Cell]:
        amounts = (payment.amount, payment.amount_captured, payment.amount_refunded, payment.amount_disputed)
        return [
            *(payment.id, payment.created_at, merchants[payment.merchant_id], payment.reference),
            payers[payment.id],
            formats.method(payment.method) if payment.method else None,
            *(accounts[payment.provider_id].name, payment.provider_reference),
            *(formats.words(formats.standing(payment, payment.id in paid_late)), payment.currency),
            *(downloads.Amount(each, payment.currency) for each in amounts),
        ]

    return downloads.as_csv("payments", headings, map(row, found))


def _filters(merchants: dict[str, str], providers: dict[str, str]) -> finding.Filters:
    currency = typed.currency()
    return finding.Filters(
        merchant_id=typed.one_of("merchant", merchants),
        provider_id=typed.one_of("provider", providers),
        state=pages.parameter("state", _STATES),
        currency=currency,
        amount_major=typed.amount_major(currency),
    )


def _providers(conn: Connection, merchants: Mapping[str, str]) -> dict[str, str]:
    """Names by id. Two merchants can each have an account with the same name."""
    return {
        each.id: f"{each.name} ({merchants[each.merchant_id]})" if len(merchants) > 1 else each.name
        for each in provider_accounts.list_accounts(conn)
    }
