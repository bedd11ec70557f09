"""Requests made from our own OpenAPI document, valid and not, get no 5xx and no reply that it does not describe.

No worker runs here, so nothing is sent to the URLs that are made up.
"""

import secrets

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.module_world import one_world_per_module  # noqa: F401
from tests.web.routes import REQUESTS, fill, with_ids

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
EXAMPLES_PER_ROUTE = 20
NAMED = {"code": "revenue", "month": "2026-01"}


@pytest.fixture(scope="module")
def shop(world):
    return world.add_shop()


@pytest.fixture(scope="module")
def ids(shop):
    return fill(shop)


@pytest.fixture(scope="module")
def document(world):
    return schemathesis.openapi.from_wsgi("/openapi.json", world.app)


def fresh_key():
    return {"Idempotency-Key": secrets.token_hex(8)}


@pytest.mark.parametrize("route", REQUESTS)
def test_every_reply_is_in_the_document(document, shop, ids, route):
    (method, rule), (target, body) = route.split(), REQUESTS[route]
    body = with_ids(body, ids)
    operation = document[rule.replace("<", "{").replace(">", "}")][method]
    # Made-up ids and keys alone would meet little but 404 and replays.
    real_path = {"id": ids[target]} if target else {name: value for name, value in NAMED.items() if f"<{name}>" in rule}

    def check(case):
        headers = {"Authorization": f"Bearer {shop.api_key}"}
        return case.call_and_validate(headers=headers, checks=CHECKS)

    @settings(max_examples=EXAMPLES_PER_ROUTE)
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]), st.booleans())
    def check_generated(case, as_made_up):
        if not as_made_up:
            case.path_parameters, case.headers = real_path, fresh_key()
        check(case)

    query = {"currency": "USD"} if rule.endswith("/balance") else {}
    sent = {} if body is None else {"body": body, "media_type": "application/json"}
    assert check(operation.Case(path_parameters=real_path, query=query, headers=fresh_key(), **sent)).status_code < 300
    check_generated()
