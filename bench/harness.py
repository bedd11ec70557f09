"""Throwaway servers with durable commits, and ways to measure what runs on them."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
from pydantic import SecretStr
from sqlalchemy import Engine

from app import db
from app.db import schema
from app.merchants import create_merchant
from app.settings import Settings
from payonce.sandbox.servers import Servers
from payonce.sandbox.stack import is_setting

SECRET_KEY = "a secret key that is only for benchmarks"


@dataclass(frozen=True)
class Database:
    url: str
    settings: Settings
    engine: Engine
    merchant_id: str

    def run(self, *statements: str) -> None:
        with psycopg.connect(self.url, autocommit=True) as conn:
            for statement in statements:
                conn.execute(statement)


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_megabytes: float


@contextmanager
def servers() -> Iterator[Servers]:
    with tempfile.TemporaryDirectory(prefix="payonce-bench-") as folder, Servers(Path(folder)) as started:
        yield started


def new_database(on: Servers, name: str, revision: str = "head") -> Database:
    with psycopg.connect(on.database_url, autocommit=True) as conn:
        conn.execute(f"CREATE DATABASE {name}")
    url = f"{on.database_url.rpartition('/')[0]}/{name}"
    secret_key = SecretStr(SECRET_KEY)
    settings = Settings(database_url=url, migration_database_url=url, redis_url=on.redis_url, secret_key=secret_key)
    schema.migrate(settings, revision)
    engine = db.connect(settings)
    return Database(url, settings, engine, db.transact(engine, lambda conn: create_merchant(conn, "Bench")))


def start(database: Database, *args: str) -> subprocess.Popen[bytes]:
    """Start `payonce ARGS`, with its output thrown away."""
    inherited = {name: value for name, value in os.environ.items() if not is_setting(name)}
    environment = inherited | {"DATABASE_URL": database.url, "PAYONCE_SECRET_KEY": SECRET_KEY}
    return subprocess.Popen([sys.executable, "-m", "payonce", *args], env=environment, stdout=subprocess.DEVNULL)


def command_cost(database: Database, *args: str) -> Cost:
    """The command must succeed."""
    started = time.perf_counter()
    process = start(database, *args)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"payonce {' '.join(args)} failed")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - started, usage.ru_maxrss * bytes_per_unit / 1e6)


def pgbench(on: Servers, url: str, script: str, *, clients: int, seconds: int) -> float:
    """Transactions a second."""
    options = ["--no-vacuum", "--protocol=prepared", f"--client={clients}", "--jobs=2", f"--time={seconds}", "--file=-"]
    report = subprocess.check_output([on.program("pgbench"), *options, url], input=script, text=True)
    return float(re.findall(r"tps = ([\d.]+)", report)[0])
