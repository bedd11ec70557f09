"""Routes for customers, their saved methods, and set-ups."""

from collections.abc import Callable
from typing import Any, Literal

from flask import Response
from pydantic import BaseModel
from sqlalchemy import Connection

from app.customers import intake, store, views
from app.customers.requests import AdoptRequest, CustomerChange, CustomerRequest, SetupRequest
from app.customers.rules.model import Customer, Row, SavedMethod, Setup, SetupStatus
from app.customers.store import R
from app.customers.views import CustomerView, MethodView, SetupView
from app.fields import Label
from app.payments import erasure
from app.payments.requests import RefreshRequest
from app.web.api import common
from app.web.api.common import ById, Listing, ListQuery, WaitQuery, cause, keyed_post, merchant_id, read, respond_once
from app.web.context import services

api = common.blueprint("customers")


class CustomersQuery(ListQuery):
    status: Literal["active", "erased"] = "active"
    reference: Label | None = None
    email: Label | None = None


class MethodsQuery(ListQuery):
    status: Literal["active", "removed"] = "active"


class SetupsQuery(ListQuery):
    status: SetupStatus | None = None
    customer_id: Label | None = None


class CustomerList(Listing[CustomerView]):
    pass


class MethodList(Listing[MethodView]):
    pass


class SetupList(Listing[SetupView]):
    pass


@keyed_post(api, "/customers", {201: CustomerView})
def create_customer(body: CustomerRequest) -> Response:
    """Make a customer"""
    return respond_once(201, lambda conn: views.of(intake.create(conn, merchant_id(), body)))


@api.get("/customers", responses={200: CustomerList})
def list_customers(query: CustomersQuery) -> Response:
    """List customers, newest first"""
    return read(lambda conn: _listing(conn, Customer, query))


@api.get("/customers/<id>", responses={200: CustomerView})
def get_customer(path: ById) -> Response:
    """Read a customer"""
    return read(lambda conn: views.of(store.get(conn, Customer, path.id, merchant_id())))


@api.patch("/customers/<id>", responses={200: CustomerView})
def change_customer(path: ById, body: CustomerChange) -> Response:
    """Change a customer or its default method"""
    return _repeatable(lambda conn: intake.change(conn, merchant_id(), path.id, body))


@api.delete("/customers/<id>", responses={200: CustomerView})
def erase_customer(path: ById) -> Response:
    """Erase a customer
    This removes its saved methods and redacts its payments. It is refused while any of them is unfinished.
    """
    return _repeatable(lambda conn: erasure.erase_customer(conn, merchant_id(), path.id, cause()))


@keyed_post(api, "/customers/<id>/payment_methods", {201: MethodView})
def adopt_payment_method(path: ById, body: AdoptRequest) -> Response:
    """Adopt a token that the provider already has"""
    return respond_once(201, lambda conn: views.of(intake.adopt(conn, merchant_id(), path.id, body)))


@api.get("/customers/<id>/payment_methods", responses={200: MethodList})
def list_customer_payment_methods(path: ById, query: MethodsQuery) -> Response:
    """List a customer's saved methods, newest first"""

    def page(conn: Connection) -> BaseModel:
        return _listing(conn, SavedMethod, query, customer_id=store.get(conn, Customer, path.id, merchant_id()).id)

    return read(page)


@api.get("/payment_methods", responses={200: MethodList})
def list_payment_methods(query: MethodsQuery) -> Response:
    """List all saved methods, newest first"""
    return read(lambda conn: _listing(conn, SavedMethod, query))


@api.get("/payment_methods/<id>", responses={200: MethodView})
def get_payment_method(path: ById) -> Response:
    """Read a saved method"""
    return read(lambda conn: views.of(store.get(conn, SavedMethod, path.id, merchant_id())))


@api.delete("/payment_methods/<id>", responses={200: MethodView})
def remove_payment_method(path: ById) -> Response:
    """Remove a saved method, here and at the provider"""
    return _repeatable(lambda conn: intake.remove(conn, merchant_id(), path.id))


@keyed_post(api, "/setups", {202: SetupView})
def create_setup(body: SetupRequest) -> Response:
    """Save a method without a payment"""
    vault = services().keyring.vault
    return respond_once(202, lambda conn: views.of(intake.set_up(conn, vault, merchant_id(), body)))


@api.get("/setups", responses={200: SetupList})
def list_setups(query: SetupsQuery) -> Response:
    """List set-ups, newest first"""
    return read(lambda conn: _listing(conn, Setup, query))


@api.get("/setups/<id>", responses={200: SetupView})
def get_setup(path: ById, query: WaitQuery) -> Response:
    """Read a set-up"""

    def look(conn: Connection) -> tuple[BaseModel, bool]:
        setup = store.get(conn, Setup, path.id, merchant_id())
        return views.of(setup), setup.status == "pending" or store.is_being_refreshed(conn, setup.id)

    return common.read_when_decided(query.wait, look)


@keyed_post(api, "/setups/<id>/refresh", {202: SetupView}, key_required=False)
def refresh_setup(path: ById, body: RefreshRequest) -> Response:
    """Ask the provider now, because the shopper is back"""
    return respond_once(
        202, lambda conn: views.of(intake.refresh(conn, merchant_id(), path.id, body.details)), key_required=False
    )


def _listing(conn: Connection, record: type[R], query: ListQuery, **equal: str) -> BaseModel:
    page = store.newest_first(conn, record, query.window, **query.filters, **equal)
    return Listing[Any](data=[views.of(row) for row in page.rows], next_cursor=page.next_cursor)


def _repeatable(work: Callable[[Connection], Row]) -> Response:
    """Doing it twice changes nothing more, so it needs no key."""
    return common.respond(views.of(common.write(work)))
