"""3-D Secure: the page that stands in for the shopper's bank."""

import re
import string
from urllib.parse import quote, urlencode

from payonce.sandbox.simulator.account import Account, Accounts
from payonce.sandbox.simulator.records import Json
from payonce.sandbox.simulator.stripe import cards, lifecycle, objects
from payonce.sandbox.simulator.stripe.errors import ApiError, unexpected_state
from payonce.sandbox.simulator.stripe.form import Form
from payonce.sandbox.simulator.wire import HTML, Reply, Request

PREFIX = "/3d_secure/"
URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://\S*")
PAGE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>Sandbox bank</title>
<body style="font: 1rem system-ui; max-width: 26rem; margin: 4rem auto; padding: 0 1rem">
<h1>Sandbox bank</h1>
{}
</html>
"""
QUESTION = """<p>A test payment needs your approval. No real money moves.</p>
<form method="post">
  <button name="outcome" value="approve">Approve</button>
  <button name="outcome" value="fail">Fail</button>
</form>"""
GONE = Reply(404, PAGE.format("<p>No payment is waiting for approval here.</p>"), HTML)


def is_url(text: str) -> bool:
    return URL.fullmatch(text) is not None


def next_action(account: Account, intent: Json, return_url: str | None) -> Json:
    if return_url is None:
        return {"type": "use_stripe_sdk", "use_stripe_sdk": {"type": "three_d_secure_redirect"}}
    url = f"{account.site.url}{PREFIX}{account.id}/{intent['id']}"
    return {"type": "redirect_to_url", "redirect_to_url": {"url": url, "return_url": return_url}}


def authenticate(account: Account, intent_id: str, succeed: bool = True) -> None:
    intent = objects.find(account, "payment_intent", intent_id)
    if intent["status"] != "requires_action":
        raise unexpected_state(intent, "authenticated")
    if succeed:
        lifecycle.start_charge(account, intent)
        lifecycle.approve(account, intent)
    else:
        lifecycle.decline(account, intent, cards.AUTHENTICATION_FAILED)


def page(accounts: Accounts, request: Request) -> Reply:
    account_id, _, intent_id = request.path.removeprefix(PREFIX).partition("/")
    account = accounts.find(account_id)
    if account is None:
        return GONE
    try:
        with account.transaction():
            return _page(account, objects.find(account, "payment_intent", intent_id), request)
    except ApiError:
        return GONE


def _page(account: Account, intent: Json, request: Request) -> Reply:
    redirect = (intent["next_action"] or {}).get("redirect_to_url")
    if redirect is None:
        return GONE
    outcome = Form(request.body).text("outcome")
    if request.method != "POST" or outcome not in ("approve", "fail"):
        return Reply(200, PAGE.format(QUESTION), HTML)

    authenticate(account, intent["id"], succeed=outcome == "approve")
    result = {
        "payment_intent": intent["id"],
        "payment_intent_client_secret": intent["client_secret"],
        "redirect_status": "succeeded" if outcome == "approve" else "failed",
    }
    url, mark, fragment = redirect["return_url"].partition("#")
    location = f"{url}{'&' if '?' in url else '?'}{urlencode(result)}{mark}{fragment}"
    return Reply(303, headers={"Location": quote(location, safe=string.punctuation)})
