"""Paying every wallet that is due, and pausing a merchant's disbursements."""

from flask import Blueprint, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection, text

from app import cases, db, money
from app.disbursements import intake, pausing
from app.disbursements.intake import Due
from app.errors import Conflict, Invalid
from app.merchants import list_merchants, require_merchant
from app.web.console import acting, formats, naming, pages
from app.web.console.access import operator_name
from app.web.console.acting import Offer
from app.web.context import services

blueprint = Blueprint("runs", __name__)

WALLETS_SHOWN = 100

_DESTINATIONS = text("""
    SELECT merchant_id, currency, count(*) FROM destinations WHERE status = 'active' GROUP BY 1, 2 ORDER BY 1, 2
""")
_LOCK = text("SELECT FROM merchants WHERE id = :id FOR NO KEY UPDATE")


@blueprint.get("/runs")
def listing() -> str:
    with pages.reading() as conn:
        reasons = pausing.reasons(conn)
        destinations: dict[str, dict[str, int]] = {merchant_id: {} for merchant_id in reasons}
        for merchant_id, currency, count in conn.execute(_DESTINATIONS):
            destinations.setdefault(merchant_id, {})[currency] = count
        return naming.render(conn, "runs.html", destinations=destinations, paused=reasons)


@blueprint.route("/runs/<merchant_id>/<currency>/pay", methods=["GET", "POST"])
def pay(merchant_id: str, currency: str) -> ResponseReturnValue:
    money.exponent(currency)
    typed = pages.parameter("minimum")

    def run(*, dry_run: bool) -> tuple[list[Due], list[Due], str]:
        minimum = formats.typed_amount(typed, currency) if typed else 1
        engine, actor = services().engine, operator_name()
        found = list(intake.run(engine, merchant_id, currency, minimum=minimum, actor=actor, dry_run=dry_run))
        paid, skipped = [each for each in found if not each.skipped], [each for each in found if each.skipped]
        total = formats.grouped_money(sum(each.amount for each in paid), currency)
        return paid, skipped, f"{total} from {len(paid):,} wallet{'s' * (len(paid) != 1)}"

    def offer(conn: Connection) -> Offer:
        title, shown = f"Pay the sellers of {_name(conn, merchant_id)} in {currency}", {"currency": currency}
        db.lift_timeouts(conn)
        try:
            paid, skipped, total = run(dry_run=True)
        except (Conflict, Invalid) as refusal:
            return Offer(title, (), refusal.detail, shown=shown | {"wallets": [], "left_out": 0})
        effects = (
            f"As things stand, this pays {total}. Each is paid what it holds when you confirm.",
            "A transfer at a provider is sent within seconds, and cannot be taken back here.",
            "A disbursement by bank waits for the next file, and can be cancelled until then.",
        )
        wallets = (skipped + paid)[:WALLETS_SHOWN]
        listed = {"wallets": wallets, "left_out": len(skipped) + len(paid) - len(wallets)}
        return Offer(title, effects, None if paid else "No wallet is due.", shown=shown | listed)

    def work(conn: Connection, _why: str) -> str:
        paid, skipped, total = run(dry_run=False)
        if not paid:
            raise Conflict("invalid_state", "No wallet is due.")
        left = f" Skipped: {len(skipped):,}." if skipped else ""
        return f"Asked to pay {total} of {_name(conn, merchant_id)}.{left}"

    then = url_for("disbursements.listing", merchant=merchant_id)
    return acting.confirmed("run", merchant_id, offer, work, then, template="run.html", is_long=True)


@blueprint.route("/runs/<merchant_id>/pause", methods=["GET", "POST"])
def pause(merchant_id: str) -> ResponseReturnValue:
    def offer(conn: Connection) -> Offer:
        effects = (
            "No disbursement is accepted, sent or put in a file until they are resumed.",
            "A transfer that is on its way finishes, and a file that the bank has is still paid.",
            "Whoever asks for a disbursement meanwhile is told your name and your reason.",
        )
        reason = pausing.paused_reason(conn, merchant_id)
        obstacle = None if reason is None else f"They are paused already. {reason}"
        return Offer(f"Pause the disbursements of {_name(conn, merchant_id)}", effects, obstacle)

    def work(conn: Connection, why: str) -> str:
        conn.execute(_LOCK, {"id": merchant_id})
        if obstacle := offer(conn).obstacle:
            raise Conflict("invalid_state", obstacle)
        pausing.pause(conn, merchant_id, f"{operator_name()}: {why}")
        return f"Paused the disbursements of {_name(conn, merchant_id)}."

    return acting.confirmed("pause_disbursements", merchant_id, offer, work, then=url_for("runs.listing"))


@blueprint.route("/runs/<merchant_id>/resume", methods=["GET", "POST"])
def resume(merchant_id: str) -> ResponseReturnValue:
    def offer(conn: Connection) -> Offer:
        title, reason = (
            f"Resume the disbursements of {_name(conn, merchant_id)}",
            pausing.reasons(conn).get(merchant_id),
        )
        effects = [f"This ends the pause. {reason}", "Transfers that waited are sent after the next sweep."]
        unknown = {"merchant_id": merchant_id, "status": "open", "kind": cases.CaseKind.UNKNOWN_DISBURSEMENT}
        if cases.list_cases(conn, pages.window(), **unknown).rows:
            effects.append("A disbursement is still missing from the books, so its seller could be paid twice.")
        obstacle = "They are not paused." if reason is None else None
        return Offer(title, effects, obstacle, " ".join(str(reason).split()))

    def work(conn: Connection, _why: str) -> str:
        conn.execute(_LOCK, {"id": merchant_id})
        now = offer(conn)
        if now.obstacle or now.seen != request.form.get("seen"):
            raise Conflict("invalid_state", now.obstacle or "They have been paused again, for another reason.")
        pausing.resume(conn, merchant_id)
        return f"Resumed the disbursements of {_name(conn, merchant_id)}."

    return acting.confirmed("resume_disbursements", merchant_id, offer, work, then=url_for("runs.listing"))


def _name(conn: Connection, merchant_id: str) -> str:
    require_merchant(conn, merchant_id)
    return list_merchants(conn)[merchant_id]
