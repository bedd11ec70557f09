"""Routes for paying sellers."""

from typing import Any, Literal

from flask import Response
from pydantic import BaseModel
from sqlalchemy import Connection

from app.disbursements import destinations, intake, store
from app.disbursements.requests import DestinationRequest, DisbursementRequest
from app.disbursements.rules.model import Destination, Disbursement, Status
from app.disbursements.views import DestinationView, DisbursementView, of_destination, of_disbursement
from app.fields import Label
from app.payments.requests import CancelRequest
from app.web.api import common
from app.web.api.common import ById, Listing, ListQuery, WaitQuery, cause, keyed_post, merchant_id, read, respond_once

api = common.blueprint("disbursements")


class DestinationsQuery(ListQuery):
    status: Literal["active", "removed"] = "active"
    account: Label | None = None


class DisbursementsQuery(ListQuery):
    status: Status | None = None
    account: Label | None = None
    reference: Label | None = None
    file_id: Label | None = None


class DestinationList(Listing[DestinationView]):
    pass


class DisbursementList(Listing[DisbursementView]):
    pass


@keyed_post(api, "/destinations", {201: DestinationView})
def create_destination(body: DestinationRequest) -> Response:
    """Say where a wallet is paid"""
    return respond_once(201, lambda conn: of_destination(destinations.create(conn, merchant_id(), body)))


@api.get("/destinations", responses={200: DestinationList})
def list_destinations(query: DestinationsQuery) -> Response:
    """List destinations, newest first"""

    def listed(conn: Connection) -> BaseModel:
        page = store.newest_first(conn, Destination, query.window, **query.filters)
        return Listing[Any](data=[of_destination(row) for row in page.rows], next_cursor=page.next_cursor)

    return read(listed)


@api.get("/destinations/<id>", responses={200: DestinationView})
def get_destination(path: ById) -> Response:
    """Read a destination"""
    return read(lambda conn: of_destination(store.get(conn, Destination, path.id, merchant_id())))


@api.delete("/destinations/<id>", responses={200: DestinationView})
def remove_destination(path: ById) -> Response:
    """Remove a destination
    Disbursements that were made for it still go there, unless you cancel them.
    """
    return common.respond(of_destination(common.write(lambda conn: destinations.remove(conn, merchant_id(), path.id))))


@keyed_post(api, "/disbursements", {202: DisbursementView})
def create_disbursement(body: DisbursementRequest) -> Response:
    """Pay a seller from their wallet"""
    return respond_once(
        202, lambda conn: of_disbursement(intake.create(conn, merchant_id(), body, actor=cause().actor))
    )


@api.get("/disbursements", responses={200: DisbursementList})
def list_disbursements(query: DisbursementsQuery) -> Response:
    """List disbursements, newest first"""

    def listed(conn: Connection) -> BaseModel:
        page = store.newest_first(conn, Disbursement, query.window, **query.filters)
        return Listing[Any](data=[of_disbursement(row) for row in page.rows], next_cursor=page.next_cursor)

    return read(listed)


@api.get("/disbursements/<id>", responses={200: DisbursementView})
def get_disbursement(path: ById, query: WaitQuery) -> Response:
    """Read a disbursement"""

    def look(conn: Connection) -> tuple[BaseModel, bool]:
        found = store.get(conn, Disbursement, path.id, merchant_id())
        return of_disbursement(found), found.status == "pending"

    return common.read_when_decided(query.wait, look)


@keyed_post(api, "/disbursements/<id>/cancel", {202: DisbursementView})
def cancel_disbursement(path: ById, body: CancelRequest) -> Response:
    """Cancel a disbursement that is not sent or in a file yet"""
    return respond_once(
        202, lambda conn: of_disbursement(intake.cancel(conn, merchant_id(), path.id, actor=cause().actor))
    )
