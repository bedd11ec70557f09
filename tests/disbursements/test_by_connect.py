"""Disbursements by Stripe Connect, checked against the provider's own record."""

import pytest

from tests.disbursements.connect import (
    WALLET,
    days_pass,
    lose_the_answer,
    mark,
    pay_seller,
    resolve,
    seller_by_connect,
    send_and_lose,
    transferred,
    transfers,
)
from tests.disbursements.sellers import IN_PROGRESS, disburse, shown


@pytest.fixture
def destination(shop):
    return seller_by_connect(shop)


def assert_ends(shop, disbursement_id, status, *, wallet, sent, cases=()):
    assert (shown(shop, disbursement_id)["status"], transferred(shop)) == (status, sent)
    assert (shop.balance(WALLET), shop.balance(IN_PROGRESS)) == (wallet, 0)
    assert shop.world.open_cases() == list(cases)
    shop.assert_books_agree()


def test_a_seller_is_paid_and_the_webhook_changes_nothing(shop, destination):
    paid = pay_seller(shop, destination, amount=600, reference="Week 1")
    shop.hear_webhooks()

    assert shown(shop, paid["id"]) == paid
    assert paid["provider_reference"] == transfers(shop)[0].reference
    assert_ends(shop, paid["id"], "paid", wallet=400, sent=[600])


@pytest.mark.parametrize(
    ("standing", "code"),
    [
        ("active", "balance_insufficient"),
        ("restricted", "insufficient_capabilities_for_transfer"),
        ("unknown", "resource_missing"),
    ],
)
def test_a_refusal_gives_the_money_back_for_another_try(shop, destination, standing, code):
    shop.provider.payout()
    shop.provider.connected_account("acct_7", standing)

    failed = pay_seller(shop, destination)

    assert failed["failure"]["code"] == code
    assert_ends(shop, failed["id"], "failed", wallet=1000, sent=[])
    shop.pay()
    shop.provider.connected_account("acct_7", "active")
    assert_ends(shop, pay_seller(shop, destination)["id"], "paid", wallet=0, sent=[1000])


def test_reversals_credit_the_wallet_in_parts_also_when_more_than_ten_are_heard_at_once(shop, destination):
    paid = pay_seller(shop, destination)
    for _ in range(11):
        shop.provider.reverse_transfer(paid["provider_reference"], 10)
    shop.deliver(shop.provider.held_webhooks()[-1])
    shop.world.work()

    assert shown(shop, paid["id"])["amount_returned"] == 110
    assert_ends(shop, paid["id"], "paid", wallet=110, sent=[1000], cases=["disbursement_returned"])
    shop.provider.reverse_transfer(paid["provider_reference"])
    shop.hear_webhooks()
    assert_ends(shop, paid["id"], "returned", wallet=1000, sent=[1000], cases=["disbursement_returned"])


@pytest.mark.parametrize("fault", ["lost_request", "lost_reply", "500_after", "502_before", "garbage", "429"])
def test_a_call_that_goes_wrong_pays_once(shop, destination, fault):
    shop.provider.inject("transfer", fault)

    assert_ends(shop, pay_seller(shop, destination)["id"], "paid", wallet=0, sent=[1000])


def test_a_webhook_that_comes_before_the_reply_books_it_once(world, shop, destination):
    shop.hear_webhooks()
    world.once("after_call", "transfer", shop.hear_webhooks)

    assert_ends(shop, pay_seller(shop, destination)["id"], "paid", wallet=0, sent=[1000])
    assert world.sql("SELECT actor FROM journals WHERE kind = 'disbursement'") == [("stripe",)]


def test_a_lost_reply_is_looked_up_and_not_sent_again_once_the_key_is_forgotten(shop, destination):
    lose_the_answer(shop, lost := disburse(shop, destination))
    shop.provider.clear_faults()
    sends = len(shop.calls("transfer"))

    days_pass(shop, 2)

    assert len(shop.calls("transfer")) == sends
    assert_ends(shop, lost, "paid", wallet=0, sent=[1000])


def test_not_found_after_the_key_is_forgotten_waits_for_a_person(world, shop, destination):
    lose_the_answer(shop, lost := disburse(shop, destination), "lost_request")
    shop.provider.clear_faults()

    days_pass(shop, 2)

    assert (shown(shop, lost)["status"], shop.balance(WALLET), transferred(shop)) == ("pending", 0, [])
    assert shop.post(f"/v1/disbursements/{lost}/cancel").status_code == 409
    assert resolve(shop, "disbursement_unresolved", "mark_failed").exit_code == 0
    assert_ends(shop, lost, "failed", wallet=1000, sent=[])


def test_a_wrong_word_is_refused_if_the_provider_can_be_asked(shop, destination):
    lose_the_answer(shop, lost := disburse(shop, destination))
    shop.provider.clear_faults()

    assert mark(shop, lost, "failed").exit_code != 0
    assert_ends(shop, lost, "paid", wallet=0, sent=[1000])


def test_a_wrong_word_is_corrected_by_the_webhook_even_into_debt(shop, destination):
    lose_the_answer(shop, lost := disburse(shop, destination))
    assert mark(shop, lost, "failed").exit_code == 0
    shop.provider.clear_faults()
    pay_seller(shop, destination)

    shop.hear_webhooks()

    assert_ends(shop, lost, "paid", wallet=-1000, sent=[1000, 1000], cases=["overdrawn", "disbursement_differs"])


def test_a_right_word_gains_the_transfers_id(world, shop, destination):
    lose_the_answer(shop, lost := disburse(shop, destination))
    assert mark(shop, lost, "paid").exit_code == 0
    shop.provider.clear_faults()

    world.ask_again()

    assert shown(shop, lost)["provider_reference"] == transfers(shop)[0].reference
    assert_ends(shop, lost, "paid", wallet=0, sent=[1000])


def test_a_cancel_wins_until_the_first_attempt_is_committed(world, shop, destination):
    early = disburse(shop, destination)
    [published] = world.relay()
    shop.ok(f"/v1/disbursements/{early}/cancel")
    world.runner.run(published)
    assert_ends(shop, early, "cancelled", wallet=1000, sent=[])

    late, replies = disburse(shop, destination), []
    world.once("before_call", "transfer", lambda: replies.append(shop.post(f"/v1/disbursements/{late}/cancel")))
    world.work()

    assert [reply.status_code for reply in replies] == [409]
    assert_ends(shop, late, "paid", wallet=0, sent=[1000])


def test_a_pause_holds_a_transfer_until_it_ends(world, shop, destination):
    waiting = disburse(shop, destination, amount=600)
    world.cli("disbursements", "pause", "--merchant", shop.id, "--reason", "Checking")

    world.ask_again()

    assert (shop.calls("transfer"), shop.post("/v1/disbursements", {"destination": destination}).status_code) == (
        [],
        409,
    )
    world.cli("disbursements", "resume", "--merchant", shop.id)
    world.ask_again()
    assert_ends(shop, waiting, "paid", wallet=400, sent=[600])


@pytest.mark.parametrize("days", [0, 2])
def test_a_backup_from_before_the_send_does_not_pay_again(shop, destination, days):
    send_and_lose(shop, restored := disburse(shop, destination))

    days_pass(shop, days)

    assert_ends(shop, restored, "paid", wallet=0, sent=[1000])


def test_a_webhook_for_a_disbursement_that_a_restore_lost_stops_the_next_run(world, shop, destination):
    send_and_lose(shop, destination=destination)

    shop.hear_webhooks()

    assert world.open_cases() == ["unknown_disbursement"]
    assert world.cli("disbursements", "run", "--merchant", shop.id, "--currency", "USD").exit_code != 0
    world.settle()
    assert (transferred(shop), shop.balance(WALLET)) == ([1000], 1000)
