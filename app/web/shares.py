"""Each merchant's share of a web process, so that its locks, its waiting and its rate hold up no other merchant."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic

from app.errors import RetryLater
from app.settings import Settings

# A queue in which nothing has finished this quickly, for this long, is behind a lock and not merely busy.
STUCK_AFTER_SECONDS = 0.5
# One that has the row, and one that is ready to take it.
_TURNS_PER_SUBJECT = 2
_LOOK_SECONDS = 0.1


class Busy(RetryLater):
    status = 503

    def __init__(self) -> None:
        detail = "Earlier requests are waiting for a lock in the database. Retry with the same key."
        super().__init__("database_unavailable", detail, retry_after_seconds=2)


class RateLimited(RetryLater):
    status = 429

    def __init__(self, per_second: float, retry_after_seconds: int) -> None:
        detail = f"This merchant is past its limit of {per_second:g} requests a second. Retry with the same key."
        super().__init__("rate_limited", detail, retry_after_seconds)


class Waiters:
    """The threads that may sleep. One merchant may have them all, until another wants some."""

    def __init__(self, seats: int) -> None:
        self._seats = seats
        self._lock = threading.Lock()
        self._seated: dict[str, list[threading.Event]] = {}

    @contextmanager
    def seat(self, merchant_id: str) -> Iterator[threading.Event]:
        """The event is set when the thread must stop waiting, which is at once if there is no seat for it."""
        must_leave = threading.Event()
        with self._lock:
            own = self._seated.setdefault(merchant_id, [])
            own.append(must_leave)
            if sum(map(len, self._seated.values())) > self._seats:
                max(own, *self._seated.values(), key=len).pop().set()
        try:
            yield must_leave
        finally:
            with self._lock:
                if not must_leave.is_set():
                    own.remove(must_leave)
                if not self._seated.get(merchant_id, True):
                    del self._seated[merchant_id]


class _Queue:
    def __init__(self, turns: int) -> None:
        self.turns = threading.Semaphore(turns)
        self.members = 0
        self.moved_at = monotonic()


class Turns:
    """For transactions that may wait for a lock. Those past a share wait here, where they hold no connection."""

    def __init__(self, settings: Settings, waiters: Waiters) -> None:
        self._per_merchant = max(1, settings.database_connections // 3)
        self._in_all = max(1, settings.database_connections * 3 // 4)
        self._patience_seconds = min(5, settings.lease_seconds / 2)  # As long as for the lock itself.
        self._waiters = waiters
        self._lock = threading.Lock()
        self._queues: dict[tuple[str, ...], _Queue] = {}

    @contextmanager
    def take(self, merchant_id: str, subject: str, subject_is_busy: Callable[[], Exception] = Busy) -> Iterator[None]:
        """`subject` is what the request is most likely to wait for: an object's id, or else its idempotency key."""
        deadline = monotonic() + self._patience_seconds
        with ExitStack() as held:
            for name, turns, refusal in (
                ((merchant_id, subject), _TURNS_PER_SUBJECT, subject_is_busy),
                ((merchant_id,), self._per_merchant, Busy),
                ((), self._in_all, Busy),
            ):
                queue = held.enter_context(self._join(name, turns))
                if not self._wait(queue, merchant_id, deadline):
                    raise refusal()
                held.callback(self._finish, queue, monotonic())
            yield

    @contextmanager
    def _join(self, name: tuple[str, ...], turns: int) -> Iterator[_Queue]:
        with self._lock:
            queue = self._queues[name] = self._queues.get(name) or _Queue(turns)
            queue.members += 1
        try:
            yield queue
        finally:
            with self._lock:
                queue.members -= 1
                if not queue.members:
                    del self._queues[name]

    def _wait(self, queue: _Queue, merchant_id: str, deadline: float) -> bool:
        """A queue that moves may be any length. In one that is stuck, a thread needs a waiter's seat."""
        while not queue.turns.acquire(timeout=max(0, queue.moved_at + STUCK_AFTER_SECONDS - monotonic())):
            if monotonic() - queue.moved_at >= STUCK_AFTER_SECONDS:
                with self._waiters.seat(merchant_id) as must_leave:
                    while not must_leave.is_set() and monotonic() < deadline:
                        if queue.turns.acquire(timeout=_LOOK_SECONDS):
                            return True
                return False
        return True

    @staticmethod
    def _finish(queue: _Queue, started_at: float) -> None:
        if monotonic() - started_at < STUCK_AFTER_SECONDS:
            queue.moved_at = monotonic()
        queue.turns.release()


class RateLimit:
    """A token bucket for each merchant, which holds a second's requests. In memory, so that intake needs no Redis."""

    def __init__(self, per_second: float) -> None:
        self._per_second, self._burst = per_second, max(1, per_second)
        self._lock = threading.Lock()
        self._buckets: dict[str, tuple[float, float]] = {}

    def count(self, merchant_id: str) -> None:
        """A refused request takes no token."""
        with self._lock:
            now = monotonic()
            tokens, counted_at = self._buckets.get(merchant_id, (self._burst, now))
            tokens = min(self._burst, tokens + (now - counted_at) * self._per_second)
            if tokens < 1:
                raise RateLimited(self._per_second, math.ceil((1 - tokens) / self._per_second))
            self._buckets[merchant_id] = (tokens - 1, now)
