"""What an id names, be it ours or a provider's, and the payment or customer that it belongs to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from flask import url_for
from sqlalchemy import Connection, text

from app.db import Json
from app.disbursements import sepa

# Each gives the id of what the object belongs to, by the prefix of its own.
_OWNER = {
    "pay": "SELECT NULL FROM payments",
    "cst": "SELECT NULL FROM customers",
    "mer": "SELECT NULL FROM merchants",
    "prov": "SELECT NULL FROM provider_accounts",
    "imp": "SELECT NULL FROM settlement_imports",
    "dsb": "SELECT NULL FROM disbursements",
    "dsf": "SELECT NULL FROM disbursement_files",
    "dst": "SELECT NULL FROM destinations",
    "bnk": "SELECT NULL FROM banks",
    "ref": "SELECT payment_id FROM refunds",
    "dsp": "SELECT payment_id FROM disputes",
    "case": "SELECT coalesce(payment_id, subject) FROM cases",
    "jnl": "SELECT CASE WHEN kind LIKE 'disbursement%' THEN reference ELSE payment_id END FROM journals",
    "op": "SELECT payment_id FROM operations",
    "inb": "SELECT payment_id FROM inbox",
    "evt": "SELECT data ->> 'id' FROM events",
    "whd": "SELECT event_id FROM webhook_deliveries",
    "pmt": "SELECT customer_id FROM payment_methods",
    "set": "SELECT customer_id FROM setups",
}
# For an object with a page: what to call it, the page, and the page's name for the id.
_PAGES = {
    "case": ("the case", "cases.show", "case_id"),
    "jnl": ("the journal", "ledger.journal", "journal_id"),
    "whd": ("the webhook delivery", "webhooks.show", "delivery_id"),
    "imp": ("the imported report", "settlements.show", "import_id"),
    "cst": ("the customer", "customers.show", "customer_id"),
    "dsb": ("the disbursement", "disbursements.show", "disbursement_id"),
    "dsf": ("the file", "files.show", "file_id"),
    "dst": ("the destination", "destinations.show", "destination_id"),
    "bnk": ("the bank", "banks.show", "bank_id"),
    "mer": ("the merchant's payments", "search.payments", "merchant"),
    "prov": ("the provider's payments", "search.payments", "provider"),
}
# A delivery is of an event, about a refund, of a payment.
_LONGEST_CHAIN = 4
_OUR_ID = re.compile(r"([a-z]+)_[0-9a-z]{26}")
_AT_A_PROVIDER = text("""
    SELECT id FROM payments WHERE provider_reference = ANY(:ids)
    UNION SELECT id FROM payments WHERE charge_reference = ANY(:ids)
    UNION SELECT payment_id FROM refunds WHERE provider_reference = ANY(:ids)
    UNION SELECT payment_id FROM disputes WHERE provider_reference = ANY(:ids)
""")
_OF_TRANSFER = text("SELECT id FROM disbursements WHERE provider_reference = :id")


@dataclass(frozen=True)
class Named:
    payment_ids: Sequence[str] = ()
    customer_ids: Sequence[str] = ()
    links: Sequence[tuple[str, str]] = ()  # What each leads to, and its address.


def named_by(conn: Connection, words: str | None) -> Named:
    if not words:
        return Named()
    # A bank statement has our ids in another form.
    disbursed = conn.scalar(_OF_TRANSFER, {"id": words}) or next(iter(sepa.ids_in(words)), None)
    ours = _with_its_owners(conn, disbursed or words.lower())
    # Stripe's ids differ by letter case. Adyen's are all capitals.
    payment_ids = list(conn.scalars(_AT_A_PROVIDER, {"ids": [words, words.upper()]}))
    return Named(
        payment_ids + ([ours["pay"]] if "pay" in ours else []),
        [ours["cst"]] if "cst" in ours else [],
        [(name, _address(page, {key: ours[kind]})) for kind, (name, page, key) in _PAGES.items() if kind in ours],
    )


def _address(page: str, values: Json) -> str:
    return url_for(page, **values)


def _with_its_owners(conn: Connection, object_id: str) -> dict[str, str]:
    """Ids by their prefix."""
    found = {}
    for _ in range(_LONGEST_CHAIN):
        if not (match := _OUR_ID.fullmatch(object_id)) or match[1] not in _OWNER:
            break
        if (row := conn.execute(text(f"{_OWNER[match[1]]} WHERE id = :id"), {"id": object_id}).first()) is None:
            break
        found[match[1]], object_id = object_id, row[0] or ""
    return found
