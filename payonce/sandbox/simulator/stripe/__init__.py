"""Stripe's v1 API, as far as payments, refunds and disputes need it."""

from payonce.sandbox.simulator.provider import Provider
from payonce.sandbox.simulator.stripe import api, challenge, commands, errors

STRIPE = Provider(
    api_prefixes=("/v1/",),
    api_key=lambda request: request.bearer,
    accepts=lambda api_key: api_key.startswith("sk_test_"),
    action=api.action,
    answer=api.answer,
    refusal=errors.refusal,
    page_prefix=challenge.PREFIX,
    page=challenge.page,
    catch_up=commands.catch_up,
    commands=commands.COMMANDS,
)
