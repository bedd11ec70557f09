"""Every route, with every role."""

import re

import pytest

from app.db import tables
from app.merchants.operators import ROLES
from tests.module_world import one_world_per_module  # noqa: F401
from tests.web.console.browsing import furnish, logged_in, routes

# What each role adds, by the last part of the path. Any other POST is an admin's, so a new one starts closed.
OWN_LOGIN = ("/login", "/logout", "/account/")
SUPPORTS = ("/refund", "/capture", "/cancel", "/resend")
SUPPORTS_SECTIONS = ("/payments/", "/webhooks/")
FORM = {"step": "confirm", "amount": "1", "refunds_seen": "1", "reason": "Because.", "action": "dismiss"}


@pytest.fixture(scope="module")
def ids(world):
    return furnish(world)


def lowest_role(path, forms):
    if path.startswith(OWN_LOGIN) or path not in forms:
        return "viewer"
    return "support" if path.startswith(SUPPORTS_SECTIONS) and path.endswith(SUPPORTS) else "admin"


def everything(world):
    return {table: sorted(map(str, world.sql(f"SELECT * FROM {table}"))) for table in tables.metadata.tables}


@pytest.mark.parametrize("role", ROLES)
def test_each_route_answers_the_roles_that_it_is_for_and_refuses_the_rest(world, ids, role):
    visitor, forms = logged_in(world, role, role), routes("POST", ids)
    read_by_all = (f"/cases/{ids['case_id']}", "/settlements", f"/banks/{ids['bank_id']}")

    def is_allowed(path):
        return ROLES.index(role) >= ROLES.index(lowest_role(path, forms))

    for path in routes("GET", ids):
        assert visitor.get(path).status_code == (200 if is_allowed(path) or path in read_by_all else 403), path
    for path in forms:
        if not path.startswith(("/login", "/logout")):
            status = visitor.post(path).status_code
            assert (status == 403, status < 500) == (not is_allowed(path), True), path


def test_a_viewer_is_offered_nothing_and_changes_nothing(world, ids):
    viewer = logged_in(world, "vera", "viewer")
    actions = [path for path in routes("POST", ids) if not path.startswith(OWN_LOGIN)]
    before = everything(world)

    pages = [viewer.get(path) for path in routes("GET", ids) if path not in ("/login", "/account")]
    replies = [viewer.post(path, **FORM) for path in actions]

    assert {reply.status_code for reply in replies} == {403}
    assert everything(world) == before
    mains = "".join(page.text.partition("<main")[2] for page in pages if page.status_code == 200)
    assert 'method="post"' not in mains
    offered = (*SUPPORTS, "/pause", "/enable", "/paid", "/failed", "/pay", "/file", "/download", "/close")
    assert not [path for path in actions if path.endswith(offered) and re.search(rf"{path}\b", mains)]
