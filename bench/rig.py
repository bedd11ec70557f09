"""The servers that every contender shares, and a fresh deployment on them for each run."""

import os
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import psycopg

from app import db
from app.crypto import Vault
from app.events import endpoints
from app.merchants import keys, provider_accounts
from bench import harness
from bench.harness import SECRET_KEY, Database
from bench.shop import Shop, shop
from payonce.sandbox.client import answers
from payonce.sandbox.ports import HOST, free_port
from payonce.sandbox.servers import Servers
from payonce.sandbox.simulator import Control
from payonce.sandbox.stack import IMPORT_ROOT, RATE_LIMIT_PER_SECOND, is_setting
from payonce.sandbox.supervisor import Command, Supervisor, signals_interrupt

_POSTGRES_SETTINGS = {
    # A payment is complete when its journal commits, so no contender is polled for the time.
    "track_commit_timestamp": "on",
    "shared_buffers": "512MB",
    "max_wal_size": "8GB",
    "log_line_prefix": "%a ",
}
_STALL_SECONDS = 60
_WEBHOOKS_AT_ONCE = 32
WEBHOOK_SECRET = "whsec_" + "b" * 32

_PROGRESS = "SELECT count(*) FROM journals"
_BOOKED = """
    SELECT j.reference, e.amount FROM journals j
    JOIN entries e ON e.journal_id = j.id AND e.amount > 0
    JOIN payments p ON p.id = j.payment_id AND p.state = 'captured'
"""
_CAPTURED_AT = """
    SELECT payment_id, date_part('epoch', pg_xact_commit_timestamp(xmin)) FROM journals WHERE payment_id = ANY(%s)
"""
_STORED_BYTES = """
    SELECT sum(pg_relation_size(c.oid))::bigint FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname NOT IN ('pg_catalog', 'information_schema')
"""


@dataclass(frozen=True)
class Rig:
    servers: Servers
    simulator_url: str

    @property
    def pids(self) -> dict[str, list[int]]:
        return {name: [self.servers.supervisor.pid(name)] for name in ("postgres", "redis", "simulator")}

    def administer(self, statement: str) -> None:
        with psycopg.connect(self.servers.database_url, autocommit=True) as conn:
            conn.execute(statement)


@dataclass(frozen=True)
class Deployment:
    """One database with one merchant and its Stripe account, and the processes that serve them."""

    rig: Rig
    database: Database
    conn: psycopg.Connection[tuple[Any, ...]]
    supervisor: Supervisor
    api_key: str
    provider_id: str
    provider: Control
    address: str
    roles: dict[str, list[str]]
    shop: Shop

    def start(self, role: str, *args: str, root: Path = IMPORT_ROOT, **variables: str) -> Self:
        """Run `python -m ARGS` as one more process in this role, from the checkout at `root`."""
        names = self.roles.setdefault(role, [])
        names.append(f"{role}-{len(names)}")
        variables |= {
            "DATABASE_URL": self.database.url,
            "REDIS_URL": self.rig.servers.redis_url,
            "PAYONCE_SECRET_KEY": SECRET_KEY,
            "PAYONCE_WEBHOOK_NETWORKS": "loopback",
            "PGAPPNAME": role,
        }
        self.supervisor.start(names[-1], _python(self.rig.servers, *args, root=root, **variables))
        return self

    def turn_webhooks_on(self) -> None:
        """One from the provider for each payment, and one to the merchant."""
        wanted = endpoints.EndpointRequest(url=self.shop.url, events=["payment.captured"])
        with self.database.engine.begin() as conn:
            endpoints.create(conn, Vault(SECRET_KEY), self.database.merchant_id, wanted)
        url = f"http://{self.address}/webhooks/{self.provider_id}"
        self.provider.webhooks(url, WEBHOOK_SECRET, at_once=_WEBHOOKS_AT_ONCE, only=["payment_intent.succeeded"])

    def wait_for_web(self) -> None:
        self.supervisor.wait_until(lambda: answers(f"http://{self.address}/readyz"), "the web process to start")

    def wait_for_log(self, role: str, text: str) -> None:
        logs = [self.supervisor.log_path(name) for name in self.roles.get(role, [])]
        self.supervisor.wait_until(lambda: all(text in log.read_text() for log in logs), f"each {role} to start")

    def stop(self) -> None:
        for names in self.roles.values():
            for name in names:
                self.supervisor.kill(name)
        self.roles.clear()

    @property
    def pids(self) -> dict[str, list[int]]:
        return {role: [self.supervisor.pid(name) for name in names] for role, names in self.roles.items()}

    def count(self, query: str) -> int:
        return int(self.conn.execute(query).fetchall()[0][0])

    def captured(self) -> int:
        return self.count(_PROGRESS)

    def stored_bytes(self) -> int:
        """Tables and indexes, with the dead rows that no vacuum has yet freed."""
        return self.count(_STORED_BYTES)

    def wait_for_captures(self, total: int, *, poll_seconds: float = 0.1) -> None:
        self.wait_for(total, self.captured, poll_seconds=poll_seconds)

    def wait_for(self, total: int, count: Callable[[], int], *, poll_seconds: float = 0.1) -> None:
        seen, seen_at = -1, time.monotonic()
        while (done := count()) < total:
            self.supervisor.check()
            if done > seen:
                seen, seen_at = done, time.monotonic()
            elif time.monotonic() - seen_at > _STALL_SECONDS:
                raise SystemExit(f"Stuck at {done} of {total} payments.")
            time.sleep(poll_seconds)

    def captured_at(self, payment_ids: list[str]) -> dict[str, float]:
        return dict(self.conn.execute(_CAPTURED_AT, [payment_ids]).fetchall())

    def require_agreement(self) -> None:
        """A run counts only if each payment was charged once and booked once, for the same amount."""
        charged = sorted((moved.payment_reference, moved.amount) for moved in self.provider.movements())
        booked = sorted(self.conn.execute(_BOOKED))
        payments = self.count("SELECT count(*) FROM payments")
        if charged != booked or len(booked) != payments:
            raise SystemExit(f"The records differ: {payments} payments, {len(charged)} charges, {len(booked)} booked.")


@contextmanager
def rig() -> Iterator[Rig]:
    with signals_interrupt(), harness.servers() as servers:
        port = free_port()
        shared = Rig(servers, f"http://{HOST}:{port}")
        servers.supervisor.start("simulator", _python(servers, "payonce.sandbox.simulator", "--port", str(port)))
        for name, value in _POSTGRES_SETTINGS.items():
            shared.administer(f"ALTER SYSTEM SET {name} = '{value}'")
        servers.stop_postgres()
        servers.start_postgres()
        servers.supervisor.wait_until(lambda: answers(f"{shared.simulator_url}/_sandbox/health"), "the simulator")
        yield shared


@contextmanager
def deploy(on: Rig, revision: str = "head") -> Iterator[Deployment]:
    name = f"run_{secrets.token_hex(4)}"
    database = harness.new_database(on.servers, name, revision)
    provider = Control(on.simulator_url, f"sk_test_{secrets.token_hex(12)}")
    account = provider_accounts.Changes(
        api_key=provider.api_key,
        webhook_secret=WEBHOOK_SECRET,
        base_url=on.simulator_url,
        rate_limit=RATE_LIMIT_PER_SECOND,
    )
    _, api_key = db.transact(database.engine, lambda conn: keys.create_key(conn, database.merchant_id))
    with database.engine.begin() as setup:
        added = provider_accounts.add(setup, Vault(SECRET_KEY), database.merchant_id, "stripe", "stripe", account)
    with (
        psycopg.connect(database.url, autocommit=True) as conn,
        Supervisor(on.servers.data_dir / name) as supervisor,
        shop() as listening,
    ):
        address = f"{HOST}:{free_port()}"
        deployment = Deployment(on, database, conn, supervisor, api_key, added.id, provider, address, {}, listening)
        try:
            yield deployment
        except BaseException:
            _show_logs(deployment)
            raise
        deployment.stop()
    # Or the next run would pay for this one's vacuum, checkpoint and leftover messages.
    database.engine.dispose()
    on.administer(f"DROP DATABASE {name} WITH (FORCE)")
    on.servers.stop_redis()
    on.servers.start_redis()


def _show_logs(deployment: Deployment) -> None:
    for log in sorted(deployment.supervisor.log_dir.glob("*.log")):
        print(f"The end of {log.name}:", *log.read_text().splitlines()[-8:], sep="\n  ", file=sys.stderr)


def _python(servers: Servers, *args: str, root: Path = IMPORT_ROOT, **variables: str) -> Command:
    inherited = {name: value for name, value in os.environ.items() if not is_setting(name)}
    # Dozens of processes start in a run, and each would otherwise compile every library again.
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(servers.data_dir / "bytecode")}
    environment = inherited | bytecode | {"no_proxy": HOST} | variables
    return Command([sys.executable, "-m", *args], environment, popen_options={"cwd": root})
