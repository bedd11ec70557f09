"""Prometheus metrics.

All are read from PostgreSQL at the scrape, so every web process gives the same answer for the whole installation, and
taking a payment counts nothing. Each query reads unfinished work or the last few minutes, never the history.
"""

import hmac
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from flask import Blueprint, Response, request
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.registry import Collector
from sqlalchemy import Connection, text
from typeid import base32

from app import topics
from app.cases import CaseKind
from app.errors import NotFound, Unauthorised
from app.payments.states import State
from app.web.context import services

RECENT_SECONDS = 300
_OUTCOMES = ("answered", "refused", "not_found", "not_sent", "unknown", "key_spent", "unexpected", "unanswered")

blueprint = Blueprint("metrics", __name__)


@dataclass(frozen=True)
class Gauges:
    """One query, whose columns are the labels and then a value for each metric."""

    help_by_name: Mapping[str, str]
    query: str
    labels: Sequence[str] = ()
    # Values of a single label that read 0 when no row has them, since an absent series draws no line.
    always: Sequence[str] = ()


GAUGES = (
    Gauges(
        {
            "outbox_backlog": "Unfinished outbox rows.",
            "outbox_parked": "Outbox rows that keep crashing their handler.",
            "outbox_oldest_due_seconds": "How long the oldest due row has waited for a worker.",
            "outbox_oldest_urgent_seconds": "The same, leaving out off-session payments, which may queue for hours.",
        },
        """
        SELECT queue, count(*), count(*) FILTER (WHERE state = 'parked'),
               greatest(date_part('epoch', now() - min(due_at) FILTER (WHERE untaken)), 0),
               greatest(date_part('epoch', now() - min(due_at) FILTER (WHERE untaken AND priority = 0)), 0)
        FROM (SELECT *, state IN ('waiting', 'published') AS untaken FROM outbox WHERE state <> 'finished') live
        GROUP BY queue
        """,
        labels=["queue"],
        always=topics.QUEUES,
    ),
    Gauges(
        {
            "unknown_payments": "Payments whose outcome is unknown.",
            "oldest_unknown_payment_seconds": "How long the oldest has been unknown.",
        },
        """
        SELECT count(*), greatest(date_part('epoch', now() - min(state_since)), 0)
        FROM payments WHERE state = 'unknown'
        """,
    ),
    Gauges(
        {"recent_payments": "Payments made in the last five minutes, by their present state."},
        "SELECT state, count(*) FROM payments WHERE id >= 'pay_' || :recent_id GROUP BY state",
        labels=["state"],
        always=list(State),
    ),
    Gauges(
        {"recent_attempts": "Provider calls for operations made in the last five minutes."},
        """
        SELECT coalesce(outcome, 'unanswered'), count(*) FROM attempts WHERE operation_id >= 'op_' || :recent_id
        GROUP BY 1
        """,
        labels=["outcome"],
        always=_OUTCOMES,
    ),
    Gauges(
        {"open_cases": "Cases that wait for a person."},
        "SELECT kind, count(*) FROM cases WHERE status = 'open' GROUP BY kind",
        labels=["kind"],
        always=list(CaseKind),
    ),
    Gauges(
        {"provider_paused": "1 while calls to this provider account are paused."},
        "SELECT id, paused_reason IS NOT NULL FROM provider_accounts",
        labels=["provider"],
    ),
    Gauges(
        {"disbursements_paused": "1 while this merchant's disbursements are paused."},
        "SELECT id, disbursements_paused_reason IS NOT NULL FROM merchants",
        labels=["merchant"],
    ),
    Gauges(
        {
            "pending_deliveries": "Webhooks to merchants that are not delivered yet.",
            "oldest_pending_delivery_seconds": "The age of the oldest.",
        },
        """
        SELECT count(*), greatest(date_part('epoch', now() - min(created_at)), 0)
        FROM webhook_deliveries WHERE status = 'pending'
        """,
    ),
    Gauges(
        {"failed_deliveries": "Webhooks to merchants, made in the last week, that were given up."},
        "SELECT count(*) FROM webhook_deliveries WHERE status = 'failed' AND created_at > now() - interval '7 days'",
    ),
    Gauges(
        {"unsealed_journals": "Journals that the hash chain does not cover yet."},
        "SELECT count(*) FROM unsealed_journals",
    ),
    Gauges(
        {"unmatched_lines": "Settlement lines that match nothing, by their day, or `earlier` if over 30 days old."},
        """
        SELECT CASE WHEN occurred_at >= current_date - 30 THEN to_char(occurred_at, 'YYYY-MM-DD') ELSE 'earlier' END,
               count(*)
        FROM settlement_lines WHERE status = 'open' GROUP BY 1
        """,
        labels=["day"],
        always=["earlier"],
    ),
    # The label is `name` because Prometheus keeps `job` for itself. The topics are found by hopping through the index.
    Gauges(
        {"job_age_seconds": "Time since this periodic job last finished."},
        """
        WITH RECURSIVE jobs (topic) AS (
            SELECT min(topic) FROM outbox WHERE tick IS NOT NULL
            UNION ALL
            SELECT (SELECT min(topic) FROM outbox WHERE tick IS NOT NULL AND topic > jobs.topic)
            FROM jobs WHERE topic IS NOT NULL
        )
        SELECT topic, greatest(date_part('epoch', now() - finished_at), 0) FROM jobs, LATERAL (
            SELECT finished_at FROM outbox WHERE topic = jobs.topic AND tick IS NOT NULL AND finished_at IS NOT NULL
            ORDER BY tick DESC LIMIT 1
        ) latest
        """,
        labels=["name"],
    ),
    Gauges(
        {"job_result": "What the last run of this job counted."},
        """
        SELECT job, key, CAST(value AS float) FROM job_runs, jsonb_each(result) WHERE jsonb_typeof(value) = 'number'
        """,
        labels=["name", "count"],
    ),
)


@blueprint.get("/metrics")
def scrape() -> Response:
    _check_token()
    with services().engine.connect() as conn:
        return Response(generate_latest(_Scrape(conn)), content_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass(frozen=True)
class _Scrape(Collector):
    conn: Connection

    def collect(self) -> Iterator[Metric]:
        values = {"recent_id": _lowest_id_at(time.time() - RECENT_SECONDS)}
        for gauges in GAUGES:
            width = len(gauges.labels)
            series = {(label,): [0] * len(gauges.help_by_name) for label in gauges.always}
            found = series | {row[:width]: row[width:] for row in self.conn.execute(text(gauges.query), values)}
            for column, (name, help_text) in enumerate(gauges.help_by_name.items()):
                family = GaugeMetricFamily(f"payonce_{name}", help_text, labels=gauges.labels)
                for labels, numbers in found.items():
                    family.add_metric(labels, float(numbers[column]))
                yield family


def _lowest_id_at(unix_seconds: float) -> str:
    """An id starts with its time, so primary keys find what is recent and no other index is needed."""
    return base32.encode((round(unix_seconds * 1000) << 80).to_bytes(16))


def _check_token() -> None:
    if (token := services().settings.metrics_token) is None:
        raise NotFound("page until PAYONCE_METRICS_TOKEN is set")
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode(), token.get_secret_value().encode()):
        raise Unauthorised("unauthorised", "Send the metrics token as: Authorization: Bearer TOKEN")
