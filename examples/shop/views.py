"""The shop's pages, and the webhook that ships its orders."""

import hashlib
import json
import secrets

from flask import Blueprint, abort, current_app, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask.wrappers import Response

from payonce_client import InvalidWebhook, Payonce, PayonceError, Refused, verify_webhook

from . import orders
from .orders import Order

CURRENCY = "USD"
PRICES_CENTS = {"Mug": 1200, "Teapot": 3450, "Tin of tea": 799}
LONGEST_NOTE = 200
# If the provider takes longer, the order's page says so and reloads itself.
WAIT_SECONDS = 5

pages = Blueprint("pages", __name__)
webhooks = Blueprint("webhooks", __name__)


def payonce() -> Payonce:
    client: Payonce = current_app.extensions["payonce"]
    return client


@pages.get("/")
def home() -> str:
    mine = orders.latest(session["shopper"])
    methods = payonce().customers.payment_methods(mine[0].customer_id) if mine else ()
    return render_template(
        "home.html",
        prices=PRICES_CENTS,
        cards=[method for method in methods if method.status == "active"],
        orders=mine,
        form_id=secrets.token_hex(16),
        longest_note=LONGEST_NOTE,
    )


@pages.post("/orders")
def buy() -> ResponseReturnValue:
    shopper, product, note = session["shopper"], request.form["product"], request.form["note"]
    if product not in PRICES_CENTS or len(note) > LONGEST_NOTE:
        abort(400, "There is no such product, or the note is too long.")
    pay_with, paypal = request.form["pay_with"], current_app.config["PAYPAL_PROVIDER"]
    if pay_with == "paypal" and not paypal:
        abort(400, "This shop does not take PayPal.")
    customer = payonce().customers.create(reference=shopper, idempotency_key=f"shopper-{shopper}")
    order = Order(
        # Each showing of the form has its own `form_id`, so a double click names one order twice.
        id=hashlib.sha256(json.dumps([shopper, request.form.to_dict()]).encode()).hexdigest()[:20],
        shopper=shopper,
        product=product,
        amount_cents=PRICES_CENTS[product],
        note=note,
        customer_id=customer.id,
        payment_method_id=None if pay_with in ("new", "new_and_save", "paypal") else pay_with,
        save_card=pay_with == "new_and_save",
        provider=paypal if pay_with == "paypal" else None,
    )
    # Stored before Payonce is called, so that after a crash the same request goes out under the same key.
    orders.add(order)
    return pay(order.id)


@pages.post("/orders/<order_id>/pay")
def pay(order_id: str) -> ResponseReturnValue:
    order = my_order(order_id)
    order_page = url_for(".show", order_id=order.id, _external=True)
    hosted = order.payment_method_id is None
    payment = payonce().payments.create(
        idempotency_key=f"order-{order.id}",
        amount=order.amount_cents,
        currency=CURRENCY,
        reference=order.id,
        description=order.product,
        provider=order.provider,
        # Payonce refuses a saved card that is not this customer's.
        customer_id=order.customer_id,
        payment_method_id=order.payment_method_id,
        save_payment_method=bool(order.save_card),
        checkout="hosted" if hosted else None,
        cancel_url=order_page if hosted else None,
        return_url=url_for(".back_from_paying", order_id=order.id, _external=True),
    )
    orders.set_payment(order.id, payment.id)
    action = payonce().payments.get(payment.id, wait=WAIT_SECONDS).next_action
    return redirect(action.url if action and action.url else order_page, 303)


@pages.get("/orders/<order_id>/return")
def back_from_paying(order_id: str) -> ResponseReturnValue:
    """Anybody can open this address without paying, so it only has Payonce ask the provider.

    At PayPal, that is when an approved order is charged. So ask once, here, and not on the page that reloads itself.
    """
    if payment_id := my_order(order_id).payment_id:
        payonce().payments.refresh(payment_id)
        payonce().payments.get(payment_id, wait=WAIT_SECONDS)
    return redirect(url_for(".show", order_id=order_id), 303)


@pages.get("/orders/<order_id>")
def show(order_id: str) -> str:
    order = my_order(order_id)
    payment = payonce().payments.get(order.payment_id) if order.payment_id else None
    last_refund = next(iter(payonce().refunds.list(payment_id=payment.id)), None) if payment else None
    return render_template(
        "order.html", order=order, payment=payment, refund=last_refund, parcels=orders.parcels(order.id)
    )


@pages.post("/orders/<order_id>/refund")
def refund(order_id: str) -> ResponseReturnValue:
    order = my_order(order_id)
    if not (order.shipped and order.payment_id):
        abort(409, "Only an order that has been shipped can be refunded.")
    made = payonce().refunds.create(order.payment_id, idempotency_key=f"refund-{order.id}")
    payonce().refunds.get(made.id, wait=WAIT_SECONDS)
    return redirect(url_for(".show", order_id=order.id), 303)


@webhooks.post("/payonce")
def hear() -> ResponseReturnValue:
    """The only place that ships. If anything here raises, the reply is a 500 and Payonce sends the event again."""
    try:
        event = verify_webhook(request.get_data(), request.headers, current_app.config["WEBHOOK_SECRET"])
    except InvalidWebhook:
        abort(400)
    if event.type == "payment.captured" and (order := orders.find(event.data["reference"])):
        # An event can be days old, and the payment refunded since.
        payment = payonce().payments.get(event.data["id"])
        paid_in_full = (payment.amount_captured, payment.currency) == (order.amount_cents, CURRENCY)
        if paid_in_full and payment.status in ("captured", "partially_refunded"):
            orders.set_payment(order.id, payment.id)
            orders.ship(order.id)
    return "", 204


def my_order(order_id: str) -> Order:
    order = orders.find(order_id)
    if order is None or order.shopper != session["shopper"]:
        abort(404)
    return order


@pages.before_request
def know_the_shopper() -> None:
    """The cookie stands in for a login. Another site cannot read its token, and so cannot post a form here."""
    if "shopper" not in session:
        session.update(shopper=secrets.token_hex(16), csrf_token=secrets.token_hex(16))
    sent = request.form.get("csrf_token", "")
    if request.method == "POST" and not secrets.compare_digest(sent.encode(), session["csrf_token"].encode()):
        abort(400, "This form is out of date. Go back and reload the page.")


@pages.after_request
def protect(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = "default-src 'self'; img-src data:; frame-ancestors 'none'"
    response.headers["Cache-Control"] = "no-store"
    return response


@pages.errorhandler(PayonceError)
def apologise(error: PayonceError) -> ResponseReturnValue:
    current_app.logger.warning("Payonce: %s", error)
    refused = isinstance(error, Refused)
    return render_template("problem.html", refused=refused), 409 if refused else 503


@pages.app_template_filter()
def dollars(cents: int) -> str:
    return f"${cents // 100}.{cents % 100:02}"
