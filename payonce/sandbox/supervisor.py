"""Named child processes that do not outlive their parent."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import RLock
from typing import Any, Self

# The reaper remembers the last list of process groups it was sent. Its input ends when the parent
# does, however that happens. Unlike PR_SET_PDEATHSIG this reaches grandchildren, works on macOS, and
# does not fire when the thread that started a child ends. SIGINT comes first so that PostgreSQL can
# release its lock file and shared memory.
REAPER = """
groups=
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
kill -s INT -- $groups
sleep 1
kill -s KILL -- $groups
"""
POLL_SECONDS = 0.02
LOG_TAIL_LINES = 15


class ProcessFailed(Exception):
    """A process did not do what was expected of it, or not in time."""


class ProcessDied(ProcessFailed):
    def __init__(self, name: str, status: int, log_path: Path) -> None:
        self.name = name
        self.summary = f"{name} was killed by signal {-status}" if status < 0 else f"{name} exited with status {status}"
        tail = log_path.read_text(errors="replace").splitlines()[-LOG_TAIL_LINES:]
        super().__init__("\n".join([f"{self.summary}. The end of {log_path}:", *tail]))


@dataclass(frozen=True)
class Command:
    argv: Sequence[str | Path]
    env: Mapping[str, str] | None = None
    stop_signal: signal.Signals = signal.SIGTERM
    popen_options: Mapping[str, Any] = field(default_factory=dict)


class Supervisor:
    """Runs each command in its own process group, with its output in `log_dir/NAME.log`.

    A terminal's Ctrl-C therefore reaches only the parent, which stops the children in order.
    """

    def __init__(self, log_dir: Path, grace_seconds: float = 30) -> None:
        self.log_dir = log_dir
        self._grace_seconds = grace_seconds
        self._commands: dict[str, Command] = {}
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._lock = RLock()

    def __enter__(self) -> Self:
        self.log_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._reaper = subprocess.Popen(
            ["/bin/sh", "-c", REAPER],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        return self

    def __exit__(self, *exc_info: object) -> None:
        # If a second Ctrl-C cuts the orderly stop short, the reaper ends the rest.
        with self._reaper:
            self.stop(*reversed(self._commands))

    def start(self, name: str, command: Command | None = None) -> None:
        """Start `command`, or without one, what last ran under this name."""
        with self._lock:
            if name in self._running:
                raise ValueError(f"{name} is already running")
            command = self._commands[name] = command or self._commands[name]
            with self.log_path(name).open("ab") as log:
                self._running[name] = subprocess.Popen(
                    command.argv,
                    env=command.env,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    **command.popen_options,
                )
            self._tell_reaper()

    def run(self, name: str, command: Command) -> None:
        """Run a command to its end, which must be a success."""
        # Under the lock, or a `check` on another thread would take its exit for a death.
        with self._lock:
            self.start(name, command)
            status = self.wait(name)
        if status:
            raise ProcessDied(name, status, self.log_path(name))

    def is_running(self, name: str) -> bool:
        return name in self._running

    def pid(self, name: str) -> int:
        return self._running[name].pid

    def log_path(self, name: str) -> Path:
        return self.log_dir / f"{name}.log"

    def signal(self, name: str, signum: int) -> None:
        """Signal the process itself, and leave its children to it."""
        self._running[name].send_signal(signum)

    @contextmanager
    def frozen(self, name: str) -> Iterator[None]:
        """Hold the process and its whole group still for the length of a `with` block."""
        group = self.pid(name)
        os.killpg(group, signal.SIGSTOP)
        try:
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGCONT)

    def end(self, name: str, signum: int) -> None:
        """Send a signal that ends the process. A `check` on another thread does not take that for a death."""
        with self._lock:
            self.signal(name, signum)
            self.wait(name)

    def wait(self, name: str, timeout_seconds: float | None = None) -> int:
        """Wait for an exit that is expected, and return its status."""
        status = self._running[name].wait(timeout_seconds)
        self.kill(name)
        return status

    def kill(self, name: str) -> None:
        """SIGKILL the process and its whole group."""
        with self._lock:
            process = self._running.pop(name)
            # macOS answers EPERM for a group that holds only zombies.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            self._tell_reaper()

    def stop(self, *names: str) -> None:
        """Ask each process in turn to stop, and kill one that outstays the grace period."""
        for name in names:
            if process := self._running.get(name):
                process.send_signal(self._commands[name].stop_signal)
                process.send_signal(signal.SIGCONT)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(self._grace_seconds)
                self.kill(name)

    def restart(self, name: str) -> None:
        self.stop(name)
        self.start(name)

    def check(self) -> None:
        """Raise if a process has exited without being stopped, killed or waited for."""
        with self._lock:
            for name, process in self._running.items():
                if (status := process.poll()) is not None:
                    self.kill(name)
                    raise ProcessDied(name, status, self.log_path(name))

    def wait_until(self, condition: Callable[[], object], what: str, timeout_seconds: float = 60) -> None:
        """Poll `condition`, and give up early if a process dies meanwhile."""
        deadline = time.monotonic() + timeout_seconds
        while not condition():
            self.check()
            if time.monotonic() > deadline:
                raise ProcessFailed(f"Gave up waiting for {what} after {timeout_seconds:g} s.")
            time.sleep(POLL_SECONDS)

    def _tell_reaper(self) -> None:
        assert self._reaper.stdin
        groups = " ".join(f"-{process.pid}" for process in self._running.values())
        # Losing the reaper must not get in the way of an orderly stop.
        with suppress(BrokenPipeError):
            self._reaper.stdin.write(f"{groups}\n".encode())


@contextmanager
def signals_interrupt() -> Iterator[None]:
    """Make SIGTERM and SIGHUP raise KeyboardInterrupt like Ctrl-C, so that `with` blocks unwind."""
    # SIGINT is set too, since a shell starts background jobs with it ignored. SIGHUP respects nohup.
    signums = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signums.append(signal.SIGHUP)
    previous = {signum: signal.signal(signum, signal.default_int_handler) for signum in signums}
    try:
        yield
    finally:
        for signum, handler in previous.items():
            signal.signal(signum, handler)
