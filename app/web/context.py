"""What a request handler works with."""

import threading
from dataclasses import dataclass

from flask import current_app
from sqlalchemy import Engine

from app.merchants.provider_accounts import Keyring
from app.settings import Settings


@dataclass(frozen=True)
class Services:
    engine: Engine
    settings: Settings
    keyring: Keyring
    waiters: threading.Semaphore


def services() -> Services:
    found: Services = current_app.extensions["payonce"]
    return found
