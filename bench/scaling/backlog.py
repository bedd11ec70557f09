"""A backlog draining."""

import time

import click

from bench import cloning, contenders, load, rig, tables, usage
from bench.contenders import start_payonce


@click.command()
@click.option("--payments", type=click.IntRange(100, 1_000_000), default=100_000)
@click.option("--latency", "latency_ms", type=click.IntRange(0, 5000), default=0, help="In ms.")
def backlog(payments: int, latency_ms: int) -> None:
    """The rate in each tenth of a backlog, and the resident size of each role's largest process after it."""
    shape = contenders.tuned("payonce", latency_ms)
    with rig.rig() as on, rig.deploy(on) as deployment:
        start_payonce(deployment, shape, roles=("web",))
        accepted = cloning.template(deployment, lambda: load.trickle(deployment, 1))
        cloning.fill(deployment, accepted, payments - cloning.ORIGINALS, apart_seconds=0.001)
        deployment.provider.latency(latency_ms / 1000)
        start_payonce(deployment, shape, roles=("worker", "beat"))
        start_payonce(deployment, shape, roles=("relay",))

        groups = deployment.pids | {"redis": on.pids["redis"]}
        rows = []
        done, done_at = deployment.captured(), time.monotonic()
        for tenth in range(1, 11):
            # Counting gets dearer as the ledger grows, so a larger backlog is counted less often.
            deployment.wait_for_captures(payments * tenth // 10, poll_seconds=min(payments / 100_000, 1))
            captured, now = deployment.captured(), time.monotonic()
            rate = tables.number((captured - done) / (now - done_at))
            rows.append([f"{captured:,}", rate, *(f"{size:.0f}" for size in usage.largest_megabytes(groups).values())])
            click.echo(f"{captured:,} captured: {rate}/s", err=True)
            done, done_at = captured, now
        tables.show(["Captured", "payments/s", *(f"{name} MB" for name in groups)], rows)
        deployment.require_agreement()
