"""The example shop under repeats, lost replies, forged requests and bad input."""

import ast
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from examples import shop as example
from examples.shop import orders
from tests.world import in_parallel


class Shopper:
    def __init__(self, site):
        self.site, self.http = site, site.app.test_client()

    def form(self, **choices):
        hidden = re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', self.http.get("/").text)
        return {**dict(hidden), "product": "Mug", "pay_with": "new", "note": "", **choices}

    def post(self, path, form=None):
        return self.http.post(path, data=form or self.form())

    def last_order(self):
        return re.search(r'href="(/orders/\w+)"', self.http.get("/").text)[1]

    def pay_on_page(self, token="pm_card_visa", **choices):
        httpx.post(self.post("/orders", self.form(**choices)).location, data={"token": token}, trust_env=False)
        return self.last_order()

    def save_a_card(self):
        self.http.get(self.pay_on_page(pay_with="new_and_save") + "/return")
        return re.search(r"pmt_\w+", self.http.get("/").text)[0]


@pytest.fixture
def shopper(site):
    return Shopper(site)


def test_a_double_click_is_one_charge_and_one_refund(site, shopper):
    form = shopper.form(product="Teapot", pay_with=shopper.save_a_card())

    bought = in_parallel(2, lambda _: shopper.post("/orders", form))
    refunded = in_parallel(2, lambda _: shopper.post(f"{bought[0].location}/refund", form))

    assert {(reply.status_code, reply.location) for reply in bought} == {(303, bought[0].location)}
    assert [reply.status_code for reply in refunded] == [303, 303]
    assert (site.count("orders"), site.count("parcels"), site.merchant.moved()) == (2, 2, [1200, 3450, -3450])


def test_racing_to_ship_an_order_makes_one_parcel(site, shopper):
    order_id = shopper.pay_on_page().removeprefix("/orders/")

    def ship(_):
        with site.app.app_context():
            orders.ship(order_id)

    in_parallel(4, ship)

    assert site.count("parcels") == 1


def test_trying_again_after_payonce_s_replies_were_lost_charges_once(site, shopper):
    form, work = shopper.form(product="Teapot", pay_with=shopper.save_a_card()), site.after_post

    def lose_the_reply(path):
        if path == "/v1/payments":
            raise httpx.ReadError("lost")

    site.after_post = lose_the_reply
    assert shopper.post("/orders", form).status_code == 503
    order = shopper.last_order()
    assert "Try again" in shopper.http.get(order).text

    site.after_post = work
    shopper.post(f"{order}/pay")
    shopper.post("/orders", form)

    assert "Shipped in parcel 2" in shopper.http.get(order).text
    assert (site.count("parcels"), site.merchant.moved()) == (2, [1200, 3450])


def test_an_undecided_payment_does_not_offer_to_pay_again(site, shopper, monkeypatch):
    monkeypatch.setattr(example.views, "WAIT_SECONDS", 0)
    order = shopper.pay_on_page()
    site.after_post = lambda path: None

    page = shopper.http.get(f"{order}/return", follow_redirects=True).text

    assert "We are confirming" in page
    assert 'http-equiv="refresh"' in page
    assert "button" not in page


def test_a_declined_saved_card_ships_nothing(site, shopper):
    shopper.save_a_card()
    [customer] = site.merchant.get("/v1/customers").json["data"]
    card = site.merchant.set_up(customer["id"], payment_method="pm_card_chargeCustomerFail")["payment_method_id"]

    order = shopper.post("/orders", shopper.form(pay_with=card)).location

    assert "you were not charged" in shopper.http.get(order).text
    assert (site.count("parcels"), site.merchant.moved()) == (1, [1200])


def test_a_shopper_who_approves_at_paypal_and_never_returns_is_charged_by_the_webhook(site, shopper):
    assert "PayPal" not in shopper.http.get("/").text
    paypal = site.take_paypal()
    shopper.pay_on_page(pay_with="paypal")
    assert paypal.moved() == []

    paypal.hear_webhooks()

    assert (site.count("parcels"), paypal.moved()) == (1, [1200])


def test_orders_in_a_file_without_providers_are_kept(site, shopper):
    order = shopper.pay_on_page()
    with closing(sqlite3.connect(site.database)) as db:
        db.execute("ALTER TABLE orders DROP COLUMN provider")

    site.stop()
    site.start()

    assert shopper.pay_on_page() != order
    assert "Shipped in parcel" in shopper.http.get(f"{order}/return", follow_redirects=True).text


def test_a_late_webhook_does_not_ship_an_order_that_has_been_refunded(site, shopper):
    shopper.pay_on_page()
    site.stop()
    site.merchant.hear_webhooks()
    site.merchant.refund(site.merchant.get("/v1/payments").json["data"][0]["id"])
    site.start()

    site.merchant.world.settle()

    assert (site.answers()[-1], site.count("parcels")) == (204, 0)


def test_only_a_signed_event_about_full_payment_ships(site, shopper):
    shopper.post("/orders")
    order = shopper.last_order()
    order_id = order.removeprefix("/orders/")

    forged = shopper.http.post("/payonce", json={"type": "payment.captured", "data": {"reference": order_id}})
    unpaid = shopper.http.get(f"{order}/return", follow_redirects=True)
    site.merchant.pay(amount=1199, reference=order_id)
    site.merchant.pay(amount=1200, currency="JPY", reference=order_id)
    site.merchant.pay(amount=1200)

    assert (forged.status_code, "Not paid yet" in unpaid.text, site.count("parcels")) == (400, True, 0)
    assert {each["status"] for each in site.merchant.get("/v1/webhook_deliveries").json["data"]} == {"succeeded"}
    assert shopper.post(f"{order}/refund").status_code == 409


def test_forged_forms_bad_input_and_other_shoppers_move_no_money(site, shopper):
    card, other = shopper.save_a_card(), Shopper(site)
    order, form = shopper.last_order(), shopper.form(pay_with=card)

    for path in ("/orders", f"{order}/pay", f"{order}/refund"):
        for token in ("", "é", other.form()["csrf_token"]):
            assert shopper.post(path, form | {"csrf_token": token}).status_code == 400
        assert Shopper(site).post(path, form).status_code == 400
    for bad in ({"product": "Yacht"}, {"note": "x" * 201}, {"pay_with": "paypal"}):
        assert shopper.post("/orders", form | bad).status_code == 400
    assert [other.http.get(order + end).status_code for end in ("", "/return")] == [404, 404]
    assert [other.post(order + end).status_code for end in ("/pay", "/refund")] == [404, 404]
    assert other.post("/orders", other.form(pay_with=card)).status_code == 409
    assert site.merchant.moved() == [1200]


def test_it_imports_only_flask_the_client_and_the_standard_library():
    nodes = [
        node for file in Path(example.__file__).parent.glob("*.py") for node in ast.walk(ast.parse(file.read_text()))
    ]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]

    assert {name.partition(".")[0] for name in names} - sys.stdlib_module_names == {"flask", "payonce_client"}
