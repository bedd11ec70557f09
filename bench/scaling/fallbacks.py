"""Payments with a fallback, on default settings, while their first account is down in one of two ways."""

import secrets
import statistics
import time

import click

from app.crypto import Vault
from app.merchants import provider_accounts
from bench import contenders, load, rig, tables, trial
from bench.harness import SECRET_KEY
from bench.rig import Deployment
from payonce.sandbox.ports import HOST, free_port
from payonce.sandbox.simulator import Control
from payonce.sandbox.stack import RATE_LIMIT_PER_SECOND

_FALLBACKS = [{"provider": "second", "payment_method": "pm_card_visa"}]
_SECONDS_TO_WATCH = 20


@click.command()
@click.option("--payments", type=click.IntRange(1, 10_000), default=200)
def fallbacks(payments: int) -> None:
    """Where payments are charged when their first account refuses connections, or drops its replies."""
    rows = []
    with rig.rig() as on:
        for trouble in ("refuses connections", "takes money and drops the reply"):
            with rig.deploy(on) as deployment:
                second = _add_second_account(deployment)
                seconds = _refusing(deployment, payments) if "refuses" in trouble else _dropping(deployment, payments)
                charges = [str(len(each.movements())) for each in (deployment.provider, second)]
                rows.append([trouble, *charges, str(len(second.calls())), seconds])
    tables.show(["The first account", "charges there", "at the second", "calls to it", "s, median and most"], rows)


def _refusing(on: Deployment, payments: int) -> str:
    with on.database.engine.begin() as conn:
        nowhere = provider_accounts.Changes(base_url=f"http://{HOST}:{free_port()}")
        provider_accounts.update(conn, Vault(SECRET_KEY), on.provider_id, nowhere)
    contenders.start_payonce(on, None)
    accepted = load.burst(on, payments, fallbacks=_FALLBACKS)
    on.wait_for_captures(payments)
    taken = trial.milliseconds_to_capture(on, accepted)
    return f"{statistics.median(taken) / 1000:.1f}, {max(taken) / 1000:.1f}"


def _dropping(on: Deployment, payments: int) -> str:
    for action in ("confirm", "lookup"):
        on.provider.inject(action, "lost_reply", times=None)
    contenders.start_payonce(on, None)
    load.burst(on, payments, fallbacks=_FALLBACKS)
    time.sleep(_SECONDS_TO_WATCH)
    return ""


def _add_second_account(on: Deployment) -> Control:
    second = Control(on.rig.simulator_url, f"sk_test_{secrets.token_hex(12)}")
    account = provider_accounts.Changes(api_key=second.api_key, base_url=second.url, rate_limit=RATE_LIMIT_PER_SECOND)
    with on.database.engine.begin() as conn:
        provider_accounts.add(conn, Vault(SECRET_KEY), on.database.merchant_id, "second", "stripe", account)
    return second
