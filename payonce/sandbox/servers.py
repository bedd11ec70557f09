"""Real PostgreSQL and Redis, run from a data folder."""

import fcntl
import json
import secrets
import signal
import socket
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import psycopg
import redis

from app.errors import UsageError
from payonce.sandbox import programs
from payonce.sandbox.files import write_private
from payonce.sandbox.ports import HOST, free_port
from payonce.sandbox.postgres import SUPERUSER, Cluster
from payonce.sandbox.supervisor import Command, ProcessFailed, Supervisor

DATABASE = "payonce"
_STANDBY_HAS = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync' AND flush_lsn >= CAST(%s AS pg_lsn)"


@dataclass(frozen=True)
class Access:
    """Kept between runs, so that the URLs stay the same while the ports are free."""

    password: str
    postgres_port: int
    redis_port: int


class Servers:
    """Both servers on loopback, behind a password, for the length of a `with` block.

    `durable=False` turns fsync off, for data that need not survive a crash of the machine. The
    servers named in `skip` ("postgres", "redis") wait for their `start_` method. With `with_standby`,
    PostgreSQL has a synchronous standby, and `database_url` lists both.
    """

    def __init__(
        self, data_dir: Path, durable: bool = True, skip: Collection[str] = (), with_standby: bool = False
    ) -> None:
        self.data_dir = data_dir.absolute()
        self.supervisor = Supervisor(self.data_dir / "logs")
        self._durable = durable
        self._skip = skip
        self._with_standby = with_standby
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        with self._resources:
            self._resources.enter_context(_claim(self.data_dir))
            self._resources.enter_context(self.supervisor)
            self._access = _load_access(self.data_dir / "servers.json")
            self.postgres_ports = {"postgres": self._access.postgres_port}
            if self._with_standby:
                self.postgres_ports["postgres-2"] = free_port()
            if "postgres" not in self._skip:
                self.start_postgres()
            if "redis" not in self._skip:
                self.start_redis()
            self._resources = self._resources.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._resources.close()

    @property
    def database_url(self) -> str:
        hosts = ",".join(f"{HOST}:{port}" for port in self.postgres_ports.values())
        return f"postgresql://{SUPERUSER}:{self._access.password}@{hosts}/{DATABASE}"

    @property
    def redis_url(self) -> str:
        return f"redis://:{self._access.password}@{HOST}:{self._access.redis_port}/0"

    def owns(self, url: str) -> bool:
        """Whether `url` names one of this folder's servers, in this run or an earlier one."""
        return f":{self._access.password}@" in url

    def program(self, name: str) -> Path:
        """A tool that came with one of the servers, such as pg_dump or redis-cli."""
        return (self._redis_server.parent if name.startswith("redis") else self._primary.bin_dir) / name

    def start_postgres(self) -> None:
        self._primary.create_if_missing(self._access.password)
        self._primary.start(replicated=self._with_standby)
        self.supervisor.wait_until(self._postgres_answers, "PostgreSQL to start")
        if self._with_standby:
            self._ensure_standby()
        with self._connect(self._primary) as conn:
            if not conn.execute("SELECT 1 FROM pg_database WHERE datname = %s", [DATABASE]).fetchone():
                conn.execute(f"CREATE DATABASE {DATABASE}")

    def stop_postgres(self) -> None:
        self.supervisor.stop(self._primary.name)

    def crash_postgres(self) -> None:
        """End every server process at once, with no checkpoint, so that the next start recovers from the log."""
        self.supervisor.end(self._primary.name, signal.SIGQUIT)

    def promote_standby(self) -> None:
        """After `crash_postgres`. Commits wait until the crashed server has been made the new standby."""
        self._clusters.reverse()
        with self._connect(self._primary) as conn:
            if conn.execute("SELECT pg_promote()").fetchone() != (True,):
                raise ProcessFailed("The standby was not promoted.")
        self._ensure_standby()

    def start_redis(self) -> None:
        """Start Redis empty: it holds nothing that PostgreSQL cannot give again."""
        # A file, since anyone on the machine can read a command line.
        config = self.data_dir / "redis.conf"
        write_private(
            config,
            f"bind {HOST}\n"
            f"port {self._access.redis_port}\n"
            f"requirepass {self._access.password}\n"
            "maxmemory-policy noeviction\n"
            'save ""\n',
        )
        command = Command([self._redis_server, config], popen_options={"cwd": self.data_dir})
        self.supervisor.start("redis", command)
        self.supervisor.wait_until(self._redis_answers, "Redis to start")

    def stop_redis(self) -> None:
        self.supervisor.stop("redis")

    def wipe_redis(self) -> None:
        with redis.Redis.from_url(self.redis_url, socket_timeout=30) as client:
            client.flushall()

    @cached_property
    def _clusters(self) -> list[Cluster]:
        """The primary is first."""
        clusters = []
        for name, port in self.postgres_ports.items():
            cluster = Cluster(self.data_dir / name, port, self.supervisor, self._durable)
            self._resources.callback(cluster.close)
            cluster.take_over()
            clusters.append(cluster)
        return clusters

    @property
    def _primary(self) -> Cluster:
        return self._clusters[0]

    def _ensure_standby(self) -> None:
        primary, standby = self._clusters
        if not self.supervisor.is_running(standby.name):
            standby.become_standby_of(primary, self._access.password)
            standby.start(replicated=True)
        # Recovery shows commits that the standby may lack, and a failover before it has them would take them back.
        with self._connect(primary) as conn:
            written = conn.execute("SELECT CAST(pg_current_wal_flush_lsn() AS text)").fetchone()
            self.supervisor.wait_until(lambda: conn.execute(_STANDBY_HAS, written).fetchone(), "the standby to follow")

    @cached_property
    def _redis_server(self) -> Path:
        return programs.find(programs.REDIS, run_as={}).server

    def _connect(self, to: Cluster) -> psycopg.Connection:
        return psycopg.connect(
            self.database_url, host=HOST, port=to.port, dbname="postgres", autocommit=True, connect_timeout=5
        )

    def _postgres_answers(self) -> bool:
        try:
            with self._connect(self._primary):
                return True
        except psycopg.OperationalError:
            return False

    def _redis_answers(self) -> bool:
        try:
            with socket.create_connection((HOST, self._access.redis_port), timeout=5) as conn:
                conn.sendall(f"AUTH {self._access.password}\r\n".encode())
                return conn.recv(16).startswith(b"+OK")
        except OSError:
            return False


@contextmanager
def _claim(data_dir: Path) -> Iterator[None]:
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data_dir / "lock").open("w")
    except OSError as error:
        raise UsageError(f"Cannot use {data_dir} as a data folder: {error.strerror}.") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"Payonce is already running from {data_dir}.") from None
        yield


def _load_access(path: Path) -> Access:
    saved = json.loads(path.read_text()) if path.exists() else {}
    access = Access(
        password=saved.get("password") or secrets.token_hex(16),
        postgres_port=free_port(saved.get("postgres_port")),
        redis_port=free_port(saved.get("redis_port")),
    )
    write_private(path, json.dumps(asdict(access)))
    return access
