"""Putting the Flask application together."""

import re
import time
from functools import partial
from importlib.metadata import version

import structlog
from flask import Flask, Response, g, request
from flask_openapi import OpenAPI
from sqlalchemy import Engine

from app.db.batches import Batches
from app.db.combining import Combiner
from app.idempotency import RequestInFlight
from app.ids import new_id
from app.merchants import keys
from app.merchants.provider_accounts import Keyring
from app.payments import intake, receiving
from app.sensitive import redact
from app.settings import Settings
from app.web import bodies, console, docs, health, metrics, problems, provider_webhooks
from app.web.api import BLUEPRINTS
from app.web.context import Services, services
from app.web.shares import RateLimit, Turns, Waiters
from outbox.bell import Bell

log = structlog.get_logger()


def create_app(engine: Engine, settings: Settings) -> Flask:
    app = OpenAPI(
        __name__,
        info={"title": "Payonce", "version": version("payonce"), "description": docs.INTRODUCTION},
        security_schemes={"api_key": {"type": "http", "scheme": "bearer"}},
        validation_error_model=problems.Problem,
        validation_error_callback=problems.invalid_fields,
        doc_ui=False,
        static_folder=None,
    )
    app.openapi_version = "3.1.0"
    app.request_class = bodies.StrictRequest
    app.config["MAX_CONTENT_LENGTH"] = bodies.MAX_BODY_BYTES
    app.extensions["payonce"] = _services(engine, settings)

    app.before_request(_start_request)
    app.before_request(bodies.check_url)
    app.after_request(_finish_request)
    app.after_request(_wake_relays)
    problems.install(app)
    for api in BLUEPRINTS:
        app.register_api(api)
    app.register_blueprint(provider_webhooks.blueprint)
    app.register_blueprint(health.blueprint)
    app.register_blueprint(metrics.blueprint)
    docs.install(app)
    console.mount(app, _start_request, _finish_request)
    return app


def _services(engine: Engine, settings: Settings) -> Services:
    # A quarter of the threads never wait, so that waiters cannot starve intake.
    waiters = Waiters(settings.web_threads * 3 // 4)
    turns = Turns(settings, waiters)
    keyring = Keyring(settings)
    return Services(
        engine,
        settings,
        keyring,
        waiters,
        turns,
        rate_limit=RateLimit(settings.requests_per_second) if settings.requests_per_second else None,
        authenticate=Combiner(partial(keys.authenticate_each, engine)),
        accept=Batches(
            engine,
            partial(intake.accept_each, keyring.vault),
            turn=lambda new: turns.take(new.key.merchant_id, new.key.key, RequestInFlight),
        ),
        webhooks=receiving.Receiver(engine, keyring),
        bell=Bell(engine),
    )


def _start_request() -> None:
    given = request.headers.get("X-Request-Id", "")
    usable = re.fullmatch(r"[A-Za-z0-9_.-]{1,100}", given) and redact(given) == given
    g.request_id = given if usable else new_id("req")
    g.started = time.perf_counter()
    structlog.contextvars.clear_contextvars()
    structlog.contextvars.bind_contextvars(request_id=g.request_id)
    if in_path := re.match(r"/v1/payments/(pay_[0-9a-z]{26})(/|$)", request.path):
        structlog.contextvars.bind_contextvars(payment_id=in_path[1])


def _wake_relays(response: Response) -> Response:
    if request.method == "POST" and response.status_code < 300:
        response.call_on_close(services().bell.ring)
    return response


def _finish_request(response: Response) -> Response:
    response.headers["X-Request-Id"] = g.request_id
    response.headers["X-Content-Type-Options"] = "nosniff"
    if request.blueprint != health.blueprint.name:
        # The route's pattern and not the URL, which is the caller's text.
        log.info(
            "request",
            method=request.method,
            route=str(request.url_rule),
            status=response.status_code,
            code=g.get("problem_code"),
            duration_ms=round(1000 * (time.perf_counter() - g.started), 1),
        )
    return response
