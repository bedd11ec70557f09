"""Throughput as workers are added."""

import os
import statistics

import click

from bench import rig, tables, trial
from bench.contenders import CONTENDERS, Shape


@click.command()
@click.option("--workers", "counts", type=click.IntRange(1, 16), multiple=True, default=[1, 2, 4])
@click.option("--threads", type=click.IntRange(1, 512), default=8, help="In each worker.")
@click.option("--payments", type=click.IntRange(1, 10_000), default=200, help="For each worker.")
@click.option("--latency", "latency_ms", type=click.IntRange(1, 5000), default=300, help="In ms.")
@click.option("--rounds", type=click.IntRange(1, 100), default=1)
def workers(counts: tuple[int, ...], threads: int, payments: int, latency_ms: int, rounds: int) -> None:
    """Completed payments a second by the number of workers, with a slow provider."""
    runs: dict[int, list[trial.Figures]] = {count: [] for count in counts}
    with rig.rig() as on:
        for _ in range(rounds):
            for count, some in runs.items():
                shape = Shape(1, count, threads)
                some.append(
                    trial.run(on, CONTENDERS["payonce"], shape, latency_ms=latency_ms, payments=payments * count)
                )

    rates = {count: statistics.median(run[trial.COMPLETED] for run in some) for count, some in runs.items()}
    rows = []
    for count, rate in rates.items():
        ceiling = count * threads / (trial.CALLS_PER_PAYMENT * latency_ms / 1000)
        cores = rate * statistics.median(run[trial.ALL_CPU] for run in runs[count]) / 1000
        growth = f"{rate / rates[counts[0]]:.2f}x"
        rows.append([str(count), tables.number(rate), growth, tables.number(ceiling), f"{cores:.2f}"])
    tables.show(["Workers", "payments/s", "growth", "the threads allow", f"cores busy, of {os.cpu_count()}"], rows)
