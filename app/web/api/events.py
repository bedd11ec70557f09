"""Routes for the event feed and for webhooks."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from flask import Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app import db
from app.db import paging
from app.events import deliveries, endpoints, feed, posting, resending
from app.events.endpoints import Endpoint, EndpointChange, EndpointRequest
from app.events.feed import Event
from app.fields import Label
from app.web.api import common
from app.web.api.common import ById, Listing, ListQuery, PageQuery, listing, merchant_id, read
from app.web.context import services
from app.web.shares import Busy

api = common.blueprint("events")


class EndpointView(BaseModel, title="WebhookEndpoint", from_attributes=True):
    id: str
    url: str
    events: list[str]
    description: str | None
    enabled: bool
    created_at: datetime


class EndpointWithSecret(EndpointView, title="WebhookEndpointWithSecret"):
    secret: str = Field(description="Shown only now.")


class AttemptView(BaseModel, title="DeliveryAttempt"):
    at: datetime
    status_code: int | None
    error: str | None


class DeliveryView(BaseModel, title="WebhookDelivery", from_attributes=True):
    id: str
    endpoint_id: str
    event_id: str
    event_type: str
    url: str
    status: deliveries.Status
    attempts: list[AttemptView]
    created_at: datetime


class DeliveriesQuery(ListQuery):
    endpoint_id: Label | None = None
    event_id: Label | None = None
    status: deliveries.Status | None = None


class EventList(Listing[Event]):
    pass


class EndpointList(Listing[EndpointView]):
    pass


class DeliveryList(Listing[DeliveryView]):
    pass


@api.get("/events", responses={200: EventList})
def list_events(query: PageQuery) -> Response:
    """Read the feed, oldest first
    Keep the last `next_cursor` that was not null, and ask again with it. No event is ever skipped.
    """
    # So that the feed is up to date even while the workers are away. Without it, the newest events come later.
    with suppress(Busy, *db.UNAVAILABLE):
        common.write(feed.sequence_batch)
    window = paging.Window(query.limit, query.cursor)
    return read(lambda conn: listing(Event, feed.read(conn, merchant_id(), window)))


@api.post("/webhook_endpoints", responses={201: EndpointWithSecret})
def create_endpoint(body: EndpointRequest) -> Response:
    """Add a webhook endpoint"""
    posting.check_url(body.url, services().settings.webhook_networks)
    return _write(
        201, lambda conn: _with_secret(*endpoints.create(conn, services().keyring.vault, merchant_id(), body))
    )


@api.get("/webhook_endpoints", responses={200: EndpointList})
def list_endpoints(query: PageQuery) -> Response:
    """List webhook endpoints, newest first"""
    window = paging.Window(query.limit, query.cursor)
    return read(lambda conn: listing(EndpointView, endpoints.page_of_endpoints(conn, merchant_id(), window)))


@api.get("/webhook_endpoints/<id>", responses={200: EndpointView})
def get_endpoint(path: ById) -> Response:
    """Read a webhook endpoint"""
    return read(lambda conn: EndpointView.model_validate(endpoints.get_live(conn, merchant_id(), path.id)))


@api.patch("/webhook_endpoints/<id>", responses={200: EndpointView})
def change_endpoint(path: ById, body: EndpointChange) -> Response:
    """Change, disable or enable a webhook endpoint"""
    if body.url:
        posting.check_url(body.url, services().settings.webhook_networks)
    return _write(200, lambda conn: EndpointView.model_validate(endpoints.change(conn, merchant_id(), path.id, body)))


@api.delete("/webhook_endpoints/<id>", responses={200: EndpointView})
def delete_endpoint(path: ById) -> Response:
    """Delete a webhook endpoint, and give up its pending deliveries"""
    return _write(200, lambda conn: EndpointView.model_validate(endpoints.delete(conn, merchant_id(), path.id)))


@api.post("/webhook_endpoints/<id>/rotate_secret", responses={200: EndpointWithSecret})
def rotate_endpoint_secret(path: ById) -> Response:
    """Make a new secret
    The old one also signs for another day.
    """
    vault = services().keyring.vault
    return _write(200, lambda conn: _with_secret(*endpoints.rotate_secret(conn, vault, merchant_id(), path.id)))


@api.get("/webhook_deliveries", responses={200: DeliveryList})
def list_deliveries(query: DeliveriesQuery) -> Response:
    """List deliveries with their attempts, newest first"""
    return read(lambda conn: listing(DeliveryView, deliveries.list_deliveries(conn, query.window, **query.filters)))


@api.post("/webhook_deliveries/<id>/resend", responses={202: DeliveryView})
def resend_delivery(path: ById) -> Response:
    """Send a delivery's event again"""
    return _write(202, lambda conn: DeliveryView.model_validate(resending.resend(conn, path.id, merchant_id())))


def _write(status: int, work: Callable[[Connection], BaseModel]) -> Response:
    """No idempotency key here: nothing moves money, and a stored reply would keep a secret in the clear."""
    return common.respond(common.write(work), status)


def _with_secret(endpoint: Endpoint, secret: str) -> EndpointWithSecret:
    return EndpointWithSecret(**vars(endpoint), secret=secret)
