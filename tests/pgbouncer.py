"""PgBouncer in transaction mode, on loopback, in front of the tests' PostgreSQL."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from payonce.sandbox.ports import HOST, free_port
from payonce.sandbox.supervisor import Command, Supervisor

PROGRAM = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")


@contextmanager
def pgbouncer(database_url, pool_size=20):
    """Yields its address."""
    port = free_port(None)
    with TemporaryDirectory() as name, Supervisor(Path(name) / "logs") as supervisor:
        (folder := Path(name)).chmod(0o755)
        (folder / "users").write_text('"owner" "owner"\n"runtime" "runtime"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={HOST} port={urlsplit(database_url).port}\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {folder / 'users'}\n"
            f"pool_mode = transaction\ndefault_pool_size = {pool_size}\nmax_client_conn = 200\n"
            "query_wait_timeout = 5\nserver_login_retry = 1\n"
            # So that one client's transactions do meet different sessions.
            "server_round_robin = 1\n"
        )
        # It refuses to run as root.
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        supervisor.start("pgbouncer", Command([PROGRAM, folder / "pgbouncer.ini"], popen_options=user))
        supervisor.wait_until(lambda: "process up" in supervisor.log_path("pgbouncer").read_text(), "PgBouncer")
        yield f"{HOST}:{port}"
