"""Finding payments."""

import csv
import html
import io
import random
import re

import pytest
from structlog.testing import capture_logs

from app.db import paging
from app.web.console import finding, lookup, terms
from tests.cases import troubles
from tests.web.console.browsing import failed_delivery, logged_in, words_of

CARD = {"payment_method": "pm_card_visa"}
LONG = "Order-2026/" + "X9" * 60


@pytest.fixture
def ada(world):
    return logged_in(world)


def rows_of(reply):
    return list(csv.DictReader(io.StringIO(reply.data.decode("utf-8-sig"))))


def next_page(visitor, reply):
    return visitor.client.get(html.unescape(re.search(r'rel="next" href="([^"]+)"', reply.text)[1]))


def found(reply):
    assert reply.status_code == 200
    return re.findall(r'href="/console/payments/(\w+)', reply.text)


def test_a_search_finds_a_payment_by_each_of_its_names_at_any_merchant(ada, world, shop):
    other = world.add_shop()
    paid = shop.pay(reference="order-7", customer="cus_7")
    declined = other.pay(reference="order-7", payment_method="pm_card_chargeDeclined")

    for name in (paid["id"], paid["provider_reference"], " cus_7 "):
        assert found(ada.get("/payments", q=name)) == [paid["id"]]
    assert found(ada.get("/payments", q="order-7")) == [declined["id"], paid["id"]]
    assert found(ada.get("/payments", q="order-7", state="failed")) == [declined["id"]]
    assert found(ada.get("/payments", q="order-7", merchant=shop.id, state="")) == [paid["id"]]
    assert found(ada.get("/payments", q="' OR true --%")) == []


def test_pages_merge_merchants_without_a_gap_or_a_repeat(ada, world):
    shops = [world.add_shop(), world.add_shop()]
    made = [shops[number % 3 == 0].start_payment(reference="batch", customer="batch") for number in range(53)]
    world.sql("DELETE FROM outbox")

    first = ada.get("/payments", q="batch")
    second = next_page(ada, first)

    assert found(first) + found(second) == made[::-1]
    assert 'rel="next"' not in second.text


@pytest.mark.parametrize("is_answered", [True, False])
def test_part_of_a_reference_is_found_in_any_letter_case(ada, world, shop, is_answered):
    references = ("Order-1042", "104-042", "50%_off", "50 x off", "ÄRGER-Заказ", "A7", "A77")
    ids = {each: shop.start_payment(reference=each) for each in references}
    if is_answered:
        world.work()

    for words, expected in {
        "1042": ["Order-1042"],
        "\u00a0oRDER-10\u200b\n": ["Order-1042"],
        "0%_O": ["50%_off"],
        "___": [],
        "ärger-зАК": ["ÄRGER-Заказ"],
        "a7": ["A7"],
    }.items():
        assert found(ada.get("/payments", q=words)) == [ids[each] for each in expected], words
    assert "at least three characters" in ada.get("/payments", q="10").text
    assert "at least three characters" not in ada.get("/payments", q="104").text


def test_any_id_leads_to_its_payment_and_to_its_own_page(ada, world, shop):
    payment = shop.pay()
    refund = shop.refund(payment["id"], amount=500)
    dispute_at_provider = shop.provider.open_dispute(payment["provider_reference"], 300)
    shop.hear_webhooks()
    delivery_id = failed_delivery(shop)
    belonging = """
        SELECT charge_reference FROM payments UNION SELECT id FROM disputes UNION SELECT min(id) FROM operations
        UNION SELECT id FROM events UNION SELECT min(id) FROM inbox WHERE payment_id IS NOT NULL
    """
    names = [name for (name,) in world.sql(belonging)]
    journal_id = shop.timeline(payment["id"], "journal")[0]["id"]
    troubles.wrong_amount(shop)
    case = troubles.open_case(shop, "unexpected_answer")
    hosted = shop.pay(checkout="hosted", return_url="https://shop.example/back")

    for name in (*names, payment["id"].upper(), refund["id"], refund["provider_reference"], dispute_at_provider):
        assert found(ada.get("/payments", q=name)) == [payment["id"]], name
    assert found(ada.get("/payments", q=shop.provider.pages()[0]["id"])) == [hosted["id"]]
    for section, name, payment_id in [
        ("journals", journal_id, payment["id"]),
        ("webhooks", delivery_id, payment["id"]),
        ("cases", case["id"], case["payment_id"]),
    ]:
        reply = ada.get("/payments", q=name)
        assert found(reply) == [payment_id]
        assert f'href="/console/{section}/{name}' in reply.text
    assert found(ada.get("/payments", q=payment["id"], state="failed")) == []
    assert "leads to" not in ada.get("/payments", q="case_" + "0" * 26).text


def test_a_payer_is_found_until_they_are_erased(ada, shop):
    customer_id = shop.add_customer(name="Zoë Østergaard", email="Zoe@Example.com", reference="User-9")
    theirs = shop.pay(customer_id=customer_id, save_payment_method=True, **shop.form())["id"]
    guest = shop.pay(receipt_email="Guest@Example.com", payment_method="pm_card_mastercard")
    shopper = shop.pay(shopper={"email": "Shopper@Example.com"}, payment_method="pm_card_mastercard")["id"]
    personal = {"øSTER": theirs, "zoe@example.COM": theirs, "user-9": theirs, "guest@example.com": guest["id"]}
    lasting = {customer_id: theirs, shop.methods(customer_id)[0]["id"]: theirs, "4242": theirs}

    for words, payment_id in (personal | lasting | {"shopper@example.com": shopper}).items():
        assert found(ada.get("/payments", q=words)) == [payment_id], words

    assert shop.request("DELETE", f"/v1/customers/{customer_id}", {"Idempotency-Key": "erase"}).status_code == 200
    shop.ok(f"/v1/payments/{guest['id']}/redact")
    for words in personal:
        assert found(ada.get("/payments", q=words)) == [], words
    assert found(ada.get("/payments", q=customer_id)) == [theirs]


def test_a_name_that_too_many_share_is_said_to_be_cut_short_and_hides_no_exact_match(ada, shop, monkeypatch):
    monkeypatch.setattr(finding, "MOST_CUSTOMERS", 1)
    called = [{"reference": "smith"}, {"name": "Al Smith"}, {"name": "Bo Smith"}]
    exact, _, newest = (shop.start_payment(customer_id=shop.add_customer(**each), **CARD) for each in called)

    reply = ada.get("/payments", q="Smith")

    assert found(reply) == [newest, exact]
    assert "More than 1 customers match" in reply.text
    assert "customers match" not in ada.get("/payments", q="Al Smith").text


def test_a_whole_card_number_is_refused_and_not_repeated(ada):
    for path, field in [("/payments", "q"), ("/payments", "amount"), ("/customers", "q")]:
        with capture_logs() as logs:
            refusal = ada.get(path, **{field: "4242\u00a04242 4242 4242"}, state="captured")
            page = ada.client.get(refusal.location)

        assert "last four digits" in page.text
        assert "whole card number" in page.text
        assert "4242" not in f"{refusal.location} {refusal.text} {page.text} {logs}"


def test_each_filter_narrows_alone_and_with_a_search(ada, world, shop):
    second = shop.with_another_account("second", "stripe")
    dollars = shop.pay(amount=123450, reference="sale-1")["id"]
    yen = shop.pay(amount=1250, currency="JPY", reference="sale-2")["id"]
    dinars = second.pay(amount=1250, currency="KWD", reference="sale-3", provider="second")["id"]
    waiting = shop.start_payment(amount=1999, reference="sale-4")
    world.sql("UPDATE payments SET created_at = '2026-01-31 23:59:59.9+00' WHERE id = :id", id=dollars)

    for filters, expected in [
        *(({"amount": each}, [dollars]) for each in ("1,234.50", "1.234,5", "1 234,50", "1234.5")),
        *(({"amount": each}, [waiting]) for each in ("19.99", "19,99")),
        ({"amount": "1250"}, [yen]),
        ({"amount": "1,250", "currency": "jpy"}, [yen]),
        ({"amount": "1.250", "currency": "KWD"}, [dinars]),
        ({"currency": "USD"}, [waiting, dollars]),
        ({"currency": "USD", "state": "captured", "merchant": shop.id}, [dollars]),
        ({"provider": second.account.id}, [dinars]),
        ({"day": "2026-01-31"}, [dollars]),
        ({"day": "2026-02-01"}, []),
    ]:
        assert found(ada.get("/payments", **filters)) == expected, filters
        assert found(ada.get("/payments", q="SALE", **filters)) == expected, filters


def test_a_bad_filter_shows_the_form_again_with_what_was_typed(ada):
    for filters, message in [
        ({"amount": "1,250"}, "could mean 1250 or 1.25"),
        ({"amount": "1.250", "currency": "USD"}, "could mean 1250 or 1.25"),
        ({"amount": "19.99", "currency": "JPY"}, "has no decimal places"),
        *(({"amount": each}, "number above zero") for each in ("$5", "-5", "0", ".", "1,2,3", "9" * 40)),
        ({"currency": "dollars"}, "three-letter code"),
        *(({"day": each}, "like 2026-01-31") for each in ("31/01/2026", "9999-12-31")),
    ]:
        reply = ada.get("/payments", q="order", **filters)

        assert (reply.status_code, message in reply.text) == (422, True), filters
        assert all(f'value="{typed}"' in reply.text for typed in ("order", *filters.values()))
    assert "no such provider" in ada.get("/payments", provider="x").text


def test_the_list_and_its_export_tell_what_became_of_the_money(ada, world, shop):
    held = shop.pay(amount=10000, capture="manual", reference="=1+1")["id"]
    shop.ok(f"/v1/payments/{held}/capture", {"amount": 3000})
    world.work()
    disputed = shop.pay()
    shop.provider.open_dispute(disputed["provider_reference"], 1999)
    shop.hear_webhooks()

    captured = words_of(ada.get("/payments", state="captured"))
    assert "Captured 30.00 USD of 100.00 USD" in captured
    assert "Disputed 19.99 USD" in captured
    assert "does not change the state" in captured
    assert "does not change the state" not in ada.get("/payments", state="captured", amount="30").text
    assert found(ada.get("/payments", state="disputed")) == [disputed["id"]]
    assert found(ada.get("/payments", amount="30")) == found(ada.get("/payments", amount="100")) == [held]
    shown = ("Reference", "State", "Amount", "Captured", "Disputed")
    assert [[row[each] for each in shown] for row in rows_of(ada.get("/payments", format="csv"))] == [
        ["", "Disputed", "19.99", "19.99", "19.99"],
        ["'=1+1", "Captured", "100.00", "30.00", "0.00"],
    ]


def spread(world, shop, copies, age):
    """Copies of one payment. `age` is in seconds, as SQL of the copy's number `n`."""
    shop.pay(reference="original")
    world.sql(f"""
        INSERT INTO payments SELECT (jsonb_populate_record(payments, jsonb_build_object(
            'id', 'pay_' || lpad(n::text, 26, '0'), 'reference', 'copy-' || n, 'provider_reference', NULL,
            'unique_reference', NULL, 'created_at', created_at - make_interval(secs => {age})
        ))).* FROM payments, generate_series(1, {copies}) n
    """)


@pytest.mark.parametrize("crowd", [3, 500])
def test_paging_through_years_and_crowded_moments_misses_nothing(world, shop, monkeypatch, crowd):
    monkeypatch.setattr(terms, "_CROWD", crowd)
    spread(world, shop, 60, "CASE WHEN n < 20 THEN 5000000 ELSE 1.36 ^ n END")
    expected = world.sql("SELECT id FROM payments WHERE reference LIKE 'copy%' ORDER BY created_at DESC, id DESC")
    seen, cursor = [], None

    with world.engine.connect() as conn:
        for _ in range(9):
            page = finding.payments(conn, "copy", lookup.Named(), finding.Filters(), paging.Window(7, cursor)).page
            seen, cursor = seen + [(each.id,) for each in page.rows], page.next_cursor

    assert (seen, cursor) == (expected, None)


@pytest.mark.parametrize(
    ("words", "filters"), [("copy", {}), ("copy-1777", {}), ("absent", {}), ("copy", {"state": "failed"})]
)
def test_a_search_reads_few_of_the_payments(world, shop, words, filters):
    spread(world, shop, 2000, "n * 600")
    world.sql("ANALYZE payments", as_owner=True)
    read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'payments'"

    with world.engine.connect() as conn:
        before = conn.exec_driver_sql(read).scalar_one()
        finding.payments(conn, words, lookup.Named(), finding.Filters(**filters), paging.Window(5))

        assert conn.exec_driver_sql(read).scalar_one() - before < 300


def test_a_row_is_whole_and_the_way_back_keeps_the_search(screen, world, shop):
    customer_id = shop.add_customer(name="Wolfeschlegelsteinhausenbergerdorff " * 3)
    payment = shop.pay(amount=99999999, reference=LONG, customer_id=customer_id, **CARD)
    shop.refund(payment["id"], amount=500)
    world.sql("UPDATE payments SET amount = 123456789, amount_captured = 123456789")
    world.add_shop("A merchant with a name that goes on and on, Limited").pay(reference="another")

    screen.open("/payments")
    screen.fill("Amount", "1,234")
    screen.fill("last four digits", "order-2026")
    assert "could mean" in screen.click("Search")
    screen.fill("Amount", "1,234,567.89")
    listed = screen.click("Search")
    assert LONG in listed
    assert "Partially refunded 1,234,567.89 USD" in listed
    assert "another" not in listed

    screen.page.get_by_role("link", name=payment["id"]).click()
    assert screen.click("Back to the list", "link") == listed
    assert screen.page.get_by_label("last four digits").input_value() == "order-2026"


def test_anything_typed_into_a_list_gets_a_page_or_a_clear_refusal(shop, ada):
    shop.pay(reference="order-1")
    dice = random.Random(1)
    pieces = ["", " ", "%", "\\", "'", "\0", "é💳", "-", "1", "9" * 30, "1,5", "1e9", "NaN", "²"]
    pieces += ["2026-02-30", "0001-01-01", "9999-12-31", "pay_", "dsb_", "usd", "JPY", "a@b", "order"]
    fields = ["q", "amount", "currency", "day", "state", "status", "cursor", "merchant", "provider", "wallet", "at"]
    statuses = set()

    for _ in range(250):
        query = {name: "".join(dice.choices(pieces, k=dice.randint(1, 2))) for name in dice.sample(fields, 2)}
        reply = ada.get(f"/{dice.choice(['payments', 'customers', 'disputes', 'disbursements', 'accounts'])}", **query)
        assert reply.status_code < 500, query
        statuses.add(reply.status_code)

    assert {200, 422} <= statuses
