"""PayPal's Orders, Payments, Vault, Disputes and Transaction Search APIs, its webhooks and its Activity download."""

from payonce.sandbox.simulator.paypal import api, approval, commands, errors, oauth, signing, views
from payonce.sandbox.simulator.provider import Provider

PAYPAL = Provider(
    api_prefixes=api.PREFIXES,
    api_key=oauth.secret_of,
    accepts=lambda secret: secret.startswith("paypal_test_"),
    action=api.action,
    answer=api.answer,
    refusal=errors.refusal,
    page_prefix=views.PAGE_PREFIX,
    page=approval.page,
    catch_up=commands.catch_up,
    commands=commands.COMMANDS,
    keyless_account=signing.account_of,
)
