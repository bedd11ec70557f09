"""The page at a Checkout Session's `url`, where a person picks an outcome in place of typing a card."""

from html import escape
from urllib.parse import parse_qsl

from payonce.sandbox.simulator import bank, layout
from payonce.sandbox.simulator.account import Account, Accounts
from payonce.sandbox.simulator.cards import CARDS
from payonce.sandbox.simulator.records import Json
from payonce.sandbox.simulator.stripe import session_status, sessions
from payonce.sandbox.simulator.stripe.amounts import UNITS
from payonce.sandbox.simulator.stripe.errors import ApiError
from payonce.sandbox.simulator.wire import Reply, Request

OUTCOMES = {
    "pm_card_visa": "A card that works (Visa 4242)",
    "pm_card_mastercard": "A second card that works (Mastercard 4444)",
    "pm_card_chargeDeclined": "A card that is declined",
    "pm_card_authenticationRequired": "A card that needs approval at the bank",
    "pm_sandbox_ideal": "iDEAL, approved at the bank",
    "pm_sandbox_sepaDebit": "SEPA debit, which takes days",
}


def page(accounts: Accounts, request: Request) -> Reply:
    account_id, _, session_id = request.path.removeprefix(sessions.PAGE_PREFIX).partition("/")
    missing = _html("<p>There is no such page.</p>", 404)
    account = accounts.find(account_id)
    if account is None:
        return missing
    try:
        with account.transaction():
            return _page(account, sessions.find(account, session_id), request)
    except ApiError:
        return missing


def _page(account: Account, session: Json, request: Request) -> Reply:
    if request.method == "POST" and session["status"] == "open":
        return _submit(account, session, dict(parse_qsl(request.body)).get("token", ""))
    is_back_from_bank = "redirect_status" in dict(parse_qsl(request.query))
    if is_back_from_bank and session["status"] == "complete":
        return bank.redirect(_success_url(session))
    return _show(account, session)


def _submit(account: Account, session: Json, token: str) -> Reply:
    if token not in _offered(session):
        return _show(account, session, "Choose one of the options.")
    sessions.pay_on_page(account, session["id"], token)
    if session["status"] == "complete":
        return bank.redirect(_success_url(session))
    action = (session_status.intent_of(account, session) or {}).get("next_action")
    # After a decline too, so that reloading does not submit again.
    return bank.redirect(action["redirect_to_url"]["url"] if action else session["url"])


def _show(account: Account, session: Json, problem: str | None = None) -> Reply:
    order, is_setup = sessions.order(account, session), session["mode"] == "setup"
    if is_setup:
        parts = ["<h2>Save a payment method</h2><p>Nothing is charged now.</p>"]
    else:
        price = f"{UNITS.major(session['amount_total'], session['currency'])} {session['currency'].upper()}"
        parts = [f"<h2>{escape(order['item'])}</h2><p><strong>{price}</strong></p>"]

    intent = session_status.intent_of(account, session) or {}
    error = intent.get("last_payment_error") or intent.get("last_setup_error")
    if session["status"] == "open":
        if problem := problem or (error and f"{error['message']} Try again."):
            parts.append(f'<p role="alert">{escape(problem)}</p>')
        saves = session["customer"] and (is_setup or order["terms"]["setup_future_usage"])
        parts.append(_form(session, saves=bool(saves)))
    else:
        parts.append(f'<p role="status">{_ending(session, intent)}</p>')

    if session["status"] == "complete":
        parts.append(f'<p><a href="{escape(_success_url(session))}">Continue to the shop</a></p>')
    elif session["cancel_url"]:
        parts.append(f'<p><a href="{escape(session["cancel_url"])}">Back</a></p>')
    return _html("\n".join(parts))


def _form(session: Json, *, saves: bool) -> str:
    return f"""<form method="post">
{layout.choices({token: OUTCOMES[token] for token in _offered(session)})}
<p>Your payment method will {"be saved for later payments" if saves else "not be saved"}.</p>
<button>{"Save" if session["mode"] == "setup" else "Pay"}</button>
</form>"""


def _ending(session: Json, intent: Json) -> str:
    if session["status"] == "expired":
        return "This page has expired."
    if session["mode"] == "setup":
        return "This set-up is complete."
    return {
        "succeeded": "This order is paid.",
        "processing": "This order is placed, and the debit is on its way.",
        "requires_capture": "This order is placed, and the amount is held on your card.",
    }.get(intent["status"], "This order was placed, but its payment did not go through.")


def _offered(session: Json) -> list[str]:
    return [token for token in OUTCOMES if CARDS[token].type in session["payment_method_types"]]


def _success_url(session: Json) -> str:
    return str(session["success_url"].replace("{CHECKOUT_SESSION_ID}", session["id"]))


def _html(body: str, status: int = 200) -> Reply:
    return layout.page("Sandbox checkout", body, status)
