"""One order's payment, and the steps that the kinds of order are made of."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from payonce.sandbox.drill.evidence import Deed, Json
from payonce.sandbox.drill.plan import ADYEN
from payonce.sandbox.drill.world import HOME_CURRENCY, RATES, World
from payonce.sandbox.simulator import Control, ControlError
from payonce_client import OutcomeUnknown, Payonce, Refused
from payonce_client.models import Payment, Refund

T = TypeVar("T")

# These have the same minor unit at every provider as in ISO 4217, so the checker converts nothing.
CURRENCIES = (HOME_CURRENCY, HOME_CURRENCY, *RATES)
DOUBLE_CLICKS = 0.05
LATE_REPEATS = 0.05
# A shopper who left would leave a challenge or a debit for a person to end.
SHOPPERS_PATIENCE = 4


class Order:
    def __init__(self, world: World, number: int, name: str) -> None:
        self.world, self.number, self.key = world, number, f"order-{number}"
        self.dice = dice = world.plan.dice(self.key)
        self.amount = dice.randint(500, 20_000)
        self.is_made = False
        self.terms: Json = {
            "amount": self.amount,
            "currency": dice.choice(CURRENCIES),
            "payment_method": "pm_card_visa",
            "customer": f"cus_{number}",
            "provider": dice.choice(list(world.plan.weather)),
            "reference": self.key,
            "description": name,
        }

    @property
    def provider(self) -> str:
        return str(self.terms["provider"])

    @property
    def control(self) -> Control:
        return self.world.controls[self.provider]

    @property
    def name_at_provider(self) -> str:
        """Adyen gives no reference until a challenge is over, and its controls take ours."""
        return self.payment.id if self.provider == ADYEN else str(self.payment.provider_reference)

    def only_at(self, *providers: str) -> None:
        self.terms["provider"] = self.dice.choice([each for each in providers if each in self.world.plan.weather])

    def part(self) -> int:
        return self.dice.randint(100, self.amount - 100)

    def create(self, **terms: object) -> bool:
        """A term that is None is left out."""
        request: Json = {name: value for name, value in (self.terms | terms).items() if value is not None}
        if payment := self.post(lambda payonce: payonce.payments.create, self.key, **request):
            self.payment: Payment = payment
            self.is_made = True
        return payment is not None

    def pay(self, **terms: object) -> str | None:
        return self.outcome() if self.create(**terms) else None

    def outcome(self, *pending: str) -> str | None:
        decided = self.watch(lambda payment: payment.status not in ("pending", *pending))
        return self.payment.status if decided else None

    def shopper_finds(self, state: str) -> bool:
        self.watch(lambda payment: payment.status != "pending" or payment.state == state, SHOPPERS_PATIENCE)
        return self.payment.state == state

    def watch(self, is_done: Callable[[Payment], bool], patience: float = 1) -> bool:
        payment = self.poll(lambda payonce: payonce.payments.get(self.payment.id), is_done, patience)
        self.payment = payment or self.payment
        return payment is not None

    def poll(self, read: Callable[[Payonce], T], is_done: Callable[[T], bool], patience: float = 1) -> T | None:
        plan = self.world.plan
        # The more clients, the longer the queue, and asking early would only lengthen it.
        deadline, pause_seconds = time.monotonic() + patience * plan.patience_seconds, 0.15 + plan.clients / 100
        while time.monotonic() < deadline:
            self.world.callers.pause(pause_seconds)
            if (found := self.call(read)) and is_done(found):
                return found
            pause_seconds = min(pause_seconds * 1.5, 2.5)
        return None

    def capture(self, **request: int) -> None:
        self.post(lambda payonce: partial(payonce.payments.capture, self.payment.id), f"{self.key}-capture", **request)

    def cancel(self, rival: int = 0) -> None:
        self.post(lambda payonce: partial(payonce.payments.cancel, self.payment.id), f"{self.key}-cancel", rival)

    def refresh(self, **request: Any) -> None:
        self.call(lambda payonce: payonce.payments.refresh(self.payment.id, **request))

    def refund(self, amount: int, rival: int = 0) -> Refund | None:
        key, id = f"{self.key}-refund-{rival}", self.payment.id
        return self.post(lambda payonce: partial(payonce.refunds.create, id), key, rival, amount=amount, reason=key)

    def post(self, method: Callable[[Payonce], Callable[..., T]], key: str, rival: int = 0, **request: Any) -> T | None:
        """Rivals and repeats start at different web processes. The first order always repeats itself."""

        def send(repeat: int) -> T | None:
            return self.call(lambda payonce: method(payonce)(idempotency_key=key, **request), rival + repeat)

        roll = self.world.plan.dice(f"habits:{key}").random()
        if roll < DOUBLE_CLICKS:
            return next(filter(None, at_once(partial(send, 0), partial(send, 1))), None)
        reply = send(0)
        if roll < DOUBLE_CLICKS + LATE_REPEATS or self.number == 0:
            repeated = send(1)
            return reply or repeated
        return reply

    def call(self, request: Callable[[Payonce], T], rival: int = 0) -> T | None:
        """The checker judges a refusal, or the lack of an answer, from the exchanges."""
        try:
            return request(self.world.callers.at(self.number + rival))
        except (Refused, OutcomeUnknown):
            return None

    def stage(self, command: str, *arguments: object, amount: int | None = None) -> Any:
        """Have something happen at the provider, and keep a note of it."""
        result = getattr(self.control, command)(*arguments)
        self.world.deeds.append(Deed(command, self.payment.id, amount))
        return result

    def stage_unless_late(self, command: str, *arguments: object, amount: int | None = None) -> None:
        """For what races a request to Payonce, which the provider may have had first."""
        with suppress(ControlError):
            self.stage(command, *arguments, amount=amount)


def at_once(*requests: Callable[[], T]) -> list[T]:
    with ThreadPoolExecutor(len(requests)) as pool:
        return [future.result() for future in [pool.submit(request) for request in requests]]
