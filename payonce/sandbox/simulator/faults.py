"""The ways a call can go wrong, and one account's plan for which calls will."""

import json
import math
import random
from dataclasses import dataclass, replace
from typing import get_args

from payonce.sandbox.simulator.records import Action, ControlError, Json
from payonce.sandbox.simulator.wire import JSON, Reply

FAULTS = (
    "lost_request",
    "lost_reply",
    "slow",
    "429",
    "401",
    "503",
    "502_before",
    "502_after",
    "500_before",
    "500_after",
    "garbage",
)
SLOW_SECONDS = 3.0
ANY_ACTION = "*"
# These come and go with a client's caches, so a fault meant for a payment's call must not land on one.
ONLY_BY_NAME = ("token", "certificate")


@dataclass(frozen=True)
class Fault:
    name: str
    seconds: float = SLOW_SECONDS


@dataclass
class _Injection:
    action: str
    fault: Fault
    times_left: float


class FaultPlan:
    """Guarded by its account's lock."""

    def __init__(self) -> None:
        self.count = 0
        self.latency_seconds = 0.0
        self._injections: list[_Injection] = []
        self._tampering: list[tuple[str, Json]] = []
        self._rates: dict[Fault, float] = {}
        self._dice = random.Random(0)

    def inject(self, action: str, fault: Fault, times: int | None) -> None:
        _check_action(action)
        _check_fault(fault)
        if times is not None and times < 1:
            raise ControlError("times must be at least 1, or None for every call")
        self._injections.append(_Injection(action, fault, math.inf if times is None else times))

    def set_rates(self, seed: int, rates: dict[Fault, float]) -> None:
        for fault, rate in rates.items():
            _check_fault(fault)
            check_probability(fault.name, rate)
        if round(sum(rates.values()), 9) > 1:
            raise ControlError("a call suffers one fault at most, so the rates cannot add up to more than 1")
        self._rates, self._dice = rates, random.Random(seed)

    def tamper(self, action: str, fields: Json) -> None:
        _check_action(action)
        self._tampering.append((action, fields))

    def clear(self) -> None:
        self.latency_seconds = 0.0
        self._injections, self._tampering, self._rates = [], [], {}

    def draw(self, action: Action) -> Fault | None:
        fault = self._next_injected(action) or (None if action in ONLY_BY_NAME else self._roll())
        if fault is not None:
            self.count += 1
        return fault

    def tampered(self, action: Action, reply: Reply) -> Reply:
        is_json = JSON.items() <= reply.headers.items()
        for index, (target, fields) in enumerate(self._tampering):
            if reply.status in (200, 201) and is_json and _covers(target, action):
                del self._tampering[index]
                return replace(reply, body=json.dumps(json.loads(reply.body) | fields))
        return reply

    def _next_injected(self, action: Action) -> Fault | None:
        for index, injection in enumerate(self._injections):
            if _covers(injection.action, action):
                injection.times_left -= 1
                if injection.times_left <= 0:
                    del self._injections[index]
                return injection.fault
        return None

    def _roll(self) -> Fault | None:
        roll = self._dice.random()
        for fault, rate in self._rates.items():
            roll -= rate
            if roll < 0:
                return fault
        return None


def check_probability(name: str, rate: float) -> None:
    if not 0 <= rate <= 1:
        raise ControlError(f"the rate of {name} must be between 0 and 1")


def check_seconds(seconds: float) -> None:
    if not 0 <= seconds < math.inf:
        raise ControlError("seconds must be zero or more")


def _covers(target: str, action: Action) -> bool:
    return target == action or (target == ANY_ACTION and action not in ONLY_BY_NAME)


def _check_fault(fault: Fault) -> None:
    if fault.name not in FAULTS:
        raise ControlError(f"unknown fault {fault.name!r}; choose from {', '.join(FAULTS)}")
    check_seconds(fault.seconds)


def _check_action(action: str) -> None:
    actions = (*get_args(Action), ANY_ACTION)
    if action not in actions:
        raise ControlError(f"unknown action {action!r}; choose from {', '.join(actions)}")
