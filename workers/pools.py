"""Threads for each queue, shared out among its lanes, so that a hung provider or endpoint holds up no other."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import structlog

from outbox.relay import OWN_PLACES

log = structlog.get_logger()

# However many lanes hang at once.
MOST_EXTRA_THREADS = 1024


class Pool:
    """A free thread goes to the lane that has fewest. With none free, a lane that has few is given an extra one.

    A row is only taken when a thread starts on it. One that waits here can still go to another worker.
    """

    def __init__(self, name: str, run: Callable[[int], None], threads: int) -> None:
        self._run, self._threads = run, threads
        self._executor = ThreadPoolExecutor(threads + MOST_EXTRA_THREADS, thread_name_prefix=name)
        self._lock = threading.Lock()
        self._waiting: dict[str, dict[int, None]] = {}
        self._running = Counter[str]()

    def submit(self, lanes: Mapping[int, str]) -> None:
        """The relay bounds the rows in flight and repeats are dropped, so what waits here is bounded too."""
        with self._lock:
            for row_id, lane in lanes.items():
                self._waiting.setdefault(lane, {})[row_id] = None
            while started := self._next():
                self._executor.submit(self._work, started)

    def close(self) -> None:
        """Leave the rows that have not started to the relay."""
        with self._lock:
            self._waiting.clear()

    def join(self) -> None:
        self._executor.shutdown()

    def _next(self) -> tuple[int, str] | None:
        if not self._waiting:
            return None
        lane, spare = min(self._waiting, key=self._running.__getitem__), self._threads - self._running.total()
        if spare <= 0 and (self._running[lane] >= min(OWN_PLACES, self._threads) or -spare >= MOST_EXTRA_THREADS):
            return None
        # Its lane goes to the back, so that lanes with as many threads take turns.
        rows = self._waiting.pop(lane)
        del rows[row_id := next(iter(rows))]
        if rows:
            self._waiting[lane] = rows
        self._running[lane] += 1
        return row_id, lane

    def _work(self, started: tuple[int, str] | None) -> None:
        while started:
            row_id, lane = started
            try:
                self._run(row_id)
            except Exception:
                # The row's lease runs out, and the relay counts the crash.
                log.exception("row_crashed", row_id=row_id)
            with self._lock:
                self._running -= Counter([lane])
                started = self._next()
