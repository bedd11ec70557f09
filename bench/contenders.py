"""How each contender is started, and with how much concurrency."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from bench import rig
from bench.baselines import models
from bench.rig import Deployment
from payonce.sandbox.stack import IMPORT_ROOT


@dataclass(frozen=True)
class Shape:
    web_processes: int
    workers: int
    threads: int

    def __str__(self) -> str:
        return f"{self.web_processes},{self.workers},{self.threads}"


# For an instant provider and for a slow one: a worker for each of two cores, and enough threads to fill them.
# `python -m bench.tuning` searches from here for the best on a given machine.
_TUNED = {
    "payonce": (Shape(1, 2, 64), Shape(1, 2, 128)),
    "textbook": (Shape(2, 2, 16), Shape(2, 2, 48)),
    "dbos": (Shape(1, 2, 16), Shape(1, 2, 64)),
    "released": (Shape(1, 2, 64), Shape(1, 2, 128)),
    "floor": (Shape(1, 1, 16), Shape(1, 1, 256)),
}
_SLOW_MILLISECONDS = 50


def tuned(contender: str, latency_ms: int) -> Shape:
    return _TUNED[contender][latency_ms >= _SLOW_MILLISECONDS]


def payonce_settings(shape: Shape) -> dict[str, str]:
    # Enough for every thread to have its next row waiting, however short a row is.
    in_flight = str(max(2 * shape.workers * shape.threads, 128))
    return {
        "PAYONCE_WEB_PROCESSES": str(shape.web_processes),
        "PAYONCE_WORKER_THREADS": str(shape.threads),
        "PAYONCE_IN_FLIGHT_PER_PROVIDER": in_flight,
        "PAYONCE_IN_FLIGHT_PER_QUEUE": in_flight,
    }


def start_payonce(
    on: Deployment,
    shape: Shape | None,
    roles: tuple[str, ...] = ("web", "relay", "worker", "beat"),
    root: Path = IMPORT_ROOT,
) -> None:
    """With no shape, one process in each role, on default settings."""
    settings = payonce_settings(shape) if shape else {}
    for role in roles:
        for _ in range(shape.workers if shape and role == "worker" else 1):
            on.start(role, "payonce", role, *(["--bind", on.address] if role == "web" else []), root=root, **settings)
    for role in roles:
        if role == "web":
            on.wait_for_web()
        else:
            on.wait_for_log(role, f"{role}_ready")


def start_textbook(on: Deployment, shape: Shape) -> None:
    module, variables = "bench.baselines.textbook", _install_baseline(on)
    _start_web(on, shape, module, variables)
    on.start("relay", module, "relay", **variables)
    pool = ["--pool=solo"] if shape.threads == 1 else ["--pool=threads", f"--concurrency={shape.threads}"]
    quiet = ["--without-mingle", "--without-gossip", "--without-heartbeat"]
    for _ in range(shape.workers):
        on.start("worker", "celery", f"--app={module}:celery", "worker", *pool, *quiet, **variables)
    on.wait_for_log("worker", "ready.")
    on.wait_for_web()


def start_dbos(on: Deployment, shape: Shape) -> None:
    module, variables = "bench.baselines.workflow", _install_baseline(on)
    for _ in range(shape.workers):
        on.start("worker", module, "worker", CONCURRENCY=str(shape.threads), **variables)
    _start_web(on, shape, module, variables)
    on.wait_for_log("worker", "ready.")
    on.wait_for_web()


def start_floor(on: Deployment, shape: Shape) -> None:
    _start_web(on, shape, "bench.baselines.floor", _baseline_variables(on) | {"CONCURRENCY": str(shape.threads)})
    on.wait_for_web()


def _handled_in_inbox(on: Deployment) -> int:
    return on.count("SELECT count(processed_at) FROM inbox")


def _handled_by_floor(on: Deployment) -> int:
    with closing(HTTPConnection(on.address, timeout=60)) as connection:
        connection.request("GET", "/handled")
        return int(connection.getresponse().read())


@dataclass(frozen=True)
class Contender:
    start: Callable[[Deployment, Shape], None]
    webhooks_handled: Callable[[Deployment], int] = _handled_in_inbox
    revision: str = "head"
    keeps_books: bool = True


CONTENDERS = {
    "payonce": Contender(start_payonce),
    "textbook": Contender(start_textbook),
    "dbos": Contender(start_dbos),
    "floor": Contender(start_floor, _handled_by_floor, keeps_books=False),
}


def released(root: Path) -> Contender:
    """From a checkout, on its own schema."""
    revision = max(path.name[:4] for path in root.glob("migrations/versions/0*.py"))
    return Contender(partial(start_payonce, root=root), revision=revision)


def _install_baseline(on: Deployment) -> dict[str, str]:
    with on.database.engine.begin() as conn:
        models.install(conn, on.database.merchant_id)
    return _baseline_variables(on)


def _baseline_variables(on: Deployment) -> dict[str, str]:
    provider = {"STRIPE_URL": on.provider.url, "STRIPE_API_KEY": on.provider.api_key, "PROVIDER_ID": on.provider_id}
    return provider | {"WEBHOOK_SECRET": rig.WEBHOOK_SECRET, "SHOP_URL": on.shop.url, "BIND": on.address}


def _start_web(on: Deployment, shape: Shape, module: str, variables: dict[str, str]) -> None:
    on.start("web", module, "web", PAYONCE_WEB_PROCESSES=str(shape.web_processes), **variables)
