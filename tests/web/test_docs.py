"""The OpenAPI document, its page, and the manual."""

import json
import re
import secrets
from pathlib import Path

import pytest
from flask_openapi.models import OpenAPISpec

from app import db
from app.payments.requests import PaymentRequest
from app.payments.views import PaymentView
from app.web.factory import create_app
from tests.disbursements.sellers import disburse, earn
from tests.web.routes import SELLER
from tests.world import HOSTED, make_settings

MANUAL = Path(__file__).parents[2] / "docs" / "api.md"


@pytest.fixture(scope="module")
def client():
    """None of this needs the database, so the pool never connects."""
    settings = make_settings(database_url="postgresql:///unused")
    return create_app(db.connect(settings), settings).test_client()


@pytest.fixture(scope="module")
def operations(client):
    paths = client.get("/openapi.json").json["paths"]
    return {(method.upper(), path): each for path, item in paths.items() for method, each in item.items()}


def test_the_document_is_openapi_and_every_reference_resolves(client):
    response = client.get("/openapi.json")

    assert OpenAPISpec.model_validate(response.json).openapi == "3.1.0"
    references = set(re.findall(r'"\$ref": ?"([^"]+)"', response.text))
    assert references
    assert references <= {f"#/components/schemas/{name}" for name in response.json["components"]["schemas"]}


def test_every_route_is_described_with_its_parameters_and_errors(client, operations):
    assert set(operations) == {
        (method, rule.rule.replace("<", "{").replace(">", "}"))
        for rule in client.application.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if rule.rule.startswith("/v1")
    }
    assert len({each["operationId"] for each in operations.values()}) == len(operations)
    for (_, path), each in operations.items():
        in_path = [one["name"] for one in each.get("parameters", []) if one["in"] == "path"]
        assert in_path == re.findall(r"{(\w+)}", path)
        assert each["security"] == [{"api_key": []}]
        assert list(each["responses"]["422"]["content"]) == ["application/problem+json"]


@pytest.mark.parametrize("route", ["", "/{id}/capture", "/{id}/cancel", "/{id}/refunds", "/{id}/refresh"])
def test_posts_declare_the_idempotency_key(operations, route):
    parameters = operations["POST", f"/v1/payments{route}"]["parameters"]

    headers = {each["name"]: each["required"] for each in parameters if each["in"] == "header"}
    assert headers == {"Idempotency-Key": not route.endswith("refresh")}


def test_the_page_serves_all_its_own_assets(client):
    page = client.get("/docs")
    assets = re.findall(r'(?:src|href)="(/[^"]+)"', page.text)

    assert (page.mimetype, len(assets)) == ("text/html", 2)
    assert "//" not in page.text
    assert "width=device-width" in page.text
    for asset in assets:
        with client.get(asset) as response:
            assert (response.status_code, response.mimetype) in {(200, "text/css"), (200, "text/javascript")}


def id_for(shop, path, customer_id):
    """What the user would put in the path, having read the example's note."""
    match path.split("/")[2:]:
        case ["payments", "{id}", "capture" | "cancel"]:
            return shop.pay(capture="manual")["id"]
        case ["payments", "{id}", "refresh"]:
            return shop.pay(**HOSTED)["id"]
        case ["payments", "{id}", _]:
            return shop.pay()["id"]
        case ["customers", "{id}", *_]:
            return customer_id
        case ["setups", "{id}", _]:
            return shop.set_up(customer_id, **HOSTED)["id"]
        case ["disbursements", "{id}", _]:
            return disburse(shop, shop.get("/v1/destinations", account="seller:1").json["data"][0]["id"])
        case ["journals", "{id}", _]:
            return shop.ok("/v1/transfers", {"from": "bank", "to": "equity", "amount": 5, "currency": "USD"})["id"]
        case ["webhook_endpoints", "{id}"]:
            return shop.ok("/v1/webhook_endpoints", {"url": "https://shop.example/payonce"})["id"]
    return ""


def test_every_body_has_examples_and_each_works_as_it_is(operations, shop):
    shop.with_another_account("sandbox-adyen", "adyen")
    customer_id = shop.add_customer()
    own = {"YOUR_CUSTOMER_ID": customer_id, "YOUR_PAYMENT_METHOD_ID": shop.set_up(customer_id)["payment_method_id"]}
    earn(shop, "seller:1", 1000, "USD")
    own["YOUR_DESTINATION_ID"] = shop.ok("/v1/destinations", {"account": "seller:1", **SELLER})["id"]
    payments = {}

    for (method, path), operation in operations.items():
        if "requestBody" not in operation:
            continue
        examples = operation["requestBody"]["content"]["application/json"].get("examples")
        assert examples, f"{method} {path} needs an example in app/web/examples.py"
        for name, example in examples.items():
            body = json.dumps(example["value"])
            for placeholder in re.findall(r"YOUR_\w+", body):
                assert f"Replace `{placeholder}`" in example["description"]
                body = body.replace(placeholder, own[placeholder])
            url = path.replace("{id}", id_for(shop, path, customer_id))

            reply = shop.request(method, url, {"Idempotency-Key": secrets.token_hex(8)}, data=body)

            assert reply.status_code < 300, (path, name, reply.json)
            # With the endpoints gone, the worker posts nothing to an example's URL.
            for endpoint in shop.get("/v1/webhook_endpoints").json["data"]:
                shop.request("DELETE", f"/v1/webhook_endpoints/{endpoint['id']}")
            shop.world.work()
            if path == "/v1/payments":
                payments[name] = shop.payment(reply.json["id"])["status"]

    assert {name: status for name, status in payments.items() if status != "captured"} == {
        "hosted": "requires_action",
        "challenge": "requires_action",
        "hold": "authorised",
        "decline": "failed",
    }
    assert {each["status"] for each in shop.get("/v1/refunds").json["data"]} == {"succeeded"}
    assert {each["status"] for each in shop.get("/v1/setups").json["data"]} == {"succeeded", "requires_action"}
    assert shop.world.open_cases() == []


def test_the_manual_names_every_route_and_every_field_of_a_payment(operations):
    names = {*map(" ".join, operations), *PaymentRequest.model_fields, *PaymentView.model_fields}

    assert {name for name in names if f"`{name}`" not in MANUAL.read_text()} == set()
