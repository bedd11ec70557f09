"""Reaching PostgreSQL. These are the names that most features need."""

from app.db.engine import connect
from app.db.failures import UNAVAILABLE, Unreachable, caused_by, describe, is_outage, is_refused_login
from app.db.rows import AnyRow, Json, columns, stream
from app.db.statements import Bulk, Prepared, autocommit, by_key
from app.db.transactions import in_savepoint, lift_timeouts, snapshot, transact

__all__ = [
    "UNAVAILABLE",
    "AnyRow",
    "Bulk",
    "Json",
    "Prepared",
    "Unreachable",
    "autocommit",
    "by_key",
    "caused_by",
    "columns",
    "connect",
    "describe",
    "in_savepoint",
    "is_outage",
    "is_refused_login",
    "lift_timeouts",
    "snapshot",
    "stream",
    "transact",
]
