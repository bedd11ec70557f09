"""The worker process. On SIGTERM it takes no more messages and finishes the rows that it holds."""

import os
import warnings
from collections.abc import Sequence

import structlog
from celery import Task, signals
from celery.exceptions import SecurityWarning
from sqlalchemy import Engine

from app.settings import Settings
from workers.broker import LANES_HEADER, TASK_NAME, connect_redis, create_celery
from workers.handlers import RowRunner
from workers.pools import Pool
from workers.throttle import RedisThrottle

log = structlog.get_logger()

# A batch has one row for each thread, so with few threads the inbox falls behind the payments that fill it.
_OTHER_THREADS = {"inbox": 32, "webhooks": 24, "maintenance": 6}


def run_worker(engine: Engine, settings: Settings, queues: Sequence[str]) -> int:
    throttle = RedisThrottle(connect_redis(settings), probe_cap_seconds=settings.lease_seconds / 2)
    runner = RowRunner(engine, settings, throttle)
    threads = {"provider": settings.worker_threads, **_OTHER_THREADS}
    pools = {queue: Pool(queue, runner.run, count) for queue, count in threads.items()}
    celery = create_celery(settings)

    def run_rows(task: Task, queue: str, row_ids: list[int]) -> None:
        # The last release's relay names no lanes.
        lanes = task.request.get(LANES_HEADER) or [""] * len(row_ids)
        pools[queue].submit(dict(zip(row_ids, lanes, strict=True)))

    celery.task(run_rows, name=TASK_NAME, shared=False, bind=True)
    # Any receiver on this signal makes Celery leave our logging as it is.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_ready.connect(lambda **_: log.info("worker_ready", queues=queues), weak=False)
    # Celery's warning about root is for pickled messages, and only JSON is accepted here.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    worker = celery.Worker(
        hostname=f"payonce-{os.getpid()}",
        queues=list(queues),
        # The task only hands its rows to our own threads.
        pool_cls="solo",
        concurrency=1,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
        redirect_stdouts=False,
        quiet=True,
    )
    try:
        worker.start()
    finally:
        for pool in pools.values():
            pool.close()
        for pool in pools.values():
            pool.join()
    return int(worker.exitcode or 0)
