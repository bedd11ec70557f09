"""A healthy merchant's payments, on default settings, beside one kind of trouble at a time."""

import socket
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial

import click
import psycopg

from app.crypto import Vault
from app.events import endpoints
from app.merchants import create_merchant, keys, provider_accounts
from bench import contenders, load, rig, tables
from bench.harness import SECRET_KEY
from bench.rig import Deployment
from payonce.sandbox.ports import HOST
from payonce.sandbox.stack import RATE_LIMIT_PER_SECOND

_ACCOUNTS, _PAYMENTS_EACH = 3, 70
_MERCHANTS_WITH_ENDPOINTS, _ENDPOINTS_EACH, _EVENTS_EACH = 3, 10, 40
_SLOW_CLIENTS = 200
_RETRYING_CLIENTS = 12
_SECONDS_TO_TAKE_HOLD = 3


@click.command()
@click.option("--payments", type=click.IntRange(1, 1000), default=60, help="Beside each trouble, two a second.")
def neighbours(payments: int) -> None:
    """The time from a request until the shop has its webhook, while others are in trouble."""
    troubles: dict[str, Callable[[Deployment], AbstractContextManager[object]]] = {
        "Nothing": nullcontext,
        f"{_ACCOUNTS} hung provider accounts": partial(_bad_providers, drips=False),
        f"{_ACCOUNTS} dripping provider accounts": partial(_bad_providers, drips=True),
        f"{_MERCHANTS_WITH_ENDPOINTS * _ENDPOINTS_EACH} hung endpoints": _hung_endpoints,
        f"{_SLOW_CLIENTS} slow clients": _slow_clients,
        f"A locked payment that {_RETRYING_CLIENTS} clients refund": _locked_payment,
    }
    with rig.rig() as on:
        times = {}
        for name, trouble in troubles.items():
            with rig.deploy(on) as deployment:
                times[name] = _seconds_beside(deployment, trouble, payments)
    calm = statistics.median(times["Nothing"])
    rows = [
        [name, f"{statistics.median(some):.2f}", f"{max(some):.2f}", f"{statistics.median(some) / calm:.2f}x"]
        for name, some in times.items()
    ]
    tables.show(["Beside", "seconds, median", "slowest", "ratio of medians"], rows)


def _seconds_beside(
    on: Deployment, trouble: Callable[[Deployment], AbstractContextManager[object]], payments: int
) -> list[float]:
    on.turn_webhooks_on()
    contenders.start_payonce(on, None)
    on.wait_for(warmed := len(load.trickle(on, 5)), on.shop.heard_at.__len__)
    with trouble(on):
        time.sleep(_SECONDS_TO_TAKE_HOLD)
        accepted = load.trickle(on, payments, gap_seconds=0.5)
        on.wait_for(warmed + payments, on.shop.heard_at.__len__)
    return [on.shop.heard_at[each.payment_id] - each.sent_at for each in accepted]


@contextmanager
def _bad_providers(on: Deployment, *, drips: bool) -> Iterator[None]:
    with _bad_server(drips=drips) as url:
        for _ in range(_ACCOUNTS):
            load.burst(_neighbour(on, url), _PAYMENTS_EACH)
        yield


@contextmanager
def _hung_endpoints(on: Deployment) -> Iterator[None]:
    with _bad_server(drips=False) as url:
        for _ in range(_MERCHANTS_WITH_ENDPOINTS):
            neighbour = _neighbour(on, on.rig.simulator_url, endpoint_urls=[url] * _ENDPOINTS_EACH)
            load.burst(neighbour, _EVENTS_EACH)
        yield


@contextmanager
def _slow_clients(on: Deployment) -> Iterator[None]:
    """Half are slow in their headers, and half in their body."""
    host, port = on.address.split(":")
    head = f"POST /webhooks/{on.provider_id} HTTP/1.1\r\nHost: {host}\r\nContent-Length: 1000\r\n"
    with ExitStack() as opened:
        clients = [opened.enter_context(socket.create_connection((host, int(port)))) for _ in range(_SLOW_CLIENTS)]
        for number, client in enumerate(clients):
            client.sendall((head + ("\r\n" if number % 2 else "X-Slow: ")).encode())
        with _repeating(partial(_drip, clients)):
            yield


@contextmanager
def _locked_payment(on: Deployment) -> Iterator[None]:
    neighbour, captured = _neighbour(on, on.rig.simulator_url), on.captured()
    [payment] = load.burst(neighbour, 1)
    on.wait_for_captures(captured + 1)

    def refund() -> None:
        with closing(load.Caller(neighbour)) as caller:
            caller.try_to_refund(payment.payment_id)

    with ExitStack() as clients, psycopg.connect(on.database.url) as holder:
        holder.execute("SELECT FROM payments WHERE id = %s FOR UPDATE", [payment.payment_id])
        for _ in range(_RETRYING_CLIENTS):
            clients.enter_context(_repeating(refund, pause_seconds=0.05))
        yield


def _neighbour(on: Deployment, provider_url: str, endpoint_urls: list[str] | None = None) -> Deployment:
    """The same deployment, with the key of a new merchant."""
    vault = Vault(SECRET_KEY)
    with on.database.engine.begin() as conn:
        merchant_id = create_merchant(conn, "Neighbour")
        account = provider_accounts.Changes(
            api_key=f"sk_test_{merchant_id}", base_url=provider_url, rate_limit=RATE_LIMIT_PER_SECOND
        )
        provider_accounts.add(conn, vault, merchant_id, "stripe", "stripe", account)
        for url in endpoint_urls or ():
            endpoints.create(conn, vault, merchant_id, endpoints.EndpointRequest(url=url, events=["payment.captured"]))
        return replace(on, api_key=keys.create_key(conn, merchant_id)[1])


@contextmanager
def _bad_server(*, drips: bool) -> Iterator[str]:
    """It takes every connection, and then says nothing or a byte a second."""
    peers: list[socket.socket] = []

    def serve() -> None:
        with suppress(BlockingIOError):
            while True:
                peers.append(opened.enter_context(listener.accept()[0]))
                peers[-1].sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        _drip(peers)

    with ExitStack() as opened, socket.create_server((HOST, 0), backlog=4096) as listener:
        listener.setblocking(False)
        with _repeating(serve) if drips else nullcontext():
            yield f"http://{HOST}:{listener.getsockname()[1]}"


def _drip(peers: list[socket.socket]) -> None:
    for peer in peers:
        with suppress(OSError):
            peer.send(b"x")


@contextmanager
def _repeating(step: Callable[[], None], pause_seconds: float = 1) -> Iterator[None]:
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(pause_seconds):
            step()

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(repeat)
        try:
            yield
        finally:
            over.set()
        running.result()
