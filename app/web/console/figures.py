"""The overview's figures. They read the latest payments and what is unfinished, and never the history."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from sqlalchemy import Connection, TextClause, text

from app.payments.states import PAID, State

LATEST_PAYMENTS = 10_000
PERIODS = 30
OUTCOMES = ("paid", "in_progress", "unknown", "failed", "cancelled_or_expired")

_STEPS = {
    "minute": timedelta(minutes=1),
    "10 minutes": timedelta(minutes=10),
    "hour": timedelta(hours=1),
    "6 hours": timedelta(hours=6),
    "day": timedelta(days=1),
}
_OUTCOME_OF: dict[str, str] = {
    **dict.fromkeys(State, "in_progress"),
    **dict.fromkeys(PAID, "paid"),
    **dict.fromkeys((State.CANCELLED, State.EXPIRED), "cancelled_or_expired"),
    State.UNKNOWN: "unknown",
    State.FAILED: "failed",
}
_AGES = {"Under 1 min": 0, "1 to 10 min": 60, "10 to 60 min": 600, "1 to 24 h": 3600, "Over a day": 86400}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# Ids are time-ordered, so the primary key finds the latest payments of all merchants.
_LATEST = "(SELECT created_at, state, currency, amount_captured FROM payments ORDER BY id DESC LIMIT :limit) latest"
_REACH = text(f"SELECT now(), coalesce(min(created_at), now()), count(*) FROM {_LATEST}")
_TOTALS = text(f"""
    SELECT date_bin(:step, created_at, :start) AS period, state, currency, count(*), sum(amount_captured)
    FROM {_LATEST} WHERE created_at >= :start GROUP BY 1, 2, 3
""")


def _by_age(since: str, rows: str) -> TextClause:
    return text(f"""
        SELECT width_bucket(seconds, CAST(:bounds AS float8[])), count(*), max(seconds)
        FROM (SELECT greatest(date_part('epoch', now() - {since}), 0) AS seconds FROM {rows}) aged GROUP BY 1
    """)


UNKNOWN_PAYMENTS = _by_age("state_since", "payments WHERE state = 'unknown'")
# A row that is waiting out its backoff is not late, and a parked one has a case.
DUE_OUTBOX_ROWS = _by_age("due_at", "outbox WHERE state <> 'finished' AND state <> 'parked' AND due_at <= now()")


@dataclass(frozen=True)
class Volume:
    step: str
    since: datetime
    is_cut_short: bool  # By the limit on payments, and not by the chart's first period.
    periods: dict[datetime, Counter[str]]
    captured: Counter[str]

    @property
    def outcomes(self) -> dict[str, int]:
        return {outcome: sum(counts[outcome] for counts in self.periods.values()) for outcome in OUTCOMES}


@dataclass(frozen=True)
class Ages:
    counts: dict[str, int]
    oldest_seconds: float

    @property
    def total(self) -> int:
        return sum(self.counts.values())


def volume(conn: Connection) -> Volume:
    """In the shortest periods that reach back to the oldest of the latest payments."""
    now, oldest, count = conn.execute(_REACH, {"limit": LATEST_PAYMENTS}).one()
    name = next((name for name, step in _STEPS.items() if now - oldest <= (PERIODS - 1) * step), "day")
    step = _STEPS[name]
    start = now - (now - _EPOCH) % step - (PERIODS - 1) * step
    periods = {start + number * step: Counter[str]() for number in range(PERIODS)}
    captured = Counter[str]()
    values = {"limit": LATEST_PAYMENTS, "step": step, "start": start}
    for period, state, currency, payments, amount in conn.execute(_TOTALS, values):
        periods.setdefault(period, Counter())[_OUTCOME_OF[state]] += payments
        captured[currency] += int(amount)
    is_cut_short = count == LATEST_PAYMENTS and oldest > start
    return Volume(name, oldest if is_cut_short else start, is_cut_short, periods, +captured)


def ages(conn: Connection, query: TextClause) -> Ages:
    rows = conn.execute(query, {"bounds": list(_AGES.values())}).all()
    counts = {bucket: count for bucket, count, _ in rows}
    labelled = {label: counts.get(bucket, 0) for bucket, label in enumerate(_AGES, start=1)}
    return Ages(labelled, max((oldest for _, _, oldest in rows), default=0))


def recent_days(per_day: dict[date, int]) -> dict[date, int]:
    today = datetime.now(UTC).date()
    days = (today - timedelta(days=back) for back in reversed(range(PERIODS)))
    return {day: per_day.get(day, 0) for day in days}
