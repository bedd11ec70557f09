"""Delivers one account's webhooks as unreliably as it is told to."""

import ipaddress
import itertools
import random
import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from payonce.sandbox.simulator.faults import check_probability
from payonce.sandbox.simulator.records import ControlError, Webhook
from payonce.sandbox.simulator.scheduler import Scheduler

# Takes the endpoint's secret. Signing waits for delivery, since signatures carry the time.
Event = Callable[[str], Webhook]

RETRY_AFTER_SECONDS = (0.5, 2.0, 5.0, 15.0)  # outlasts a restart of the receiver
DELAY_SECONDS = (0.2, 1.5)  # long enough for a payment's later events to overtake
TIMEOUT_SECONDS = 5.0
MOST_AT_ONCE = 64


@dataclass(frozen=True)
class Endpoint:
    url: str | None
    secret: str
    hold: bool = False
    seed: int = 0
    lost: float = 0
    repeated: float = 0
    reordered: float = 0
    early: float = 0
    at_once: int = 1
    only: list[str] | None = None  # Stripe's types of event.

    def __post_init__(self) -> None:
        if self.url is None and not self.hold:
            raise ControlError("webhooks need a url unless they are held")
        if self.url is not None and not _is_loopback(self.url):
            raise ControlError("the webhook url must be http:// on a loopback address")
        if not 1 <= self.at_once <= MOST_AT_ONCE:
            raise ControlError(f"at_once must be between 1 and {MOST_AT_ONCE}")
        for name in ("lost", "repeated", "reordered", "early"):
            check_probability(name, getattr(self, name))


class Sender:
    def __init__(self, stopping: threading.Event) -> None:
        self.endpoint: Endpoint | None = None
        self._dice = random.Random(0)
        self._held: deque[Event] = deque()
        self._stopping = stopping
        self._schedulers = itertools.cycle([Scheduler(stopping)])

    def register(self, endpoint: Endpoint) -> None:
        self.endpoint, self._dice = endpoint, random.Random(endpoint.seed)
        self._schedulers = itertools.cycle([Scheduler(self._stopping) for _ in range(endpoint.at_once)])

    def route(self, events: list[Event]) -> list[Event]:
        """Decide each event's fate. Returns the early ones, for the caller to deliver before it replies."""
        endpoint = self.endpoint
        if endpoint is None:
            return []
        if endpoint.hold:
            self._held.extend(events)
            return []
        early = []
        for event in events:
            if self._happens(endpoint.lost):
                continue
            if self._happens(endpoint.early):
                early.append(event)
            else:
                self._send(event, delayed=self._happens(endpoint.reordered))
            if self._happens(endpoint.repeated):
                self._send(event, delayed=True)
        return early

    def deliver(self, event: Event, retries: tuple[float, ...] = RETRY_AFTER_SECONDS) -> None:
        endpoint = self.endpoint
        if endpoint is None or endpoint.url is None or endpoint.hold:
            self._held.append(event)
        elif not _post(endpoint.url, event(endpoint.secret)) and retries:
            next(self._schedulers).after(retries[0], partial(self.deliver, event, retries[1:]))

    def take_held(self) -> list[Webhook]:
        if self.endpoint is None:
            return []
        return [self._held.popleft()(self.endpoint.secret) for _ in range(len(self._held))]

    def _send(self, event: Event, *, delayed: bool) -> None:
        seconds = self._dice.uniform(*DELAY_SECONDS) if delayed else 0
        next(self._schedulers).after(seconds, partial(self.deliver, event))

    def _happens(self, rate: float) -> bool:
        return self._dice.random() < rate


def _post(url: str, webhook: Webhook) -> bool:
    # http.client uses no proxy and follows no redirect, so a delivery cannot leave this machine.
    target = urlsplit(url)
    path = (target.path or "/") + (f"?{target.query}" if target.query else "")
    try:
        with closing(HTTPConnection(target.hostname or "", target.port or 80, TIMEOUT_SECONDS)) as connection:
            connection.request("POST", path, webhook.body, webhook.headers)
            with connection.getresponse() as response:
                response.read()
                return 200 <= response.status < 300
    except (OSError, HTTPException):
        return False


def _is_loopback(url: str) -> bool:
    try:
        target = urlsplit(url)
        if not url.isascii() or target.scheme != "http" or target.port == 0:
            return False
        return target.hostname == "localhost" or ipaddress.ip_address(target.hostname or "").is_loopback
    except ValueError:
        return False
