"""A shop that keeps selling through an upgrade, with only the requests that both releases know."""

import json
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, cycle
from threading import Event

import requests

from payonce.sandbox.client import Json, send
from payonce.sandbox.ports import HOST
from payonce.sandbox.shop import ENDPOINTS
from payonce.sandbox.stack import Stack

_CLIENTS = 12
_PAUSE_SECONDS = 0.3
_GIVE_UP_SECONDS = 90


class Unanswered(Exception):
    """A request was refused, or its answer or its outcome never came."""


@dataclass(frozen=True)
class Sale:
    payment_id: str
    captured: int
    refunded: int


class Shop:
    def __init__(self, stack: Stack) -> None:
        self.sales: list[Sale] = []
        self.statuses: list[int | None] = []  # Of every try. None if it got no reply.
        self.events: list[Json] = []
        self._stack, self._numbers = stack, count()
        self._closing, self._abandoned = Event(), Event()

    @contextmanager
    def listening(self) -> Iterator[None]:
        events = self.events

        class Endpoint(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                events.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(204)
                self.end_headers()

            def log_message(self, format: str, *args: object) -> None:
                """Silent."""

        with ThreadingHTTPServer((HOST, 0), Endpoint) as server, ThreadPoolExecutor(1) as pool:
            pool.submit(server.serve_forever)
            try:
                wanted = {"url": f"http://{HOST}:{server.server_port}", "events": ["payment.captured"]}
                self._stack.client.change("POST", ENDPOINTS, wanted)
                yield
            finally:
                server.shutdown()

    @contextmanager
    def selling(self) -> Iterator[None]:
        """The block ends once the sales that were begun are complete."""
        with ThreadPoolExecutor(_CLIENTS) as pool:
            try:
                clients = [pool.submit(self._keep_selling) for _ in range(_CLIENTS)]
                yield
                self._closing.set()
                for client in clients:
                    client.result()
            finally:
                self._abandoned.set()

    def _keep_selling(self) -> None:
        while not self._closing.is_set():
            self.sales.append(self._sell(next(self._numbers)))

    def _sell(self, number: int) -> Sale:
        dice, key = random.Random(number), f"order-{number}"
        amount, is_held, is_returned = dice.randint(500, 20_000), dice.random() < 0.4, dice.random() < 0.4
        terms = {"amount": amount, "currency": "USD", "payment_method": "pm_card_visa", "customer": f"cus_{number}"}
        terms |= {"provider": dice.choice(list(self._stack.accounts)), "capture": "manual" if is_held else "automatic"}
        payment_id = self._ask("/v1/payments", key, terms)["id"]
        path = f"/v1/payments/{payment_id}"
        if is_held:
            self._watch(path, lambda payment: payment["status"] == "authorised")
            amount -= 100
            self._ask(f"{path}/capture", f"{key}-capture", {"amount": amount})
        self._watch(path, lambda payment: payment["amount_captured"] == amount)
        if refunded := amount // 3 if is_returned else 0:
            self._ask(f"{path}/refunds", f"{key}-refund", {"amount": refunded})
            self._watch(path, lambda payment: payment["amount_refunded"] == refunded)
        return Sale(payment_id, amount, refunded)

    def _watch(self, path: str, is_done: Callable[[Json], bool]) -> None:
        for _ in self._tries(f"{path} did not get where it should."):
            if is_done(self._ask(path)):
                return

    def _ask(self, path: str, key: str | None = None, body: Json | None = None) -> Json:
        """POST if there is a key, else GET. With no clear answer, ask again at the other web process."""
        headers = {"Authorization": f"Bearer {self._stack.merchant.api_key}", "Idempotency-Key": key}
        urls = cycle(random.sample(list(self._stack.urls.values()), len(self._stack.urls)))
        tries = self._tries(f"{path} got no answer.")
        while True:
            reply = None
            with suppress(requests.RequestException):
                reply = send("POST" if key else "GET", next(urls) + path, headers=headers, json=body)
            self.statuses.append(None if reply is None else reply.status_code)
            if reply is not None and reply.ok:
                return dict(reply.json())
            if reply is not None and reply.status_code < 500 and "request_in_flight" not in reply.text:
                raise Unanswered(f"{path} was refused: {reply.text}")
            next(tries)

    def _tries(self, complaint: str) -> Iterator[None]:
        deadline = time.monotonic() + _GIVE_UP_SECONDS
        while not self._abandoned.wait(_PAUSE_SECONDS) and time.monotonic() < deadline:
            yield
        raise Unanswered(complaint)
