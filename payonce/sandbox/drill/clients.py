"""A merchant's application as it should be written: it retries with the same key, at either web process."""

import json
import random
import time
from collections.abc import Sequence
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from threading import Event
from urllib.parse import urlsplit

from payonce.sandbox.drill.evidence import Exchange, Json

TIMEOUT_SECONDS = 2.5
GIVE_UP_SECONDS = 90


class Callers:
    """Shared by all the clients. Every try is kept in `told`, whatever came of it."""

    def __init__(self, urls: Sequence[str], api_key: str) -> None:
        self.told: list[Exchange] = []
        self.stopping = Event()
        self._addresses = [urlsplit(url).netloc for url in urls]
        self._api_key = api_key

    def call(self, web: int, path: str, key: str | None = None, request: Json | None = None) -> Json | None:
        """POST if there is a key, else GET. Returns the reply's body, or None for a refusal."""
        deadline, failures = time.monotonic() + GIVE_UP_SECONDS, 0
        while not self.stopping.is_set() and time.monotonic() < deadline:
            exchange = self._try(self._addresses[(web + failures) % len(self._addresses)], path, key, request)
            self.told.append(exchange)
            if not exchange.in_doubt:
                return exchange.reply if exchange.accepted else None
            failures += 1
            self.stopping.wait(random.uniform(0, min(0.03 * 3**failures, 1.5)))
        return None

    def _try(self, address: str, path: str, key: str | None, request: Json | None) -> Exchange:
        headers = {"Authorization": f"Bearer {self._api_key}", "Connection": "close"}
        sent_at = time.monotonic()
        try:
            # Not `requests`, which would take a share of the two cores that the drill is sized for.
            with closing(HTTPConnection(address, timeout=TIMEOUT_SECONDS)) as connection:
                if key:
                    connection.request("POST", path, json.dumps(request).encode(), headers | {"Idempotency-Key": key})
                else:
                    connection.request("GET", path, headers=headers)
                response = connection.getresponse()
                status, body, replayed = response.status, response.read(), "Idempotent-Replayed" in response.headers
        except (OSError, HTTPException):
            status, body, replayed = None, b"", False
        return Exchange(path, key, request, status, body, replayed, sent_at, time.monotonic())
