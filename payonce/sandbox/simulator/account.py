"""Everything that belongs to one API key. Accounts share nothing, so tests can share a server."""

import hashlib
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from payonce.sandbox.simulator.faults import FaultPlan
from payonce.sandbox.simulator.records import Call, Movement, Payout
from payonce.sandbox.simulator.scheduler import Scheduler
from payonce.sandbox.simulator.store import Store, Table
from payonce.sandbox.simulator.webhooks import Endpoint, Event, Sender

CALLS_KEPT = 10_000


@dataclass
class Site:
    """What all the accounts of one simulator have in common."""

    store: Store
    url: str = ""
    stopping: threading.Event = field(default_factory=threading.Event)


class Account:
    def __init__(self, account_id: str, site: Site) -> None:
        self.id = account_id
        self.site = site
        self.lock = threading.Lock()

        self.tables: defaultdict[str, Table] = defaultdict(Table)
        self.objects = self.tables["objects"]
        self.keys = self.tables["keys"]
        self.movements = self.tables["movements"]
        self.settings = self.tables["settings"]

        self.calls: deque[Call] = deque(maxlen=CALLS_KEPT)
        self.running_keys: set[str] = set()
        self.current_key: str | None = None
        self.faults = FaultPlan()
        self.webhooks = Sender(site.stopping)
        self._events: list[Event] = []
        self._scheduler = Scheduler(site.stopping)

    @contextmanager
    def transaction(self, idempotency_key: str | None = None) -> Iterator[None]:
        """Hold the lock, then save what changed, and only then tell anyone about it.

        Nothing is rolled back, so check everything before changing anything.
        """
        with self.lock:
            self.current_key = idempotency_key
            try:
                yield
            finally:
                self.site.store.write(self.id, self.tables.items())
                events, self._events = self._events, []
                early = self.webhooks.route(events)
        for event in early:
            self.webhooks.deliver(event)

    def now(self) -> int:
        return int(time.time() + self.settings.rows.get("clock_offset_seconds", 0))

    def advance(self, seconds: float) -> None:
        self.settings.put("clock_offset_seconds", self.settings.rows.get("clock_offset_seconds", 0) + seconds)

    def record(self, movement: Movement) -> None:
        self.movements.append(vars(movement))

    def pay_out(self, payout: Payout) -> None:
        self.tables["payouts"].append(vars(payout))

    def emit(self, event: Event) -> None:
        self._events.append(event)

    def forget_events(self) -> None:
        self._events.clear()

    def register(self, endpoint: Endpoint) -> None:
        self.settings.put("endpoint", vars(endpoint))
        self.webhooks.register(endpoint)

    def later(self, seconds: float, change: Callable[[], None]) -> None:
        def job() -> None:
            with self.transaction():
                change()

        self._scheduler.after(seconds, job)


class Accounts:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._lock = threading.Lock()
        self._by_id: dict[str, Account] = {}
        for account_id, name, key, value in site.store.load():
            self._open(account_id).tables[name].rows[key] = value
        for account in self:
            if endpoint := account.settings.rows.get("endpoint"):
                account.webhooks.register(Endpoint(**endpoint))

    def __iter__(self) -> Iterator[Account]:
        with self._lock:
            return iter(list(self._by_id.values()))

    def for_key(self, api_key: str) -> Account:
        # The id appears in links given to shoppers, so it must not reveal the key.
        return self._open("acct_" + hashlib.sha256(api_key.encode()).hexdigest()[:24])

    def find(self, account_id: str) -> Account | None:
        return self._by_id.get(account_id)

    def _open(self, account_id: str) -> Account:
        with self._lock:
            if account_id not in self._by_id:
                self._by_id[account_id] = Account(account_id, self._site)
            return self._by_id[account_id]
