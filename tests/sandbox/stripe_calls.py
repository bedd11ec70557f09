"""Short ways to use the simulator through Stripe's SDK."""

BANK = "pm_card_authenticationRequired"
RETURN_URL = "https://shop.test/done"
SHIPPING = {"name": "Ada", "address": {"line1": "1 High Street", "country": "GB"}}


def pay(api, token="pm_card_visa", key=None, **params):
    defaults = {"amount": 2000, "currency": "usd", "confirm": True, "return_url": RETURN_URL}
    return api.payment_intents.create(defaults | {"payment_method": token} | params, {"idempotency_key": key})


def set_up(api, **params):
    return api.setup_intents.create({"confirm": True, "customer": "cus_1", "return_url": RETURN_URL} | params)


def open_page(api, setup=False, item="Tea", **params):
    price = {"currency": "eur", "unit_amount": 2000, "product_data": {"name": item}}
    payment = {"mode": "payment", "line_items": [{"quantity": 1, "price_data": price}]}
    mode = {"mode": "setup", "currency": "eur"} if setup else payment
    return api.checkout.sessions.create(mode | {"success_url": RETURN_URL} | params)


def transfer(api, key=None, **params):
    defaults = {"amount": 500, "currency": "usd", "destination": "acct_7"}
    return api.transfers.create(defaults | params, {"idempotency_key": key})


def moved(control):
    return [(movement.kind, movement.amount) for movement in control.movements()]


def rows(api):
    """The balance transactions, oldest first."""
    return [(each.reporting_category, each.type, each.amount) for each in api.balance_transactions.list().data[::-1]]


def events(control):
    """The types of those held since the last call."""
    return [webhook.type for webhook in control.held_webhooks()]
