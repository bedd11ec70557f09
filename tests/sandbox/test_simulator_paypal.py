"""The simulator's PayPal side: tokens, orders, holds, refunds, saved accounts, disputes and webhooks."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from cryptography.exceptions import InvalidSignature

from payonce.sandbox.simulator import ControlError, Simulator, Webhook
from payonce.sandbox.simulator.paypal import refunds, signing
from tests.sandbox import paypal_specification as specification
from tests.sandbox.paypal_calls import DAY, HOUR, WAYS_BACK, Merchant, href, issue, parts, usd, verify, wallet

SAVE = {"vault": {"store_in_vault": "ON_SUCCESS", "usage_type": "MERCHANT"}}
DECLINED = "pm_card_chargeDeclined"


@pytest.fixture
def shop(simulator):
    return Merchant(simulator.url)


def approved(shop, token="pm_card_visa", **fields):
    order_id = shop.create(**fields).json()["id"]
    shop.control.pay_on_page(order_id, token)
    return order_id


@pytest.mark.skipif(not specification.at_hand(), reason="needs PayPal's specifications")
@pytest.mark.parametrize(("field", "value", "fault"), [("status", "PAID", "PAID"), ("invoiceid", "1", "invoiceid")])
def test_the_specifications_catch_a_wrong_value_or_a_misspelt_field(shop, field, value, fault):
    """Every other test checks its replies and webhooks in passing."""
    order, [event] = shop.charge().json(), shop.events()
    parts(order, "captures")[0][field] = event["resource"][field] = value

    [in_reply] = specification.reply_faults("POST", "/v2/checkout/orders", 201, order)
    [in_event] = specification.event_faults(event)

    assert (fault in in_reply, fault in in_event) == (True, True)


def test_a_token_lasts_until_it_expires_or_is_revoked(shop):
    assert shop.ask_for_token("wrong").json()["error"] == "invalid_client"
    shop.control.advance(HOUR)
    again = shop.ask_for_token().json()
    assert (again["access_token"], round(again["expires_in"] / HOUR)) == (shop.token, 8)

    for end in (lambda: shop.control.advance(8 * HOUR), shop.control.revoke_tokens):
        end()
        assert shop.create().json()["error"] == "invalid_token"
        shop.log_in()
        assert shop.create().status_code == 201


def test_tokens_and_the_certificate_meet_only_faults_that_name_them(shop):
    shop.charge()
    url = shop.control.held_webhooks()[0].headers["PAYPAL-CERT-URL"]
    shop.control.inject("*", "503", times=None)
    shop.control.fault_rates(1, {"503": 1})
    assert (shop.ask_for_token().status_code, requests.get(url).status_code) == (200, 200)

    shop.control.inject("token", "429")
    shop.control.inject("certificate", "500_before")
    assert (shop.ask_for_token().status_code, requests.get(url).status_code) == (429, 500)
    assert requests.get(url + "0").status_code == 404


def test_approval_moves_no_money_and_an_order_is_captured_once(shop):
    order = shop.create(unit={"custom_id": "pay_1"}, headers={"Prefer": None}).json()
    assert (list(order), order["status"]) == (["id", "status", "links"], "CREATED")
    assert issue(shop.finish(order["id"])) == "ORDER_NOT_APPROVED"
    shop.control.pay_on_page(href(order, "approve"))
    assert (shop.order(order["id"])["status"], shop.moved()) == ("APPROVED", [])
    assert issue(shop.finish(order["id"], intent="AUTHORIZE")) == "ACTION_DOES_NOT_MATCH_INTENT"

    first, repeat, other = (shop.finish(order["id"], key=key) for key in "aab")

    assert (first.status_code, repeat.status_code, issue(other)) == (201, 200, "ORDER_ALREADY_CAPTURED")
    [capture], [movement] = parts(first.json(), "captures"), shop.control.movements()
    assert (movement.reference, movement.payment_reference, movement.amount) == (capture["id"], order["id"], 2000)
    assert capture["seller_receivable_breakdown"]["net_amount"]["value"] == "19.12"
    assert shop.told() == ["CHECKOUT.ORDER.APPROVED", "PAYMENT.CAPTURE.COMPLETED"]


def test_a_repeat_gives_the_present_state_for_six_hours_and_then_charges_again(shop):
    assert issue(shop.create(**wallet(vault_id="pm_card_visa"))) == "PAYPAL_REQUEST_ID_REQUIRED"
    order = shop.create(key="k", **wallet(vault_id="pm_card_visa")).json()
    shop.control.dashboard_refund(order["id"], 2000)
    shop.advance(6 * HOUR - 60)
    assert parts(shop.create(key="k", unit=usd("1.00")).json(), "captures")[0]["status"] == "REFUNDED"

    shop.advance(60)

    assert shop.create(key="k", **wallet(vault_id="pm_card_visa")).status_code == 201
    assert shop.moved() == [2000, -2000, 2000]


@pytest.mark.parametrize(("fault", "status"), [("500_before", 201), ("500_after", 200)])
def test_a_500_is_not_remembered(shop, fault, status):
    order_id = approved(shop)
    shop.control.inject("confirm", fault)

    assert [shop.finish(order_id, key="k").status_code for _ in range(2)] == [500, status]
    assert shop.moved() == [2000]


def test_a_lost_reply_is_found_by_its_repeat(shop):
    order_id = approved(shop, "pm_sandbox_lostReply")
    with pytest.raises(requests.ConnectionError):
        shop.finish(order_id, key="k")

    assert (shop.finish(order_id, key="k").status_code, shop.moved()) == (200, [2000])


def test_a_repeat_during_the_first_call_is_a_conflict(shop):
    order_id, (_, capture) = approved(shop), shop.paid()
    shop.control.inject("*", "slow", times=2, seconds=0.5)
    paths = [f"/v2/checkout/orders/{order_id}/capture", f"{capture}/refund"]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda path: shop.post(path, key=path), paths * 2))

    refused = sorted((reply.status_code, issue(reply)) for reply in replies if not reply.ok)
    assert refused == [(409, "PREVIOUS_REQUEST_IN_PROGRESS"), (422, "ORDER_COMPLETION_IN_PROGRESS")]


def test_an_unfinished_order_expires_into_a_404(shop):
    waiting, left, (paid, _) = shop.create().json()["id"], approved(shop), shop.paid()
    shop.events()

    shop.advance(3 * HOUR)

    assert {issue(shop.get(f"/v2/checkout/orders/{each}")) for each in (waiting, left)} == {"INVALID_RESOURCE_ID"}
    assert (shop.finish(left).status_code, shop.told()) == (404, ["CHECKOUT.PAYMENT-APPROVAL.REVERSED"])
    assert [page["status"] for page in shop.control.pages()] == ["EXPIRED", "EXPIRED", "COMPLETED"]
    assert shop.order(paid)["status"] == "COMPLETED"
    shop.control.configure(old_orders=False)
    assert shop.order(paid)["name"] == "RESOURCE_NOT_FOUND"


def test_an_invoice_id_pays_once_unless_the_check_is_off(shop):
    order_id, _ = shop.paid(invoice_id="one")
    assert issue(shop.charge(invoice_id="one")) == "DUPLICATE_INVOICE_ID"
    shop.control.configure(invoice_check=False)

    assert shop.charge(invoice_id="one").status_code == 201
    assert shop.order(shop.control.pay_again(order_id))["purchase_units"][0]["invoice_id"] == "one"


@pytest.mark.parametrize("remembered", [False, True])
def test_a_declined_order_still_reads_approved_and_can_be_approved_again(shop, remembered):
    shop.control.configure(declines_remembered=remembered)
    order_id = approved(shop, DECLINED)
    assert issue(shop.finish(order_id, key="a")) == "INSTRUMENT_DECLINED"
    assert (shop.order(order_id)["status"], shop.told()) == ("APPROVED", ["CHECKOUT.ORDER.APPROVED"])

    shop.control.pay_on_page(order_id)

    assert shop.finish(order_id, key="a").ok is not remembered
    shop.finish(order_id, key="b")
    assert shop.moved() == [2000]


@pytest.mark.parametrize(("succeed", "moved"), [(True, [2000]), (False, [])])
def test_a_saved_account_may_need_its_buyer(shop, succeed, moved):
    order_id, source = shop.create().json()["id"], wallet(vault_id="pm_card_authenticationRequired")
    reply = shop.finish(order_id, source)
    assert issue(reply) == shop.order(order_id)["status"] == "PAYER_ACTION_REQUIRED"
    assert requests.get(href(reply.json(), "payer-action")).status_code == 200

    shop.control.authenticate(order_id, succeed)

    assert (shop.finish(order_id, source).ok, shop.moved()) == (succeed, moved)


def test_a_completed_order_may_hold_a_declined_capture(shop):
    order = shop.charge("pm_sandbox_captureDeclined").json()

    assert (order["status"], parts(order, "captures")[0]["status"]) == ("COMPLETED", "DECLINED")
    assert (shop.told(), shop.moved()) == (["PAYMENT.CAPTURE.DECLINED"], [])


@pytest.mark.parametrize(("succeed", "event", "moved"), [(True, "COMPLETED", [2000]), (False, "DENIED", [])])
def test_a_pending_capture_moves_nothing_until_it_completes(shop, succeed, event, moved):
    order_id, capture = shop.paid("pm_sandbox_processing")
    assert (shop.get(capture).json()["status_details"], shop.moved()) == ({"reason": "ECHECK"}, [])
    assert issue(shop.post(f"{capture}/refund")) == "PENDING_CAPTURE"

    shop.control.finish_processing(order_id, succeed)

    assert (shop.told(), shop.moved()) == (["PAYMENT.CAPTURE.PENDING", f"PAYMENT.CAPTURE.{event}"], moved)


@pytest.mark.parametrize(
    ("currency", "value", "outcome"),
    [
        ("JPY", "500", 500),
        ("HUF", "500", 50_000),
        ("USD", "5", 500),
        ("HUF", "500.50", "DECIMALS_NOT_SUPPORTED"),
        ("USD", "5.001", "DECIMAL_PRECISION"),
        ("USD", "0.00", "CANNOT_BE_ZERO_OR_NEGATIVE"),
        ("USD", "5,00", "INVALID_PARAMETER_SYNTAX"),
        ("USD", None, "MISSING_REQUIRED_PARAMETER"),
        ("KWD", "5", "CURRENCY_NOT_SUPPORTED"),
    ],
)
def test_amounts_are_strings_of_major_units(shop, currency, value, outcome):
    unit = {"amount": {"currency_code": currency, "value": value}}
    reply = shop.create(unit=unit, key="k", **wallet(vault_id="pm_card_visa"))

    assert (shop.moved()[0] if reply.ok else issue(reply)) == outcome


def test_a_header_forces_an_error_by_name(shop):
    def forced(code):
        return shop.create(headers={"PayPal-Mock-Response": json.dumps({"mock_application_codes": code})})

    assert (issue(forced("PAYER_CANNOT_PAY")), forced("INTERNAL_SERVER_ERROR").status_code) == ("PAYER_CANNOT_PAY", 500)
    assert shop.control.pages() == []


def test_the_page_sends_the_buyer_back_with_the_order_id(shop):
    order = shop.create(unit={"description": "<Socks>"}, **wallet(experience_context=WAYS_BACK)).json()
    url = href(order, "payer-action")
    page = requests.get(url).text
    assert "&lt;Socks&gt;" in page
    assert f"https://shop.test/basket?token={order['id']}" in page

    back = requests.post(url, {"token": DECLINED}, allow_redirects=False).headers["Location"]

    assert back.startswith(f"https://shop.test/back?order=1&token={order['id']}&PayerID=")
    shop.finish(order["id"])
    assert "was declined" in requests.get(url).text
    assert requests.get(url + "X").status_code == 404


def test_a_hold_is_captured_up_to_115_percent_unless_a_capture_is_final(shop):
    (order_id, hold), (_, other) = shop.paid(intent="AUTHORIZE"), shop.paid(intent="AUTHORIZE")
    assert issue(shop.finish(order_id, intent="AUTHORIZE")) == "ORDER_ALREADY_AUTHORIZED"

    assert [shop.post(f"{hold}/capture", body).status_code for body in ({}, usd("3.00"))] == [201, 201]
    assert issue(shop.post(f"{hold}/capture", usd("0.01"))) == "MAX_CAPTURE_AMOUNT_EXCEEDED"
    shop.post(f"{other}/capture", usd("5.00") | {"final_capture": True})
    assert issue(shop.post(f"{other}/capture", usd("5.00"))) == "AUTHORIZATION_ALREADY_CAPTURED"
    assert issue(shop.post(f"{other}/void")) == "PREVIOUSLY_CAPTURED"
    assert (shop.moved(), shop.told().count("PAYMENT.CAPTURE.COMPLETED")) == ([2000, 300, 500], 3)


@pytest.mark.parametrize("end", ["void", "dashboard_cancel", "lapse_hold", "time"])
def test_a_hold_that_ends_reads_as_voided(shop, end):
    order_id, hold = shop.paid(intent="AUTHORIZE")
    if end == "void":
        assert shop.post(f"{hold}/void", headers={"Prefer": None}).status_code == 204
    elif end == "time":
        shop.advance(29 * DAY)
    else:
        getattr(shop.control, end)(order_id)

    assert (shop.get(hold).json()["status"], shop.told()[1:]) == ("VOIDED", ["PAYMENT.AUTHORIZATION.VOIDED"])
    assert issue(shop.post(f"{hold}/void")) == "PREVIOUSLY_VOIDED"
    why = "EXPIRED" if end in ("lapse_hold", "time") else "VOIDED"
    assert issue(shop.post(f"{hold}/capture")) == f"AUTHORIZATION_{why}"


def test_a_hold_under_review_is_captured_only_after_it(shop):
    order_id, hold = shop.paid("pm_sandbox_processing", "AUTHORIZE")
    assert issue(shop.post(f"{hold}/capture")) == "TRANSACTION_REFUSED"
    shop.control.finish_processing(order_id)
    shop.control.dashboard_capture(order_id, 700)

    assert (shop.get(hold).json()["status"], shop.moved()) == ("CAPTURED", [700])


def test_a_refund_without_an_amount_takes_all_that_is_left(shop):
    order_id, capture = shop.paid(custom_id="pay_1")
    refund, part = f"{capture}/refund", usd("5.00") | {"invoice_id": "re_1"}
    shop.post(refund, part, key="k")
    shop.advance(44 * DAY)
    assert shop.post(refund, part, key="k").status_code == 200
    shop.advance(DAY)
    assert issue(shop.post(refund, part, key="k")) == "DUPLICATE_INVOICE_ID"
    assert issue(shop.post(refund, usd("15.01"))) == "REFUND_AMOUNT_EXCEEDED"

    rest = shop.post(refund).json()

    assert (shop.moved(), issue(shop.post(refund))) == ([2000, -500, -1500], "CAPTURE_FULLY_REFUNDED")
    assert (rest["custom_id"], href(rest, "up")) == ("pay_1", shop.control.url + capture)
    assert parts(shop.order(order_id), "refunds")[1] == rest == shop.events()[-1]["resource"]


def test_a_refund_needs_funds_and_has_180_days(shop):
    _, capture = shop.paid()
    shop.control.configure(refunds_from_bank=False)
    assert issue(shop.post(f"{capture}/refund")) == "REFUND_FAILED_INSUFFICIENT_FUNDS"
    shop.advance(181 * DAY)
    assert issue(shop.post(f"{capture}/refund", usd("1.00"))) == "REFUND_TIME_LIMIT_EXCEEDED"


def test_a_pending_refund_moves_money_when_it_completes_and_may_still_fail(shop):
    _, capture = shop.paid()
    shop.control.hold_refunds()
    refund = shop.post(f"{capture}/refund").json()
    assert (refund["status"], shop.moved()) == ("PENDING", [2000])

    shop.control.finish_refund(refund["id"])
    shop.control.fail_refund(refund["id"])

    assert (shop.moved(), shop.get(capture).json()["status"]) == ([2000, -2000, 2000], "COMPLETED")
    assert shop.told()[1:] == ["PAYMENT.REFUND.PENDING", "PAYMENT.CAPTURE.REFUNDED", "PAYMENT.REFUND.FAILED"]


def test_a_test_token_fails_its_refunds(shop, monkeypatch):
    monkeypatch.setattr(refunds, "REFUND_FAILS_AFTER_SECONDS", 0)
    refund = shop.post(f"{shop.paid('pm_card_refundFail')[1]}/refund").json()
    deadline = time.monotonic() + 5
    while shop.get(f"/v2/payments/refunds/{refund['id']}").json()["status"] != "FAILED":
        assert time.monotonic() < deadline

    assert (refund["status"], shop.moved()) == ("PENDING", [2000])


def test_a_setup_token_is_swapped_once_for_a_token_that_is_charged_until_deleted(shop):
    setup = shop.post("/v3/vault/setup-tokens", wallet(usage_type="MERCHANT", experience_context=WAYS_BACK)).json()
    swap = {"payment_source": {"token": {"id": setup["id"], "type": "SETUP_TOKEN"}}}
    assert shop.control.pay_on_page(href(setup, "approve"), DECLINED)["status"] == "PAYER_ACTION_REQUIRED"
    assert issue(shop.post("/v3/vault/payment-tokens", swap)) == "PAYER_ACTION_REQUIRED"
    shop.control.pay_on_page(setup["id"])
    assert shop.get(f"/v3/vault/setup-tokens/{setup['id']}").json()["status"] == "APPROVED"

    token = shop.post("/v3/vault/payment-tokens", swap, key="k").json()
    shop.advance(3 * HOUR)

    path = f"/v3/vault/payment-tokens/{token['id']}"
    assert issue(shop.post("/v3/vault/payment-tokens", swap, key="k")) == "SETUP_TOKEN_ALREADY_TOKENIZED"
    assert shop.get("/v3/vault/payment-tokens", customer_id=setup["customer"]["id"]).json()["payment_tokens"] == [token]
    assert (shop.get(path).json(), shop.charge(token["id"]).status_code) == (token, 201)
    assert (shop.call("DELETE", path).status_code, shop.get(path).status_code) == (204, 404)
    assert (issue(shop.charge(token["id"])), shop.control.saved_methods()) == ("AGREEMENT_ALREADY_CANCELLED", [])
    assert shop.told()[::2] == ["VAULT.PAYMENT-TOKEN.CREATED", "VAULT.PAYMENT-TOKEN.DELETED"]


def test_an_account_is_saved_when_its_payment_succeeds(shop):
    assert issue(shop.create(**wallet(attributes=SAVE))) == "RETURN_URL_REQUIRED"
    order_id = approved(shop, **wallet(attributes=SAVE, experience_context=WAYS_BACK))
    assert shop.control.saved_methods() == []

    vault = shop.finish(order_id).json()["payment_source"]["paypal"]["attributes"]["vault"]

    assert shop.control.saved_methods() == [
        {"token": vault["id"], "customer": vault["customer"]["id"], "type": "paypal"}
    ]
    assert shop.events()[1]["resource"]["metadata"] == {"order_id": order_id}


def test_a_won_dispute_only_holds_the_money(shop):
    _, capture = shop.paid("pm_card_createDispute")
    [dispute] = shop.get("/v1/customer/disputes", disputed_transaction_id=capture.split("/")[-1]).json()["items"]
    assert (shop.control.balance(), issue(shop.post(f"{capture}/refund"))) == ({"USD": -88}, "TRANSACTION_DISPUTED")

    shop.control.close_dispute(dispute["dispute_id"], won=True)

    assert (shop.control.balance(), shop.moved()) == ({"USD": 1912}, [2000])
    assert shop.told()[1:] == ["CUSTOMER.DISPUTE.CREATED", "CUSTOMER.DISPUTE.RESOLVED"]


def test_a_lost_dispute_is_one_loss_that_is_also_told_as_a_refund(shop):
    order_id, capture = shop.paid()
    dispute_id = shop.control.open_dispute(order_id, 500)

    shop.control.close_dispute(dispute_id, won=False)

    reversal, dispute = shop.events()[2], shop.get(f"/v1/customer/disputes/{dispute_id}").json()
    assert (reversal["event_type"], reversal["resource_type"]) == ("PAYMENT.CAPTURE.REVERSED", "refund")
    assert [each["reason"] for each in dispute["money_movements"]] == ["DISPUTE_SETTLEMENT", "CHARGEBACK_FEE"]
    assert issue(shop.post(f"{capture}/refund")) == "REFUND_NOT_PERMITTED_DUE_TO_CHARGEBACK"
    assert (shop.moved(), parts(shop.order(order_id), "refunds")) == ([2000, -500], [])
    shop.control.configure(reversals_in_orders=True)
    assert parts(shop.order(order_id), "refunds") == [reversal["resource"]]
    shop.control.reverse_chargeback(dispute_id)
    assert (shop.moved(), shop.control.balance()) == ([2000, -500, 500], {"USD": 1912 - 1500})


def test_a_command_that_cannot_apply_is_refused(shop):
    order_id = approved(shop)
    with pytest.raises(ControlError, match="has no capture"):
        shop.control.dashboard_refund(order_id, 100)
    with pytest.raises(ControlError, match="not a test token"):
        shop.control.pay_on_page(order_id, "pm_sandbox_ideal")
    with pytest.raises(ControlError, match="the settings are"):
        shop.control.configure(skip_cvc=False)


def test_orders_tokens_and_the_signing_key_outlive_a_restart(tmp_path, monkeypatch):
    with Simulator(state_file=tmp_path / "state") as simulator:
        shop = Merchant(simulator.url)
        order_id = approved(shop)
        certificate = requests.get(shop.control.held_webhooks()[0].headers["PAYPAL-CERT-URL"]).content
    monkeypatch.delattr(signing, "_make_identity")

    with Simulator(state_file=tmp_path / "state") as simulator:
        shop.control.url = simulator.url
        assert shop.finish(order_id).status_code == 201
        [webhook] = shop.control.held_webhooks()

    verify(webhook, certificate)
    with pytest.raises(InvalidSignature):
        verify(Webhook(webhook.type, webhook.body + b" ", webhook.headers), certificate)
