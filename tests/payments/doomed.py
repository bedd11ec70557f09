"""A worker process that is killed at one of its commits."""

import itertools
import os
import signal

from app import db
from tests.world import NoThrottle
from workers.handlers import RowRunner


def work_until_killed(settings, row_ids, fatal_point):
    """Point 0 is just before the first commit, 1 just after it, 2 just before the second, and so on."""
    engine = db.connect(settings)
    commit, points = engine.dialect.do_commit, itertools.count()

    def pass_point():
        if next(points) == fatal_point:
            os.kill(os.getpid(), signal.SIGKILL)

    def perilous_commit(connection):
        pass_point()
        commit(connection)
        pass_point()

    engine.dialect.do_commit = perilous_commit
    runner = RowRunner(engine, settings, NoThrottle())
    for row_id in row_ids:
        runner.run(row_id)
