"""A merchant's application: `payonce-client`, over a transport that keeps every try and fails over between webs."""

import json
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from threading import Event, local
from urllib.parse import urlsplit

import httpx

from payonce.sandbox.drill.evidence import Exchange
from payonce_client import Payonce, Retries

TIMEOUT_SECONDS = 2.5
RETRIES = Retries(attempts=sys.maxsize, longest_pause_seconds=1.5, give_up_after_seconds=90)


class Stopped(Exception):
    """The drill is over, or has broken off."""


class Callers:
    """Shared by all the clients. Every try is kept in `told`, whatever came of it."""

    def __init__(self, urls: Sequence[str], api_key: str) -> None:
        self.told: list[Exchange] = []
        self.stopping = Event()
        addresses = [urlsplit(url).netloc for url in urls]
        transports = [_Transport(addresses[n:] + addresses[:n], self) for n in range(len(urls))]
        self._clients = [
            Payonce(url, api_key, retries=RETRIES, http=httpx.Client(transport=transport, trust_env=False))
            for url, transport in zip(urls, transports, strict=True)
        ]

    def at(self, web: int) -> Payonce:
        """The client whose first try goes to that web process."""
        return self._clients[web % len(self._clients)]

    def pause(self, seconds: float) -> None:
        if self.stopping.wait(seconds):
            raise Stopped


class _Transport(httpx.BaseTransport):
    """Not httpx's own, which would take a share of the two cores that the drill is sized for."""

    def __init__(self, addresses: Sequence[str], callers: Callers) -> None:
        self._addresses, self._callers, self._thread = addresses, callers, local()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        self._callers.pause(0)
        failures, sent_at = getattr(self._thread, "failures", 0), time.monotonic()
        response = _send(self._addresses[failures % len(self._addresses)], request)
        exchange = Exchange(
            path=request.url.path,
            key=request.headers.get("Idempotency-Key", "").strip('"') or None,
            request=json.loads(request.content) if request.content else None,
            status=response.status_code if response else None,
            body=response.content if response else b"",
            replayed=response is not None and "Idempotent-Replayed" in response.headers,
            sent_at=sent_at,
            ended_at=time.monotonic(),
        )
        self._callers.told.append(exchange)
        self._thread.failures = failures + 1 if exchange.in_doubt else 0
        if response is None:
            raise httpx.ReadError("no reply")
        return response


def _send(address: str, request: httpx.Request) -> httpx.Response | None:
    headers = dict(request.headers) | {"connection": "close"}
    try:
        with closing(HTTPConnection(address, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request(request.method, request.url.raw_path.decode(), request.content or None, headers)
            reply = connection.getresponse()
            return httpx.Response(reply.status, headers=reply.getheaders(), content=reply.read())
    except (OSError, HTTPException):
        return None
