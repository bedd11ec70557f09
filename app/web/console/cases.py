"""The case queue, and resolving a case."""

from flask import Blueprint, redirect, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection

from app import cases
from app.cases import Case, CaseKind
from app.errors import Conflict, Invalid
from app.merchants import provider_accounts
from app.payments import loading
from app.payments.rules.model import Record
from app.payments.timeline import timeline
from app.reconciliation import resolving
from app.reconciliation.resolving import Resolution
from app.web.console import acting, downloads, late_money, naming, pages, providers
from app.web.console.access import operator_name
from app.web.console.formats import grouped_money, words

blueprint = Blueprint("cases", __name__)

_EXPORTED = ("id", "kind", "status", "summary", "payment_id", "created_at", "closed_at", "action", "actor", "reason")


@blueprint.get("/cases")
def queue() -> ResponseReturnValue:
    status = pages.parameter("status", ("open", "closed")) or "open"
    with pages.reading() as conn:
        page = cases.list_cases(conn, pages.window(), status=status, kind=pages.parameter("kind", list(CaseKind)))
        if downloads.is_wanted():
            rows = ([getattr(case, name) for name in _EXPORTED] for case in page.rows)
            return downloads.as_csv("cases", _EXPORTED, rows)
        return naming.render(conn, "cases.html", page=page, status=status, kinds=sorted(CaseKind))


@blueprint.get("/cases/<case_id>")
def show(case_id: str, error: str | None = None) -> str:
    with pages.reading() as conn:
        case = cases.get_case(conn, case_id)
        record = loading.read_one(conn, case.payment_id) if case.payment_id else None
        provider_id = record.payment.provider_id if record else case.evidence.get("provider", case.subject)
        return naming.render(
            conn,
            "case.html",
            case=case,
            payment=record and record.payment,
            paid_late=record and late_money.taken(record),
            about=record and _about(case, record),
            timeline=timeline(conn, record.payment.id) if record else [],
            provider=provider_accounts.get_each(conn, [provider_id]).get(provider_id),
            calls=None if record else providers.open_calls(conn).get(provider_id),
            actions=resolving.actions_for(case),
            obstacles=resolving.obstacles(conn, case),
            wanted=resolving.wanted_reference(conn, case),
            error=error,
        )


@blueprint.post("/cases/<case_id>")
def resolve(case_id: str) -> ResponseReturnValue:
    action = request.form.get("action", "")

    def work(conn: Connection) -> str:
        # A browser also sends the fields of the actions that were not chosen.
        resolution = Resolution(
            action=action,
            reason=acting.reason(),
            actor=operator_name(),
            reference=pages.parameter("reference") if action == "mark_succeeded" else None,
            account=pages.parameter("account") if action == "reclassify" else None,
        )
        case = resolving.resolve(conn, case_id, resolution)
        return f"Resolved the case “{words(case.kind)}” with “{words(action)}”."

    try:
        acting.once("resolve", case_id, work, why=acting.reason())
    except (Conflict, Invalid) as refusal:
        return show(case_id, refusal.detail), refusal.status
    return redirect(url_for("cases.show", case_id=case_id), 303)


def _about(case: Case, record: Record) -> str | None:
    """The refund or the call that the case is about, whose amount need not be the payment's."""
    parts = {each.id: ("refund", each.amount, each.currency) for each in record.refunds}
    parts |= {each.id: (each.kind, each.amount, record.payment.currency) for each in record.operations}
    if case.subject not in parts:
        return None
    kind, amount, currency = parts[case.subject]
    return f"{words(kind)} of {grouped_money(amount, currency)}"
