"""The first page: whether anything needs a person."""

from flask import Blueprint

from app.reconciliation import runs
from app.reconciliation.settlements import differences
from app.web.console import attention, charts, figures, pages
from app.web.context import services

blueprint = Blueprint("overview", __name__)


@blueprint.get("")
def show() -> str:
    with pages.reading() as conn:
        volume = figures.volume(conn)
        label = {"day": "%d %b", "6 hours": "%d %b %H:%M"}.get(volume.step, "%H:%M")
        periods = [(f"{start:{label}}", counts) for start, counts in volume.periods.items()]
        unmatched = differences.unmatched_lines_per_day(conn)
        days = [(f"{day:%d %b}", {"unmatched": lines}) for day, lines in figures.recent_days(unmatched).items()]
        checks = attention.checks(conn, runs.latest(conn), services().settings)
        unknown, outbox = figures.ages(conn, figures.UNKNOWN_PAYMENTS), figures.ages(conn, figures.DUE_OUTBOX_ROWS)
        return pages.render(
            conn,
            "overview.html",
            volume=volume,
            volume_chart=charts.stacked(figures.OUTCOMES, periods),
            unknown=unknown,
            outbox=outbox,
            unmatched=sum(unmatched.values()),
            unmatched_chart=charts.stacked(["unmatched"], days),
            checks=checks,
            needed=list(attention.needed(conn, checks, unknown, outbox)),
        )
