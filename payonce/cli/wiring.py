"""From the environment to the settings and the database."""

from __future__ import annotations

import getpass
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from sqlalchemy import Connection, Engine

    from app.settings import Settings


def open_database() -> tuple[Engine, Settings]:
    """A pool that lasts as long as the command, on a schema that is new enough."""
    from app import db, money
    from app.db import schema
    from app.ledger.currencies import stored_exponents
    from app.logs import configure_logging
    from app.settings import load_settings

    configure_logging()
    settings = load_settings()
    engine = db.connect(settings)
    with ExitStack() as unless_opened:
        unless_opened.callback(engine.dispose)
        schema.require_current(engine)
        with engine.connect() as conn:
            money.remember(stored_exponents(conn))
        click.get_current_context().with_resource(unless_opened.pop_all())
    return engine, settings


@contextmanager
def transaction() -> Iterator[Connection]:
    with open_database()[0].begin() as conn:
        yield conn


def operator_name() -> str:
    try:
        return f"cli:{getpass.getuser()}"
    except (KeyError, OSError):  # A container's user may have no name.
        return f"cli:uid-{os.getuid()}"
