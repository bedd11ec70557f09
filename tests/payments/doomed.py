"""A worker process that is killed at one of its commits."""

import itertools
import os
import signal

import outbox
from app import db
from tests.world import NoThrottle
from workers.handlers import RowRunner


def work_until_killed(settings, row_ids, fatal_point):
    """Point 0 is just before the first commit, 1 just after it, 2 just before the second, and so on."""
    engine = db.connect(settings)
    points = itertools.count()

    def pass_point():
        if next(points) == fatal_point:
            os.kill(os.getpid(), signal.SIGKILL)

    def perilous(committing):
        def call(*args, **options):
            pass_point()
            result = committing(*args, **options)
            pass_point()
            return result

        return call

    engine.dialect.do_commit = perilous(engine.dialect.do_commit)
    outbox.take = perilous(outbox.take)  # It commits by itself.
    runner = RowRunner(engine, settings, NoThrottle())
    for row_id in row_ids:
        runner.run(row_id)
