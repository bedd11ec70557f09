"""PayPal's sandbox. A secret does not show whether it is live, so the host decides."""

import re
from dataclasses import replace

from app.errors import Invalid
from app.providers.certifying import CertifyPlan, Scenario
from app.providers.contract import Credentials
from app.providers.stripe.certifying import TOKENS

# By the text, so that no two URL parsers can disagree about the host.
_TEST_URL = re.compile(r"https://api(-m)?\.sandbox\.paypal\.com")
_LOOPBACK_URL = re.compile(r"http://(127\.0\.0\.1|localhost):\d+", re.ASCII)
_SIMULATOR_KEY_PREFIX = "paypal_test_"

_PLAN = CertifyPlan(
    tokens={},
    off_session=True,
    left_out={
        Scenario.CHALLENGE: "A saved PayPal account is never challenged.",
        Scenario.REFUND_FAILURE: "No test account makes a refund fail at PayPal after it has succeeded.",
        Scenario.DISPUTE: "Only a buyer can open a dispute at PayPal, and only the report books its money.",
    },
    saves_on_page_only=True,
    report_is_late=True,
    webhook_advice="At PayPal, the webhook must belong to the same app as the client id, and get the events that "
    "docs/paypal.md lists. If the worker logs `webhook_dropped`, the webhook secret is not that webhook's id.",
    error_advice={
        "permission_denied": "Switch on Vault for the app, and check that the token was saved through this app.",
        "invalid_vault_id": "Check --token.",
        "order_not_approved": "PayPal did not take the saved account in the capture call. Report this as a bug.",
    },
)


def plan(credentials: Credentials) -> CertifyPlan:
    if credentials.base_url is None or _TEST_URL.fullmatch(credentials.base_url):
        return _PLAN
    if credentials.api_key.startswith(_SIMULATOR_KEY_PREFIX) and _LOOPBACK_URL.fullmatch(credentials.base_url):
        return replace(_PLAN, tokens={each: TOKENS[each] for each in Scenario if each not in _PLAN.left_out})
    raise Invalid("not_test_mode", "It is neither at api-m.sandbox.paypal.com nor the sandbox's, so it may be live.")
