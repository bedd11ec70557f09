"""The simulator's Adyen side. Every webhook that a test reads is verified by Adyen's own SDK."""

import csv
import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, as_completed
from decimal import Decimal
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from Adyen.util import is_valid_hmac_notification

from payonce.sandbox.simulator import Control, ControlError, Simulator

SECRET = "0123456789ABCDEF" * 4
DAY = 86_400
MANUAL = {"additionalData": {"manualCapture": "true"}}
OFF_SESSION = {"shopperInteraction": "ContAuth", "recurringProcessingModel": "UnscheduledCardOnFile"}
CHALLENGED = "pm_card_authenticationRequired"


@pytest.fixture
def control(simulator):
    control = Control(simulator.url, f"adyen_test_{uuid.uuid4().hex}")
    control.webhooks(None, SECRET, hold=True)
    return control


def post(control, path, body, key=None):
    headers = {"X-API-Key": control.api_key, "Idempotency-Key": key}
    return requests.post(f"{control.url}/v72/{path}", json=body, headers=headers)


def euros(value):
    return {"amount": {"value": value, "currency": "EUR"}}


def pay(control, token="pm_card_visa", key=None, **fields):
    body = {
        "merchantAccount": "Shop",
        "reference": "pay_1",
        "returnUrl": "https://shop.test/done?order=1",
        "paymentMethod": {"type": "scheme", "storedPaymentMethodId": token},
    }
    return post(control, "payments", body | euros(2000) | fields, key)


def paid(control, token="pm_card_visa", **fields):
    pay(control, token, **fields).raise_for_status()
    items(control)
    return control.intent("pay_1")["id"]


def modify(control, psp, what, **fields):
    reply = post(control, f"payments/{psp}/{what}" if psp else what, {"merchantAccount": "Shop"} | fields)
    assert (reply.status_code, reply.json()["status"]) == (201, "received")
    return reply.json()["pspReference"]


def items(control):
    found = [
        json.loads(each.body)["notificationItems"][0]["NotificationRequestItem"] for each in control.held_webhooks()
    ]
    for item in found:
        assert is_valid_hmac_notification(item | {"additionalData": dict(item["additionalData"])}, SECRET)
    return found


def events(control):
    return [(item["eventCode"], item["success"]) for item in items(control)]


def moved(control):
    return [(movement.kind, movement.amount) for movement in control.movements()]


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def net(row):
    return Decimal(row["Net Credit (NC)"] or 0) - Decimal(row["Net Debit (NC)"] or 0)


def test_automatic_capture_is_announced_only_as_an_authorisation(control):
    reply = pay(control, reference="a:b\\ü").json()

    [item], [movement] = items(control), control.movements()
    assert (reply["resultCode"], item["eventCode"], item["success"]) == ("Authorised", "AUTHORISATION", "true")
    assert item["pspReference"] == reply["pspReference"] == movement.reference
    assert (item["merchantAccountCode"], movement.metadata) == ("Shop", {"payonce_payment": "a:b\\ü"})
    assert not is_valid_hmac_notification(item | euros(1), SECRET)


@pytest.mark.parametrize(
    ("token", "fields", "code"),
    [
        ("pm_card_chargeDeclined", {}, "2"),
        ("pm_card_chargeDeclinedInsufficientFunds", {}, "12"),
        (CHALLENGED, OFF_SESSION, "38"),
    ],
)
def test_refusal_is_a_200(control, token, fields, code):
    reply = pay(control, token, **fields)

    assert (reply.status_code, reply.json()["resultCode"], reply.json()["refusalReasonCode"]) == (200, "Refused", code)
    assert (events(control), moved(control)) == ([("AUTHORISATION", "false")], [])


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"returnUrl": None}, 422),
        ({"reference": "x" * 81}, 422),
        ({"description": "Socks"}, 400),
        ({"amount": {"value": "20", "currency": "EUR"}}, 400),
        ({"amount": {"value": 20, "currency": "eur"}}, 422),
        (euros(0), 422),
        ({"additionalData": {"manualCapture": True}}, 400),
        ({"metadata": {"x" * 21: "y"}}, 422),
        ({"storePaymentMethod": True}, 422),
        ({"token": "pm_nope"}, 422),
    ],
)
def test_invalid_request_leaves_its_key_unused(control, fields, status):
    assert pay(control, key="k", **fields).status_code == status
    assert moved(control) == []
    assert pay(control, key="k").json()["resultCode"] == "Authorised"


def test_key_is_checked_and_no_call_reads_a_payment(control):
    body = {"merchantAccount": "Shop"}
    url = f"{control.url}/v72/payments/{paid(control)}"

    assert post(control, "paymentMethods", body).status_code == 200
    assert post(Control(control.url, "sk_test_1"), "paymentMethods", body).status_code == 401
    assert requests.get(url, headers={"X-API-Key": control.api_key}).status_code == 404


def test_stored_card_serves_only_its_shopper(control):
    first = pay(control, storePaymentMethod=True, shopperReference="ada", recurringProcessingModel="CardOnFile")
    token = first.json()["additionalData"]["tokenization.storedPaymentMethodId"]

    assert items(control)[0]["additionalData"]["tokenization.storedPaymentMethodId"] == token
    assert pay(control, token, shopperReference="ada", **OFF_SESSION).json()["resultCode"] == "Authorised"
    assert pay(control, token, shopperReference="bob", **OFF_SESSION).json()["errorCode"] == "800"


@pytest.mark.parametrize(("outcome", "result", "money"), [("approve", "Authorised", 1), ("fail", "Refused", 0)])
def test_challenge_returns_a_redirect_result(control, outcome, result, money):
    reply = pay(control, CHALLENGED).json()
    url = reply["action"]["url"]
    assert (reply["resultCode"], "pspReference" in reply, events(control)) == ("RedirectShopper", False, [])
    assert "Approve" in requests.get(url).text

    back = requests.post(url, {"outcome": outcome}, allow_redirects=False).headers["Location"]
    [token] = parse_qs(urlsplit(back).query)["redirectResult"]

    assert post(control, "payments/details", {"details": {"redirectResult": token}}).json()["resultCode"] == result
    assert (len(moved(control)), len(events(control)), requests.get(url).status_code) == (money, 1, 404)


def test_received_payment_waits_for_its_webhook(control):
    assert (pay(control, "pm_sandbox_processing").json()["resultCode"], events(control)) == ("Received", [])

    control.finish_processing("pay_1")

    assert (events(control), moved(control)) == ([("AUTHORISATION", "true")], [("capture", 2000)])


def test_capture_can_fail_after_succeeding(control):
    psp = paid(control, **MANUAL)
    capture = modify(control, psp, "captures", reference="op_1", **euros(1500))
    control.fail_capture(psp)

    names = ("eventCode", "success", "pspReference", "originalReference", "merchantReference")
    assert [tuple(item[name] for name in names) for item in items(control)] == [
        (code, "true", capture, psp, "op_1") for code in ("CAPTURE", "CAPTURE_FAILED")
    ]
    assert moved(control) == [("capture", 1500), ("capture_failure", -1500)]


@pytest.mark.parametrize(
    ("payment", "what", "fields", "code"),
    [
        (MANUAL, "captures", euros(2001), "CAPTURE"),
        (MANUAL, "captures", {"amount": {"value": 1, "currency": "USD"}}, "CAPTURE"),
        (MANUAL, "refunds", euros(1), "REFUND"),
        ({}, "captures", euros(2000), "CAPTURE"),
        ({}, "refunds", euros(2001), "REFUND"),
        ({"token": "pm_card_createDispute"}, "refunds", euros(1), "REFUND"),
        ({}, "cancels", {}, "CANCELLATION"),
    ],
)
def test_forbidden_modification_is_received_and_then_refused(control, payment, what, fields, code):
    psp = paid(control, **payment)
    before = control.intent(psp)

    modify(control, psp, what, **fields)

    [item] = items(control)
    assert (item["eventCode"], item["success"], item["merchantReference"]) == (code, "false", "pay_1")
    assert item["reason"]
    assert control.intent(psp) == before


@pytest.mark.parametrize(
    ("payment", "age", "success", "status"),
    [
        (MANUAL, 0, "true", "cancelled"),
        ({"token": CHALLENGED}, 0, "true", "cancelled"),
        (MANUAL, DAY, "false", "authorised"),
        ({}, 0, "false", "captured"),
    ],
)
def test_technical_cancel_goes_by_our_reference(control, payment, age, success, status):
    psp = paid(control, **payment)
    control.advance(age)

    modify(control, None, "cancels", paymentReference="pay_1")
    modify(control, None, "cancels", paymentReference="pay_2")

    assert events(control) == [("TECHNICAL_CANCEL", success), ("TECHNICAL_CANCEL", "false")]
    assert control.intent(psp)["status"] == status


def test_cancelled_hold_cannot_be_captured(control):
    psp = paid(control, **MANUAL)
    modify(control, psp, "cancels")
    modify(control, psp, "captures", **euros(2000))

    assert (events(control), moved(control)) == ([("CANCELLATION", "true"), ("CAPTURE", "false")], [])


@pytest.mark.parametrize(
    ("payment", "days", "code"), [(MANUAL, 28, "EXPIRE"), ({"token": CHALLENGED}, 1, "OFFER_CLOSED")]
)
def test_holds_and_challenges_lapse(control, payment, days, code):
    paid(control, **payment)
    control.advance(days * DAY - 60)
    assert events(control) == []
    control.advance(60)
    assert events(control) == [(code, "true")]


@pytest.mark.parametrize(
    ("command", "code"), [("fail_refund", "REFUND_FAILED"), ("reverse_refund", "REFUNDED_REVERSED")]
)
def test_refund_can_come_back_and_be_made_again(control, command, code):
    psp = paid(control)
    getattr(control, command)(modify(control, psp, "refunds", **euros(2000)))
    control.dashboard_refund(psp, 2000)

    assert events(control) == [("REFUND", "true"), (code, "true"), ("REFUND", "true")]
    assert moved(control)[1:] == [("refund", -2000), ("refund_failure", 2000), ("refund", -2000)]


def test_held_refund_is_silent_until_it_ends(control):
    psp = paid(control)
    control.hold_refunds()
    for reference in ("op_1", "op_2"):
        modify(control, psp, "refunds", reference=reference, **euros(700))
    assert events(control) == []

    control.fail_refund("op_1")
    control.finish_refund("op_2")

    assert (events(control), moved(control)[1:]) == ([("REFUND", "false"), ("REFUND", "true")], [("refund", -700)])


def test_chargeback_events_share_one_reference(control):
    dispute = control.open_dispute(paid(control))
    with pytest.raises(ControlError):
        control.second_chargeback(dispute)
    control.close_dispute(dispute, won=True)
    control.second_chargeback(dispute)

    codes = ("NOTIFICATION_OF_CHARGEBACK", "CHARGEBACK", "CHARGEBACK_REVERSED", "SECOND_CHARGEBACK")
    assert [(item["eventCode"], item["pspReference"]) for item in items(control)] == [(code, dispute) for code in codes]
    assert moved(control)[1:] == [("dispute", -2000), ("dispute_reversal", 2000), ("dispute", -2000)]
    assert [each.reference for each in control.movements()[1:]] == [f"{dispute}:{code}" for code in codes[1:]]


def test_key_lasts_seven_days_and_has_64_characters(control):
    first = pay(control, key="k" * 64)
    control.advance(7 * DAY - 60)
    again = pay(control, key="k" * 64)
    assert (again.text, again.headers["Idempotency-Key"], len(moved(control))) == (first.text, "k" * 64, 1)

    control.advance(60)
    pay(control, key="k" * 64)

    assert pay(control, key="k" * 65).status_code == 422
    assert len(moved(control)) == 2


@pytest.mark.parametrize(
    ("fault", "first", "transient", "retry", "charges"),
    [
        ("503", 503, "true", 200, 1),
        ("429", 429, None, 200, 1),
        ("502_after", 502, None, 200, 1),
        ("500_before", 500, None, 500, 0),
        ("500_after", 500, None, 500, 1),
    ],
)
def test_fault_then_retry(control, fault, first, transient, retry, charges):
    control.inject("confirm", fault)

    reply = pay(control, key="k")

    assert (reply.status_code, reply.headers.get("transient-error")) == (first, transient)
    assert (pay(control, key="k").status_code, len(moved(control))) == (retry, charges)


def test_lost_reply_token_answers_its_replay(control):
    with pytest.raises(requests.ConnectionError):
        pay(control, "pm_sandbox_lostReply", "k")

    assert pay(control, "pm_sandbox_lostReply", "k").json()["resultCode"] == "Authorised"
    assert len(moved(control)) == 1


def test_concurrent_duplicate_gets_704():
    with ThreadPoolExecutor() as pool, Simulator() as simulator:
        control = Control(simulator.url, "adyen_test_1")
        control.inject("confirm", "slow", seconds=30)
        twins = [pool.submit(pay, control, key="k") for _ in range(2)]
        reply = next(as_completed(twins, 10)).result()

    assert (reply.status_code, reply.json()["errorCode"], reply.headers["transient-error"]) == (409, "704", "true")


def test_modification_reply_can_be_tampered_with(control):
    psp = paid(control)
    control.tamper("refund", pspReference="OTHER")

    assert modify(control, psp, "refunds", **euros(1)) == "OTHER"


def test_each_batch_closes_at_zero(control):
    psp = paid(control)
    control.account_fee(12, "EUR")
    assert (rows(control.report()), control.payout()) == ([], {"EUR": 1900})
    refund = modify(control, psp, "refunds", reference="op_1", **euros(520))
    assert control.payout() == {}
    control.advance(DAY)
    control.balance_line("ReserveAdjustment", 1000, "EUR")
    control.payout()

    found = rows(control.report())

    assert [(row["Batch Number"], row["Type"], str(net(row))) for row in found] == [
        ("1", "Settled", "19.12"),
        ("1", "Fee", "-0.12"),
        ("1", "MerchantPayout", "-19"),
        ("2", "Refunded", "-5.2"),
        ("2", "Balancetransfer", "5.2"),
        ("3", "Balancetransfer", "-5.2"),
        ("3", "ReserveAdjustment", "10"),
        ("3", "MerchantPayout", "-4.8"),
    ]
    names = ("Psp Reference", "Merchant Reference", "Modification Reference", "Modification Merchant Reference")
    assert [found[3][name] for name in names] == [psp, "pay_1", refund, "op_1"]
    assert rows(control.report(first=time.time() + 60)) == found[5:]


@pytest.mark.parametrize(
    ("currency", "value", "gross", "rate"),
    [("CLP", 100_000, "1000", "0.01"), ("IDR", 1000, "1000", "0.01"), ("KWD", 2500, "2.5", "4")],
)
def test_report_has_gross_in_the_shoppers_currency(control, currency, value, gross, rate):
    control.settle_in("EUR", {currency: rate})
    pay(control, amount={"value": value, "currency": currency})
    control.payout()

    row = rows(control.report())[0]

    assert (row["Gross Currency"], row["Gross Credit (GC)"], row["Exchange Rate"]) == (currency, gross, rate)
    assert (row["Net Currency"], row["Net Credit (NC)"], row["Commission (NC)"]) == ("EUR", "9.41", "0.59")
    assert moved(control) == [("capture", value)]


def test_report_is_served_only_to_its_account(control):
    paid(control)
    control.payout()
    other = Control(control.url, f"{control.api_key}_other")
    other.payout()
    [item] = items(control)

    mine, *others = (
        requests.get(item["reason"], headers={"X-API-Key": key}) for key in (control.api_key, other.api_key, None)
    )

    assert (item["eventCode"], item["merchantAccountCode"], mine.text) == ("REPORT_AVAILABLE", "Shop", control.report())
    assert [reply.status_code for reply in others] == [404, 401]


def test_state_survives_a_restart(tmp_path):
    with Simulator(state_file=tmp_path / "state.db") as simulator:
        control = Control(simulator.url, "adyen_test_1")
        first = pay(control, key="k").json()
        control.dashboard_refund("pay_1", 500)
    with Simulator(state_file=tmp_path / "state.db") as simulator:
        control = Control(simulator.url, "adyen_test_1")

        assert pay(control, key="k").json() == first
        assert (control.intent("pay_1")["amount_refunded"], control.payout()) == (500, {"EUR": 1412})


def test_webhook_secret_must_be_hexadecimal(control):
    with pytest.raises(ControlError, match="hexadecimal"):
        control.webhooks(None, "whsec_test", hold=True)
