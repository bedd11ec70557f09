"""The rate limit and the outage backoff that all workers share. Losing this state only resets it."""

import random
import time

import redis
import structlog
from limits import RateLimitItemPerSecond
from limits.storage import RedisStorage
from limits.strategies import MovingWindowRateLimiter

from app.db.combining import Combiner
from app.merchants.provider_accounts import ProviderAccount

log = structlog.get_logger()

# Failures in a row, with no success by any worker between them, that count as an outage.
OUTAGE_AFTER_FAILURES = 5
_FIRST_PROBE_SECONDS = 0.5
# Each wait sends the rows in flight back to the outbox, so it should not be a very short one.
_LEAST_WAIT_SECONDS = 0.2
_REDIS_DOWN_WAIT_SECONDS = 1.0


class RedisThrottle:
    """During an outage, one call at a time is let through as a probe, at growing intervals."""

    def __init__(self, client: redis.Redis, *, probe_cap_seconds: float) -> None:
        self._redis = client
        self._probe_cap_seconds = probe_cap_seconds
        # Where a success has failures to clear. Elsewhere it needs no call to Redis.
        self._troubled: set[str] = set()
        self._unreachable: dict[str, bool] = {}
        self._askers: dict[str, Combiner[ProviderAccount, float]] = {}
        self._limiter = MovingWindowRateLimiter(RedisStorage("redis://", connection_pool=client.connection_pool))

    def permit(self, account: ProviderAccount) -> float:
        if account.id not in self._askers:
            self._askers.setdefault(account.id, Combiner(self._permits))
        try:
            return self._askers[account.id](account)
        except redis.RedisError as error:
            self._note(error)
            self._unreachable[account.id] = False
            return _REDIS_DOWN_WAIT_SECONDS

    def is_unreachable(self, account: ProviderAccount) -> bool:
        return self._unreachable.get(account.id, False)

    def report(self, account: ProviderAccount, *, healthy: bool, reached: bool = True) -> None:
        outage, gate = _keys(account)
        try:
            if healthy and account.id in self._troubled:
                self._troubled.discard(account.id)
                self._redis.delete(outage, gate)
            elif not healthy:
                self._troubled.add(account.id)
                forget_after = round(4 * self._probe_cap_seconds) + 60
                self._redis.hincrby(outage, "failures")
                self._redis.hset(outage, "unreached", int(not reached))
                self._redis.expire(outage, forget_after)
        except redis.RedisError as error:
            self._note(error)

    def _note(self, error: redis.RedisError) -> None:
        log.warning("throttle_unavailable", error=type(error).__name__)
        # After a failover, open connections lead to the replica.
        self._redis.connection_pool.disconnect(inuse_connections=False)

    def _permits(self, asks: list[ProviderAccount]) -> list[float]:
        """For the threads that ask about one account at the same time. Mostly, two calls to Redis serve them all."""
        account = asks[-1]
        outage = self._redis.hmget(_keys(account)[0], ["failures", "probes", "unreached"])
        failures, probes, unreached = (int(count or 0) for count in outage)
        self._unreachable[account.id] = failures >= OUTAGE_AFTER_FAILURES and bool(unreached)
        if failures:
            self._troubled.add(account.id)
        if failures >= OUTAGE_AFTER_FAILURES:
            return [self._probe_wait(account, probes) or self._rate_wait(account) for _ in asks]
        if len(asks) > 1 and not self._rate_wait(account, calls=len(asks)):
            return [0] * len(asks)
        return [self._rate_wait(account) for _ in asks]

    def _probe_wait(self, account: ProviderAccount, probes: int) -> float:
        outage, gate = _keys(account)
        gap_seconds = min(_FIRST_PROBE_SECONDS * 2 ** min(probes, 20), self._probe_cap_seconds)
        if self._redis.set(gate, 1, nx=True, px=round(1000 * gap_seconds * random.uniform(0.5, 1))):
            self._redis.hincrby(outage, "probes")
            return 0
        # Ask again within a second, since a probe that succeeds ends the outage at once.
        return min(max(self._redis.pttl(gate) / 1000, _LEAST_WAIT_SECONDS), 1.0)

    def _rate_wait(self, account: ProviderAccount, calls: int = 1) -> float:
        limit = RateLimitItemPerSecond(account.rate_limit, namespace="payonce")
        if self._limiter.hit(limit, account.id, cost=calls):
            return 0
        wait_seconds = self._limiter.get_window_stats(limit, account.id).reset_time - time.time()
        # Each call is stamped by its worker's clock, and the wait holds the account for every worker.
        return min(max(wait_seconds, _LEAST_WAIT_SECONDS), limit.get_expiry())


def _keys(account: ProviderAccount) -> tuple[str, str]:
    return f"payonce:outage:{account.id}", f"payonce:gate:{account.id}"
