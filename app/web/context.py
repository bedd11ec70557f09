"""What a request handler works with."""

from collections.abc import Callable
from dataclasses import dataclass

from flask import current_app
from sqlalchemy import Engine

from app.db.batches import Batches
from app.idempotency import Reply
from app.merchants.keys import ApiKey
from app.merchants.provider_accounts import Keyring
from app.payments.intake import NewPayment
from app.payments.receiving import Receiver
from app.settings import Settings
from app.web.shares import RateLimit, Turns, Waiters
from outbox.bell import Bell


@dataclass(frozen=True)
class Services:
    engine: Engine
    settings: Settings
    keyring: Keyring
    waiters: Waiters
    turns: Turns
    rate_limit: RateLimit | None
    authenticate: Callable[[str], ApiKey | None]
    accept: Batches[NewPayment, Reply]
    webhooks: Receiver
    bell: Bell


def services() -> Services:
    found: Services = current_app.extensions["payonce"]
    return found
