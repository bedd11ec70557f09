"""One measured run of one contender."""

import math
import statistics
import time
from collections.abc import Sequence

from bench import load, rig, usage
from bench.contenders import Contender, Shape
from bench.load import Accepted
from bench.rig import Deployment, Rig

Figures = dict[str, float]

COMPLETED = "completed payments/s"
OWN_CPU = "CPU ms/payment, without the sandbox and the load"
ALL_CPU = "CPU ms/payment, everything"
STORED = "bytes stored/payment"
CALLS_PER_PAYMENT = 2
_WARM_UP_PAYMENTS = 200


def run(
    on: Rig, contender: Contender, shape: Shape, *, latency_ms: int, payments: int, quiet_payments: int = 0
) -> Figures:
    """A burst, timed from its first request until both webhooks of every payment are done. Then a few, one by one."""
    with rig.deploy(on, contender.revision) as deployment:
        heard_at = deployment.shop.heard_at
        deployment.turn_webhooks_on()
        contender.start(deployment, shape)
        finish(deployment, contender, warmed := len(load.burst(deployment, min(_WARM_UP_PAYMENTS, payments))))
        deployment.provider.latency(latency_ms / 1000)
        bytes_before = deployment.stored_bytes()
        with usage.measure(deployment.pids, on.pids) as used:
            accepted = load.burst(deployment, payments)
            finish(deployment, contender, warmed + payments)
            ended = time.time()
        stored_bytes = deployment.stored_bytes() - bytes_before

        started = min(each.sent_at for each in accepted)
        in_burst = [1000 * (heard_at[each.payment_id] - each.sent_at) for each in accepted]
        figures = {
            COMPLETED: payments / (ended - started),
            "accepted requests/s": payments / (max(each.answered_at for each in accepted) - started),
            "ms to the shop's webhook, in the burst, median": statistics.median(in_burst),
            "ms to the shop's webhook, in the burst, p99": percentile(in_burst, 99),
        }
        if quiet := load.trickle(deployment, quiet_payments):
            finish(deployment, contender, warmed + payments + quiet_payments)
            median = statistics.median(1000 * (heard_at[each.payment_id] - each.sent_at) for each in quiet)
            figures["ms added when quiet, median"] = median - CALLS_PER_PAYMENT * latency_ms
        if contender.keeps_books:
            deployment.require_agreement()

        cpu_ms = {name: 1000 * seconds / payments for name, seconds in used.cpu_seconds.items()}
        return figures | {
            ALL_CPU: sum(cpu_ms.values()),
            OWN_CPU: sum(cpu_ms[role] for role in (*deployment.roles, "postgres", "redis")),
            **{f"CPU ms/payment, {name}": spent for name, spent in cpu_ms.items()},
            "peak MB, own processes": sum(used.peak_megabytes.values()),
            STORED: stored_bytes / payments,
        }


def finish(deployment: Deployment, contender: Contender, payments: int) -> None:
    """Wait until both webhooks of so many payments are done."""
    deployment.wait_for(payments, deployment.shop.heard_at.__len__, poll_seconds=0.02)
    deployment.wait_for(payments, lambda: contender.webhooks_handled(deployment), poll_seconds=0.05)


def warm_up(deployment: Deployment, latency_ms: int, at_most: int) -> int:
    """Let imports, connections and prepared statements happen before the clock starts."""
    payments = min(_WARM_UP_PAYMENTS, at_most)
    load.burst(deployment, payments)
    deployment.wait_for_captures(payments)
    deployment.provider.latency(latency_ms / 1000)
    return payments


def quiet_milliseconds(deployment: Deployment, payments: int) -> list[float]:
    before = deployment.captured()
    accepted = load.trickle(deployment, payments)
    deployment.wait_for_captures(before + payments)
    return milliseconds_to_capture(deployment, accepted)


def milliseconds_to_capture(deployment: Deployment, accepted: Sequence[Accepted]) -> list[float]:
    captured_at = deployment.captured_at([each.payment_id for each in accepted])
    return [1000 * (captured_at[each.payment_id] - each.sent_at) for each in accepted]


def percentile(values: Sequence[float], percent: int) -> float:
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]
