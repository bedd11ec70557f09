"""CPU time and memory of named groups of processes, each with its children."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import psutil

Groups = Mapping[str, Sequence[int]]

_SAMPLE_SECONDS = 2.0


@dataclass(frozen=True)
class Usage:
    cpu_seconds: dict[str, float] = field(default_factory=dict)
    peak_megabytes: dict[str, float] = field(default_factory=dict)


def cpu_seconds(groups: Groups) -> dict[str, float]:
    """So far, with that of children that have ended, such as PostgreSQL's backends."""
    totals = dict.fromkeys(groups, 0.0)
    for name, process in _members(groups):
        with suppress(psutil.NoSuchProcess):
            used = process.cpu_times()
            totals[name] += used.user + used.system + used.children_user + used.children_system
    return totals


def megabytes(groups: Groups) -> dict[str, float]:
    """A page that processes share counts once, where the system can say (Linux)."""
    totals = dict.fromkeys(groups, 0.0)
    for name, process in _members(groups):
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            memory = process.memory_full_info()
            totals[name] += getattr(memory, "pss", memory.rss) / 1e6
    return totals


def largest_megabytes(groups: Groups) -> dict[str, float]:
    """The resident size of the largest process in each group."""
    largest = dict.fromkeys(groups, 0.0)
    for name, process in _members(groups):
        with suppress(psutil.NoSuchProcess):
            largest[name] = max(largest[name], process.memory_info().rss / 1e6)
    return largest


@contextmanager
def measure(own: Groups, shared: Groups) -> Iterator[Usage]:
    """The result is filled in when the block ends. Memory is of `own` alone, and this process's CPU is "load"."""
    usage, done = Usage(), threading.Event()

    def sample() -> None:
        for name, now in megabytes(own).items():
            usage.peak_megabytes[name] = max(now, usage.peak_megabytes.get(name, 0))

    def watch() -> None:
        while not done.wait(_SAMPLE_SECONDS):
            sample()

    def spent() -> dict[str, float]:
        return cpu_seconds({**own, **shared}) | {"load": time.process_time()}

    before = spent()
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield usage
    finally:
        done.set()
    usage.cpu_seconds.update({name: seconds - before[name] for name, seconds in spent().items()})
    sample()


def _members(groups: Groups) -> Iterator[tuple[str, psutil.Process]]:
    for name, pids in groups.items():
        for parent in map(psutil.Process, pids):
            for process in (parent, *parent.children(recursive=True)):
                yield name, process
