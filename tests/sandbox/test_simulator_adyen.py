"""The simulator's Adyen side: payments, keys and faults."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from Adyen.util import is_valid_hmac_notification

from payonce.sandbox.simulator import Control, ControlError, Simulator
from tests.sandbox.adyen_calls import (
    CHALLENGED,
    DAY,
    MANUAL,
    OFF_SESSION,
    SECRET,
    euros,
    events,
    items,
    modify,
    moved,
    new_account,
    paid,
    pay,
    post,
    told,
)


@pytest.fixture
def control(simulator):
    return new_account(simulator)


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
        ("pm_card_chargeDeclinedExpiredCard", {}, "6"),
        ("pm_card_chargeDeclinedStolenCard", {}, "5"),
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
        (euros(-1), 422),
        ({"additionalData": {"manualCapture": True}}, 400),
        ({"metadata": {"x" * 21: "y"}}, 422),
        ({"shopperReference": None}, 422),
        ({"shopperReference": "ab"}, 422),
        ({"shopperReference": "x" * 257}, 422),
        ({"shopperReference": "ada@shop.test"}, 422),
        ({"recurringProcessingModel": None}, 422),
        ({"shopperInteraction": None}, 422),
        ({"shopperInteraction": "Ecommerce"}, 422),
        ({"returnUrl": "https://shop.test/" + "x" * 1007}, 422),
        ({"returnUrl": "https://shop.test//done"}, 422),
        ({"origin": "https://shop.test/"}, 422),
        ({"origin": "https://" + "x" * 73}, 422),
        ({"shopperIP": ""}, 422),
        ({"shopperStatement": ""}, 422),
        ({"browserInfo": {"userAgent": "Firefox"}}, 422),
        ({"browserInfo": {"user_agent": "Firefox"}}, 400),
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
    assert pay(control, "pm_nope", shopperReference="ada", **OFF_SESSION).json()["errorCode"] == "803"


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


@pytest.mark.parametrize(
    ("payment", "status"), [({}, "captured"), (MANUAL, "authorised"), ({"token": "pm_card_chargeDeclined"}, "captured")]
)
def test_one_reference_can_be_paid_twice(control, payment, status):
    first = paid(control, **payment)

    second = control.pay_again("pay_1")

    heard = told(control, "success", "pspReference", "merchantReference", "amount")
    assert heard == [("AUTHORISATION", "true", second, "pay_1", euros(2000)["amount"])]
    assert control.intent("pay_1")["id"] == first != second
    assert control.intent(second)["status"] == status


@pytest.mark.parametrize("token", ["pm_card_chargeDeclined", "pm_sandbox_refusedUnnamed", CHALLENGED])
def test_refusal_or_closed_offer_can_be_authorised_later(control, token):
    psp = paid(control, token)
    control.advance(DAY)
    items(control)

    control.approve_late("pay_1")

    assert told(control, "success", "pspReference") == [("AUTHORISATION", "true", psp)]
    assert moved(control) == [("capture", 2000)]


def test_lapsed_hold_is_not_authorised_again(control):
    control.lapse_hold(paid(control, **MANUAL))

    with pytest.raises(ControlError, match="not an offer"):
        control.approve_late("pay_1")


def test_refusal_can_come_without_a_reference_or_a_webhook(control):
    reply = pay(control, "pm_sandbox_refusedUnnamed").json()

    assert (reply["resultCode"], "pspReference" in reply, events(control)) == ("Refused", False, [])


@pytest.mark.parametrize(
    ("setting", "error"), [("skip_cvc", (422, "820", "validation")), ("payment_methods", (500, "905", "configuration"))]
)
def test_account_that_is_not_set_up_refuses_and_leaves_the_key_unused(control, setting, error):
    control.configure(**{setting: False})
    reply = pay(control, key="k")
    assert (reply.status_code, reply.json()["errorCode"], reply.json()["errorType"]) == error
    assert moved(control) == []

    control.configure(**{setting: True})

    assert pay(control, key="k").json()["resultCode"] == "Authorised"


def test_security_code_is_wanted_only_of_a_shopper_who_is_present(control):
    control.configure(skip_cvc=False)
    with_code = {"type": "scheme", "storedPaymentMethodId": "pm_card_visa", "encryptedSecurityCode": "test_737"}

    assert pay(control, **OFF_SESSION).json()["resultCode"] == "Authorised"
    assert pay(control, paymentMethod=with_code).json()["resultCode"] == "Authorised"


def test_misspelt_setting_is_refused(control):
    with pytest.raises(ControlError, match="skip_cvc"):
        control.configure(skip_cvv=False)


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
