"""A quiet system: how long a payment takes, and what waiting for one costs."""

import statistics
import time

import click

from bench import rig, tables, trial, usage
from bench.contenders import Shape, start_payonce

_DEFAULTS = Shape(web_processes=1, workers=1, threads=64)


@click.command()
@click.option("--payments", type=click.IntRange(1, 100_000), default=300, help="About ten are sent a second.")
@click.option("--latency", "latencies", type=click.IntRange(0, 5000), multiple=True, default=[0, 300], help="In ms.")
def latency(payments: int, latencies: tuple[int, ...]) -> None:
    """From sending a request to the commit of `captured`, less the provider's delay.

    The simulator's own work, a millisecond or two, counts against Payonce.
    """
    rows = []
    with rig.rig() as on, rig.deploy(on) as deployment:
        start_payonce(deployment, _DEFAULTS)
        trial.warm_up(deployment, 0, payments)
        for latency_ms in latencies:
            deployment.provider.latency(latency_ms / 1000)
            added = [ms - trial.CALLS_PER_PAYMENT * latency_ms for ms in trial.quiet_milliseconds(deployment, payments)]
            figures = statistics.median(added), trial.percentile(added, 99), max(added)
            rows.append([f"{latency_ms} ms a call", *map(tables.number, figures)])
        deployment.require_agreement()
    tables.show(["Provider", "ms added, median", "p99", "most"], rows)


@click.command()
@click.option("--seconds", type=click.IntRange(1, 3600), default=60)
def idle(seconds: int) -> None:
    """CPU and memory with nothing to do, after some payments."""
    with rig.rig() as on, rig.deploy(on) as deployment:
        start_payonce(deployment, _DEFAULTS)
        trial.warm_up(deployment, 0, 20)
        # Until the payments are sealed and the jobs that run at the start are done.
        time.sleep(6)
        groups = deployment.pids | {name: on.pids[name] for name in ("postgres", "redis")}
        before = usage.cpu_seconds(groups)
        time.sleep(seconds)
        percent = {name: 100 * (now - before[name]) / seconds for name, now in usage.cpu_seconds(groups).items()}
        memory = usage.megabytes(groups)
        deployment.supervisor.check()
    rows = [[name, f"{percent[name]:.2f}", f"{memory[name]:.0f}"] for name in groups]
    rows.append(["all", f"{sum(percent.values()):.2f}", f"{sum(memory.values()):.0f}"])
    tables.show(["Idle", "% of one core", "MB"], rows)
