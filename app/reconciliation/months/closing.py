"""Closing a month. PostgreSQL's triggers are what keeps it closed."""

from datetime import timedelta

import psycopg
from sqlalchemy import Connection, exc, text

from app import db
from app.db import tables
from app.errors import Conflict
from app.reconciliation.months import in_transit, open_items, store
from app.reconciliation.months.month import Month
from app.reconciliation.months.views import MonthView

# The trigger `closing_waits` has the same margin.
MARGIN = timedelta(days=1)

_STOP_BACK_DATING = text("SELECT stop_back_dating(:merchant_id)")


def require_closable(conn: Connection, merchant_id: str, month: Month) -> None:
    """For a month that is open."""
    if store.now(conn) < (earliest := month.ends_at + MARGIN):
        raise Conflict(
            "invalid_state", f"{month} cannot be closed before {earliest:%F %H:%M} UTC, a day after it ends."
        )
    if (turn := store.first_open(conn, merchant_id)) and turn < month:
        raise Conflict("invalid_state", f"Months close in order. Close {turn} first.")


def close(conn: Connection, merchant_id: str, month: Month, *, actor: str) -> MonthView:
    """Keep what is still open in it. A month that is closed already stays as it was closed."""
    if (found := store.get(conn, merchant_id, month)).status == "closed":
        return found
    wait_for_journals_in_flight(conn, merchant_id)
    if (found := store.get(conn, merchant_id, month)).status == "closed":
        return found
    require_closable(conn, merchant_id, month)
    db.lift_timeouts(conn)
    left_open = [each.model_dump() for each in open_items.find(conn, merchant_id, month)]
    row = {"merchant_id": merchant_id, "ends_at": month.ends_at, "actor": actor, "left_open": left_open}
    conn.execute(
        tables.closed_months.insert().values(**row, payouts_in_transit=in_transit.to_keep(conn, merchant_id, month))
    )
    return store.get(conn, merchant_id, month)


def wait_for_journals_in_flight(conn: Connection, merchant_id: str) -> None:
    """No longer than for any lock, since new back-dated journals queue behind us."""
    try:
        conn.execute(_STOP_BACK_DATING, {"merchant_id": merchant_id})
    except exc.OperationalError as error:
        if not db.caused_by(error, psycopg.errors.LockNotAvailable):
            raise
        detail = "Back-dated journals are being posted, as by an import. Close the month when that has finished."
        raise Conflict("books_busy", detail) from None
