"""A merchant's endpoint that learns of payments by webhook alone, and is by turns down, slow and well."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException, parse_headers
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Thread

from payonce.sandbox.drill.evidence import Json
from payonce.sandbox.ports import HOST
from payonce_client import InvalidWebhook, Payonce, verify_webhook

# The second brings `payment.capture_failed` too.
EVENTS = ["payment.captured", "payment.failed"]
# A spell for every five seconds, over and over.
SPELLS = ("well", "down", "slow", "well", "well", "well")
SPELL_SECONDS = 5
SLOW_SECONDS = 3
# The chance that it takes an event in and answers 500 all the same, which brings a repeat.
STUMBLES = 0.03


class Shop(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__((HOST, 0), _Delivery)
        self.heard: list[Json] = []
        self.secret = ""
        self.calm = False
        self._opened_at = time.monotonic()

    @property
    def spell(self) -> str:
        turn = int((time.monotonic() - self._opened_at) / SPELL_SECONDS)
        return "well" if self.calm else SPELLS[turn % len(SPELLS)]


@contextmanager
def open_shop(payonce: Payonce) -> Iterator[Shop]:
    with Shop() as shop:
        url = f"http://{HOST}:{shop.server_address[1]}/payonce"
        shop.secret = payonce.webhook_endpoints.create(url=url, events=EVENTS).secret
        Thread(target=shop.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield shop
        finally:
            shop.shutdown()


class _Delivery(StreamRequestHandler):
    server: Shop

    def handle(self) -> None:
        if self.server.spell == "down":
            return
        # A worker can be killed at any point of its request.
        with suppress(OSError, HTTPException):
            self.rfile.readline()
            headers = parse_headers(self.rfile)
            status = self._take(self.rfile.read(int(headers.get("Content-Length", 0))), dict(headers))
            self.wfile.write(b"HTTP/1.1 %d Shop\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)

    def _take(self, body: bytes, headers: dict[str, str]) -> int:
        shop = self.server
        try:
            shop.heard.append(verify_webhook(body, headers, shop.secret).to_dict())
        except InvalidWebhook:
            return 400
        if shop.spell == "slow":
            time.sleep(SLOW_SECONDS)
        return 500 if not shop.calm and random.random() < STUMBLES else 200
