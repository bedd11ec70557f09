"""Providers' payouts, from the report that books them to the statement that shows them."""

from datetime import UTC, datetime

from app.reconciliation.banks import payouts


def test_with_no_bank_a_payout_is_in_transit_and_not_watched(world, shop, tmp_path):
    (path := tmp_path / "report.csv").write_text(
        "id,date,type,reference,currency,gross\n1,2026-03-02,payout,po_1,EUR,-5\n"
    )
    world.cli("settlements", "import", str(path), "--provider", shop.account.id)
    with world.engine.connect() as conn:
        [payout] = payouts.in_transit(conn, shop.id, datetime(2026, 4, 1, tzinfo=UTC))
    assert (payout.amount, payout.is_watched) == (500, False)
