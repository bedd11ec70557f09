"""The periodic jobs."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from sqlalchemy import Engine

from app import topics
from app.events import feed
from app.ledger import sealing
from app.reconciliation import audit, passes, pruning, sweep
from app.reconciliation.banks import reviewing
from app.reconciliation.settlements import pulling
from app.settings import Settings
from outbox import Topic

_DAY_SECONDS = 86400
# Every balance read adds up what is unsealed, and the chain does not cover it yet.
_SEAL_EVERY_SECONDS = 5


@dataclass(frozen=True)
class Job:
    topic: Topic
    every_seconds: float
    run: Callable[[], object]


def jobs(engine: Engine, settings: Settings) -> list[Job]:
    sweep_seconds = settings.sweep_interval_seconds
    two_leases = timedelta(seconds=2 * settings.lease_seconds)
    drain = partial(passes.drain, engine)
    return [
        Job(topics.SWEEP, sweep_seconds, partial(sweep.sweep, engine, settings)),
        Job(topics.SEAL, _SEAL_EVERY_SECONDS, partial(drain, "sealing", sealing.QUEUE, sealing.seal_batch)),
        Job(topics.FEED, _SEAL_EVERY_SECONDS, partial(drain, "feed", feed.QUEUE, feed.sequence_batch)),
        Job(topics.AUDIT_RECENT, min(sweep_seconds, 60), partial(audit.audit_recent, engine, two_leases)),
        Job(topics.AUDIT_FULL, _DAY_SECONDS, partial(audit.audit_all, engine)),
        # Hourly, so that a day which could not be fetched is tried again. Most runs find nothing to do.
        Job(topics.SETTLEMENT_PULL, 3600, partial(pulling.pull_finished_days, engine, settings)),
        Job(topics.SETTLEMENT_REVIEW, 5 * sweep_seconds, partial(_review, engine, settings)),
        Job(topics.PRUNE, 3600, partial(pruning.prune, engine, settings)),
    ]


def _review(engine: Engine, settings: Settings) -> None:
    """One job, since the last release's workers would crash on a topic that they do not know."""
    pulling.review_differences(engine, settings)
    reviewing.review_all(engine, settings)
