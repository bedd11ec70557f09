"""The failover and the partition are what they claim to be. A drill would pass just as well if they did nothing."""

import socket
import sys

import psycopg
import pytest

from payonce.sandbox.drill import proxy
from payonce.sandbox.ports import HOST, free_port
from payonce.sandbox.servers import Servers
from payonce.sandbox.supervisor import Command, Supervisor


def test_failovers_back_and_forth_keep_every_commit(tmp_path):
    ports = []

    def write():
        with psycopg.connect(servers.database_url, target_session_attrs="primary") as conn:
            conn.execute("CREATE TABLE IF NOT EXISTS ports (port integer)")
            conn.execute("INSERT INTO ports VALUES (%s)", [conn.info.port])
            ports.append(conn.info.port)
            return [port for (port,) in conn.execute("SELECT port FROM ports")]

    with Servers(tmp_path, durable=False, skip={"redis"}, with_standby=True) as servers:
        write()
        for _ in range(3):
            servers.crash_postgres()
            servers.promote_standby()
            assert write() == ports

    assert ports[0] == ports[2] != ports[1] == ports[3]
    # A failed drill's folder is opened without the second server, which was the primary last.
    with Servers(tmp_path, durable=False, skip={"redis"}) as servers:
        assert write() == ports


def test_a_cut_proxy_swallows_in_silence_and_works_again_once_mended(tmp_path):
    def tell(signum, word):
        supervisor.signal("proxy", signum)
        wait_for(word)

    def wait_for(word):
        supervisor.wait_until(lambda: word in supervisor.log_path("proxy").read_text(), word)

    port = free_port()
    with socket.create_server((HOST, 0)) as server, Supervisor(tmp_path) as supervisor:
        supervisor.start("proxy", Command([sys.executable, "-m", proxy.__name__, f"{port}:{server.getsockname()[1]}"]))
        wait_for("proxy_ready")
        with socket.create_connection((HOST, port)) as near, server.accept()[0] as far:
            tell(proxy.CUT, "cut")
            near.sendall(b"lost")
            near.close()
            far.settimeout(0.3)
            with pytest.raises(TimeoutError):
                far.recv(16)

            tell(proxy.MEND, "mended")
            assert far.recv(16) == b""

        with socket.create_connection((HOST, port)) as near, server.accept()[0] as far:
            near.sendall(b"heard")
            assert far.recv(16) == b"heard"
