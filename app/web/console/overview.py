"""The first page: whether anything needs a person."""

from flask import Blueprint

from app import cases
from app.merchants import provider_accounts
from app.reconciliation import runs
from app.reconciliation.settlements import differences
from app.web.console import charts, figures, pages

blueprint = Blueprint("overview", __name__)


@blueprint.get("")
def show() -> str:
    with pages.reading() as conn:
        volume = figures.volume(conn)
        label = {"day": "%d %b", "6 hours": "%d %b %H:%M"}.get(volume.step, "%H:%M")
        periods = [(f"{start:{label}}", counts) for start, counts in volume.periods.items()]
        unmatched = differences.unmatched_lines_per_day(conn)
        days = [(f"{day:%d %b}", {"unmatched": lines}) for day, lines in figures.recent_days(unmatched).items()]
        latest = runs.latest(conn)
        return pages.render(
            conn,
            "overview.html",
            volume=volume,
            volume_chart=charts.stacked(figures.OUTCOMES, periods),
            unknown=figures.ages(conn, figures.UNKNOWN_PAYMENTS),
            outbox=figures.ages(conn, figures.DUE_OUTBOX_ROWS),
            unmatched=sum(unmatched.values()),
            unmatched_chart=charts.stacked(["unmatched"], days),
            runs=latest,
            audits=[run for job, run in latest.items() if job.startswith("audit_")],
            broken=cases.open_subjects(conn, cases.CaseKind.BROKEN_INVARIANT),
            paused=[account for account in provider_accounts.list_accounts(conn) if account.paused_reason is not None],
        )
