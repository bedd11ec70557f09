"""Every route under /v1, with each key that must not get through. A new route fails here until it has a request."""

import secrets

import pytest

from app.merchants import keys
from tests.module_world import one_world_per_module  # noqa: F401
from tests.web.routes import REQUESTS, fill, with_ids


@pytest.fixture(scope="module")
def owner(world):
    return world.add_shop()


@pytest.fixture(scope="module")
def ids(owner):
    return fill(owner)


@pytest.fixture(scope="module")
def api_keys(world, owner):
    with world.engine.begin() as conn:
        _, read_only = keys.create_key(conn, owner.id, read_only=True)
        key, revoked = keys.create_key(conn, owner.id)
    assert world.cli("keys", "revoke", key.id).exit_code == 0
    return {"owner": owner.api_key, "read_only": read_only, "revoked": revoked}


def test_every_route_has_a_request(world):
    assert set(REQUESTS) == {
        f"{method} {rule.rule}"
        for rule in world.app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if rule.rule.startswith("/v1")
    }


@pytest.mark.parametrize("route", REQUESTS)
def test_a_key_reaches_only_what_it_may(world, ids, api_keys, route):
    (method, rule), (target, body) = route.split(), REQUESTS[route]
    assert (target is not None) == ("<id>" in rule)
    names_an_object = body != (body := with_ids(body, ids))

    def send(api_key, object_id=None):
        url = rule.replace("<id>", object_id or ids.get(target, "")).replace("<code>", "revenue")
        url = url.replace("<month>", "2026-01")
        url += "?currency=USD" if url.endswith("/balance") else ""
        headers = {"Idempotency-Key": secrets.token_hex(8), "X-Request-Id": "same"}
        headers |= {"Authorization": f"Bearer {api_key}"} if api_key else {}
        return world.app.test_client().open(url, method=method, headers=headers, json=body)

    assert (send(None).status_code, send(api_keys["revoked"]).status_code) == (401, 401)
    assert send(api_keys["read_only"]).status_code == (200 if method == "GET" else 403)

    stranger = world.add_shop()
    theirs, nobodys, ours = send(stranger.api_key), send(stranger.api_key, "none_1"), send(api_keys["owner"])

    assert ours.status_code in (200, 201, 202), ours.json
    if target or names_an_object:
        assert (theirs.status_code, theirs.data) == (404, nobodys.data)
    elif method == "GET":
        content = next(name for name in ("data", "balance", "accounts") if name in ours.json)
        assert (bool(theirs.json[content]), bool(ours.json[content])) == (False, True)
    else:
        path = "/v1/journals" if rule == "/v1/transfers" else rule
        made = f"{path}/{theirs.json['id']}"
        as_owner = {"Authorization": f"Bearer {api_keys['owner']}"}
        assert (stranger.get(made).status_code, stranger.request("GET", made, as_owner).status_code) == (200, 404)
