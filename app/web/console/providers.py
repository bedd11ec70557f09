"""Provider accounts: what waits for each, and pausing and resuming calls."""

from dataclasses import dataclass
from datetime import datetime

from flask import Blueprint, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection, text

from app import cases
from app.errors import Conflict
from app.merchants import list_merchants, provider_accounts
from app.merchants.provider_accounts import ProviderAccount
from app.web.console import acting, naming, pages
from app.web.console.access import operator_name
from app.web.console.acting import Offer

blueprint = Blueprint("providers", __name__)

# One that waits for a shopper or a webhook needs no call.
_OPEN_CALLS = text("""
    SELECT coalesce(o.provider_id, (SELECT provider_id FROM payments WHERE id = o.payment_id)),
           count(*), count(*) FILTER (WHERE status = 'unknown'), min(created_at),
           (array_agg(a.detail ORDER BY a.started_at DESC) FILTER (WHERE a.detail IS NOT NULL))[1]
    FROM operations o LEFT JOIN LATERAL (
        SELECT detail, started_at FROM attempts WHERE operation_id = o.id ORDER BY number DESC LIMIT 1
    ) a ON true
    WHERE o.closed_at IS NULL AND o.status <> 'waiting' GROUP BY 1
""")


@dataclass(frozen=True)
class OpenCalls:
    count: int
    unknown: int
    since: datetime
    last_error: str | None


def open_calls(conn: Connection) -> dict[str, OpenCalls]:
    """By provider account."""
    return {provider_id: OpenCalls(*figures) for provider_id, *figures in conn.execute(_OPEN_CALLS)}


@blueprint.get("/providers")
def listing() -> str:
    with pages.reading() as conn:
        accounts = provider_accounts.list_accounts(conn)
        return naming.render(conn, "providers.html", accounts=accounts, calls=open_calls(conn))


@blueprint.route("/providers/<provider_id>/pause", methods=["GET", "POST"])
def pause(provider_id: str) -> ResponseReturnValue:
    def offer(conn: Connection) -> Offer:
        account = provider_accounts.get(conn, provider_id)
        effects = (
            "No charge, capture, cancellation or refund is sent to this account until it is resumed.",
            "Payments are still accepted, and wait. One that waits for a day or more may expire, with nothing sent.",
            "A refund or capture that waits as long may fail, and must then be asked for again. Holds can still lapse.",
            "A call that is on its way finishes, and the provider's webhooks are still booked.",
        )
        paused = account.paused_reason is not None and f"It is paused already. {account.paused_reason}"
        return Offer(f"Pause {_name(conn, account)}", effects, paused or None)

    def work(conn: Connection, why: str) -> str:
        provider_accounts.lock(conn, provider_id)
        if obstacle := offer(conn).obstacle:
            raise Conflict("invalid_state", obstacle)
        return f"Paused {_name(conn, provider_accounts.pause(conn, provider_id, f'{operator_name()}: {why}'))}."

    return acting.confirmed("pause", provider_id, offer, work, then=url_for("providers.listing"))


@blueprint.route("/providers/<provider_id>/resume", methods=["GET", "POST"])
def resume(provider_id: str) -> ResponseReturnValue:
    def offer(conn: Connection) -> Offer:
        account, calls = provider_accounts.get(conn, provider_id), open_calls(conn).get(provider_id)
        effects = [
            f"This ends the pause. {account.paused_reason}",
            f"Calls that wait, and are sent within seconds: {calls.count if calls else 0:,}.",
        ]
        broken = cases.open_subjects(conn, cases.CaseKind.BROKEN_INVARIANT)
        if any(subject.startswith(account.merchant_id) for subject in broken):
            effects.append("The audit's case about this merchant's books is still open.")
        obstacle = "It is not paused." if account.paused_reason is None else None
        return Offer(f"Resume {_name(conn, account)}", effects, obstacle, " ".join(str(account.paused_reason).split()))

    def work(conn: Connection, _why: str) -> str:
        provider_accounts.lock(conn, provider_id)
        now = offer(conn)
        if now.obstacle or now.seen != request.form.get("seen"):
            raise Conflict("invalid_state", now.obstacle or "It has been paused again, for another reason.")
        return f"Resumed {_name(conn, provider_accounts.resume(conn, provider_id))}."

    return acting.confirmed("resume", provider_id, offer, work, then=url_for("providers.listing"))


def _name(conn: Connection, account: ProviderAccount) -> str:
    return f"{account.name} for {list_merchants(conn)[account.merchant_id]}"
