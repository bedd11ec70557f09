"""What a drill does. The seed fixes the orders and the schedule; the machine's timing does the rest."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from payonce.sandbox.drill.faults import FAULTS

LEASE_SECONDS = 5
# Only the clocks are shorter than in production. Commits are durable.
SETTINGS = {
    "PAYONCE_LEASE_SECONDS": str(LEASE_SECONDS),
    "PAYONCE_PROVIDER_TIMEOUT_SECONDS": "2",
    "PAYONCE_SWEEP_INTERVAL_SECONDS": "5",
    "PAYONCE_WEBHOOK_RETRY_CAP_SECONDS": "30",
    # Five times this, and the limit below, are longer than work queues under the drill's load and faults.
    "PAYONCE_STUCK_AFTER_SECONDS": "5",
    "PAYONCE_OVERDUE_AFTER_SECONDS": "35",
}

# Out of every hundred orders. Each is one payment, and what follows it.
MIX = {
    "buy": 37,
    "be_declined": 4,
    "capture": 5,
    "cancel": 2,
    "race_capture_and_cancel": 2,
    "cancel_at_once": 2,
    "refund": 4,
    "race_refunds": 3,
    "fall_back": 2,
    "name_a_fallback": 3,
    "pay_on_page": 3,
    "dawdle_past_cancel": 2,
    "dawdle_past_expiry": 2,
    "meet_a_challenge": 3,
    "pay_by_debit": 2,
    "dispute": 2,
    "fail_capture": 1,
    "fail_capture_and_retry": 1,
    "fail_refund": 1,
    "end_hold_in_dashboard": 1,
    "refund_in_dashboard": 1,
    "split_and_refund": 4,
    "top_up_and_spend": 4,
    "let_a_share_wait": 2,
    "pay_by_connect": 3,
    "pay_by_bank": 3,
    "back_date": 1,
}

PAYMENTS_PER_FAULT = 80
PAYMENTS_PER_BANK_DAY = 1000


@dataclass(frozen=True)
class Weather:
    """The chance of each fault for one call to a provider, and for one of its webhooks."""

    calls: Mapping[str, float]
    webhooks: Mapping[str, float]


_PASSING = {
    "lost_request": 0.01,
    "lost_reply": 0.025,
    "slow": 0.005,
    "429": 0.015,
    "503": 0.005,
    "502_before": 0.01,
    "502_after": 0.01,
    "garbage": 0.005,
    "500_after": 0.004,
}
_UNRULY = {"repeated": 0.05, "reordered": 0.1, "early": 0.05}
STRIPE, ADYEN, PAYPAL = "sandbox", "sandbox-adyen", "sandbox-paypal"
# An Adyen account that refuses every connection until the faults stop.
UNREACHABLE = "unreachable"
# A stored 500 that did nothing can leave no evidence either way, and nor can a lost Adyen webhook,
# since Adyen cannot be asked. Those need a person, and are rare here as they are in life.
WEATHER = {
    STRIPE: Weather(_PASSING | {"500_before": 0.0008}, _UNRULY | {"lost": 0.05}),
    ADYEN: Weather(_PASSING | {"500_before": 0.0002}, _UNRULY | {"lost": 0.005}),
    PAYPAL: Weather(_PASSING | {"500_before": 0.004}, _UNRULY | {"lost": 0.02}),
}


@dataclass(frozen=True)
class Fault:
    at_order: int
    verb: str
    kind: str
    copy: int


@dataclass(frozen=True)
class Plan:
    payments: int
    seed: int
    copies: int = 2
    mix: Mapping[str, int] = field(default_factory=MIX.copy)
    faults: Mapping[str, int] = field(default_factory=FAULTS.copy)
    weather: Mapping[str, Weather] = field(default_factory=WEATHER.copy)
    # How long a client watches a pending payment, and the drill a system that has work left.
    patience_seconds: float = 20
    converge_seconds: float = 180

    @property
    def clients(self) -> int:
        """Few enough in a short drill that orders are still starting when its last fault strikes."""
        return min(max(self.payments // 10, 10), 80)

    @property
    def bank_days(self) -> set[int]:
        """The orders at which sellers are paid, and a statement comes."""
        count = max(self.payments // PAYMENTS_PER_BANK_DAY, 1) if "pay_by_bank" in self.mix else 0
        return {int((number + 0.6) * self.payments / count) for number in range(count)}

    @property
    def closing_day(self) -> int | None:
        """The order at which a past month is closed."""
        return self.payments // 3 if "back_date" in self.mix else None

    def dice(self, purpose: str) -> random.Random:
        return random.Random(f"{self.seed}:{purpose}")

    def orders(self) -> list[str]:
        return list(islice(_deal(self.mix, self.dice("orders")), self.payments))

    def schedule(self) -> list[Fault]:
        """Paced by orders and not by the clock, so a slow machine meets as many faults as a fast one."""
        dice = self.dice("faults")
        count = max(len(self.faults), self.payments // PAYMENTS_PER_FAULT) if self.faults else 0
        return [
            Fault(int((number + 0.5 + dice.random() / 2) * self.payments / count), verb, kind, copy)
            for number, name in enumerate(islice(_deal(self.faults, dice), count))
            for (verb, kind), copy in [(name.split(), dice.randrange(self.copies))]
        ]


def _deal(weights: Mapping[str, int], dice: random.Random) -> Iterator[str]:
    """One of each, so that a short drill misses nothing, and then shuffled decks."""
    yield from dice.sample(list(weights), len(weights))
    while True:
        yield from dice.sample(list(weights), sum(weights.values()), counts=list(weights.values()))
