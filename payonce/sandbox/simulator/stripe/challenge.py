"""The redirect to the shopper's bank and back."""

from payonce.sandbox.simulator import bank, cards
from payonce.sandbox.simulator.account import Account, Accounts
from payonce.sandbox.simulator.records import Json
from payonce.sandbox.simulator.stripe import lifecycle, objects
from payonce.sandbox.simulator.stripe.errors import ApiError, unexpected_state
from payonce.sandbox.simulator.wire import Reply, Request

PREFIX = "/3d_secure/"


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
        return bank.GONE
    try:
        with account.transaction():
            return _page(account, objects.find(account, "payment_intent", intent_id), request)
    except ApiError:
        return bank.GONE


def _page(account: Account, intent: Json, request: Request) -> Reply:
    redirect = (intent["next_action"] or {}).get("redirect_to_url")
    if redirect is None:
        return bank.GONE
    if (approved := bank.approved(request)) is None:
        return bank.QUESTION

    authenticate(account, intent["id"], succeed=approved)
    result = {
        "payment_intent": intent["id"],
        "payment_intent_client_secret": intent["client_secret"],
        "redirect_status": "succeeded" if approved else "failed",
    }
    return bank.send_back(redirect["return_url"], result)
