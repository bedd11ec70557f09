"""A light load generator: threads, each on one kept-alive connection."""

import json
import random
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection

from bench.rig import Deployment

CLIENTS = 32


@dataclass(frozen=True)
class Accepted:
    payment_id: str
    sent_at: float
    answered_at: float


class Caller:
    def __init__(self, deployment: Deployment) -> None:
        self._connection = HTTPConnection(deployment.address, timeout=60)
        self._headers = {"Authorization": f"Bearer {deployment.api_key}", "Content-Type": "application/json"}

    def pay(self, **fields: object) -> Accepted:
        order = {"amount": random.randrange(100, 100_000), "currency": "USD", "payment_method": "pm_card_visa"}
        headers = self._headers | {"Idempotency-Key": f"order_{secrets.token_hex(16)}"}
        sent_at = time.time()
        self._connection.request("POST", "/v1/payments", json.dumps(order | fields).encode(), headers)
        return Accepted(json.loads(self._reply(202))["id"], sent_at, time.time())

    def try_to_refund(self, payment_id: str) -> None:
        headers = self._headers | {"Idempotency-Key": secrets.token_hex(16)}
        self._connection.request("POST", f"/v1/payments/{payment_id}/refunds", b'{"amount": 1}', headers)
        self._connection.getresponse().read()

    def get(self, path: str) -> bytes:
        self._connection.request("GET", path, headers=self._headers)
        return self._reply(200)

    def close(self) -> None:
        self._connection.close()

    def _reply(self, status: int) -> bytes:
        response = self._connection.getresponse()
        body = response.read()
        if response.status != status:
            raise SystemExit(f"Expected HTTP {status}, and got {response.status}: {body[:300]!r}")
        return body


def burst(deployment: Deployment, payments: int, **fields: object) -> list[Accepted]:
    """Send payments as fast as they are accepted."""

    def client(number: int) -> list[Accepted]:
        with closing(Caller(deployment)) as caller:
            return [caller.pay(**fields) for _ in range(number, payments, CLIENTS)]

    with ThreadPoolExecutor(CLIENTS) as pool:
        return [accepted for share in pool.map(client, range(CLIENTS)) for accepted in share]


def trickle(deployment: Deployment, payments: int, *, gap_seconds: float = 0.1) -> list[Accepted]:
    """Send payments one by one. The gaps are uneven, so that they cannot fall in step with a polling loop."""
    accepted = []
    with closing(Caller(deployment)) as caller:
        for _ in range(payments):
            time.sleep(gap_seconds * random.uniform(0.5, 1.5))
            accepted.append(caller.pay())
    return accepted
