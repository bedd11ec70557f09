"""The log of what operators did."""

from functools import partial

from flask import Blueprint, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import text

from app.merchants import operator_log
from app.web.console import downloads, pages

blueprint = Blueprint("staff", __name__)

# By the prefix of its id: what a subject is called, the view that shows it, and that view's name for the id.
_SUBJECTS = {
    "pay": ("Payment", "payments.show", "payment_id"),
    "case": ("Case", "cases.show", "case_id"),
    "whd": ("Delivery", "webhooks.show", "delivery_id"),
    "prov": ("Provider", "providers.listing", "_anchor"),
    "imp": ("Import", "settlements.show", "import_id"),
    "dsb": ("Disbursement", "disbursements.show", "disbursement_id"),
    "bnk": ("Bank", "banks.show", "bank_id"),
    "dsf": ("File", "files.show", "file_id"),
}
# From the log, which outlives operators and has the shell's users too. One step down its index finds each name.
_NAMES = text("""
    WITH RECURSIVE names (name) AS (
        SELECT min(operator) FROM operator_actions
        UNION ALL
        SELECT (SELECT min(operator) FROM operator_actions WHERE operator > name) FROM names WHERE name IS NOT NULL
    )
    SELECT name FROM names WHERE name IS NOT NULL
""")


@blueprint.get("/log")
def log() -> ResponseReturnValue:
    operator = pages.parameter("operator")
    with pages.reading() as conn:
        if downloads.is_wanted():
            found = downloads.every_row(partial(operator_log.list_actions, conn, operator=operator))
            rows = ((e.created_at, e.operator, e.action, e.subject, e.summary, e.reason) for e in found)
            headings = ("Time (UTC)", "Operator", "Action", "Subject", "Summary", "Reason")
            return downloads.as_csv("operator-log", headings, rows)
        return pages.render(
            conn,
            "log.html",
            page=operator_log.list_actions(conn, pages.window(), operator=operator),
            names=sorted({*conn.scalars(_NAMES), *([operator] if operator else [])}),
            operator=operator,
            link_to=_link_to,
        )


def _link_to(subject: str | None) -> tuple[str, str] | None:
    if not (known := _SUBJECTS.get((subject or "").partition("_")[0])):
        return None
    label, endpoint, name = known
    return label, url_for(endpoint, **{name: subject})  # type: ignore[arg-type]
