"""What a client may cost the server, and what reaches the application."""

import hashlib
import http.client
import json
import os
import signal
import socket
import sys
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import pytest

from payonce.sandbox.client import answers
from payonce.sandbox.ports import HOST, free_port
from payonce.sandbox.supervisor import Command, Supervisor
from tests.web import echo_server

GET = b"GET / HTTP/1.1\r\nHost: x\r\n"
POST = b"POST / HTTP/1.1\r\nHost: x\r\n"
DOWNLOAD = b"GET /download HTTP/1.1\r\nHost: x\r\n\r\n"


@contextmanager
def running(folder, *bounds):
    port = free_port(None)
    with Supervisor(folder) as supervisor, ExitStack() as opened:

        def send(raw):
            conn = opened.enter_context(socket.create_connection((HOST, port), timeout=20))
            conn.sendall(raw)
            return conn

        supervisor.start("web", Command([sys.executable, echo_server.__file__, str(port), *bounds], dict(os.environ)))
        supervisor.wait_until(lambda: answers(f"http://{HOST}:{port}/"), "the server")
        yield SimpleNamespace(send=send, supervisor=supervisor)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("server")) as started:
        yield started


def begin(conn):
    response = http.client.HTTPResponse(conn)
    response.begin()
    return response


def reply(conn):
    with begin(conn) as response:
        body = response.read()
        return json.loads(body) if response.status == 200 else response.status


def until_closed(conn):
    received = b""
    with suppress(ConnectionResetError):
        while part := conn.recv(2**20):
            received += part
    return received


def sha256(body):
    return hashlib.sha256(body).hexdigest()


def test_slow_readers_hold_no_thread_and_get_everything(server):
    with ExitStack() as opened:
        downloads = [opened.enter_context(begin(server.send(DOWNLOAD))) for _ in range(5)]

        assert reply(server.send(GET + b"\r\n"))["Host"] == "x"
        assert len(downloads[0].read()) == echo_server.DOWNLOAD_BYTES


@pytest.mark.parametrize("size", [0, 2**16, 2**16 + 1, 2**22])
def test_a_body_arrives_whole_with_a_length_or_in_chunks(server, size):
    body = os.urandom(size)
    chunks = (b"%x\r\n%s\r\n" % (size, body) if size else b"") + b"0\r\n\r\n"

    assert reply(server.send(POST + b"Content-Length: %d\r\n\r\n%s" % (size, body)))["sha256"] == sha256(body)
    assert reply(server.send(POST + b"Transfer-Encoding: chunked\r\n\r\n" + chunks))["sha256"] == sha256(body)


def test_chunks_are_refused_at_the_limit_without_waiting_for_their_end(server):
    assert reply(server.send(POST + b"Transfer-Encoding: chunked\r\n\r\nffffff\r\n" + bytes(2**22 + 1))) == 413


def test_an_offer_of_http_2_is_declined_and_the_body_is_kept(server):
    conn = server.send(POST + b"Connection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 2\r\n\r\n{}")
    assert reply(conn)["sha256"] == sha256(b"{}")

    conn.sendall(GET + b"\r\n")
    assert reply(conn)["sha256"] == sha256(b"")


def test_a_proxy_names_the_scheme_and_nothing_passes_for_its_headers(server):
    disguised = b"X_Forwarded_For: a\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX-Forwarded-For: b\r\n\r\n"

    seen = reply(server.send(POST + b"X-Forwarded-Proto: https\r\n" + disguised))

    assert (seen["scheme"], "X-Forwarded-For" in seen) == ("https", False)


@pytest.mark.parametrize(
    "raw",
    [
        GET + b"A: " + b"a" * 40_000,
        GET + b"A: " + b"a" * 40_000 + b"\r\n\r\n",
        GET + b"A: a\r\n" * 101,
        b"GET /" + b"a" * 40_000,
        b"CONNECT x:1 HTTP/1.1\r\n\r\n",
        (GET + b"\r\n") * 40,
    ],
    ids=["endless header", "long header", "many headers", "endless url", "connect", "pipelined"],
)
def test_too_much_of_anything_but_a_body_is_a_400(server, raw):
    assert b"HTTP/1.1 400 " in until_closed(server.send(raw))


def test_a_stalled_client_is_dropped_and_an_idle_one_is_kept(tmp_path):
    with running(tmp_path, "PATIENCE_SECONDS=0") as server:
        idle, reader = server.send(GET + b"\r\n"), server.send(DOWNLOAD)
        assert reply(idle)["Host"] == "x"

        for stalled in (GET, POST + b"Content-Length: 2\r\n\r\n{"):
            assert until_closed(server.send(stalled)) == b""

        assert len(until_closed(reader)) < echo_server.DOWNLOAD_BYTES
        idle.sendall(GET + b"\r\n")
        assert reply(idle)["Host"] == "x"


def test_a_new_connection_takes_the_place_of_the_longest_silent(tmp_path):
    with running(tmp_path, "MAX_CONNECTIONS=3") as server:
        silent = [server.send(b"") for _ in range(3)]

        assert reply(server.send(GET + b"\r\n"))["Host"] == "x"
        assert until_closed(silent[0]) == b""
        silent[2].sendall(GET + b"\r\n")
        assert reply(silent[2])["Host"] == "x"


def test_sigterm_finishes_a_request_that_has_begun(tmp_path):
    with running(tmp_path, "_PATIENCE_WHILE_STOPPING_SECONDS=600") as server:
        idle, begun = server.send(b""), server.send(POST + b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\n")
        assert begun.recv(100).startswith(b"HTTP/1.1 100 ")

        server.supervisor.signal("web", signal.SIGTERM)
        assert until_closed(idle) == b""
        begun.sendall(b"{}")

        assert reply(begun)["sha256"] == sha256(b"{}")
        assert server.supervisor.wait("web", timeout_seconds=25) == 0
