"""A real beat, on a host whose clock is wrong."""

import json
import os
import sys
import time
from datetime import datetime

from payonce.sandbox.supervisor import Command, Supervisor


def test_the_jobs_keep_to_the_databases_time_when_the_beats_clock_is_ahead_and_then_put_right(world, tmp_path):
    def next_tick_seconds():
        world.sql("DELETE FROM outbox", as_owner=True)
        supervisor.wait_until(lambda: world.count("outbox", "topic = 'sweep'"), "a sweep", timeout_seconds=10)
        return world.sql("SELECT tick FROM outbox WHERE topic = 'sweep'")[0].tick / 1000

    clock, draft = tmp_path / "clock", tmp_path / "draft"
    clock.write_text("420")
    variables = world.environment() | {"DRILL_CLOCK": str(clock), "PAYONCE_SWEEP_INTERVAL_SECONDS": "0.2"}
    with Supervisor(tmp_path) as supervisor:
        command = [sys.executable, "-m", "payonce.sandbox.drill.host", "beat"]
        supervisor.start("beat", Command(command, os.environ | variables))
        log = supervisor.log_path("beat")
        supervisor.wait_until(lambda: "beat_ready" in log.read_text(), "the beat to start")
        logged_at = datetime.fromisoformat(json.loads(log.read_text().splitlines()[0])["timestamp"])
        assert logged_at.timestamp() > time.time() + 300

        ticks = [next_tick_seconds(), next_tick_seconds()]
        draft.write_text("0")
        draft.replace(clock)
        ticks += [next_tick_seconds() for _ in range(3)]
        supervisor.kill("beat")

    assert max(ticks) <= time.time()
