"""A drill's result, for programs and for people."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import get_args

from rich.console import Console
from rich.table import Table

from payonce.sandbox.drill.checker import CHECKS, Finding
from payonce.sandbox.drill.checker.story import Tally
from payonce.sandbox.drill.evidence import Json

FINDINGS_SHOWN = 5


@dataclass(frozen=True)
class Report:
    seed: int
    findings: list[Finding]
    folder: str | None  # Kept only if there are findings.
    payments: int = 0
    requests: int = 0
    process_faults_by_kind: dict[str, int] = field(default_factory=dict)
    provider_faults: int = 0
    cases_opened: int = 0
    cases_needing_a_person: dict[str, int] = field(default_factory=dict)
    seconds_under_faults: float | None = None
    seconds_to_converge: float | None = None
    cases_opened_by_kind: dict[str, int] = field(default_factory=dict)
    cases_provoked: dict[str, int] = field(default_factory=dict)
    mix: dict[str, int] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return not self.findings

    @property
    def process_faults(self) -> int:
        return sum(self.process_faults_by_kind.values())

    @property
    def tallies(self) -> dict[str, int]:
        found = Counter(finding.tally for finding in self.findings)
        return {tally: found[tally] for tally in get_args(Tally)}

    def as_json(self) -> Json:
        faults = {"faults": self.process_faults + self.provider_faults, "process_faults": self.process_faults}
        return {"ok": self.ok, **self.tallies, **faults, **asdict(self)}


def show(report: Report, console: Console) -> None:
    # A drill that broke off checked nothing, and must not show its promises as held.
    if report.seconds_under_faults is not None:
        console.print(_figures(report), "", _verdicts(report), "", sep="\n")
    for name in CHECKS:
        found = [finding.detail for finding in report.findings if finding.check == name]
        for detail in found[:FINDINGS_SHOWN]:
            console.print(f"{name}: {detail}", style="red", markup=False)
        if len(found) > FINDINGS_SHOWN:
            console.print(f"{name}: and {len(found) - FINDINGS_SHOWN} more.", style="red")
    if report.ok:
        console.print(f"Every promise held, with seed {report.seed}.", style="bold green")


def _figures(report: Report) -> Table:
    def by_kind(counts: dict[str, int]) -> str:
        return ", ".join(f"{kind} {count}" for kind, count in counts.items())

    waiting = sum(report.cases_needing_a_person.values())
    share = f"{waiting / max(report.payments, 1):.2%} of payments. {by_kind(report.cases_needing_a_person)}"
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(justify="right", no_wrap=True)
    table.add_row("Payments", str(report.payments), f"{report.requests} requests in {report.seconds_under_faults} s")
    table.add_row("Among them", "", by_kind(report.mix).replace("_", " "))
    table.add_row("Process and server faults", str(report.process_faults), by_kind(report.process_faults_by_kind))
    table.add_row("Provider faults", str(report.provider_faults))
    table.add_row(
        "Seconds to converge", str("never" if report.seconds_to_converge is None else report.seconds_to_converge)
    )
    table.add_row("Cases opened", str(report.cases_opened), by_kind(report.cases_opened_by_kind))
    table.add_row("Cases provoked", str(sum(report.cases_provoked.values())), by_kind(report.cases_provoked))
    table.add_row("Other cases that need a person", str(waiting), share)
    for tally, count in report.tallies.items():
        table.add_row(tally.replace("_", " ").capitalize(), str(count), style="red" if count else None)
    return table


def _verdicts(report: Report) -> Table:
    broken = {finding.check for finding in report.findings}
    table = Table.grid(padding=(0, 2))
    for name, (promise, _) in CHECKS.items():
        table.add_row("[red]BROKEN" if name in broken else "[green]held", name, promise)
    return table
