"""What the guard and PostgreSQL refuse to store."""

import pytest
from sqlalchemy.exc import IntegrityError

from app.payments.rules.inputs import Move
from app.payments.states import State, UndeclaredTransition


def test_the_guard_raises_on_an_undeclared_move_and_writes_nothing(shop):
    payment = shop.pay()

    with pytest.raises(UndeclaredTransition):
        shop.world.apply(payment["id"], Move(State.FAILED))

    assert shop.payment(payment["id"]) == payment


def test_postgresql_refuses_every_exit_from_a_final_state(shop):
    for final in (State.FAILED, State.CANCELLED, State.EXPIRED):
        payment_id = shop.start_payment()
        shop.world.apply(payment_id, Move(final))
        for state in set(State) - {final}:
            with pytest.raises(IntegrityError, match="which is final"):
                shop.world.sql("UPDATE payments SET state = :state WHERE id = :id", state=state.value, id=payment_id)


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ("payments SET state = 'paid'", "payment_state"),
        ("payments SET amount_captured = 2000", "captured_within_amount"),
        ("payments SET amount_captured = 0", "captured_matches_state"),
        ("payments SET amount_asked_back = 2000", "refunds_within_capture"),
        ("operations SET request = '{}'", "is frozen"),
    ],
)
def test_postgresql_refuses_an_impossible_row(shop, change, rule):
    shop.pay(amount=1999)

    with pytest.raises(IntegrityError, match=rule):
        shop.world.sql(f"UPDATE {change}")


def test_a_request_is_kept_until_its_operation_has_succeeded(shop):
    shop.pay()
    shop.pay(payment_method="pm_card_chargeDeclined")

    kept = shop.world.sql("SELECT DISTINCT status, request IS NOT NULL FROM operations ORDER BY status")

    assert kept == [("failed", True), ("succeeded", False)]
    with pytest.raises(IntegrityError, match="is frozen"):
        shop.world.sql("UPDATE operations SET request = NULL")
