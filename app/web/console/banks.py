"""The merchants' banks: what their statements cover, and the payouts that none shows yet."""

from datetime import UTC, datetime

from flask import Blueprint

from app.merchants import banks
from app.reconciliation.banks import coverage, payouts
from app.web.console import access, naming, pages

blueprint = Blueprint("banks", __name__)

PAYOUTS_SHOWN = 50


@blueprint.get("/banks")
def listing() -> str:
    with pages.reading() as conn:
        found = [
            (bank, coverage.of_bank(conn, bank.id), coverage.gaps(conn, bank.id)) for bank in banks.list_banks(conn)
        ]
        return naming.render(conn, "banks.html", banks=found)


@blueprint.get("/banks/<bank_id>")
def show(bank_id: str, error: str | None = None) -> str:
    with pages.reading() as conn:
        bank = banks.get(conn, bank_id)
        covered, unseen = coverage.of_bank(conn, bank.id), payouts.in_transit(conn, bank.merchant_id, datetime.now(UTC))
        # Once there are statements, a payout from before them is not expected on one.
        awaited = [each for each in unseen if each.currency == bank.currency and (each.is_watched or not covered)]
        return naming.render(
            conn,
            "bank.html",
            bank=bank,
            covered=covered,
            gaps=coverage.gaps(conn, bank.id),
            payouts=awaited[::-1],
            most_shown=PAYOUTS_SHOWN,
            page=coverage.list_imports(conn, pages.window(), bank.id),
            limit_mib=access.MAX_UPLOAD_BYTES // 1024**2,
            error=error,
        )
