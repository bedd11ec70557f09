"""The OpenAPI document, its page, and the manual."""

import re
from pathlib import Path

import pytest
from flask_openapi.models import OpenAPISpec

from app import db
from app.payments.requests import PaymentRequest
from app.payments.views import PaymentView
from app.web.factory import create_app
from tests.world import make_settings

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
    for asset in assets:
        with client.get(asset) as response:
            assert (response.status_code, response.mimetype) in {(200, "text/css"), (200, "text/javascript")}


def test_the_manual_names_every_route_and_every_field_of_a_payment(operations):
    names = {*map(" ".join, operations), *PaymentRequest.model_fields, *PaymentView.model_fields}

    assert {name for name in names if f"`{name}`" not in MANUAL.read_text()} == set()
