"""Checks for a load balancer or an orchestrator."""

from flask import Blueprint, Response, jsonify
from sqlalchemy import text

from app.db import schema
from app.errors import UsageError
from app.web.context import services
from app.web.problems import database_unavailable, problem

blueprint = Blueprint("health", __name__)

# These rows spill into a temporary file, which a full disk refuses. A stored row could fit into an old page.
_LITTLE_MEMORY = text("SET LOCAL work_mem = '64kB'")
_PROBE = text("SELECT current_setting('transaction_read_only') = 'on', count(*) FROM generate_series(1, 4000)")


@blueprint.get("/healthz")
def alive() -> Response:
    return jsonify(status="ok")


@blueprint.get("/readyz")
def ready() -> Response:
    """Intake needs a database that takes writes, and nothing else."""
    try:
        schema.require_current(services().engine)
    except UsageError as error:
        return problem(503, "schema_outdated", str(error))
    with services().engine.connect() as conn:
        conn.execute(_LITTLE_MEMORY)
        is_read_only = conn.scalar(_PROBE)
    return database_unavailable("The database is read-only.") if is_read_only else jsonify(status="ok")
