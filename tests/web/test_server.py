"""What only the real web process shows: its threads, and HTTP as it comes over a socket."""

import http.client
import json
import os
import re
import socket
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from itertools import islice
from types import SimpleNamespace

import httpx
import pytest

from payonce.sandbox.client import Client, answers, send
from payonce.sandbox.ports import HOST, free_port
from payonce.sandbox.supervisor import Command, Supervisor
from tests.module_world import one_world_per_module  # noqa: F401
from tests.web.console.browsing import PASSWORD, add_operator, words_of

BODY = json.dumps({"amount": 1999, "currency": "USD", "payment_method": "pm_card_visa"}).encode()


@pytest.fixture(scope="module")
def web(world, tmp_path_factory):
    port = free_port(None)
    url = f"http://{HOST}:{port}"
    variables = {"PORT": str(port), "PAYONCE_WEB_THREADS": "4", "PAYONCE_DATABASE_CONNECTIONS": "1"}
    command = Command([sys.executable, "-m", "payonce", "web"], os.environ | world.environment() | variables)
    with Supervisor(tmp_path_factory.mktemp("web")) as supervisor:
        supervisor.start("web", command)
        supervisor.wait_until(lambda: answers(f"{url}/readyz"), "the web process")
        yield SimpleNamespace(url=url, port=port, log=supervisor.log_path("web"))


def exchange(web, raw):
    with socket.create_connection((HOST, web.port), timeout=10) as conn:
        conn.sendall(raw)
        with http.client.HTTPResponse(conn) as response:
            response.begin()
            return response.status


def test_waiters_cannot_starve_intake(web, shop):
    client, payment_id = Client(web.url, shop.api_key), shop.start_payment()

    with ThreadPoolExecutor(8) as pool:
        replies = as_completed([pool.submit(client.outcome, payment_id) for _ in range(8)])
        turned_away = [reply.result()["status"] for reply in islice(replies, 5)]
        client.pay(500, "pm_card_visa", "while-they-wait")
        shop.world.work()
        held = [reply.result()["status"] for reply in replies]

    assert (turned_away, held) == (["pending"] * 5, ["captured"] * 3)


@pytest.mark.parametrize(("size", "status", "made"), [(65536, 202, 1), (65537, 413, 0), (90_000, 413, 0)])
def test_the_limit_holds_for_a_chunked_body(web, shop, size, status, made):
    headers = {"Authorization": f"Bearer {shop.api_key}", "Idempotency-Key": "k", "Connection": "close"}
    chunks = iter([BODY, b" " * (size - len(BODY))])

    assert send("POST", f"{web.url}/v1/payments", headers=headers, data=chunks).status_code == status
    assert len(shop.get("/v1/payments").json["data"]) == made


@pytest.mark.parametrize(
    "rest",
    [
        b"Idempotency-Key: k\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n{}\r\n0\r\n\r\n",
        b"Idempotency-Key: k\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\nbad trailer\r\n\r\n",
        b"Idempotency-Key: k\r\nContent-Length: -1\r\n\r\n",
        b"Idempotency-Key: a\0b\r\nContent-Length: %d\r\n\r\n%s" % (len(BODY), BODY),
    ],
    ids=["chunk size", "trailer", "length", "nul"],
)
def test_broken_http_is_a_400(web, shop, rest):
    head = f"POST /v1/payments HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {shop.api_key}\r\nConnection: close\r\n"

    assert exchange(web, head.encode() + rest) == 400
    assert shop.get("/v1/payments").json["data"] == []


def test_the_servers_own_log_is_json_without_card_numbers(web):
    assert exchange(web, b"GET /v1/payments?reference=card 4242424242424242 HTTP/1.1\r\n\r\n") == 400

    assert "4242424242424242" not in web.log.read_text()
    assert "invalid_http" in [json.loads(line)["event"] for line in web.log.read_text().splitlines()]


@pytest.mark.parametrize(
    "sent",
    [
        b"GET /healthz HTTP/1.1\r\nHo",
        b"POST /webhooks/x HTTP/1.1\r\nHost: x\r\nContent-Length: 1000\r\n\r\n{",
        b"POST /webhooks/x HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000\r\n\r\n{",
        b"POST /console/login HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n5\r\na",
    ],
    ids=["headers", "body", "large body", "chunks"],
)
def test_two_hundred_slow_senders_hold_no_thread(web, shop, sent):
    with ExitStack() as opened:
        slow = [opened.enter_context(socket.create_connection((HOST, web.port))) for _ in range(200)]
        for conn in slow:
            conn.sendall(sent)

        assert exchange(web, b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n") == 200
        assert Client(web.url, shop.api_key).pay(500, "pm_card_visa", "beside-them")
        # They are all still there, so it was not their leaving that made room.
        for conn in slow:
            with pytest.raises(BlockingIOError):
                conn.recv(1, socket.MSG_DONTWAIT)


@pytest.mark.parametrize(
    ("path", "size", "status"),
    [
        ("/v1/payments", 65537, 401),
        ("/webhooks/x", 2**20 + 1, 413),
        ("/console/login", 2**17 + 1, 413),
        ("/console/settlements", 2**26, 401),
    ],
)
def test_a_strangers_large_body_is_refused_before_it_is_sent(web, path, size, status):
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Type: application/x-www-form-urlencoded\r\n"

    assert exchange(web, f"{head}Content-Length: {size}\r\n\r\n".encode()) == status


def test_an_operator_can_upload_a_large_report(web, world, shop):
    add_operator(world, "ada")
    lines = "".join(f"{number:060};2026-01-01;fee;;USD;-1.00\n" for number in range(1000))
    report = "id;date;type;reference;currency;gross\n" + lines
    with httpx.Client(base_url=f"{web.url}/console", timeout=60) as browser:

        def post(path, files=None, **form):
            token = re.search(r'name="csrf_token" value="([^"]+)"', browser.get("/login").text)[1]
            return browser.post(path, data=form | {"csrf_token": token}, files=files)

        post("/login", name="ada", password=PASSWORD)
        result = post("/settlements", {"file": ("report.csv", report)}, provider=shop.account.id, dry_run="on")

    assert "Lines 1,000" in words_of(result)
