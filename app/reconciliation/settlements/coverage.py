"""Which journals the reports should have shown by now."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, text

from app.merchants.provider_accounts import ProviderAccount

# A payout is dated days after the last payment in it, so it vouches for less than a payment's line does.
_OF_STAGED_LINES = text("""
    SELECT date_trunc('day', min(occurred_at)),
           max(CASE WHEN kind = 'payout' THEN occurred_at - interval '4 days' ELSE occurred_at END)
    FROM staged
""")

# From the first report to the last, whatever lies between: a report that was skipped shows as missing lines.
# Whatever its dates, a report cannot show what happened after it was imported.
_DUE = text("""
    SELECT least(min(covers_from), CAST(:books_from AS date)), max(least(covers_to - :grace, created_at)),
           (SELECT ARRAY[clear_from, clear_until] FROM settlement_progress WHERE provider_id = :provider_id), now()
    FROM settlement_imports WHERE provider_id = :provider_id AND covers_to IS NOT NULL
""")
_ADVANCE = text("""
    INSERT INTO settlement_progress (provider_id, clear_from, clear_until) VALUES (:provider_id, :first, :until)
    ON CONFLICT (provider_id) DO UPDATE SET clear_from = excluded.clear_from, clear_until = excluded.clear_until
""")
_FORGET = text("DELETE FROM settlement_progress WHERE provider_id = :provider_id")
# A journal is dated before it commits, and an import can take this long to commit.
_STILL_COMMITTING = timedelta(days=1)


@dataclass(frozen=True)
class Due:
    first: datetime
    last: datetime
    unchecked_from: datetime  # Before this, an earlier review found every journal in a report.
    now: datetime


def of_staged_lines(conn: Connection) -> tuple[datetime | None, datetime | None]:
    first, last = conn.execute(_OF_STAGED_LINES).one()
    return first, last


def due(conn: Connection, account: ProviderAccount, grace: timedelta) -> Due | None:
    values = {"provider_id": account.id, "books_from": account.books_from, "grace": grace}
    first, last, clear, now = conn.execute(_DUE, values).one()
    if last is None:
        return None
    return Due(first, last, clear[1] if clear and clear[0] <= first else first, now)


def forget(conn: Connection, account: ProviderAccount) -> None:
    """For when lines are replaced, since an old journal may have lost the line that showed it."""
    conn.execute(_FORGET, {"provider_id": account.id})


def advance(conn: Connection, account: ProviderAccount, checked: Due, oldest_missing: datetime | None) -> None:
    """Remember how far all is well, so that a review does not grow with the years."""
    until = min(checked.last, checked.now - _STILL_COMMITTING, oldest_missing or checked.last)
    conn.execute(_ADVANCE, {"provider_id": account.id, "first": checked.first, "until": max(until, checked.first)})
