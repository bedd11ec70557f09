"""The faults. Each one strikes, lasts a while and is mended, on a thread of its own."""

import time
from collections import defaultdict
from itertools import count, cycle, product
from pathlib import Path
from threading import Event, Lock

from payonce.sandbox.drill import evidence, proxy, rigging
from payonce.sandbox.drill.faults import CLOCK_ERRORS_SECONDS, FAULTS_PER_CLOCK, reported_as
from payonce.sandbox.drill.plan import LEASE_SECONDS, SETTINGS, Fault, Plan
from payonce.sandbox.stack import PAYPAL_PROVIDER, Stack

# A worker outstays its lease, and the web and Redis the timeouts of their callers. So does each partition.
FREEZE_SECONDS = {"worker": LEASE_SECONDS + 1.5, "web": 3, "redis": 3.5, "relay": 2, "beat": 2}
CUT_SECONDS = {"postgres": LEASE_SECONDS + 1, "redis": 3.5, "provider": 3}


def new_stack(folder: Path, plan: Plan) -> Stack:
    return (rigging.RiggedStack if _is_rigged(plan) else Stack)(
        folder,
        settings=SETTINGS,
        copies=plan.copies,
        with_paypal=PAYPAL_PROVIDER in plan.weather,
        with_standby="promote postgres" in plan.faults,
    )


def _is_rigged(plan: Plan) -> bool:
    """A plan with partitions has wrong clocks too."""
    return any(name.startswith("cut ") for name in plan.faults)


class Nemesis:
    def __init__(self, stack: Stack, plan: Plan, stopping: Event) -> None:
        self.struck: list[tuple[float, str, str]] = []
        # When, which process, and by how many seconds.
        self.clocks_set: list[tuple[float, str, int]] = []
        self.journals_seen: dict[str, evidence.Journal] = {}
        self._stack, self._plan, self._stopping = stack, plan, stopping
        self._supervisor = stack.supervisor
        self._dice, self._calm = plan.dice("weather"), True
        self._targets = defaultdict[str, Lock](Lock)
        # A process that starts without its database exits, which would hide one that dies of a bug.
        self._starting = Lock()
        self._strikes = count()
        self._wrong_clocks = cycle(product(CLOCK_ERRORS_SECONDS, rigging.rigged(stack)))

    def wait_for_processes(self) -> None:
        for kind, names in self._stack.processes.items():
            for name in names:
                self._wait_until_ready(kind, name, log_offset=0)

    def set_weather(self, *, calm: bool) -> None:
        self._calm = calm
        if calm:
            self._mend_clock()
        for name, weather in self._plan.weather.items():
            seed = self._dice.getrandbits(32)
            self._stack.accounts[name].control.fault_rates(seed, {} if calm else weather.calls)
        self._route_webhooks()

    def strike(self, fault: Fault) -> None:
        name = self._stack.processes[fault.kind][fault.copy] if fault.kind in self._stack.processes else fault.kind
        servers = self._stack.servers
        if fault.verb == "cut":
            name = rigging.proxy_to(fault.kind)
        with self._targets[name]:
            if self._stopping.is_set():
                return
            if _is_rigged(self._plan) and next(self._strikes) % FAULTS_PER_CLOCK == 0:
                self._spoil_next_clock()
            match fault.verb, fault.kind:
                case "freeze", _:
                    with self._supervisor.frozen(name):
                        self._note(fault, name)
                        self._stopping.wait(FREEZE_SECONDS[fault.kind])
                case "wipe", "redis":
                    servers.wipe_redis()
                    self._note(fault, name)
                case "kill", "redis":
                    self._supervisor.kill(name)
                    self._note(fault, name)
                    servers.start_redis()
                case "crash", "postgres":
                    with self._starting:
                        self.remember_journals()
                        servers.crash_postgres()
                        self._note(fault, name)
                        servers.start_postgres()
                case "promote", "postgres":
                    with self._starting:
                        self.remember_journals()
                        servers.crash_postgres()
                        self._note(fault, name)
                        servers.promote_standby()
                case "cut", _:
                    self._supervisor.signal(name, proxy.CUT)
                    self._note(fault, name)
                    self._stopping.wait(CUT_SECONDS[fault.kind])
                    self._supervisor.signal(name, proxy.MEND)
                case "kill", _:
                    self._supervisor.kill(name)
                    self._note(fault, name)
                    with self._starting:
                        log_offset = self._supervisor.log_path(name).stat().st_size
                        self._supervisor.start(name)
                        self._wait_until_ready(fault.kind, name, log_offset)
                case _:
                    raise ValueError(f"no such fault: {fault}")
        if fault.kind == "web":
            self._route_webhooks()

    def remember_journals(self) -> None:
        with self._stack.connect() as conn:
            self.journals_seen = {each.id: each for each in evidence.read_journals(conn)} | self.journals_seen

    def _spoil_next_clock(self) -> None:
        with self._targets["clocks"]:
            self._mend_clock()
            seconds, name = next(self._wrong_clocks)
            rigging.set_clock(self._stack, name, seconds)
            self.clocks_set.append((time.time(), name, seconds))

    def _mend_clock(self) -> None:
        if self.clocks_set:
            rigging.set_clock(self._stack, self.clocks_set[-1][1], 0)

    def _note(self, fault: Fault, name: str) -> None:
        self.struck.append((time.time(), reported_as(f"{fault.verb} {fault.kind}"), name))
        if fault.kind == "web":
            self._route_webhooks()

    def _route_webhooks(self) -> None:
        """As a load balancer would: to the web processes that are well, once it has noticed which are not."""
        urls = [url for name, url in self._stack.urls.items() if not self._targets[name].locked()] or [self._stack.url]
        # The last one's clock goes wrong, and it is Stripe's signatures that carry the time.
        for (name, weather), url in zip(self._plan.weather.items(), cycle(reversed(urls))):
            account, rates = self._stack.accounts[name], {} if self._calm else weather.webhooks
            seed = self._dice.getrandbits(32)
            chances = (rates.get(each, 0) for each in ("lost", "repeated", "reordered", "early"))
            account.control.webhooks(url + account.webhook_path, account.webhook_secret, False, seed, *chances)

    def _wait_until_ready(self, kind: str, name: str, log_offset: int) -> None:
        self._supervisor.wait_until(
            lambda: self._stopping.wait(0.1) or self._stack.is_ready(kind, name, log_offset), f"{name} to start"
        )
