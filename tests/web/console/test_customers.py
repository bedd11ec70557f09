"""The pages of customers."""

import re

from tests.web.console.browsing import logged_in, words_of
from tests.web.console.test_search import CARD, found, next_page, rows_of


def listed(reply):
    assert reply.status_code == 200
    return re.findall(r'href="/console/customers/(\w+)', reply.text)


def test_a_customer_is_found_by_each_of_their_names(world, shop):
    ada, other = logged_in(world), world.add_shop()
    customer_id = shop.add_customer(name="=Grace Hopper", email="Grace@Example.com", reference="User-9")
    namesake = other.add_customer(name="Dennis Hopper")
    shop.set_up(customer_id)
    (saved,) = shop.methods(customer_id)
    ((at_provider,),) = world.sql("SELECT provider_customer FROM payment_methods")

    for words in (" ce hop ", "grace@example.COM", "USER-9", customer_id, saved["id"], at_provider):
        assert listed(ada.get("/customers", q=words)) == [customer_id], words
    assert listed(ada.get("/customers")) == listed(ada.get("/customers", q="hopper")) == [namesake, customer_id]
    assert listed(ada.get("/customers", q="hopper", merchant=other.id)) == [namesake]
    assert [row["Name"] for row in rows_of(ada.get("/customers", merchant=shop.id, format="csv"))] == ["'=Grace Hopper"]


def test_a_customers_payments_are_paged(world, shop):
    ada, customer_id = logged_in(world), shop.add_customer()
    made = [shop.start_payment(customer_id=customer_id, **CARD) for _ in range(51)]
    shop.start_payment()
    world.sql("DELETE FROM outbox")

    first = ada.get(f"/customers/{customer_id}")

    assert found(first) + found(next_page(ada, first)) == made[::-1]
    assert "no such customer" in words_of(ada.get("/customers/x"))


def test_a_customers_page_shows_their_methods_and_payments_and_then_their_erasure(screen, world, shop):
    name, email = "Wolfeschlegelsteinhausenbergerdorff " * 3 + "Sr.", f"{'hubert.' * 9}w@example.com"
    customer_id = shop.add_customer(name=name, email=email, reference="R" * 90, metadata={"k" * 60: "v" * 90})
    shop.add_customer(name="Al", email="al@example.com", reference="user-1")
    payment = shop.pay(customer_id=customer_id, save_payment_method=True, reference="order-1", **shop.form())

    screen.open("/customers")
    page = screen.click("Wolfeschlegel", "link")
    assert all(each in page for each in (name, email, "Visa ending in 4242, expires", payment["id"], "19.99 USD"))

    shop.request("DELETE", f"/v1/customers/{customer_id}", {"Idempotency-Key": "erase"})
    assert f"{customer_id} Erased" in screen.open("/customers")
    page = screen.click(customer_id, "link")
    assert all(each in page for each in ("have been erased", "Removed", payment["id"]))
    assert "Wolfe" not in page
    assert email not in page
