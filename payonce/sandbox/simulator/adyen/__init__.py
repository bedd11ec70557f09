"""Adyen's Checkout API v72, its standard webhooks and its settlement details report."""

from payonce.sandbox.simulator.adyen import api, challenge, commands, errors, settlement
from payonce.sandbox.simulator.provider import Provider

ADYEN = Provider(
    api_prefixes=(api.PREFIX, settlement.PREFIX),
    api_key=lambda request: request.headers.get("X-API-Key", ""),
    accepts=lambda api_key: api_key.startswith("adyen_test_"),
    action=api.action,
    answer=api.answer,
    refusal=lambda status, request: errors.refusal(status),
    page_prefix=challenge.PREFIX,
    page=challenge.page,
    catch_up=commands.catch_up,
    commands=commands.COMMANDS,
)
