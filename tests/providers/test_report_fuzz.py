"""Damaged reports, transfers and old payments give storable values or a clear refusal."""

import random
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from app.errors import UsageError
from app.providers.contract import ProviderUnavailable
from app.providers.facts import PastPayment
from app.providers.paypal import transactions
from app.providers.stripe import balance, history, listing
from app.providers.stripe.transfers import read_transfer
from app.reconciliation.reports import BadReport
from tests.providers.test_webhook_fuzz import ODD, SEED, mutant
from tests.reconciliation.test_paypal_reports import SALE, row
from tests.reconciliation.test_paypal_search import Search, sale
from tests.reconciliation.test_reports import read, text_of

MUTANTS = 1500
TEXTS = [each for each in ODD if isinstance(each, str) and each != "\ud800"]


def assert_storable(lines):
    for line in lines:
        assert all(value.isprintable() for value in line if isinstance(value, str)), line
        assert all(type(amount) is int and abs(amount) < 2**63 for amount in (line.amount, line.gross, line.fee))
        assert line.occurred_at.tzinfo is UTC


def test_a_damaged_activity_download():
    dice, taken = random.Random(SEED), 0
    exchange = [
        row("General Currency Conversion", "-1,998.62"),
        row("General Currency Conversion", "9.00", Currency="EUR"),
    ]
    rows = [
        SALE,
        *exchange,
        row("Payment Refund", "-5.00"),
        row("Chargeback", "-9.00"),
        row("General Withdrawal", "-1.00"),
    ]
    rows = [each | {"Transaction ID": f"T{number}", "Balance Impact": ""} for number, each in enumerate(rows)]

    for _ in range(MUTANTS):
        some = dice.sample(rows, dice.randint(1, 3))
        some[0] = some[0] | {dice.choice(list(some[0])): dice.choice([*TEXTS, *SALE.values()])}
        data = text_of(*some).encode()
        with suppress(BadReport):
            assert_storable(read(data[: dice.randrange(len(data))] if dice.random() < 0.1 else data))
            taken += 1

    assert MUTANTS / 20 < taken < MUTANTS


def test_a_damaged_page_of_transaction_search(monkeypatch):
    monkeypatch.setattr(transactions._fetch.retry, "sleep", lambda _: None)
    dice, taken = random.Random(SEED), 0

    for _ in range(MUTANTS):
        seed = dice.random()
        search = Search(sale(), spoil=lambda reply, seed=seed: mutant(reply, random.Random(seed)))
        with suppress(ProviderUnavailable, UsageError):
            assert_storable(search.lines())
            taken += 1

    assert MUTANTS / 20 < taken < MUTANTS


def test_a_damaged_transfer():
    tag = {"payonce_installation": "here", "payonce_payment": "dsb_1", "payonce_operation": "op_1"}
    whole = {"id": "tr_1", "amount": 1000, "amount_reversed": 300, "currency": "eur", "destination": "acct_1"}
    whole |= {"metadata": tag, "reversals": {"data": [{"id": "trr_1", "amount": 300}]}}
    dice = random.Random(SEED)

    found = list(filter(None, (read_transfer(mutant(whole, dice)) for _ in range(MUTANTS))))

    assert MUTANTS / 20 < len(found) < MUTANTS
    for transfer in found:
        assert all(0 < amount < 2**63 for amount in (transfer.amount, *transfer.reversals.values()))
        assert not any(unfit in repr(transfer) for unfit in ("\\x00", "\\ud800")), transfer


@pytest.fixture
def stripe_that_lists(monkeypatch):
    """One object. Any other list is empty."""
    monkeypatch.setattr(listing._fetch.retry, "sleep", lambda _: None)

    def client(collection, listed):
        pages = {f"/v1/{collection}": [listed]}
        return SimpleNamespace(call=lambda _, path, **__: {"data": pages.get(path, []), "has_more": False})

    return client


def test_a_damaged_balance_transaction(stripe_that_lists):
    tag = {"payonce_installation": "here", "payonce_payment": "pay_1", "payonce_operation": "op_1"}
    source = {"id": "ch_1", "amount": 1000, "amount_captured": 1000, "currency": "usd", "payment_intent": "pi_1"}
    whole = {"id": "txn_1", "created": 1_700_000_000, "reporting_category": "charge", "amount": 920, "fee": 10}
    whole |= {"currency": "eur", "exchange_rate": 0.92, "source": source | {"metadata": tag}}
    dice, taken = random.Random(SEED), 0

    for _ in range(MUTANTS):
        stripe = stripe_that_lists("balance_transactions", mutant(whole, dice))
        with suppress(ProviderUnavailable):
            assert_storable(balance.settled_lines(stripe, datetime.now(UTC), None))
            taken += 1

    assert MUTANTS / 20 < taken < MUTANTS


def test_a_damaged_old_payment(stripe_that_lists):
    common = {"created": 1_700_000_000, "currency": "usd", "status": "succeeded", "metadata": {"order": "1"}}
    refund = common | {"object": "refund", "id": "re_1", "amount": 100, "payment_intent": "pi_1"}
    charge = {
        "id": "ch_1",
        "created": 1_700_000_000,
        "disputed": False,
        "refunds": {"data": [refund], "has_more": False},
    }
    whole = common | {"object": "payment_intent", "id": "pi_1", "amount": 1000, "amount_received": 1000}
    whole |= {"customer": "cus_1", "description": "Two mugs", "latest_charge": charge}
    dice, read = random.Random(SEED), []

    for _ in range(MUTANTS):
        stripe = stripe_that_lists("payment_intents", mutant(whole, dice))
        with suppress(ProviderUnavailable):
            read += next(history.past_payments(stripe, datetime.now(UTC), None, lambda: None))

    assert MUTANTS / 20 < sum(isinstance(each, PastPayment) for each in read) < MUTANTS
    assert not any(unfit in repr(read) for unfit in ("\\x00", "\\ud800"))
