"""One payment's life in any order of requests, faults, news and time, beside a model that knows only sums."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import outbox
from app.providers import ADAPTERS
from payonce.sandbox.simulator.records import ControlError

SEED, LIVES, STEPS = 1, 12, 16
AMOUNT = 1000
PAID = ("captured", "partially_refunded", "refunded")
ENDED = ("failed", "cancelled", "expired")
CARDS = ["visa", "visa", "visa", "authenticationRequired", "chargeDeclined"]
FAULTS = ["lost_request", "429", "502_before", "500_before", "500_after", "lost_reply", "garbage"]

amounts = st.sampled_from([300, 700, AMOUNT])
faults = st.none() | st.sampled_from(FAULTS)
# How much gets done before the next step.
paces = st.sampled_from(["work", "work and hear", "nothing"])


@dataclass
class Model:
    """What was asked for, and the provider's record of what came of it."""

    may_capture: int
    may_refund: Counter = field(default_factory=Counter)
    movements: list = field(default_factory=list)

    def amounts(self, *kinds):
        return [movement.amount for movement in self.movements if movement.kind in kinds]

    @property
    def captured(self):
        return sum(self.amounts("capture", "capture_failure"))

    @property
    def refunded(self):
        return -sum(self.amounts("refund", "refund_failure"))

    @property
    def disputed(self):
        return -sum(self.amounts("dispute", "dispute_reversal"))

    @property
    def paid_status(self):
        return {0: "captured", self.captured: "refunded"}.get(self.refunded, "partially_refunded")


def once_paid(life):
    return life.model.captured > 0


def when(*statuses):
    return precondition(lambda life: life.payment["status"] in statuses)


class Life(RuleBasedStateMachine):
    def __init__(self, world, kind):
        super().__init__()
        self.world, self.kind, self.shop = world, kind, world.add_shop(kind=kind)
        self.provider = self.shop.provider
        self.payment, self.unheard, self.heard, self.disputes = None, [], [], []
        self.was_aged = False

    @property
    def name(self):
        return self.payment["provider_reference"] or self.payment["id"]

    def go_on(self, pace):
        if pace != "nothing":
            self.world.work()
        if pace == "work and hear":
            self.hear_all()

    def hear_all(self):
        self.unheard += self.provider.held_webhooks()
        while self.unheard:
            self.deliver(self.unheard.pop())
        self.world.work()

    def deliver(self, webhook):
        assert self.shop.deliver(webhook).status_code == 200
        self.heard.append(webhook)

    def ask(self, route, body, action, fault):
        """Whether the request was accepted. The client always sends it twice."""
        path, key = f"/v1/payments/{self.payment['id']}/{route}", f"key-{self.payment['version']}-{route}-{body}"
        first, again = self.shop.post(path, body, key), self.shop.post(path, body, key)
        assert first.status_code == again.status_code in (202, 409, 422)
        if fault and first.status_code == 202:
            self.provider.inject(action, fault)
        return first.status_code == 202

    @initialize(card=st.sampled_from(CARDS), manual=st.booleans(), fault=faults, pace=paces)
    def create(self, card, manual, fault, pace):
        self.model = Model(may_capture=0 if manual else AMOUNT)
        if fault:
            self.provider.inject("confirm", fault)
        terms = {"capture": "manual" if manual else "automatic", "return_url": "https://shop.example/back"}
        on_a_page = (self.kind, card) == ("paypal", "authenticationRequired")
        terms |= {"checkout": "hosted"} if on_a_page else {"payment_method": f"pm_card_{card}"}
        self.payment = self.shop.payment(self.shop.start_payment(amount=AMOUNT, **terms))
        self.go_on(pace)

    @when("authorised")
    @rule(amount=amounts, fault=faults, pace=paces)
    def capture(self, amount, fault, pace):
        accepted = self.ask("capture", {"amount": amount}, "capture", fault)
        assert accepted or self.payment["last_operation"]["status"] == "pending" or self.was_aged
        if accepted:
            self.model.may_capture = amount
        self.go_on(pace)

    @when("pending", "requires_action", "authorised")
    @rule(fault=faults, pace=paces)
    def cancel(self, fault, pace):
        self.ask("cancel", {}, "cancel", fault)
        self.go_on(pace)

    @when("requires_action")
    @rule(succeed=st.booleans(), comes_back=st.booleans(), pace=paces)
    def answer_the_challenge(self, succeed, comes_back, pace):
        with suppress(ControlError):
            result = self.provider.authenticate(self.name, succeed)
            if comes_back:
                assert self.ask("refresh", {"details": {"redirectResult": result}} if result else {}, None, None)
        self.go_on(pace)

    @when(*PAID)
    @rule(amount=amounts, fault=faults, pace=paces)
    def refund(self, amount, fault, pace):
        accepted = self.ask("refunds", {"amount": amount}, "refund", fault)
        assert accepted == (amount <= self.payment["amount_refundable"])
        self.model.may_refund[-amount] += accepted
        self.go_on(pace)

    @precondition(once_paid)
    @rule(amount=amounts, pace=paces)
    def refund_in_the_dashboard(self, amount, pace):
        with suppress(ControlError):
            self.provider.dashboard_refund(self.name, amount)
            self.model.may_refund[-amount] += 1
        self.go_on(pace)

    @precondition(lambda life: life.model.refunded)
    @rule(which=st.integers(0, 3), pace=paces)
    def fail_a_refund_late(self, which, pace):
        refunds = [movement.reference for movement in self.model.movements if movement.kind == "refund"]
        with suppress(ControlError):
            self.provider.fail_refund(refunds[which % len(refunds)])
        self.go_on(pace)

    @precondition(lambda life: life.kind == "adyen" and once_paid(life) and not life.model.may_refund)
    @rule(pace=paces)
    def fail_the_capture_late(self, pace):
        self.provider.fail_capture(self.name)
        self.go_on(pace)

    # Only a report books PayPal's disputes.
    @precondition(lambda life: life.kind != "paypal" and once_paid(life))
    @rule(amount=amounts, pace=paces)
    def open_a_dispute(self, amount, pace):
        self.disputes.append(self.provider.open_dispute(self.name, amount))
        self.go_on(pace)

    @precondition(lambda life: life.disputes)
    @rule(won=st.booleans(), pace=paces)
    def close_a_dispute(self, won, pace):
        self.provider.close_dispute(self.disputes.pop(0), won)
        self.go_on(pace)

    @rule(which=st.integers(0, 20), repeat=st.booleans())
    def hear_one_webhook(self, which, repeat):
        self.unheard += self.provider.held_webhooks()
        if webhooks := self.heard if repeat else self.unheard:
            self.deliver(webhooks.pop(which % len(webhooks)))
        self.world.work()

    @rule(seconds=st.sampled_from([0, 0, 600, 2 * 86400, 40 * 86400]))
    def let_time_pass(self, seconds):
        self.was_aged |= seconds > 0
        self.provider.advance(seconds)
        self.world.age(seconds)
        self.world.sweep()
        self.world.skip_waits()
        self.world.work()

    @invariant()
    def nothing_moves_unasked_and_nothing_untrue_is_shown(self):
        before, self.payment = self.payment, self.shop.payment(self.payment["id"])
        model, status = self.model, self.payment["status"]
        model.movements = self.provider.movements()

        assert model.amounts("capture") in ([], [model.may_capture])
        assert Counter(model.amounts("refund")) <= model.may_refund
        assert status not in PAID or model.amounts("capture") == [self.payment["amount_captured"]]
        assert status not in ENDED or model.captured == 0
        assert before["status"] not in ENDED or status == before["status"]
        assert self.payment["version"] >= before["version"]
        assert self.world.count("outbox", "last_error IS NOT NULL") == 0

    def converge(self):
        self.provider.clear_faults()
        for _ in range(2):
            self.world.skip_waits()
            self.hear_all()
        if self.world.count("operations", "closed_at IS NULL") or self.world.count("inbox", "result IS NULL"):
            self.let_time_pass(self.world.settings.overdue_after_seconds + 1)
            self.world.settle(rounds=3)
            self.hear_all()
            self.world.sweep()
        if self.world.count("inbox", "result IS NULL"):
            self.give_up_lost_refunds()
        return self.world.open_cases()

    def give_up_lost_refunds(self):
        """A dashboard refund waits while a lost one of ours could be the same, until a person says that it is not."""
        for (case_id,) in self.world.sql("SELECT id FROM cases WHERE status = 'open' AND kind = 'unknown_outcome'"):
            result = self.world.cli("cases", "resolve", case_id, "--action", "mark_failed", "--reason", "Not there.")
            assert result.exit_code == 0, result.output
        self.world.settle()

    def teardown(self):
        if self.payment is None:
            return
        cases = self.converge()
        self.nothing_moves_unasked_and_nothing_untrue_is_shown()
        model, payment = self.model, self.payment

        assert cases or (payment["status"] != "pending" and not self.world.count("operations", "closed_at IS NULL"))
        assert payment["amount_captured"] == model.captured
        assert payment["amount_refunded"] == model.refunded
        assert payment["status"] == model.paid_status or not model.captured
        # A refund heard before the failure that made room for it looks like one too many, and goes to a person.
        in_suspense = self.shop.balance("suspense")
        assert not in_suspense or "money_in_suspense" in cases
        assert self.shop.balance("revenue") + in_suspense == model.captured - model.refunded
        assert self.shop.balance("disputes") == payment["amount_disputed"] == model.disputed
        self.shop.assert_books_agree()


@pytest.mark.parametrize("kind", ADAPTERS)
def test_every_life_ends_with_the_ledger_equal_to_the_providers_record(world, reused_world, monkeypatch, kind):
    # A wait ends only when a step ends it, so that a life can be replayed.
    monkeypatch.setattr(outbox, "backoff_seconds", lambda *_, **__: 3600)
    _, empty = reused_world

    @seed(SEED)
    def new_life():
        empty()
        return Life(world, kind)

    limits = settings(max_examples=LIVES, stateful_step_count=STEPS, phases=[Phase.generate])
    run_state_machine_as_test(new_life, settings=limits)
