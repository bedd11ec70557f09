"""Celery on Redis. A message is only a few row ids, and may be lost or repeated without harm."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import redis
from celery import Celery
from kombu.exceptions import KombuError
from redis.connection import parse_url

from app.errors import UsageError
from app.settings import Settings

TASK_NAME = "payonce.run_rows"
# Not an argument, which the last release's workers would refuse.
LANES_HEADER = "lanes"
# Celery costs more for a message than we do for a row. Kept small, so that a backlog spreads over the workers.
_ROWS_PER_MESSAGE = 16
# Redis is down, frozen or refusing us. Trying later may work.
UNAVAILABLE = (redis.RedisError, KombuError, OSError)
# Without a timeout, a frozen Redis blocks its callers for ever.
_SOCKET_TIMEOUT_SECONDS = 3


def connect_redis(settings: Settings) -> redis.Redis:
    timeouts: dict[str, Any] = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _SOCKET_TIMEOUT_SECONDS)
    return redis.Redis.from_pool(redis.ConnectionPool(**timeouts | _options(settings)))


def _options(settings: Settings) -> dict[str, Any]:
    """The URL is read once for both libraries: each refuses options that the other takes, and kombu trusts anyone."""
    try:
        options: dict[str, Any] = parse_url(settings.require_redis_url())  # type: ignore[no-untyped-call]
        if options.get("connection_class") is redis.SSLConnection:
            options["ssl_cert_reqs"] = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
        redis.ConnectionPool(**options).make_connection()  # Connects to nothing.
    except (TypeError, ValueError, redis.RedisError):
        raise UsageError("REDIS_URL has an option that Redis does not know. Those for TLS need rediss://.") from None
    return options


def create_celery(settings: Settings) -> Celery:
    options = _options(settings)
    address = urlsplit(settings.require_redis_url())._replace(path=f"/{options.get('db', 0)}", query="")
    celery = Celery("payonce", set_as_current=False)
    celery.conf.update(
        broker_url=address.geturl(),
        broker_use_ssl={name: value for name, value in options.items() if name.startswith("ssl_")} or None,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # Or a worker would exit when Redis answers with an error, as a replica or a full one does.
        broker_channel_error_retry=True,
        broker_transport_options={
            "socket_timeout": _SOCKET_TIMEOUT_SECONDS,
            "socket_connect_timeout": _SOCKET_TIMEOUT_SECONDS,
            "max_retries": 0,
            # Or Redis would keep a copy of each message until it is acknowledged.
            "ack_emulation": False,
        },
        task_publish_retry=False,
        task_ignore_result=True,
        accept_content=["json"],
        # The lease recovers a dead worker's rows, so the broker need not: messages are acknowledged early.
        task_acks_late=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_prefetch_multiplier=4,
        worker_enable_remote_control=False,
    )
    return celery


class CeleryBroker:
    def __init__(self, settings: Settings) -> None:
        self._celery = create_celery(settings)
        self._redis = connect_redis(settings)

    def disconnect(self) -> None:
        """After a failover, open connections lead to the replica."""
        self._redis.connection_pool.disconnect()
        with suppress(*UNAVAILABLE), self._celery.producer_or_acquire() as producer:
            producer.connection.collect()

    def depth(self, queue: str) -> int:
        return self._redis.llen(queue)

    def publish(self, queue: str, lanes: Mapping[int, str]) -> None:
        row_ids = list(lanes)
        with self._celery.producer_or_acquire() as producer, producer.batch():
            for start in range(0, len(row_ids), _ROWS_PER_MESSAGE):
                some = row_ids[start : start + _ROWS_PER_MESSAGE]
                headers = {LANES_HEADER: [lanes[each] for each in some]}
                self._celery.send_task(TASK_NAME, [queue, some], queue=queue, producer=producer, headers=headers)
