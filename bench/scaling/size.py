"""The same requests against a small database and a large one."""

import re
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from functools import partial

import click
import requests

from app.events import feed
from app.ledger import sealing
from app.merchants import operators
from app.reconciliation import sweep
from bench import cloning, load, rig, tables, variety
from bench.contenders import Shape, start_payonce
from bench.load import Caller
from bench.rig import Deployment

_SHAPE = Shape(1, 1, 1)
# A million payments a year. The smaller database is the same business with a shorter history.
_APART_SECONDS = 30
_WARM_UP_REPEATS = 15


class NoPage(click.ClickException):
    def __init__(self, status: int) -> None:
        super().__init__(f"The console answered with HTTP {status}.")
        self.status = status


@click.command()
@click.option("--small", type=click.IntRange(100, 10_000_000), default=100_000)
@click.option("--large", type=click.IntRange(100, 10_000_000), default=1_000_000)
@click.option("--repeats", type=click.IntRange(1, 10_000), default=100)
def size(small: int, large: int, repeats: int) -> None:
    """Median times of intake, lists, the sweep and the console's overview, by payments stored."""
    with rig.rig() as on, ExitStack() as resources:
        deployments = [resources.enter_context(rig.deploy(on)) for _ in (small, large)]
        for deployment, payments in zip(deployments, (small, large), strict=True):
            fill(deployment, payments)
        callers = [resources.enter_context(closing(Caller(each))) for each in deployments]
        few, many = map(_probes, deployments, callers)
        rows = []
        for name in few:
            # The server drops a connection that idled through another probe. A closed one opens again.
            for caller in callers:
                caller.close()
            rows.append(compare(name, few[name], many[name], repeats))
    tables.show(["Payments stored", f"ms at {small:,}", f"ms at {large:,}", "ratio"], rows)


def compare(
    name: str, few: Callable[[], object], many: Callable[[], object], repeats: int, warm_up: int = _WARM_UP_REPEATS
) -> list[str]:
    """In turn, so that whatever else the machine is doing slows both alike."""
    pairs = [(_milliseconds(few), _milliseconds(many)) for _ in range(warm_up + repeats)]
    at_small, at_large = map(statistics.median, zip(*pairs[warm_up:], strict=True))
    return [name, tables.number(at_small), tables.number(at_large), f"{at_large / at_small:.2f}x"]


def fill(deployment: Deployment, payments: int, *, varied: bool = False) -> None:
    def complete_a_payment() -> None:
        before = deployment.captured()
        load.trickle(deployment, 1)
        deployment.wait_for_captures(before + 1)
        sealing.seal(deployment.database.engine)
        feed.sequence(deployment.database.engine)

    start_payonce(deployment, _SHAPE, roles=("web", "relay", "worker"))
    captured = cloning.template(deployment, complete_a_payment)
    deployment.stop()
    started = time.monotonic()
    copies = payments - cloning.ORIGINALS
    columns = variety.of_payments(deployment, copies) if varied else {}
    cloning.fill(deployment, captured, copies, apart_seconds=_APART_SECONDS, varied=columns)
    if varied:
        variety.add_the_rest(deployment, copies, _APART_SECONDS)
    gigabytes = deployment.stored_bytes() / 1e9
    click.echo(f"Stored {payments:,} payments, {gigabytes:.2f} GB, in {time.monotonic() - started:.0f} s.", err=True)
    start_payonce(deployment, _SHAPE, roles=("web",))


def _probes(deployment: Deployment, caller: Caller) -> dict[str, Callable[[], object]]:
    """Intake comes last, since no worker runs and its payments would show in the others as open work."""
    database = deployment.database
    oldest = deployment.count("SELECT date_part('epoch', min(created_at)) FROM payments")
    early = datetime.fromtimestamp(oldest, UTC) + timedelta(seconds=60 * _APART_SECONDS)
    return {
        "list, newest": lambda: caller.get("/v1/payments"),
        "list, oldest": lambda: caller.get(f"/v1/payments?created_to={early:%Y-%m-%dT%H:%M:%SZ}"),
        "list, by a common state": lambda: caller.get("/v1/payments?state=captured"),
        "list, by a rare state": lambda: caller.get("/v1/payments?state=unknown"),
        "list, by reference": lambda: caller.get("/v1/payments?reference=order-1"),
        "list of events": lambda: caller.get("/v1/events"),
        "sweep": lambda: sweep.sweep(database.engine, database.settings),
        "console overview": partial(log_in(deployment), "/"),
        "intake": caller.pay,
    }


def log_in(deployment: Deployment) -> Callable[[str], None]:
    """Log in to the console, and return a way to load a page by its path."""
    password, url = operators.new_password(), f"http://{deployment.address}/console"
    with deployment.database.engine.begin() as conn:
        operators.create_operator(conn, "bench", password)
    browser = requests.Session()
    browser.trust_env = False
    token = re.findall(r'name="csrf_token"[^>]* value="([^"]+)"', browser.get(f"{url}/login", timeout=60).text)[0]
    browser.post(f"{url}/login", {"name": "bench", "password": password, "csrf_token": token}, timeout=60)

    def load_page(path: str) -> None:
        if (status := browser.get(url + path, allow_redirects=False, timeout=60).status_code) != 200:
            raise NoPage(status)

    return load_page


def _milliseconds(probe: Callable[[], object]) -> float:
    started = time.perf_counter()
    probe()
    return 1000 * (time.perf_counter() - started)
