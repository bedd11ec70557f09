"""Logins, sessions, CSRF and headers."""

import itertools
import re
import threading
from collections import defaultdict

import pytest

from app.errors import Refusal
from app.merchants import guessing, logins, operators
from tests.module_world import one_world_per_module  # noqa: F401
from tests.web.console.browsing import PASSWORD, Visitor, add_operator, routes
from tests.world import SECRET_KEY, World, in_parallel, make_settings

ANY_IDS = defaultdict(lambda: "x")
COOKIE = {"key": "payonce_console", "path": "/console"}
numbers = itertools.count()


@pytest.fixture
def name(world):
    add_operator(world, name := f"operator{next(numbers)}")
    return name


@pytest.fixture
def visitor(world, name):
    visitor = Visitor(world)
    visitor.log_in(name)
    assert visitor.is_logged_in
    return visitor


def with_cookie_of(visitor, world):
    copy = Visitor(world)
    copy.client.set_cookie(value=visitor.client.get_cookie(**COOKIE).value, **COOKIE)
    return copy


def test_every_route_needs_a_login_and_an_api_key_is_not_one(world, shop):
    stranger = Visitor(world)
    stranger.client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {shop.api_key}"

    pages = [stranger.get(path) for path in routes("GET", ANY_IDS) if path != "/login"]
    forms = [stranger.post(path) for path in routes("POST", ANY_IDS) if path not in ("/login", "/logout")]

    assert {(reply.status_code, reply.location.partition("?")[0]) for reply in pages} == {(303, "/console/login")}
    assert {(reply.status_code, "Log in to the console" in reply.text) for reply in forms} == {(401, True)}
    assert world.count("unsent_forms") == 0


def test_every_post_needs_the_token_of_its_own_session(world, visitor):
    forms = [{}, {"csrf_token": "made up"}, {"csrf_token": Visitor(world).token()}]

    replies = [visitor.client.post(f"/console{path}", data=form) for path in routes("POST", ANY_IDS) for form in forms]

    assert {(reply.status_code, "form is out of date" in reply.text) for reply in replies} == {(400, True)}
    assert visitor.is_logged_in


def test_a_name_is_throttled_across_processes_and_alike_whether_it_exists(world, name):
    def guesses(name):
        replies = []
        for password in ["wrong"] * guessing.LOGIN.tries + [PASSWORD]:
            world.configure()
            replies.append(Visitor(world).log_in(name, password))
        return [(reply.status_code, reply.text.split('role="alert">')[1].partition("<")[0]) for reply in replies]

    of_real = guesses(name.upper())

    assert [status for status, _ in of_real] == [401] * guessing.LOGIN.tries + [429]
    assert guesses("nobody") == of_real
    assert Visitor(world).log_in(name).status_code == 429
    world.sql("UPDATE login_tries SET expires_at = now()")
    assert Visitor(world).log_in(name).status_code == 303
    assert world.count("login_tries") == 0


def test_guesses_made_at_once_are_all_counted(world, name, monkeypatch):
    monkeypatch.setattr(logins, "_strangers_hashing", threading.BoundedSemaphore(8))

    def guess(_):
        with pytest.raises(Refusal) as refusal:
            logins.check_password(world.engine, name, "wrong")
        return refusal.value.status

    assert sorted(in_parallel(8, guess)) == [401] * guessing.LOGIN.tries + [429] * 3


def test_only_a_known_browser_logs_in_while_strangers_keep_the_process_busy(world, visitor, name, monkeypatch):
    monkeypatch.setattr(logins, "_strangers_hashing", threading.BoundedSemaphore(0))

    assert (Visitor(world).log_in(name).status_code, visitor.log_in(name).status_code) == (429, 303)


def use_up_tries(visitor, name):
    statuses = [visitor.log_in(name, "wrong").status_code for _ in range(guessing.LOGIN.tries + 1)]
    assert statuses == [401] * guessing.LOGIN.tries + [429]


def test_a_stranger_cannot_lock_out_a_browser_that_has_logged_in_before(world, visitor, name):
    visitor.post("/logout")
    use_up_tries(Visitor(world), name)

    assert visitor.log_in(name).status_code == 303
    assert Visitor(world).log_in(name).status_code == 429
    use_up_tries(visitor, name)


def test_being_known_under_one_name_gives_no_tries_at_another(world, visitor, name):
    add_operator(world, other := f"{name}.other")
    link = world.cli("operators", "update", name, "--login-link", "--json").json["login_link"]
    use_up_tries(Visitor(world), other)

    assert visitor.log_in(other, browser=link.partition("=")[2]).status_code == 429


@pytest.mark.parametrize("source", ["command", "account page"])
def test_a_login_link_lets_a_new_browser_past_a_stranger_for_an_hour(world, visitor, name, source):
    use_up_tries(Visitor(world), name)
    if source == "command":
        shown = world.cli("operators", "update", name, "--login-link").stdout
    else:
        assert visitor.post("/account/login-link", password="wrong").status_code == 422
        visitor.post("/account/login-link", password=PASSWORD)
        shown = visitor.get("/account").text
    link, new = re.search(r"/login\?browser=[\w-]+", shown)[0], Visitor(world)

    assert f'action="/console{link}"' in new.get(link).text
    assert not new.is_logged_in
    assert new.post(link, name=name, password=PASSWORD).status_code == 303
    world.sql("UPDATE known_browsers SET expires_at = expires_at - interval '1 hour'")
    assert Visitor(world).post(link, name=name, password=PASSWORD).status_code == 429
    assert new.log_in(name).status_code == 303


def test_only_the_latest_browsers_stay_known(world, name):
    with world.engine.begin() as conn:
        operator = operators.lock_operator(conn, name)
        tokens = [guessing.remember_browser(conn, operator.id, "") for _ in range(guessing.MAX_BROWSERS + 1)]

        assert [guessing.known_browser(conn, name, token) for token in tokens] == ["", *tokens[1:]]


def test_a_double_click_on_log_in_or_log_out_is_no_error(world, name):
    visitor = Visitor(world)
    form = {"csrf_token": visitor.token(), "form_key": "one", "name": name, "password": PASSWORD}

    for path, logged_in in (("/console/login", True), ("/console/logout", False)):
        for each in (with_cookie_of(visitor, world), visitor, visitor):
            reply = each.client.post(path, data=form, follow_redirects=True)
            assert (reply.status_code, 'role="alert"' in reply.text) == (200, False)
        assert visitor.is_logged_in == logged_in
    assert world.count("operator_actions", f"operator = '{name}'") == 1


def test_a_login_page_that_has_outlived_its_cookie_still_works(world, name):
    form = {"csrf_token": Visitor(world).token(), "name": name, "password": PASSWORD}

    for site, status in [("same-origin", 303), ("cross-site", 400), ("none", 400)]:
        reply = Visitor(world).client.post("/console/login", data=form, headers={"Sec-Fetch-Site": site})
        assert reply.status_code == status


@pytest.mark.parametrize(
    "ending",
    [
        lambda world, visitor, name: visitor.post("/logout"),
        lambda world, visitor, name: visitor.log_in(name),
        lambda world, visitor, name: world.sql("UPDATE operator_sessions SET expires_at = now()"),
        lambda world, visitor, name: (world.cli("operators", "remove", name), add_operator(world, name)),
    ],
    ids=["logout", "another login", "expiry", "removal"],
)
def test_a_copy_of_the_cookie_ends_with_its_session(world, visitor, name, ending):
    copy = with_cookie_of(visitor, world)
    assert copy.is_logged_in

    ending(world, visitor, name)

    assert not copy.is_logged_in


@pytest.mark.parametrize(("secret_key", "holds"), [(SECRET_KEY, True), (f"another {SECRET_KEY}", False)])
def test_a_session_holds_in_any_process_with_the_same_secret_key(world, visitor, secret_key, holds):
    settings = make_settings(database_url=world.settings.database_url, secret_key=secret_key)
    with World(settings, world.simulator) as other:
        assert with_cookie_of(visitor, other).is_logged_in == holds


def test_a_login_leads_back_to_the_page_that_was_wanted_and_never_off_the_console(world, name):
    visitor = Visitor(world)
    form = visitor.get("/payments", state="unknown").location.removeprefix("/console")
    assert visitor.post(form, name=name, password=PASSWORD).location == "/console/payments?state=unknown"

    for elsewhere in ("https://a.example/console", "//a.example", "/console/../docs", "/console\\a", "/console?\r\na"):
        assert visitor.log_in(name, next=elsewhere).location == "/console"


@pytest.mark.parametrize(
    ("base_url", "headers", "secure"),
    [
        ("http://localhost:8000", {}, False),
        ("http://127.0.0.1:8000", {}, False),
        ("http://[::1]:8000", {}, False),
        ("https://localhost", {}, True),
        ("http://pay.example", {}, True),
        ("http://localhost.example", {}, True),
        ("http://127.0.0.1:8000", {"X-Forwarded-For": "192.0.2.1"}, True),
    ],
)
def test_the_cookie_is_secure_except_on_plain_loopback(world, base_url, headers, secure):
    cookie = world.app.test_client().get("/console/login", base_url=base_url, headers=headers).headers["Set-Cookie"]

    assert set(cookie.split("; ")[1:]) == {"HttpOnly", "SameSite=Lax", "Path=/console", *["Secure"] * secure}


def test_pages_redirects_and_errors_carry_the_strict_headers(world, visitor):
    for reply in (visitor.get("/"), visitor.get("/nowhere"), Visitor(world).get(""), Visitor(world).get("/login")):
        policy = reply.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'")
        assert {source for rule in policy.split("; ") for source in rule.split()[1:]} == {"'none'", "'self'"}
        assert (reply.headers["Cache-Control"], reply.headers["X-Content-Type-Options"]) == ("no-store", "nosniff")


def test_the_api_keeps_its_own_errors_and_sets_no_cookie(visitor):
    for path, status in [("/consoles", 404), ("/v1/payments", 401)]:
        reply = visitor.client.get(path)
        assert (reply.json["status"], reply.headers.get("Set-Cookie")) == (status, None)


@pytest.mark.parametrize(
    ("typed", "status"), [("a\0b", 422), ("a" * 140_000, 413), ("", 401)], ids=["NUL", "huge", "empty"]
)
def test_a_bad_login_form_gets_a_page(world, typed, status):
    reply = Visitor(world).log_in(typed)

    assert (reply.status_code, reply.mimetype) == (status, "text/html")


def test_a_database_that_is_away_gets_a_page(world, databases):
    with World(make_settings(**databases.urls("missing")), world.simulator) as away:
        reply = Visitor(away).log_in("ada")

    assert (reply.status_code, "database is unavailable" in reply.text) == (503, True)
