import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from payonce.sandbox.supervisor import Command, ProcessFailed, Supervisor

ROOT = Path(__file__).parents[2]

PARENT = """
import sys, time
from pathlib import Path
from payonce.sandbox.supervisor import Command, Supervisor, signals_interrupt

with signals_interrupt(), Supervisor(Path(sys.argv[1])) as supervisor:
    for name, script in zip(("first", "second"), sys.argv[2:]):
        supervisor.start(name, Command(["sh", "-c", script]))
        supervisor.wait_until(supervisor.log_path(name).read_text, name)
    print("ready", flush=True)
    time.sleep(60)
"""
# Prints its own id and its child's, and can only be ended by SIGKILL.
STUBBORN = "trap '' INT TERM; sleep 60 & echo $$ $!; wait"


def polite(name, farewells):
    return f"trap 'echo {name} >> {farewells}; exit' TERM; sleep 60 & echo $$ $!; wait"


def start(supervisor, name, script):
    supervisor.start(name, Command(["sh", "-c", script]))
    supervisor.wait_until(supervisor.log_path(name).read_text, name)
    return supervisor.log_path(name).read_text().split()


def start_parent(log_dir, *scripts):
    parent = subprocess.Popen(
        [sys.executable, "-c", PARENT, log_dir, *scripts],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    assert parent.stdout.readline() == b"ready\n"
    return parent


def all_end(pids):
    if not shutil.which("ps"):
        pytest.skip("needs ps")
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True).stdout
        if all(state.startswith(b"Z") for state in states.split()):
            return True
        time.sleep(0.02)
    return False


@pytest.fixture
def supervisor(tmp_path):
    with Supervisor(tmp_path, grace_seconds=0.5) as supervisor:
        yield supervisor


def test_a_death_is_reported_with_the_end_of_the_log(supervisor):
    supervisor.start("doomed", Command(["sh", "-c", "echo out of luck >&2; exit 3"]))
    with pytest.raises(ProcessFailed, match=r"(?s)doomed exited with status 3.*out of luck"):
        supervisor.wait_until(lambda: False, "nothing")


def test_waiting_is_bounded(supervisor):
    with pytest.raises(ProcessFailed, match="waiting for a miracle"):
        supervisor.wait_until(lambda: False, "a miracle", timeout_seconds=0.05)


def test_a_one_off_command_must_succeed(supervisor):
    supervisor.run("fine", Command(["true"]))
    with pytest.raises(ProcessFailed, match="broken exited with status 1"):
        supervisor.run("broken", Command(["false"]))


def test_kill_ends_the_whole_group_and_is_not_a_death(supervisor):
    pids = start(supervisor, "stubborn", STUBBORN)
    supervisor.kill("stubborn")
    supervisor.check()
    assert all_end(pids)


def test_restart_replaces_a_process_that_ignores_the_stop_signal(supervisor):
    pids = start(supervisor, "stubborn", STUBBORN)
    supervisor.restart("stubborn")
    assert all_end(pids)
    assert str(supervisor.pid("stubborn")) not in pids


def test_a_name_runs_once(supervisor):
    start(supervisor, "stubborn", STUBBORN)
    with pytest.raises(ValueError, match="already running"):
        supervisor.start("stubborn")


def test_a_frozen_process_is_thawed_to_stop(supervisor, tmp_path):
    start(supervisor, "frozen", polite("frozen", tmp_path / "farewells"))
    supervisor.signal("frozen", signal.SIGSTOP)
    supervisor.stop("frozen")
    assert (tmp_path / "farewells").read_text() == "frozen\n"


def test_a_process_outlives_the_thread_that_started_it(supervisor):
    thread = threading.Thread(target=start, args=(supervisor, "stubborn", STUBBORN))
    thread.start()
    thread.join()
    with pytest.raises(subprocess.TimeoutExpired):
        supervisor.wait("stubborn", timeout_seconds=0.1)


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_parents_group_stops_children_in_reverse_order(tmp_path, signum):
    farewells = tmp_path / "farewells"
    with start_parent(tmp_path, polite("first", farewells), polite("second", farewells)) as parent:
        os.killpg(parent.pid, signum)
    assert farewells.read_text().split() == ["second", "first"]


def test_nothing_survives_a_parent_that_is_killed(tmp_path):
    with start_parent(tmp_path, STUBBORN, STUBBORN) as parent:
        os.killpg(parent.pid, signal.SIGKILL)
    assert all_end([pid for log in tmp_path.glob("*.log") for pid in log.read_text().split()])
