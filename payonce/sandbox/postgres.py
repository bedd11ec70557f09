"""The commands that make and run a PostgreSQL cluster, as root or not."""

import fcntl
import os
import pwd
import shutil
import signal
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from app.errors import UsageError
from payonce.sandbox import programs
from payonce.sandbox.files import write_private
from payonce.sandbox.ports import HOST
from payonce.sandbox.supervisor import Command, Supervisor

SUPERUSER = "payonce"
OPEN_FILES = Path("/proc/self/fd")
# The caller's secrets, PG* variables and locale are kept from the server.
ENVIRONMENT = {"PATH": os.defpath, "LC_ALL": "C"}
# The same for both servers of a pair, since they swap roles. No commit is acknowledged until both have it.
_REPLICATED = (
    "--cluster_name=payonce",
    "--synchronous_standby_names=payonce",
    "--wal_keep_size=64MB",
    "--wal_retrieve_retry_interval=100ms",
)


class Cluster:
    """A cluster in `home/data`. All of `home` belongs to the user that PostgreSQL runs as."""

    def __init__(self, home: Path, port: int, supervisor: Supervisor, durable: bool) -> None:
        self.name, self.port = home.name, port
        self._home = home
        self._supervisor = supervisor
        self._durable = durable
        home.mkdir(mode=0o700, exist_ok=True)
        self._run_as = _unprivileged(home)
        self._hand_over(home)
        self.bin_dir = self._find_programs()

        # The unprivileged user may be barred from a folder above, such as /root. A path through an
        # inherited descriptor starts at `home` itself, so no permissions have to change.
        self._descriptor = os.open(home, os.O_RDONLY | os.O_DIRECTORY)
        self._way_in = OPEN_FILES / str(self._descriptor) if self._run_as and OPEN_FILES.is_dir() else home

    def close(self) -> None:
        # A standby has every commit, so the folder can be started again whichever role it ended in.
        (self._home / "data" / "standby.signal").unlink(missing_ok=True)
        os.close(self._descriptor)

    def take_over(self) -> None:
        """Wait for the processes of a run that was killed, which inherited this lock, to be gone."""
        self._supervisor.wait_until(self._try_lock, f"an earlier PostgreSQL to leave {self._home}")
        # PostgreSQL would take a dead server that nobody has reaped yet for a running one.
        (self._home / "data" / "postmaster.pid").unlink(missing_ok=True)

    def create_if_missing(self, password: str) -> None:
        if (self._home / "data").exists():
            return
        # Made under another name, so that an interrupted initdb is never taken for a cluster.
        shutil.rmtree(self._home / "draft", ignore_errors=True)
        write_private(self._home / "password", password)
        self._hand_over(self._home / "password")
        initdb = self._command(
            "initdb",
            f"--pgdata={self._way_in}/draft",
            f"--username={SUPERUSER}",
            f"--pwfile={self._way_in}/password",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            *([] if self._durable else ["--no-sync"]),
        )
        self._supervisor.run("initdb", initdb)
        (self._home / "password").unlink()
        (self._home / "draft").rename(self._home / "data")

    def become_standby_of(self, primary: Self, password: str) -> None:
        """Replace the data with a copy of the primary's."""
        if (self._home / "data").exists():
            shutil.rmtree(self._home / "data")
        copy = self._command(
            "pg_basebackup",
            f"--pgdata={self._way_in}/data",
            f"--host={HOST}",
            f"--port={primary.port}",
            f"--username={SUPERUSER}",
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-manifest",
            "--no-sync",
        )
        self._supervisor.run("pg_basebackup", replace(copy, env=ENVIRONMENT | {"PGPASSWORD": password}))

    def start(self, *, replicated: bool) -> None:
        flush = "on" if self._durable else "off"
        postgres = self._command(
            "postgres",
            f"-D{self._way_in}/data",
            f"--port={self.port}",
            f"--listen_addresses={HOST}",
            "--unix_socket_directories=",
            "--max_connections=300",
            "--timezone=UTC",
            f"--fsync={flush}",
            f"--full_page_writes={flush}",
            *(_REPLICATED if replicated else ()),
        )
        self._supervisor.start(self.name, postgres)

    def _command(self, program: str, *args: str) -> Command:
        return Command(
            [self.bin_dir / program, *args],
            env=ENVIRONMENT,
            # SIGTERM would wait for every client to leave; SIGINT is the fast shutdown.
            stop_signal=signal.SIGINT,
            popen_options={**self._run_as, "pass_fds": [self._descriptor]},
        )

    def _find_programs(self) -> Path:
        version_file = self._home / "data" / "PG_VERSION"
        made_by = int(version_file.read_text()) if version_file.exists() else None
        installation = programs.find(programs.POSTGRES, self._run_as, prefer_major=made_by)
        if made_by not in (None, installation.major):
            raise UsageError(
                f"{self._home} was made by PostgreSQL {made_by}, but this machine has {installation.major}. "
                f"Put PostgreSQL {made_by} on PATH, or use another data folder."
            )
        return installation.server.parent

    def _try_lock(self) -> bool:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _hand_over(self, path: Path) -> None:
        if self._run_as:
            os.chown(path, self._run_as["user"], self._run_as["group"], follow_symlinks=False)


def _unprivileged(home: Path) -> dict[str, Any]:
    """Popen options that give up root, which PostgreSQL refuses to run as."""
    if os.geteuid() != 0:
        return {}
    # A cluster that an ordinary user made stays theirs when root runs it.
    user, group = home.stat().st_uid, home.stat().st_gid
    if user == 0:
        nobody = pwd.getpwnam("nobody")
        user, group = nobody.pw_uid, nobody.pw_gid
    return {"user": user, "group": group, "extra_groups": [], "cwd": "/"}
