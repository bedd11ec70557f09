import os
import signal
import socket
import stat
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from textwrap import dedent
from urllib.parse import urlsplit

import psycopg
import pytest
import redis

from app.errors import UsageError
from payonce.sandbox import programs
from payonce.sandbox.servers import Servers


def query(servers, sql):
    with psycopg.connect(servers.database_url) as conn:
        return conn.execute(sql).fetchone()[0]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    closed = tmp_path_factory.mktemp("closed to others")
    closed.chmod(0o700)
    with Servers(closed / "data") as servers:
        yield servers


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("server_encoding", "UTF8"),
        ("fsync", "on"),
        ("synchronous_commit", "on"),
        ("listen_addresses", "127.0.0.1"),
        ("unix_socket_directories", ""),
    ],
)
def test_postgres_is_durable_and_local(running, setting, value):
    assert query(running, f"SHOW {setting}") == value


def test_redis_is_local_and_never_evicts(running):
    with redis.from_url(running.redis_url) as client:
        assert client.config_get("bind", "maxmemory-policy") == {
            "bind": "127.0.0.1",
            "maxmemory-policy": "noeviction",
        }


def test_both_servers_want_the_password(running):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(running.database_url, password="wrong")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", urlsplit(running.redis_url).port, retry=None).ping()


def test_no_folder_or_secret_is_opened_to_others(running):
    data_dir = running.data_dir
    for path in (data_dir.parent, data_dir, *data_dir.iterdir()):
        assert path.name == "lock" or stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_the_servers_come_back_at_the_same_addresses(running):
    running.stop_redis()
    running.stop_postgres()
    with pytest.raises(psycopg.OperationalError):
        query(running, "SELECT 1")

    running.start_postgres()
    running.start_redis()
    assert query(running, "SELECT 1") == 1
    assert redis.from_url(running.redis_url).ping()


def test_the_tools_match_the_server(running):
    subprocess.run([running.program("pg_dump"), running.database_url], capture_output=True, check=True)


def test_a_folder_serves_one_stack_at_a_time(running):
    with pytest.raises(UsageError, match="already running"), Servers(running.data_dir):
        pass


def test_data_is_kept_even_if_the_port_has_been_taken(tmp_path):
    with (
        Servers(tmp_path, durable=False, skip={"redis"}) as first,
        psycopg.connect(first.database_url) as conn,
    ):
        conn.execute("CREATE TABLE kept AS SELECT 42 AS answer")
    taken = socket.create_server(("127.0.0.1", urlsplit(first.database_url).port))
    with taken, Servers(tmp_path, durable=False, skip={"redis"}) as second:
        assert query(second, "SELECT answer FROM kept") == 42
        assert second.owns(first.database_url)


def test_a_folder_can_be_used_straight_after_its_owner_is_killed(tmp_path):
    owner = dedent("""
        import os, pathlib, signal, sys
        from payonce.sandbox.servers import Servers
        with Servers(pathlib.Path(sys.argv[1]), durable=False, skip={"redis"}) as servers:
            servers.supervisor.signal("postgres", signal.SIGSTOP)
            os.kill(os.getpid(), signal.SIGKILL)
    """)
    killed = subprocess.run([sys.executable, "-c", owner, tmp_path], cwd=Path(__file__).parents[2])
    assert killed.returncode == -signal.SIGKILL
    with Servers(tmp_path, durable=False, skip={"redis"}) as servers:
        assert query(servers, "SELECT 1") == 1


def test_a_folder_from_another_major_version_is_explained(tmp_path):
    (tmp_path / "postgres" / "data").mkdir(parents=True)
    (tmp_path / "postgres" / "data" / "PG_VERSION").write_text("14\n")
    with pytest.raises(UsageError, match="made by PostgreSQL 14, but this machine has"), Servers(tmp_path):
        pass


def test_a_file_is_not_a_data_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="as a data folder"), Servers(tmp_path / "file"):
        pass


@pytest.fixture
def installed_versions(tmp_path, monkeypatch):
    """Make PATH hold only stand-ins for these versions of PostgreSQL, with no way to install another."""

    def install(*versions):
        for version in versions:
            server = tmp_path / version / "postgres"
            server.parent.mkdir()
            server.write_text(f"#!/bin/sh\necho 'postgres (PostgreSQL) {version}'\n")
            server.chmod(0o755)
        monkeypatch.setenv("PATH", os.pathsep.join(str(tmp_path / version) for version in versions))
        monkeypatch.setenv("PAYONCE_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setitem(sys.modules, "rattler", None)
        return replace(programs.POSTGRES, off_path=())

    return install


def test_the_version_that_made_the_data_is_preferred(installed_versions):
    package = installed_versions("14.9", "17.2", "16.4")
    assert programs.find(package, run_as={}).major == 17
    assert programs.find(package, run_as={}, prefer_major=16).major == 16


def test_with_no_server_and_no_installer_the_extra_is_named(installed_versions):
    with pytest.raises(UsageError, match=r"^PostgreSQL 15 or newer was not found.*`local` extra.*$"):
        programs.find(installed_versions("14.9"), run_as={})
