"""The list of disputes."""

import re

from app.web.console import disputes
from tests.web.console.browsing import logged_in
from tests.web.console.test_search import LONG, next_page, rows_of


def add_disputes(world, payment_id, days_left, status="open", amount=1999):
    """One for each deadline, which the provider calls `du_<status>_<its place in the list>`."""
    world.sql(
        """
        INSERT INTO disputes (id, merchant_id, payment_id, status, amount, currency, reason, provider_reference,
                              sequence, step, respond_by)
        SELECT 'dsp_0' || left(md5(:status || n), 25), merchant_id, id, :status, :amount, currency,
               'product_not_received', 'du_' || :status || '_' || n - 1, 1, 0, now() + days * interval '1 day'
        FROM payments, unnest(CAST(:days AS float[])) WITH ORDINALITY deadlines (days, n) WHERE id = :id
        """,
        id=payment_id,
        days=days_left,
        status=status,
        amount=amount,
    )


def listed(reply):
    return re.findall(r"du_\w+", reply.text)


def test_open_disputes_are_paged_by_deadline_and_the_decided_are_apart(world, shop):
    ada, payment_id = logged_in(world), shop.pay()["id"]
    add_disputes(world, payment_id, [None, None, None, None, *(float(days) for days in range(45, -2, -1))])
    add_disputes(world, payment_id, [-5.0], "inquiry")
    add_disputes(world, payment_id, [-9.0], "lost")

    first = ada.get("/disputes")
    seen = listed(first) + listed(next_page(ada, first))

    assert seen[:48] == ["du_inquiry_0", *(f"du_open_{place}" for place in range(50, 3, -1))]
    assert sorted(seen[48:]) == [f"du_open_{place}" for place in range(4)]
    assert [row["Provider reference"] for row in rows_of(ada.get("/disputes", format="csv"))] == listed(first)
    assert listed(ada.get("/disputes", status="decided")) == ["du_lost_0"]
    assert ada.get("/disputes", cursor="x").status_code == 422
    with world.engine.connect() as conn:
        assert disputes.count_open(conn) == 52


def test_an_overdue_dispute_is_marked_and_each_row_is_whole(screen, world, shop):
    payment_id = shop.pay(reference=LONG)["id"]
    add_disputes(world, payment_id, [None, 3.5, -2.5], amount=123456789)
    add_disputes(world, payment_id, [-9.0], "won")

    page = screen.open("/disputes")

    assert re.search("Overdue by 2 d .* Due in 3 d .* No deadline given .* 1,234,567.89 USD", page)
    assert "Overdue" not in screen.click("Decided", "link")
