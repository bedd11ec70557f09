"""Work for later, off the request's thread."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable

Job = Callable[[], None]


class Scheduler:
    """Runs jobs one at a time as they fall due. An idle scheduler has no thread, so accounts are cheap."""

    def __init__(self, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._changed = threading.Condition()
        self._jobs: list[tuple[float, int, Job]] = []
        self._order = itertools.count()
        self._thread: threading.Thread | None = None

    def after(self, seconds: float, job: Job) -> None:
        with self._changed:
            heapq.heappush(self._jobs, (time.monotonic() + seconds, next(self._order), job))
            self._changed.notify()
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._run, name="simulator-jobs", daemon=True)
                self._thread.start()

    def _run(self) -> None:
        while job := self._next_due():
            job()

    def _next_due(self) -> Job | None:
        with self._changed:
            while self._jobs and not self._stopping.is_set():
                wait_seconds = self._jobs[0][0] - time.monotonic()
                if wait_seconds <= 0:
                    return heapq.heappop(self._jobs)[2]
                self._changed.wait(wait_seconds)
            self._thread = None
            return None
