"""An operator's own password and second factor."""

import re
import time
from collections import defaultdict
from types import SimpleNamespace

import pyotp
import pytest
from pydantic import SecretStr

from app.merchants import guessing, second_factor
from tests.web.console.browsing import PASSWORD, Visitor, logged_in, routes, words_of
from tests.web.console.test_access import with_cookie_of
from tests.world import SECRET_KEY, in_parallel

NEW = "a newer and longer password"
CHANGE = {"password": PASSWORD, "new_password": NEW, "new_password_again": NEW}


class Phone:
    """An authenticator app, and the clock that it shares with the server."""

    def __init__(self):
        self.now, self.key = time.time(), None

    def scan(self, text):
        self.key = re.search(r"Key ((?:[A-Z2-7]{4} ?){8})", text)[1].replace(" ", "")

    def code(self, steps=0):
        return pyotp.TOTP(self.key).at(int(self.now) + 30 * steps)

    def next_code(self):
        self.now += 30
        return self.code()


@pytest.fixture
def phone(monkeypatch):
    made = Phone()
    monkeypatch.setattr(second_factor, "time", SimpleNamespace(time=lambda: made.now))
    return made


@pytest.fixture
def ada(world):
    return logged_in(world, role="viewer")


def enrol(visitor, phone):
    visitor.post("/account/second-factor", password=PASSWORD)
    phone.scan(words_of(visitor.get("/account")))
    assert visitor.post("/account/second-factor/confirm", code=phone.code()).status_code == 303


def at_the_code(world):
    visitor = Visitor(world)
    assert "Code from your app" in visitor.log_in("ada").text
    return visitor


def logged(world):
    return [row.action for row in world.sql("SELECT action FROM operator_actions ORDER BY created_at")]


def test_changing_a_password_ends_the_other_sessions_and_a_double_click_changes_it_once(world, ada):
    (other := Visitor(world)).log_in("ada")

    assert [ada.post("/account/password", form_key="one", **CHANGE).status_code for _ in range(2)] == [303, 303]

    assert (ada.is_logged_in, other.is_logged_in, world.count("known_browsers")) == (True, False, 1)
    assert logged(world) == ["log_in", "log_in", "change_password"]
    assert [other.log_in("ada", each).status_code for each in (PASSWORD, NEW)] == [401, 303]


def test_a_password_change_needs_the_present_one_and_is_throttled(world, ada):
    for change, cause in [
        ({"new_password_again": "another long password"}, "differ"),
        ({"new_password": "short", "new_password_again": "short"}, "12 to 1000"),
        *[({"password": "wrong"}, "not your present password")] * (guessing.ACCOUNT.tries - 1),
        ({}, "Too many wrong tries"),
    ]:
        refused = ada.post("/account/password", **CHANGE | change).text
        assert (cause in refused, NEW in refused) == (True, False)

    assert Visitor(world).log_in("ada").status_code == 303


def test_enrolment_needs_the_password_and_a_code_and_ends_other_sessions(world, ada, phone):
    (other := Visitor(world)).log_in("ada")
    assert ada.post("/account/second-factor", password="wrong").status_code == 422
    assert ada.post("/account/second-factor/confirm", code="123456").status_code == 422
    ada.post("/account/second-factor", password=PASSWORD)
    phone.scan(words_of(ada.get("/account")))
    assert "<code>" not in other.get("/account").text
    assert ada.post("/account/second-factor/confirm", code=phone.code(5)).status_code == 422
    assert world.count("operators", "second_factor_at IS NULL") == 1

    for each in (with_cookie_of(ada, world), ada):
        assert each.post("/account/second-factor/confirm", code=phone.code()).status_code == 303

    assert (ada.is_logged_in, other.is_logged_in, logged(world)[2:]) == (True, False, ["add_second_factor"])
    assert phone.key not in str(world.sql("SELECT * FROM operators"))
    assert world.cli("operators", "list", "--json").json[0]["second_factor"] is True


def test_a_password_alone_gives_no_access_and_a_code_works_once(world, ada, phone):
    enrol(ada, phone)
    visitor = at_the_code(world)

    for code in ("", "١٢٣٤٥٦", phone.code(), phone.code(-1), phone.code(2)):
        assert (visitor.post("/login/code", code=code).status_code, visitor.is_logged_in) == (401, False)
    code = phone.next_code()
    assert Visitor(world).post("/login/code", code=code).status_code == 401
    visitor.post("/login/code", code=f"{code[:3]} {code[3:]}")

    assert visitor.is_logged_in
    assert logged(world)[2:] == ["wrong_code"] * 5 + ["log_in"]


def test_one_code_in_two_browsers_at_once_logs_one_in(world, ada, phone):
    enrol(ada, phone)
    visitors, code = [at_the_code(world), at_the_code(world)], phone.next_code()

    statuses = in_parallel(2, lambda index: visitors[index].post("/login/code", code=code, form_key="one").status_code)

    assert sorted(statuses) == [303, 401]


def test_a_double_click_or_a_second_tab_needs_no_second_code(world, ada, phone):
    enrol(ada, phone)
    visitor, code = at_the_code(world), phone.next_code()

    for each in (with_cookie_of(visitor, world), visitor, visitor):
        assert each.post("/login/code", code=code, form_key="one").status_code == 303
    assert (visitor.log_in("ada").status_code, visitor.is_logged_in) == (303, True)


def test_guesses_at_a_code_stay_counted_when_the_password_is_given_again(world, ada, phone):
    enrol(ada, phone)
    for _ in range(2):
        guesser = at_the_code(world)
        for _ in range(guessing.CODE.tries // 2):
            assert guesser.post("/login/code", code="x").status_code == 401

    assert at_the_code(world).post("/login/code", code=phone.next_code()).status_code == 429
    ada.post("/logout")
    ada.log_in("ada")
    assert ada.post("/login/code", code=phone.code()).status_code == 303


def test_a_reset_password_ends_a_login_that_waits_for_its_code(world, ada, phone):
    enrol(ada, phone)
    visitor = at_the_code(world)

    world.cli("operators", "update", "ada", "--reset-password")

    assert (visitor.post("/login/code", code=phone.next_code()).status_code, visitor.is_logged_in) == (401, False)


def test_a_session_that_an_older_release_started_without_a_code_is_refused(world, ada, phone):
    enrol(ada, phone)

    world.sql("UPDATE operator_sessions SET gave_code = DEFAULT")

    assert not ada.is_logged_in


def test_turning_it_off_needs_the_password_and_a_code(world, ada, phone):
    enrol(ada, phone)
    code = phone.next_code()

    for password, typed, status in [("wrong", code, 422), (PASSWORD, "x", 422), *[(PASSWORD, code, 303)] * 2]:
        assert ada.post("/account/second-factor/remove", password=password, code=typed).status_code == status

    assert logged(world)[2:] == ["remove_second_factor"]
    assert Visitor(world).log_in("ada").status_code == 303


def test_a_reset_second_factor_ends_sessions(world, ada, phone):
    enrol(ada, phone)

    assert world.cli("operators", "update", "ada", "--reset-second-factor", "--json").json["second_factor"] is False

    assert (ada.is_logged_in, ada.log_in("ada").status_code) == (False, 303)


def test_a_second_factor_outlives_a_change_of_the_secret_key(world, ada, phone):
    enrol(ada, phone)
    new = f"another {SECRET_KEY}"

    world.cli("secrets", "rotate", PAYONCE_SECRET_KEY=new, PAYONCE_OLD_SECRET_KEY=SECRET_KEY)
    world.configure(secret_key=SecretStr(new))

    assert at_the_code(world).post("/login/code", code=phone.next_code()).status_code == 303


def test_where_it_is_required_an_operator_without_one_reaches_only_enrolment(world, phone):
    world.configure(require_second_factor=True)
    ada, ids = logged_in(world), defaultdict(lambda: "x")
    allowed = ("/login", "/logout", "/account/second-factor/confirm", "/login/code", "/account/second-factor")

    pages = {ada.get(path).location.partition("?")[0] for path in set(routes("GET", ids)) - {"/account", "/login"}}
    forms = {ada.post(path, **CHANGE).location.partition("?")[0] for path in set(routes("POST", ids)) - {*allowed}}

    assert (pages, forms, logged(world)) == ({"/console/account"}, {"/console/unsent"}, ["log_in"])
    enrol(ada, phone)
    assert ada.is_logged_in
