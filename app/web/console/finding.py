"""Which payments and customers a search finds."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from decimal import Decimal
from operator import attrgetter
from typing import Any, TypeVar

from sqlalchemy import Connection, Numeric, Table, and_, cast, exists, func, or_, select, true

from app.customers.rules.model import Customer
from app.db import paging, tables
from app.db.tables.paying import HAS_TERMS, PAYMENT_TERMS
from app.db.tables.saving import CUSTOMER_TERMS
from app.payments.rules.model import Payment
from app.payments.states import State
from app.web.console import terms
from app.web.console.lookup import Named
from app.web.console.terms import Condition, Key, Sought

T = TypeVar("T")

DISPUTED = "disputed"
# Each customer costs a look into an index, and thousands can share a name.
MOST_CUSTOMERS = 50

_PAYMENTS = terms.Index(tables.payments, PAYMENT_TERMS, HAS_TERMS)
_CUSTOMERS = terms.Index(tables.customers, CUSTOMER_TERMS)
_WITHOUT_TERMS = (State.CREATED, State.SUBMITTED)


@dataclass(frozen=True)
class Filters:
    merchant_id: str | None = None
    provider_id: str | None = None
    state: str | None = None  # Or `DISPUTED`.
    currency: str | None = None
    amount_major: Decimal | None = None  # What was asked for, or what was captured.


@dataclass(frozen=True)
class Found:
    page: paging.Page[Payment]
    left_out_customers: bool = False


def payments(conn: Connection, words: str | None, named: Named, filters: Filters, window: paging.Window) -> Found:
    table, column = tables.payments, tables.payments.c
    conditions, labels = _narrowing(filters)
    if not words and replace(filters, merchant_id=None) in (Filters(), *(Filters(state=each) for each in State)):
        return Found(_payments_page(conn, terms.in_order(conn, table, [and_(true(), *conditions)], window), window))

    sought = Sought([*conditions, _payment_has(words)] if words else conditions, labels, words, words)
    unanswered = [and_(column.state == each, *sought.conditions) for each in _WITHOUT_TERMS]
    keys = terms.newest(conn, _PAYMENTS, sought, window) + terms.in_order(conn, table, unanswered, window)
    if not words:
        return Found(_payments_page(conn, keys, window))

    rows = paging.matching(conn, table, Key, {}, window).where(*conditions)
    keys += _with_ids(conn, rows, named.payment_ids)
    customer_ids, left_out = _customers_called(conn, words, filters.merchant_id)
    keys += _of_customers(conn, rows, {*customer_ids, *named.customer_ids}, window)
    return Found(_payments_page(conn, keys, window), left_out)


def payments_of(conn: Connection, customer_id: str, window: paging.Window) -> paging.Page[Payment]:
    page = paging.newest_first(conn, tables.payments, Key, {"customer_id": customer_id}, window)
    return replace(_payments_page(conn, page.rows, window), next_cursor=page.next_cursor)


def customers(
    conn: Connection, words: str | None, named: Named, merchant_id: str | None, window: paging.Window
) -> paging.Page[Customer]:
    table = tables.customers
    conditions = [table.c.merchant_id == merchant_id] if merchant_id else []
    if not words:
        return _page(conn, table, Customer, terms.in_order(conn, table, conditions, window), window)
    conditions.append(or_(terms.has_part(table.c.name, words), _customer_is(words)))
    keys = terms.newest(conn, _CUSTOMERS, Sought(conditions, _given(merchant_id), words, words), window)
    rows = paging.matching(conn, table, Key, {"merchant_id": merchant_id}, window)
    return _page(conn, table, Customer, keys + _with_ids(conn, rows, named.customer_ids), window)


def payers(conn: Connection, found: Sequence[Payment]) -> dict[str, str | None]:
    """What to call whoever paid, by the payment's id."""
    ids = [each.customer_id for each in found if each.customer_id]
    known = {each.id: each for each in _load(conn, tables.customers, Customer, ids)}
    return {each.id: _payer(each, known.get(each.customer_id)) for each in found}


def _payer(payment: Payment, customer: Customer | None) -> str | None:
    personal = payment.personal or {}
    email: str | None = personal.get("receipt_email") or personal.get("shopper", {}).get("email")
    if customer is None:
        return email or payment.customer
    if customer.status == "erased":
        return "Erased customer"
    return customer.name or customer.email or email or customer.reference or customer.id


def _narrowing(filters: Filters) -> tuple[list[Condition], list[str]]:
    """Each filter as a condition, and as the label that `payment_terms` gives to the rows that meet it."""
    column, pairs = tables.payments.c, []
    if filters.merchant_id:
        pairs.append((column.merchant_id == filters.merchant_id, filters.merchant_id))
    if filters.provider_id:
        pairs.append((column.provider_id == filters.provider_id, filters.provider_id))
    if filters.state:
        in_state = column.amount_disputed > 0 if filters.state == DISPUTED else column.state == filters.state
        pairs.append((in_state, f"state={filters.state}"))
    if filters.currency:
        pairs.append((column.currency == filters.currency, f"currency={filters.currency}"))
    if filters.amount_major:
        minor = func.power(cast(10, Numeric), column.exponent) * cast(filters.amount_major, Numeric)
        has_amount = or_(column.amount == minor, column.amount_captured == minor)
        pairs.append((has_amount, f"amount={filters.amount_major.normalize():f}"))
    return [condition for condition, _ in pairs], [label for _, label in pairs]


def _payment_has(words: str) -> Condition:
    column = tables.payments.c
    emails = [column.personal["receipt_email"].astext]
    emails += [column.personal[each]["email"].astext for each in ("shopper", "contact")]
    wholes = (column.customer, column.page_reference, column.method["last4"].astext, *emails)
    return or_(terms.has_part(column.reference, words), terms.is_among(words, *wholes))


def _customer_is(words: str) -> Condition:
    column = tables.customers.c
    at_provider = func.jsonb_each_text(column.provider_customers).table_valued("value")
    is_known_as = exists().select_from(at_provider).where(terms.is_among(words, at_provider.c.value))
    return or_(terms.is_among(words, column.reference, column.email), is_known_as)


def _customers_called(conn: Connection, words: str, merchant_id: str | None) -> tuple[list[str], bool]:
    """Their ids, and whether there are more. Names are asked for apart, so that they crowd out no exact match."""
    column, window = tables.customers.c, paging.Window(MOST_CUSTOMERS)
    theirs = [column.merchant_id == merchant_id] if merchant_id else []
    exactly = Sought([*theirs, _customer_is(words)], _given(merchant_id), whole=words)
    by_name = Sought([*theirs, terms.has_part(column.name, words)], _given(merchant_id), part=words)
    found = [terms.newest(conn, _CUSTOMERS, exactly, window), terms.newest(conn, _CUSTOMERS, by_name, window)]
    ids = [key.id for keys in found for key in keys[:MOST_CUSTOMERS]]
    return ids, any(len(keys) > MOST_CUSTOMERS for keys in found)


def _of_customers(conn: Connection, rows: paging.AnySelect, ids: set[str], window: paging.Window) -> list[Key]:
    if not ids:
        return []
    owner = tables.customers
    theirs = paging.newest(rows.where(tables.payments.c.customer_id == owner.c.id), window).lateral()
    query = select(theirs).join_from(owner, theirs, true()).where(owner.c.id.in_(ids))
    return [Key(*row) for row in conn.execute(paging.newest(query, window))]


def _with_ids(conn: Connection, rows: paging.AnySelect, ids: Sequence[str]) -> list[Key]:
    return [Key(*row) for row in conn.execute(rows.where(rows.selected_columns.id.in_(ids)))] if ids else []


def _payments_page(conn: Connection, keys: list[Key], window: paging.Window) -> paging.Page[Payment]:
    page = _page(conn, tables.payments, Payment, keys, window)
    return replace(page, rows=[replace(each, state=State(each.state)) for each in page.rows])


def _page(conn: Connection, table: Table, record: type[T], keys: list[Key], window: paging.Window) -> paging.Page[T]:
    page = paging.cut(sorted(set(keys), reverse=True), window.limit, attrgetter("id"))
    return paging.Page(_load(conn, table, record, [key.id for key in page.rows]), page.next_cursor)


def _load(conn: Connection, table: Table, record: type[Any], ids: Sequence[str]) -> list[Any]:
    if not ids:
        return []
    query = select(*(table.c[each.name] for each in fields(record))).where(table.c.id.in_(ids))
    loaded = {row.id: record(**row._asdict()) for row in conn.execute(query)}
    return [loaded[each] for each in ids]


def _given(label: str | None) -> list[str]:
    return [label] if label else []
