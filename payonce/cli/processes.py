"""The Procfile's processes."""

from __future__ import annotations

import gc
import re
import resource
import sys
import time
from typing import TYPE_CHECKING

import click

from payonce.cli.wiring import open_database

if TYPE_CHECKING:
    from sqlalchemy import Engine

    from app.settings import Settings

_RETRY_SECONDS = 1
# The usual 1,024 is too few for `web`, with its clients and their bodies, and for a worker beside many hung endpoints.
_OPEN_FILES = 10_000


@click.command()
def migrate() -> None:
    """Create or upgrade the schema."""
    from app.db import schema
    from app.settings import load_settings

    schema.migrate(load_settings())
    click.echo(f"The schema is up to date (revision {schema.required_revision()}).")


@click.command()
@click.option("--bind", metavar="HOST:PORT", help="Default: 127.0.0.1 and $PORT.")
def web(bind: str | None) -> None:
    """Serve the API."""
    from app import db
    from app.web.factory import create_app
    from app.web.server import serve

    if bind and not ((port := re.fullmatch(r".+:([0-9]{1,5})", bind)) and int(port[1]) < 65536):
        raise click.BadParameter("must be HOST:PORT, such as 127.0.0.1:8000", param_hint="--bind")
    engine, settings = _wait_for_database(needs_key=True)
    engine.dispose()
    _allow_open_files()
    _spare_the_collector()
    serve(lambda: create_app(db.connect(settings), settings), settings, bind or f"127.0.0.1:{settings.port}")


@click.command()
def relay() -> None:
    """Publish due outbox rows to the workers."""
    from workers.relay import run_relay

    run_relay(*_wait_for_database())


@click.command()
@click.option("--queues", metavar="A,B", help="Some of provider, inbox, webhooks, maintenance. Default: all.")
def worker(queues: str | None) -> None:
    """Call providers and do the background work."""
    from app.topics import QUEUES
    from workers.worker import run_worker

    chosen = [name.strip() for name in queues.split(",")] if queues else list(QUEUES)
    if not set(chosen) <= set(QUEUES):
        raise click.BadParameter(f"the queues are {', '.join(QUEUES)}", param_hint="--queues")
    engine, settings = _wait_for_database(needs_key=True)
    _allow_open_files()
    _spare_the_collector()
    sys.exit(run_worker(engine, settings, chosen))


@click.command()
def beat() -> None:
    """Schedule the sweep, the audit and the other periodic jobs."""
    from workers.beat import run_beat

    run_beat(*_wait_for_database())


def _wait_for_database(*, needs_key: bool = False) -> tuple[Engine, Settings]:
    """A process that starts during an outage waits it out, as one that is running does."""
    import structlog

    from app import db
    from app.merchants.provider_accounts import check_secret_key

    while True:
        try:
            engine, settings = open_database()
            if needs_key:
                check_secret_key(engine, settings)
            return engine, settings
        except db.UNAVAILABLE as error:
            if db.is_refused_login(error):
                raise
            structlog.get_logger().error("database_unavailable", error=db.describe(error))
            time.sleep(_RETRY_SECONDS)


def _allow_open_files() -> None:
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= allowed < _OPEN_FILES:
        wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(_OPEN_FILES, most)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def _spare_the_collector() -> None:
    """What has been imported stays for good, and a full collection would stop every thread to look through it."""
    gc.freeze()
    gc.set_threshold(10_000)
