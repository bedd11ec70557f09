"""Deliveries of webhooks to merchants."""

from urllib.parse import urlsplit

from flask import Blueprint, redirect, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection

from app.db import tables
from app.errors import Conflict, NotFound
from app.events import deliveries, endpoints, resending
from app.events.endpoints import Endpoint, EndpointChange
from app.web.console import acting, pages
from app.web.console.access import needs
from app.web.console.acting import Offer

blueprint = Blueprint("webhooks", __name__)


@blueprint.get("/webhooks")
def log() -> str:
    status = pages.parameter("status", ("pending", "failed"))
    with pages.reading() as conn:
        # The undelivered have indexes of their own.
        if status == "failed":
            page = resending.list_failing(conn, pages.window())
        elif status:
            page = deliveries.list_deliveries(conn, pages.window(), status=status)
        else:
            page = pages.across_merchants(conn, tables.webhook_deliveries, deliveries.Delivery, {})
        live, failing = endpoints.of_every_merchant(conn), resending.count_failing(conn)
        return pages.render(conn, "webhooks.html", page=page, status=status, endpoints=live, failing=failing)


@blueprint.get("/webhooks/<delivery_id>")
def show(delivery_id: str, error: str | None = None) -> str:
    with pages.reading() as conn:
        delivery = deliveries.get(conn, delivery_id)
        endpoint = endpoints.of_every_merchant(conn).get(delivery.endpoint_id)
        return pages.render(conn, "delivery.html", delivery=delivery, endpoint=endpoint, error=error)


@blueprint.post("/webhooks/<delivery_id>/resend")
@needs("support")
def resend(delivery_id: str) -> ResponseReturnValue:
    def work(conn: Connection) -> str:
        return f"Queued {resending.resend(conn, delivery_id).event_type} to be sent again."

    try:
        acting.once("resend", delivery_id, work)
    except Conflict as refusal:
        return show(delivery_id, refusal.detail), refusal.status
    with pages.reading() as conn:
        queued_id = deliveries.get(conn, delivery_id).resent_as or delivery_id
    return redirect(url_for("webhooks.show", delivery_id=queued_id), 303)


@blueprint.route("/webhooks/resend", methods=["GET", "POST"])
@needs("support")
def resend_all() -> ResponseReturnValue:
    nothing = "No delivery to an endpoint that is switched on has failed."

    def switched_on(conn: Connection) -> list[Endpoint]:
        return [each for each in endpoints.of_every_merchant(conn).values() if each.enabled]

    def offer(conn: Connection) -> Offer:
        failing = resending.count_failing(conn)
        counts = [(each.url, failing[each.id]) for each in switched_on(conn) if failing[each.id]]
        effects = [f"Sent again now to {url}: {count:,}." for url, count in counts]
        effects.append("Each keeps its event's id, so a receiver that has it already can tell.")
        if sum(count for _, count in counts) > resending.MAX_AT_ONCE:
            effects.append(f"The oldest {resending.MAX_AT_ONCE:,} go first. Repeat this for the rest.")
        return Offer("Resend all failed deliveries", effects, None if counts else nothing)

    def work(conn: Connection, _why: str) -> str:
        if not (count := resending.resend_failing(conn, [each.id for each in switched_on(conn)])):
            raise Conflict("invalid_state", nothing)
        return f"Queued failed deliveries to be sent again: {count:,}."

    return acting.confirmed("resend_all", None, offer, work, then=url_for("webhooks.log", status="failed"))


@blueprint.route("/webhooks/endpoints/<endpoint_id>/enable", methods=["GET", "POST"])
def enable(endpoint_id: str) -> ResponseReturnValue:
    def live(conn: Connection) -> Endpoint:
        if (endpoint := endpoints.of_every_merchant(conn).get(endpoint_id)) is None:
            raise NotFound("webhook endpoint")
        return endpoint

    def offer(conn: Connection) -> Offer:
        endpoint = live(conn)
        effects = (
            f"New events are sent to {endpoint.url}.",
            f"Failed deliveries that can then be resent: {resending.count_failing(conn)[endpoint_id]:,}.",
            "Events from while it was off have no delivery. The merchant can read them in its event feed.",
        )
        return Offer("Switch an endpoint back on", effects, "It is on already." if endpoint.enabled else None)

    def work(conn: Connection, _why: str) -> str:
        if obstacle := offer(conn).obstacle:
            raise Conflict("invalid_state", obstacle)
        endpoint = endpoints.change(conn, live(conn).merchant_id, endpoint_id, EndpointChange(enabled=True))
        # Only the host, since the rest may hold a token and the log is kept for ever.
        return f"Switched on the endpoint at {urlsplit(endpoint.url).hostname}."

    return acting.confirmed("enable", endpoint_id, offer, work, then=url_for("webhooks.log", status="failed"))
