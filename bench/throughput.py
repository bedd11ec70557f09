"""Payonce beside its last release, a textbook version, a DBOS workflow, and a floor that stores nothing.

All run in turn on the same PostgreSQL, Redis and simulator, with durable commits and a fresh database for each run.
Each payment has one webhook from the provider and one to the merchant. A ratio is Payonce's median over the other's.
"""

import re
import statistics
from collections import defaultdict
from pathlib import Path

import click

from bench import chart, contenders, rig, tables, trial
from bench.contenders import CONTENDERS, Shape
from bench.trial import COMPLETED, Figures

NAMES = list(CONTENDERS)
_QUIET_PAYMENTS = 50


def _shapes(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, Shape]:
    shapes = {}
    for text in given:
        if not (parts := re.fullmatch(rf"({'|'.join(NAMES)}|released)=([1-9]\d*),([1-9]\d*),([1-9]\d*)", text)):
            raise click.BadParameter("must look like textbook=1,2,32")
        shapes[parts[1]] = Shape(*map(int, parts.groups()[1:]))
    return shapes


def show(latency_ms: int, runs: dict[str, list[Figures]]) -> None:
    medians = {
        name: {label: statistics.median(run[label] for run in some) for label in some[0]} for name, some in runs.items()
    }
    ours = medians.get("payonce", {})
    rivals = [name for name in medians if ours and name != "payonce"]
    rows = []
    for label in dict.fromkeys(label for figures in medians.values() for label in figures):
        values = [tables.number(figures[label]) if label in figures else "" for figures in medians.values()]
        ratios = [f"{ours[label] / medians[name][label]:.2f}x" if medians[name].get(label) else "" for name in rivals]
        rows.append([label, *values, *ratios])
    rates = [sorted(run[COMPLETED] for run in some) for some in runs.values()]
    rows.insert(1, ["  slowest and fastest run", *(f"{r[0]:.0f}-{r[-1]:.0f}" for r in rates), *[""] * len(rivals)])
    # A machine's speed drifts, so runs that were close in time make the fairest pairs.
    pairs = [sorted(a[COMPLETED] / b[COMPLETED] for a, b in zip(runs["payonce"], runs[n], strict=True)) for n in rivals]
    rows.insert(2, ["  ratio within a round", *[""] * len(medians), *(f"{r[0]:.2f}-{r[-1]:.2f}x" for r in pairs)])
    tables.show([f"Provider takes {latency_ms} ms a call", *medians, *(f"vs {name}" for name in rivals)], rows)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--contender", "-c", "names", type=click.Choice(NAMES), multiple=True, default=NAMES)
@click.option("--payments", type=click.IntRange(1, 100_000), default=2000, help="In each run.")
@click.option("--rounds", type=click.IntRange(1, 100), default=3)
@click.option("--latency", "latencies", type=click.IntRange(0, 5000), multiple=True, default=[0, 300], help="In ms.")
@click.option("--shape", "shapes", multiple=True, callback=_shapes, metavar="NAME=WEBS,WORKERS,THREADS")
@click.option(
    "--released",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A checkout of an earlier release, to run as one more contender.",
)
@click.option("--chart", "chart_file", type=click.Path(dir_okay=False, path_type=Path), help="Write an SVG here.")
def main(
    names: tuple[str, ...],
    payments: int,
    rounds: int,
    latencies: tuple[int, ...],
    shapes: dict[str, Shape],
    released: Path | None,
    chart_file: Path | None,
) -> None:
    tables.show_machine()
    runs: dict[int, dict[str, list[Figures]]] = {latency_ms: defaultdict(list) for latency_ms in latencies}
    chosen = {name: CONTENDERS[name] for name in names}
    if released:
        chosen["released"] = contenders.released(released)
    stacks = list(chosen)
    with rig.rig() as on:
        for turn in range(rounds):
            for latency_ms in runs:
                # A different contender goes first in each round.
                for name in sorted(stacks, key=lambda name: (stacks.index(name) - turn) % len(stacks)):
                    shape = shapes.get(name) or contenders.tuned(name, latency_ms)
                    figures = trial.run(
                        on,
                        chosen[name],
                        shape,
                        latency_ms=latency_ms,
                        payments=payments,
                        quiet_payments=_QUIET_PAYMENTS,
                    )
                    runs[latency_ms][name].append(figures)
                    click.echo(f"{name}={shape} at {latency_ms} ms: {figures[COMPLETED]:.0f}/s", err=True)

    rates = {}
    for latency_ms, by_name in runs.items():
        show(latency_ms, by_name)
        rates[f"The provider takes {latency_ms} ms a call"] = {
            name: statistics.median(run[COMPLETED] for run in some) for name, some in by_name.items()
        }
    if chart_file:
        chart_file.write_text(chart.bars("Completed payments a second", rates, highlight="payonce"))


if __name__ == "__main__":
    main()
