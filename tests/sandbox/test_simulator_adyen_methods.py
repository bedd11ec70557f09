"""The simulator's Adyen side for new shoppers: the form, stored methods, iDEAL and SEPA debit."""

import json
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from Adyen.util import is_valid_hmac_payload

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
    reported,
    told,
)

IDEAL, DEBIT = "pm_sandbox_ideal", "pm_sandbox_sepaDebit"
STORE = {"storePaymentMethod": True}
ADDRESS = {"street": "Dam", "houseNumberOrName": "1", "city": "Amsterdam", "postalCode": "1012 JS", "country": "NL"}
TEST_CARD = {
    "type": "scheme",
    "encryptedCardNumber": "test_4111111111111111",
    "encryptedExpiryMonth": "test_03",
    "encryptedExpiryYear": "test_2030",
    "encryptedSecurityCode": "test_737",
}
THREE_D_SECURE = {
    "paymentMethod": TEST_CARD | {"encryptedCardNumber": "test_4917610000000000"},
    "authenticationData": {"attemptAuthentication": "always"},
}


@pytest.fixture
def control(simulator):
    return new_account(simulator)


def submit(control, token="pm_card_visa", **fields):
    """Pay with what the form gives."""
    return pay(control, **control.component_data(token) | {"shopperInteraction": "Ecommerce"} | fields)


def store(control, token="pm_card_visa", **fields):
    reply = submit(control, token, **euros(0) | STORE | fields)
    return reply.json()["additionalData"]["tokenization.storedPaymentMethodId"]


def stored(control, method="GET", token=None, shopper="ada"):
    url = f"{control.url}/v72/storedPaymentMethods" + (f"/{token}" if token else "")
    query = {"merchantAccount": "Shop", "shopperReference": shopper}
    return requests.request(method, url, params=query, headers={"X-API-Key": control.api_key})


def token_events(control):
    found = [each for each in control.held_webhooks() if each.type.startswith("recurring.token.")]
    for each in found:
        assert is_valid_hmac_payload(each.headers["hmacsignature"], SECRET, each.body)
    return [(each.type.split(".")[-1], json.loads(each.body)["data"]["storedPaymentMethodId"]) for each in found]


def error(reply):
    return reply.status_code, reply.json().get("errorCode")


def test_the_form_pays_with_the_card_that_was_typed_in(control):
    reply = submit(control, "pm_card_mastercard").json()

    assert (reply["resultCode"], reply["paymentMethod"]) == ("Authorised", {"type": "scheme", "brand": "mc"})
    assert told(control, "paymentMethod", "cardSummary", "expiryDate") == [("AUTHORISATION", "mc", "4444", "03/2030")]
    assert (moved(control), control.saved_methods()) == ([("capture", 2000)], [])


def test_encrypted_fields_can_pay_again_for_a_day_and_only_at_their_account(control):
    data, other = control.component_data(), Control(control.url, f"{control.api_key}_other")

    assert [pay(control, **data).json()["resultCode"] for _ in range(2)] == ["Authorised"] * 2
    assert error(pay(other, **data)) == (422, "174")
    control.advance(DAY + 2)
    assert error(pay(control, **data)) == (422, "172")


@pytest.mark.parametrize(
    ("holder", "result", "code"),
    [
        ("Ada", "Authorised", None),
        ("NOT_ENOUGH_BALANCE", "Refused", "12"),
        ("ERROR", "Error", "4"),
        ("FRAUD_CANCELLED", "Cancelled", "22"),
        ("PENDING", "Pending", None),
    ],
)
def test_the_name_on_a_test_card_chooses_the_result(control, holder, result, code):
    reply = submit(control, paymentMethod=TEST_CARD | {"holderName": holder}).json()

    assert (reply["resultCode"], reply.get("refusalReasonCode")) == (result, code)
    assert bool(moved(control)) == (result == "Authorised")


def test_a_challenge_of_a_typed_card_needs_the_browser(control):
    assert error(submit(control, CHALLENGED, browserInfo=None)) == (422, "15_002")
    assert submit(control, CHALLENGED).json()["resultCode"] == "RedirectShopper"
    assert submit(control, **THREE_D_SECURE).json()["resultCode"] == "RedirectShopper"


def test_what_adyen_refuses_moves_and_stores_nothing(control):
    refused = [
        ({"paymentMethod": TEST_CARD | {"encryptedCardNumber": "test_4111111111111112"}}, 422, "101"),
        ({"paymentMethod": TEST_CARD | {"encryptedExpiryMonth": "test_13"}}, 422, "129"),
        ({"paymentMethod": TEST_CARD | {"encryptedSecurityCode": "test_73"}}, 422, "103"),
        ({"paymentMethod": TEST_CARD | {"number": "4111111111111111"}}, 400, "702"),
        ({"paymentMethod": {"type": "sepadirectdebit", "iban": "NL00TEST0123456789", "ownerName": "A"}}, 422, "161"),
        ({"paymentMethod": {"type": "cheque"}}, 422, "14_005"),
        ({"token": IDEAL, **euros(0)}, 422, "137"),
        ({"token": DEBIT, "amount": {"value": 2000, "currency": "USD"}}, 500, "905_1"),
        ({"shopperReference": None}, 422, "000"),
        ({"recurringProcessingModel": None}, 422, "000"),
        ({"shopperStatement": "Socks & Co"}, 422, "189"),
        ({"metadata": {str(number): "" for number in range(21)}}, 422, "177"),
        ({"metadata": {"order": "x" * 81}}, 422, "177"),
        ({"billingAddress": ADDRESS | {"houseNumberOrName": None}}, 422, "000"),
        ({"billingAddress": ADDRESS | {"postalCode": "1" * 11}}, 422, "702"),
        ({"billingAddress": ADDRESS | {"country": "US"}}, 422, "135"),
        ({"deliveryAddress": ADDRESS | {"country": "nl"}}, 422, "150"),
    ]

    for fields, *expected in refused:
        assert error(submit(control, **STORE | fields)) == tuple(expected), fields
    assert (events(control), moved(control), control.saved_methods()) == ([], [], [])


def test_the_shoppers_details_come_back(control):
    shopper = {"shopperEmail": "ada@shop.test", "shopperIP": "192.0.2.1"}

    reply = submit(control, **shopper, billingAddress=ADDRESS, deliveryAddress=ADDRESS).json()

    [item] = items(control)
    assert reply["additionalData"].items() >= {"billingAddress.street": "Dam", "cardHolderName": "Sam Shopper"}.items()
    assert item["additionalData"].items() >= (shopper | {"deliveryAddress.street": "Dam"}).items()


def test_a_payment_of_nothing_stores_a_card_for_its_shopper(control):
    token = store(control)

    assert (token_events(control), moved(control), control.calls()[-1].action) == ([("created", token)], [], "setup")
    assert control.saved_methods() == [{"token": token, "customer": "ada", "type": "card"}]
    [card] = stored(control).json()["storedPaymentMethods"]
    assert [card[name] for name in ("id", "lastFour", "expiryMonth", "expiryYear")] == [token, "4242", "03", "30"]
    assert "storedPaymentMethods" not in stored(control, shopper="bob").json()
    assert error(pay(control, token, **OFF_SESSION, shopperReference="bob")) == (422, "800")
    assert pay(control, token, **OFF_SESSION).json()["resultCode"] == "Authorised"


def test_a_card_that_is_stored_again_keeps_its_token(control):
    token = store(control, paymentMethod=TEST_CARD)

    store(control, paymentMethod=TEST_CARD, **euros(2000))
    store(control, paymentMethod=TEST_CARD | {"encryptedExpiryYear": "test_2031"})

    assert token_events(control) == [("created", token), ("alreadyExisting", token), ("updated", token)]


def test_a_card_is_stored_only_once_it_is_approved(control):
    assert submit(control, "pm_card_chargeDeclined", **STORE, **euros(0)).json()["resultCode"] == "Refused"
    submit(control, CHALLENGED, **STORE, **euros(0))
    assert control.saved_methods() == []

    control.authenticate("pay_1")

    assert (len(control.saved_methods()), moved(control)) == (1, [])


def test_a_card_can_pass_its_check_and_refuse_the_charge(control):
    token = store(control, "pm_card_chargeCustomerFail")

    assert pay(control, token, **OFF_SESSION).json()["resultCode"] == "Refused"


def test_an_updated_card_is_announced_without_its_new_details(control):
    token = store(control)
    control.held_webhooks()

    control.update_card(token, "1881", 11, 2033)

    assert token_events(control) == [("updated", token)]
    [card] = stored(control).json()["storedPaymentMethods"]
    assert (card["lastFour"], card["expiryMonth"], card["expiryYear"]) == ("1881", "11", "33")
    with pytest.raises(ControlError, match="month"):
        control.update_card(token, "1881", 13, 2033)


def test_a_removed_token_is_gone_for_good(control):
    first, second = store(control), store(control, "pm_card_mastercard")
    control.held_webhooks()
    assert error(stored(control, "DELETE", first, shopper="bob")) == (422, "800")

    assert stored(control, "DELETE", first).status_code == 204
    control.dashboard_remove_method(second)

    assert (token_events(control), control.saved_methods()) == ([("disabled", first), ("disabled", second)], [])
    assert error(stored(control, "DELETE", first)) == error(pay(control, second, **OFF_SESSION)) == (422, "803")
    assert store(control) != first


def test_tokens_and_debits_outlive_a_restart(tmp_path):
    with Simulator(state_file=tmp_path / "state") as simulator:
        token = store(control := Control(simulator.url, "adyen_test_1"))
        submit(control, DEBIT)

    with Simulator(state_file=tmp_path / "state") as simulator:
        (control := Control(simulator.url, "adyen_test_1")).advance(2 * DAY)
        pay(control, token, **OFF_SESSION)

        assert moved(control) == [("capture", 2000)] * 2


def test_ideal_redirects_takes_the_money_at_once_and_leaves_a_debit_mandate(control):
    action = submit(control, IDEAL, **STORE, **MANUAL).json()["action"]

    back = requests.post(action["url"], {"outcome": "approve"}, allow_redirects=False).headers["Location"]

    [result] = parse_qs(urlsplit(back).query)["redirectResult"]
    reply = post(control, "payments/details", {"details": {"redirectResult": result}}).json()
    assert (reply["resultCode"], reply["paymentMethod"]["type"]) == ("Authorised", "ideal")
    assert moved(control) == [("capture", 2000)]
    with pytest.raises(ControlError, match="no disputes"):
        control.open_dispute("pay_1")

    [saved] = control.saved_methods()
    as_debit = {"type": "sepadirectdebit", "storedPaymentMethodId": saved["token"]}
    assert error(pay(control, saved["token"], **OFF_SESSION)) == (422, "14_005")
    assert pay(control, paymentMethod=as_debit, **OFF_SESSION).json()["resultCode"] == "Received"


def test_an_abandoned_ideal_payment_closes(control):
    submit(control, IDEAL)

    control.advance(DAY)

    assert (events(control), moved(control)) == ([("OFFER_CLOSED", "true")], [])


def test_a_debit_is_approved_after_two_days_and_can_still_bounce(control):
    reply = submit(control, DEBIT).json()
    control.advance(DAY)
    assert (reply["resultCode"], events(control), reported(control)) == ("Received", [], [])
    control.held_webhooks()

    control.advance(DAY)
    assert told(control, "success", "paymentMethod") == [("AUTHORISATION", "true", "sepadirectdebit")]
    modify(control, reply["pspReference"], "refunds", **euros(2000))
    control.held_webhooks()
    dispute = control.open_dispute("pay_1")

    assert told(control, "disputeStatus", "defensePeriodEndsAt") == [("CHARGEBACK", "Lost", None)]
    assert [row_type for row_type, _ in reported(control)] == ["Settled", "Refunded", "Chargeback"]
    with pytest.raises(ControlError):
        control.close_dispute(dispute, won=True)


def test_a_debit_can_be_refused_while_it_waits(control):
    submit(control, DEBIT, **STORE)

    control.finish_processing("pay_1", succeed=False)
    control.advance(3 * DAY)

    assert (events(control), moved(control), control.saved_methods()) == ([("AUTHORISATION", "false")], [], [])


def test_a_chargeback_names_the_end_of_its_defence(control):
    control.open_dispute(paid(control))

    for _, sent, ends in told(control, "eventDate", "defensePeriodEndsAt"):
        assert round((datetime.fromisoformat(ends) - datetime.fromisoformat(sent)).total_seconds() / DAY) == 18
