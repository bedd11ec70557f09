"""Stripe's v1 API, as far as payments, saved methods, refunds, disputes and transfers need it."""

from payonce.sandbox.simulator.account import Accounts
from payonce.sandbox.simulator.provider import Provider
from payonce.sandbox.simulator.stripe import api, challenge, commands, confirming, errors, hosted_page, sessions
from payonce.sandbox.simulator.wire import Reply, Request


def _page(accounts: Accounts, request: Request) -> Reply:
    serve = hosted_page.page if request.path.startswith(sessions.PAGE_PREFIX) else challenge.page
    return serve(accounts, request)


STRIPE = Provider(
    api_prefixes=("/v1/",),
    api_key=lambda request: request.bearer,
    accepts=lambda api_key: api_key.startswith("sk_test_"),
    action=api.action,
    answer=api.answer,
    refusal=lambda status, request: errors.refusal(status),
    page_prefix=(confirming.BANK_PREFIX, sessions.PAGE_PREFIX),
    page=_page,
    catch_up=commands.catch_up,
    commands=commands.COMMANDS,
)
