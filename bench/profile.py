"""Where the workers' CPU goes in a burst with both webhooks, by the threads' own clocks."""

import json
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import click
import psycopg
import structlog

from app import outbound
from app.db.batches import Batches
from app.operations.dispatch import Dispatcher
from app.payments.inbox import Inbox
from app.providers.stripe.adapter import StripeAdapter
from app.providers.stripe.client import Client
from bench import contenders, load, rig, tables, trial
from payonce.cli import main as payonce
from workers.handlers import RowRunner
from workers.throttle import RedisThrottle

# Each part with the method that is timed for it. Time in a part that it calls is that part's.
_PARTS: dict[str, tuple[type, str]] = {
    "HTTP, in urllib3": (outbound.Client, "_open"),
    "Stripe's SDK": (Client, "call"),
    "reading replies": (StripeAdapter, "send"),
    "statements, in psycopg": (psycopg.Cursor, "execute"),
    "connections, commits and handing batches over": (Batches, "__call__"),
    "calls: loading, rules and writing": (Dispatcher, "_serve"),
    "the inbox: loading, rules and writing": (Inbox, "_serve"),
    "rate permits, in Redis": (RedisThrottle, "permit"),
    "log lines": (structlog.BoundLoggerBase, "_proxy_to_logger"),
    "the rest of a row": (RowRunner, "run"),
}
_MARK = "CPU seconds: "


@click.group(help=__doc__, invoke_without_command=True, context_settings={"show_default": True})
@click.option("--payments", type=click.IntRange(1, 100_000), default=3000)
@click.pass_context
def main(context: click.Context, payments: int) -> None:
    if context.invoked_subcommand:
        return
    tables.show_machine()
    shape, seconds = contenders.tuned("payonce", 0), Counter[str]()
    with rig.rig() as on, rig.deploy(on) as deployment:
        deployment.turn_webhooks_on()
        for _ in range(shape.workers):
            deployment.start("worker", "bench.profile", "worker", **contenders.payonce_settings(shape))
        deployment.wait_for_log("worker", "worker_ready")
        contenders.start_payonce(deployment, shape, roles=("web", "relay"))
        load.burst(deployment, payments)
        trial.finish(deployment, contenders.CONTENDERS["payonce"], payments)
        for name in deployment.roles.pop("worker"):
            deployment.supervisor.stop(name)
            seconds.update(json.loads(deployment.supervisor.log_path(name).read_text().rpartition(_MARK)[2]))
    rows = [
        [part, f"{1000 * spent / payments:.2f}", f"{spent / seconds.total():.0%}"]
        for part, spent in seconds.most_common()
    ]
    tables.show(["In the workers", "CPU ms/payment", "share"], rows)


@main.command(hidden=True)
def worker() -> None:
    seconds, running = dict.fromkeys(_PARTS, 0.0), threading.local()

    def timed(part: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **options: Any) -> Any:
            caller, running.part, started = getattr(running, "part", None), part, time.thread_time()
            try:
                return method(*args, **options)
            finally:
                running.part, spent = caller, time.thread_time() - started
                seconds[part] += spent
                if caller:
                    seconds[caller] -= spent

        return call

    for part, (owner, name) in _PARTS.items():
        setattr(owner, name, timed(part, getattr(owner, name)))
    sys.argv[1:] = ["worker"]
    try:
        payonce()
    finally:
        print(_MARK + json.dumps(seconds), file=sys.__stdout__, flush=True)


if __name__ == "__main__":
    main()
