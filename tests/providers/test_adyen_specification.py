"""The adapter's requests, and all that the simulator says, against Adyen's own OpenAPI files."""

import ast
import itertools
import json
import re
import uuid
from pathlib import Path

import jsonschema_rs
import pytest
import requests

from app.customers.requests import Address, Shopper
from app.providers.adyen import AdyenAdapter, calls, methods
from app.providers.contract import Credentials, Kind, Order
from app.providers.facts import Tag
from payonce.sandbox.simulator import Control
from payonce.sandbox.simulator.adyen import api, component, disputes, errors, refunds, refusals
from payonce.sandbox.simulator.cards import CARDS
from tests.providers.test_adyen_requests import BROWSER

SPECS = Path(__file__).parents[3] / "shared" / "data" / "specs"
SHOPPER = {"ip": "192.0.2.1", "email": "ada@shop.example", "origin": "https://shop.example", "browser_info": BROWSER}
ADDRESS = {"line1": "Main St", "line2": "1", "city": "Reno", "postal_code": "89501", "state": "NV", "country": "US"}
PASSED_ON = {
    "statement_descriptor": "SOCKS",
    "provider_metadata": {"order": "1"},
    "receipt_email": "ada@shop.example",
    "billing_address": ADDRESS,
    "shipping": {"name": "Ada", "address": ADDRESS | {"line2": None}},
}
DETAILS = {"scheme": "CardDetails", "ideal": "IdealDetails", "sepadirectdebit": "SepaDirectDebitDetails"}
IDEAL, DEBIT = "pm_sandbox_ideal", "pm_sandbox_sepaDebit"
# Adyen documents these in its guides, and its file lists them for no route.
UNLISTED_STATUSES = (404, 409, 429, 503)


class Specification:
    def __init__(self, name):
        if not (path := SPECS / name).exists():
            pytest.skip("needs Adyen's specifications")
        self.document, self._validators = json.loads(path.read_text()), {}
        self.schemas = self.document["components"]["schemas"]
        for schema in self.schemas.values():
            self._close(schema)

    def _close(self, schema):
        """Forbid unknown properties. A free map, such as `additionalData`, lists its keys in an extension."""
        if "properties" in schema:
            schema.setdefault("additionalProperties", False)
        for each in schema.get("properties", {}).values():
            self._close(each)
        if families := schema.get("x-anyOf"):
            names = [name for each in families for name in self.schemas[each["$ref"].split("/")[-1]]["properties"]]
            schema["propertyNames"] = {"enum": sorted(set(names))}

    def faults(self, message, value):
        """What is wrong with `value` as the body of an OpenAPI request or response."""
        return self._faults(message["content"]["application/json"]["schema"]["$ref"], value)

    def _faults(self, reference, value):
        if reference not in self._validators:
            root = {"$ref": reference, "components": {"schemas": self.schemas}}
            self._validators[reference] = jsonschema_rs.Draft202012Validator(root, validate_formats=True)
        return [f"{error.instance_path}: {error.message}" for error in self._validators[reference].iter_errors(value)]


class Checkout(Specification):
    def __init__(self):
        super().__init__("adyen_CheckoutService-v72.json")
        # A method is checked by its type, since another of the many kinds must not excuse a wrong field.
        self.schemas["PaymentRequest"]["properties"]["paymentMethod"] = {"type": "object"}
        # The file wants an account's details even beside its token. Adyen's guide to recurring debits sends none.
        debit = self.schemas["SepaDirectDebitDetails"]
        debit["anyOf"] = [{"required": debit.pop("required")}, {"required": ["storedPaymentMethodId"]}]

    def _operation(self, path):
        path = re.sub(r"^/payments/\w+/", "/payments/{paymentPspReference}/", path)
        if path.startswith("/storedPaymentMethods/"):
            return self.document["paths"]["/storedPaymentMethods/{storedPaymentMethodId}"]["delete"]
        return self.document["paths"][path]["get" if path == "/storedPaymentMethods" else "post"]

    def request_faults(self, path, body):
        faults = self.faults(self._operation(path)["requestBody"], body)
        if method := body.get("paymentMethod"):
            faults += self._faults(f"#/components/schemas/{DETAILS[method['type']]}", method)
        return faults

    def query_fields(self, path):
        return {each["name"] for each in self._operation(path)["parameters"] if each["in"] == "query"}

    def reply_faults(self, path, status, body):
        # The routes of stored methods list no errors.
        responses = self._operation("/payments" if status >= 400 else path)["responses"]
        response = responses["500" if status in UNLISTED_STATUSES else str(status)]
        return [] if body is None and "content" not in response else self.faults(response, body)


class Webhooks(Specification):
    def __init__(self):
        super().__init__("adyen_Webhooks-v1.json")
        self.codes = {path.lstrip("/") for path in self.document["webhooks"]}
        # The file contradicts itself twice. Its example of OFFER_CLOSED has a signature that its schema forbids,
        self.schemas["NotificationAdditionalData"]["properties"]["hmacSignature"] = {"type": "string"}
        # and it defines webhooks for arbitration whose codes its schema leaves out.
        listed = self.schemas["DisputesNotificationRequestItem"]["properties"]["eventCode"]["enum"]
        listed += sorted({code for code in self.codes if "ARBITRATION" in code} - set(listed))

    def webhook_faults(self, code, body):
        return self.faults(self.document["webhooks"][f"/{code}"]["post"]["requestBody"], body)


class TokenWebhooks(Specification):
    def __init__(self):
        super().__init__("adyen_TokenizationNotification-v1.json")
        self.codes = self.document["webhooks"].keys()

    def webhook_faults(self, code, body):
        return self.faults(self.document["webhooks"][code]["post"]["requestBody"], body)


@pytest.fixture(scope="module")
def checkout():
    return Checkout()


@pytest.fixture(scope="module")
def webhooks():
    return Webhooks()


def order(kind, **fields):
    usual = {
        "tag": Tag("installation", "pay_1", "op_1"),
        "amount": 2000,
        "currency": "EUR",
        "payment_method": "pm_card_visa",
        "customer": "ada",
        **dict.fromkeys(("save_payment_method", "manual_capture", "off_session"), False),
        **dict.fromkeys(("return_url", "description", "payment_reference", "refund_reference", "details")),
    }
    return Order(kind=kind, **usual | fields)


def combinations(**choices):
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def every_form():
    """Together they have each field that the adapter copies."""
    card = dict.fromkeys(("encryptedCardNumber", "encryptedExpiryMonth", "encryptedExpiryYear", "holderName"), "x")
    code = {"type": "scheme", "encryptedSecurityCode": "x", "brand": "visa"}
    typed = [
        card | code,
        code | {"storedPaymentMethodId": "x"},
        {"type": "ideal", "issuer": "x"},
        {"type": "sepadirectdebit", "iban": "x", "ownerName": "x"},
    ]
    rest = {
        "browserInfo": component.BROWSER,
        "origin": "https://shop.example",
        "riskData": {"clientData": "x"},
        "billingAddress": calls._address(ADDRESS),
        "shopperEmail": "ada@shop.example",
    }
    typed = [each | {"checkoutAttemptId": "x", "sdkData": "x"} for each in typed]
    for model, names in ((methods._PaymentMethod, set().union(*typed)), (methods._Form, {"paymentMethod", *rest})):
        assert {field.alias for field in model.model_fields.values()} == names
    return [methods.read_form(rest | {"paymentMethod": each}) for each in typed]


def every_order():
    assert ADDRESS.keys() == Address.model_fields.keys()
    assert SHOPPER.keys() == Shopper.model_fields.keys()
    shoppers = combinations(**{name: (None, value) for name, value in SHOPPER.items()})
    charges = combinations(
        # A payment that an earlier release accepted may have no customer.
        customer=("ada", None),
        save_payment_method=(False, True),
        manual_capture=(False, True),
        off_session=(False, True),
        return_url=(None, "https://shop.example/back"),
        description=(None, "Socks"),
        shopper=[None, *(Shopper(**each).model_dump() for each in shoppers)],
    )
    yield from (order(Kind.CHARGE, **each) for each in charges)
    for each in combinations(form=[None, *every_form()], method_type=(None, "sepa_debit"), shopper=(None, SHOPPER)):
        yield order(Kind.CHARGE, **each, **PASSED_ON)
        yield order(Kind.SETUP, amount=0, save_payment_method=True, **each)
    for details in ({"redirectResult": "Ab02"}, {"threeDSResult": "eyJ0"}, {"MD": "a", "PaRes": "b"}):
        yield order(Kind.REFRESH, details=details)
    for kind in (Kind.CAPTURE, Kind.CANCEL, Kind.REFUND):
        yield order(kind, payment_reference="PSP1", description="Socks", shopper=SHOPPER)
    yield order(Kind.CANCEL)


def faults_of_the_adapter(checkout):
    built = [calls.build_request(each, "Shop") for each in every_order()]
    assert {request["kind"] for request in built} == set(Kind) - {
        Kind.TRANSFER,
        Kind.PREPARE,
        Kind.CUSTOMER,
        Kind.PAGE,
        Kind.READ_METHOD,
        Kind.REMOVE_METHOD,
    }
    return sorted({fault for each in built for fault in checkout.request_faults(each["path"], each["body"])})


def test_every_request_of_the_adapter_is_as_specified(checkout):
    assert faults_of_the_adapter(checkout) == []


def test_the_queries_about_a_stored_method_are_as_specified(checkout):
    removal = calls.build_request(order(Kind.REMOVE_METHOD), "Shop")

    assert removal["query"].keys() == checkout.query_fields(removal["path"])
    assert calls.whose_methods(order(Kind.READ_METHOD), "Shop").keys() == checkout.query_fields(calls.STORED_METHODS)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("shopperIP", "shopperIp"),
        ("userAgent", "useragent"),
        ("storedPaymentMethodId", "storedPaymentMethodID"),
        ("manualCapture", "manual_capture"),
        ("ownerName", "holderName"),
    ],
)
def test_a_misspelt_field_in_the_adapter_is_found(checkout, monkeypatch, right, wrong):
    payment = calls._payment

    def misspelt(order):
        path, body = payment(order)
        return path, json.loads(json.dumps(body).replace(f'"{right}"', f'"{wrong}"'))

    monkeypatch.setattr(calls, "_payment", misspelt)

    assert [fault for fault in faults_of_the_adapter(checkout) if wrong in fault]


def test_the_check_of_credentials_is_as_specified(checkout, shared_simulator):
    control = Control(shared_simulator.url, f"adyen_test_{uuid.uuid4().hex}")

    assert AdyenAdapter(Credentials(control.api_key, control.url, 10, "Shop")).check_credentials() is None

    [call] = control.calls()
    assert checkout.request_faults(call.path.removeprefix("/v72"), json.loads(call.body)) == []


class Tour:
    """Takes one account through every flow of the simulator, and keeps what it says."""

    def __init__(self, url):
        self.control, self.replies = Control(url, f"adyen_test_{uuid.uuid4().hex}"), []
        self.control.webhooks(None, "AB" * 32, hold=True)
        for part in (
            self.pay,
            self.use_the_form,
            self.store,
            self.modify,
            self.dispute,
            self.go_wrong,
            self.control.payout,
        ):
            part()
        held = [(each.type, json.loads(each.body)) for each in self.control.held_webhooks()]
        self.webhooks = [each for each in held if "notificationItems" in each[1]]
        self.token_webhooks = [each for each in held if "notificationItems" not in each[1]]

    def call(self, method, path, **content):
        url, headers = f"{self.control.url}/v72{path}", {"X-API-Key": self.control.api_key}
        reply = requests.request(method, url, headers=headers, **content)
        body = reply.json() if reply.content else None
        self.replies.append((path, reply.status_code, body))
        return body

    def post(self, path, body):
        return self.call("POST", path, json=body)

    def send(self, kind, psp=None, **fields):
        request = calls.build_request(order(kind, payment_reference=psp, **fields), "Shop")
        return self.post(request["path"], request["body"])

    def charge(self, token="pm_card_visa", **fields):
        self.send(Kind.CHARGE, payment_method=token, **fields)
        return self.control.intent("pay_1")["id"]

    def pay(self):
        control, challenged = self.control, "pm_card_authenticationRequired"
        self.post("/paymentMethods", {"merchantAccount": "Shop"})
        for token, card in CARDS.items():
            if not card.fault:
                self.charge(token, shopper=SHOPPER)
        control.pay_again(self.charge(save_payment_method=True))
        control.approve_late(self.charge(challenged, off_session=True))
        for succeed in (True, False):
            control.finish_processing(self.charge("pm_sandbox_processing"), succeed)
            self.send(Kind.REFRESH, details={"redirectResult": control.authenticate(self.charge(challenged), succeed)})
        offer = self.charge(challenged)
        self.send(Kind.CANCEL)
        control.lapse_hold(offer)

    def submit(self, kind, token="pm_card_visa", holder=None, **fields):
        form = methods.read_form(self.control.component_data(token))
        form["paymentMethod"] |= {"holderName": holder} if holder else {}
        return self.send(kind, form=form, shopper=SHOPPER, **PASSED_ON, **fields)

    def use_the_form(self):
        control = self.control
        for holder in (*refusals.BY_HOLDER_NAME, "PENDING"):
            self.submit(Kind.CHARGE, holder=holder)
        for succeed in (False, True):
            self.submit(Kind.CHARGE, IDEAL, save_payment_method=True)
            self.send(Kind.REFRESH, details={"redirectResult": control.authenticate("pay_1", succeed)})
            self.submit(Kind.CHARGE, DEBIT, save_payment_method=True)
            control.finish_processing("pay_1", succeed)
        control.open_dispute("pay_1")

    def store(self):
        control, query = self.control, calls.whose_methods(order(Kind.READ_METHOD), "Shop")
        for token in ("pm_card_mastercard", DEBIT):
            self.submit(Kind.SETUP, token, amount=0, save_payment_method=True)
        card = control.saved_methods()[-1]["token"]
        control.update_card(card, "1881", 1, 2033)
        for shopper in ("ada", "nobody"):
            self.call("GET", calls.STORED_METHODS, params=query | {"shopperReference": shopper})
        for _ in ("stored", "gone"):
            self.call("DELETE", f"{calls.STORED_METHODS}/{card}", params=query)

    def modify(self):
        control = self.control
        for end in (
            control.lapse_hold,
            control.dashboard_cancel,
            control.dashboard_capture,
            control.dashboard_reversal,
        ):
            end(self.charge(manual_capture=True))
        for by_reference in (True, False):
            held = self.charge(manual_capture=True)
            for _ in ("allowed", "not allowed"):
                self.send(Kind.CANCEL, None if by_reference else held)
        psp = self.charge(manual_capture=True)
        for kind in (Kind.REFUND, Kind.CAPTURE, Kind.CAPTURE):
            self.send(kind, psp, amount=1500)
        for step in (control.lapse_hold, control.fail_capture, control.recapture):
            step(psp)
        for announce in refunds.REPAIRS:
            control.fail_refund(refund := self.send(Kind.REFUND, psp, amount=100)["pspReference"])
            control.repair_refund(refund, announce)
        control.reverse_refund(control.dashboard_refund(psp, 100))
        control.fail_refund(control.dashboard_reversal(self.charge()))

    def dispute(self):
        control = self.control
        for original_reference in (True, False):
            control.configure(original_reference=original_reference)
            dispute = control.open_dispute(self.charge(), currency="USD")
            control.close_dispute(dispute, won=False)
            control.close_dispute(dispute, won=True)
            control.second_chargeback(dispute)
            for code in sorted(disputes.STATUSES.keys() - disputes.ROW_TYPES.keys()):
                for status in disputes.STATUSES[code] or [None]:
                    control.dispute_event(dispute, code, status)

    def go_wrong(self):
        self.post("/payments", {"unknown": 1})
        self.post("/payments", {})
        self.send(Kind.CHARGE, customer="ab")
        self.send(Kind.CHARGE, payment_method="pm_nope")
        self.send(Kind.REFRESH, details={"redirectResult": "nope"})
        self.send(Kind.CAPTURE, "NOPE")
        for setting in ("skip_cvc", "payment_methods"):
            self.control.configure(**{setting: False})
            self.send(Kind.CHARGE)
        for fault in ("401", "429", "503", "500_before"):
            self.control.inject("confirm", fault)
            self.send(Kind.CHARGE)
        # The server gives these two before it knows the route, or only in a race.
        self.replies += [("/payments", status, json.loads(errors.refusal(status).body)) for status in (404, 409)]


@pytest.fixture(scope="module")
def tour(checkout, shared_simulator):
    return Tour(shared_simulator.url)


def words_of_the_simulator(files="*.py"):
    trees = [ast.parse(path.read_text()) for path in Path(api.__file__).parent.glob(files)]
    return {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}


def test_every_reply_and_error_of_the_simulator_is_as_specified(checkout, tour):
    assert [fault for reply in tour.replies for fault in checkout.reply_faults(*reply)] == []

    answered = {re.sub(r"/[A-Z0-9]{16}", "/*", path[1:]) for path, status, _ in tour.replies if status < 300}
    assert answered == {re.sub("PSP|ID", "*", name) for name in api.ROUTES}
    assert {status for _, status, _ in tour.replies} == {200, 201, 204, 400, 422, 500, *errors._REFUSALS}
    specified = checkout.schemas["PaymentResponse"]["properties"]["resultCode"]["enum"]
    results = (words_of_the_simulator("payments.py") | words_of_the_simulator("refusals.py")).intersection(specified)
    assert {body["resultCode"] for _, _, body in tour.replies if "resultCode" in (body or {})} == results


def test_every_webhook_of_the_simulator_is_as_specified(webhooks, tour):
    faults = {f"{code} {fault}" for code, body in tour.webhooks for fault in webhooks.webhook_faults(code, body)}
    assert faults == set()
    assert {code for code, _ in tour.webhooks} == webhooks.codes & words_of_the_simulator()


def test_every_webhook_about_a_token_is_as_specified(tour):
    specification = TokenWebhooks()

    assert [fault for each in tour.token_webhooks for fault in specification.webhook_faults(*each)] == []
    assert {code for code, _ in tour.token_webhooks} == specification.codes


def test_a_misspelt_field_in_a_webhook_is_found(webhooks, tour):
    body = json.dumps(dict(tour.webhooks)["CHARGEBACK"]).replace("disputeStatus", "disputeState")

    [fault] = webhooks.webhook_faults("CHARGEBACK", json.loads(body))

    assert "disputeState" in fault
