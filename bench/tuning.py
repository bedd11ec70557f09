"""Find a contender's best concurrency on this machine, to give to `bench.throughput --shape`.

From the present tuning, it halves and doubles the threads, the workers and the web processes in
turn, and keeps going in any direction that is faster.
"""

import statistics
from dataclasses import replace
from functools import cache

import click

from bench import contenders, rig, tables, trial
from bench.contenders import CONTENDERS, Shape

_LIMITS = {"threads": 512, "workers": 8, "web_processes": 4}


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("contender", type=click.Choice(list(CONTENDERS)))
@click.option("--latency", "latency_ms", type=click.IntRange(0, 5000), default=0, help="In ms.")
@click.option("--payments", type=click.IntRange(1, 100_000), default=1000, help="In each run.")
@click.option("--rounds", type=click.IntRange(1, 100), default=1)
def main(contender: str, latency_ms: int, payments: int, rounds: int) -> None:
    tables.show_machine()
    with rig.rig() as on:

        @cache
        def rate(shape: Shape) -> float:
            runs = [
                trial.run(on, CONTENDERS[contender], shape, latency_ms=latency_ms, payments=payments)
                for _ in range(rounds)
            ]
            median = statistics.median(run[trial.COMPLETED] for run in runs)
            click.echo(f"{contender}={shape}: {median:.0f}/s")
            return median

        best = contenders.tuned(contender, latency_ms)
        for knob, limit in _LIMITS.items():
            for factor in (2, 0.5):
                while 1 <= (count := int(getattr(best, knob) * factor)) <= limit:
                    if rate(best) >= rate(candidate := replace(best, **{knob: count})):
                        break
                    best = candidate
    click.echo(f"The best at {latency_ms} ms is {contender}={best}.")


if __name__ == "__main__":
    main()
