"""A load balancer keeps connections open, some of which it has never used."""

import http.client
import os
import signal
import sys
import time
from contextlib import ExitStack, closing

from payonce.sandbox.client import answers
from payonce.sandbox.ports import HOST, free_port
from payonce.sandbox.supervisor import Command, Supervisor


def status(connection):
    connection.request("GET", "/healthz")
    with connection.getresponse() as response:
        response.read()
        return response.status


def test_idle_connections_stay_open_take_no_thread_and_do_not_hold_up_a_stop(world, tmp_path):
    port = free_port(None)
    variables = os.environ | world.environment() | {"PORT": str(port), "PAYONCE_WEB_THREADS": "2"}
    with Supervisor(tmp_path) as supervisor, ExitStack() as opened:

        def connect():
            connection = opened.enter_context(closing(http.client.HTTPConnection(HOST, port, timeout=20)))
            connection.connect()
            return connection

        supervisor.start("web", Command([sys.executable, "-m", "payonce", "web"], variables))
        supervisor.wait_until(lambda: answers(f"http://{HOST}:{port}/readyz"), "the web process")
        unused = [connect() for _ in range(40)]
        used = [connect() for _ in range(10)]
        assert {status(each) for each in used} == {200}

        time.sleep(3.2)  # Past a server's usual keep-alive.
        assert {status(each) for each in used + unused[:10]} == {200}

        supervisor.signal("web", signal.SIGTERM)
        # Waiting for the idle connections would take all the 30 s of grace.
        assert supervisor.wait("web", timeout_seconds=25) == 0
