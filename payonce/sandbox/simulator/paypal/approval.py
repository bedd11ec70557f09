"""The page where the buyer approves an order or a setup token."""

from html import escape
from urllib.parse import parse_qsl

from payonce.sandbox.simulator import bank, layout
from payonce.sandbox.simulator.account import Account, Accounts
from payonce.sandbox.simulator.paypal import money, objects, orders, vault, views
from payonce.sandbox.simulator.paypal.errors import Refused
from payonce.sandbox.simulator.records import ControlError, Json
from payonce.sandbox.simulator.wire import Reply, Request

TITLE = "Sandbox PayPal"
OUTCOMES = {
    "pm_card_visa": "PayPal balance, which works",
    "pm_card_chargeDeclined": "A card that is declined",
    "pm_sandbox_processing": "A bank account (eCheck), which takes days",
}


def page(accounts: Accounts, request: Request) -> Reply:
    account = accounts.find(request.path.removeprefix(views.PAGE_PREFIX).partition("/")[0])
    missing = layout.page(TITLE, "<p>There is no such page.</p>", 404)
    if account is None:
        return missing
    try:
        with account.transaction():
            record = _find(account, request.query)
            if request.method == "POST" and _is_open(account, record):
                return _submit(account, record, dict(parse_qsl(request.body)).get("token", ""))
            return _show(account, record)
    except Refused:
        return missing


def pages(account: Account) -> list[Json]:
    records = objects.every(account, "order") + objects.every(account, "setup_token")
    return [describe(account, record["id"]) for record in sorted(records, key=lambda each: each["created"])]


def describe(account: Account, intent_id: str) -> Json:
    """As the API shows it, with its page's `url` and an order's `amount`. An expired order is shown too."""
    record = _find(account, intent_id)
    extras = {"url": views.page_url(account, record), "amount": record.get("amount")}
    return views.show(account, record) | views.present(extras)


def pay_on_page(account: Account, page: str, token: str = "pm_card_visa") -> Json:
    record = _find(account, page)
    if token not in vault.TEST_TOKENS:
        raise ControlError(f"{token!r} is not a test token that PayPal takes")
    if _is_open(account, record):
        (orders.approve if record["kind"] == "order" else vault.approve)(account, record, token)
    return describe(account, record["id"])


def authenticate(account: Account, intent_id: str, succeed: bool = True) -> None:
    """PayPal has no status for a buyer who fails, so that buyer approves with funding that will be declined."""
    record = _find(account, intent_id)
    if not _is_open(account, record):
        raise ControlError(f"{intent_id} is not waiting for the buyer")
    funding = record["funding"] if record.get("challenged") and not record.get("declined") else "pm_card_visa"
    pay_on_page(account, intent_id, funding if succeed else "pm_card_chargeDeclined")


def _find(account: Account, url_or_id: str) -> Json:
    record_id = str(url_or_id).rpartition("=")[2]
    setup = objects.get(account, "setup_token", record_id)
    return setup or orders.apply_deadlines(account, objects.find(account, "order", record_id))


def _is_open(account: Account, record: Json) -> bool:
    """An order can be approved again until it is completed."""
    if record["kind"] == "order":
        return record["status"] in orders.OPEN
    return record["status"] == "PAYER_ACTION_REQUIRED" and not vault.has_expired(account, record)


def _submit(account: Account, record: Json, token: str) -> Reply:
    if token not in OUTCOMES:
        return _show(account, record, "Choose one of the options.")
    pay_on_page(account, record["id"], token)
    if record["status"] == "APPROVED" and "return_url" in record:
        return _send_back(record, "return_url")
    return bank.redirect(views.page_url(account, record))


def _send_back(record: Json, way: str) -> Reply:
    if record["kind"] == "setup_token":
        return bank.send_back(record[way], {"approval_token_id": record["id"], "approval_session_id": record["id"]})
    payer = {"PayerID": views.PAYER_ID} if way == "return_url" else {}
    return bank.send_back(record[way], {"token": record["id"]} | payer)


def _show(account: Account, record: Json, problem: str | None = None) -> Reply:
    is_order = record["kind"] == "order"
    if is_order:
        price = "{value} {currency_code}".format(**money.write(record["amount"], record["currency"]))
        parts = [f"<h2>{escape(record['description'] or 'Your order')}</h2><p><strong>{price}</strong></p>"]
    else:
        parts = ["<h2>Save your PayPal account</h2><p>Nothing is charged now.</p>"]

    if problem := problem or ("That payment method was declined. Choose another." if record.get("declined") else None):
        parts.append(f'<p role="alert">{problem}</p>')
    elif record["status"] == "APPROVED":
        parts.append('<p role="status">You have approved this. It is now up to the shop to finish.</p>')
    if _is_open(account, record):
        saves = not is_order or record.get("save_for")
        parts.append(f"""<form method="post">
{layout.choices(OUTCOMES)}
<p>Your account will {"be saved for later payments" if saves else "not be saved"}.</p>
<button>{"Pay" if is_order else "Save"}</button>
</form>""")
    elif record["status"] != "APPROVED":
        is_done = record["status"] in ("COMPLETED", "VAULTED")
        parts.append(f'<p role="status">{"This is complete." if is_done else "This page has expired."}</p>')

    if "cancel_url" in record:
        back = escape(_send_back(record, "cancel_url").headers["Location"])
        parts.append(f'<p><a href="{back}">Back to the shop</a></p>')
    return layout.page(TITLE, "\n".join(parts))
