"""Forms that arrive without a session, or out of date."""

import html
import io
import re
from collections import defaultdict
from contextlib import contextmanager

import pytest
from sqlalchemy import event, exc
from werkzeug.datastructures import MultiDict

from app.web.console import acting
from tests.cases import troubles
from tests.web.console.browsing import MARKUP, PASSWORD, Visitor, logged_in, routes, words_of

TYPED = f'The dashboard says "paid".\r\n{MARKUP}'


@pytest.fixture
def ada(world):
    return logged_in(world)


def expire(world):
    world.sql("UPDATE operator_sessions SET expires_at = now()")


@contextmanager
def database_away(world):
    def refuse(*_):
        raise exc.OperationalError(None, None, ConnectionRefusedError("Connection refused"))

    engine = world.app.extensions["payonce"].engine
    event.listen(engine, "before_cursor_execute", refuse)
    try:
        yield
    finally:
        event.remove(engine, "before_cursor_execute", refuse)


def form_of(reply):
    action, body = re.search(r'(?s)<main.*?<form[^>]* action="([^"]+)"(.*?)</form>', reply.text).groups()
    hidden = re.findall(r'type="hidden" name="([^"]+)" value="([^"]*)"', body)
    return html.unescape(action), MultiDict((name, html.unescape(value)) for name, value in hidden)


def send(visitor, reply, **typed):
    action, fields = form_of(reply)
    fields.update(typed)
    return visitor.client.post(action, data=fields, follow_redirects=True)


def test_every_form_comes_back_whole_after_a_login(world, ada):
    for path in routes("POST", defaultdict(lambda: "x")):
        if not path.startswith(("/log", "/account/")):
            expire(world)
            login = ada.post(path, {"back": "/console/cases"}, form_key="one", reason=TYPED, chosen=["a", "b"])

            action, fields = form_of(back := send(ada, login, name="ada", password=PASSWORD))

            assert "<h2>Your form</h2>" not in back.text, f"{path} has no title"
            assert action == f"/console{path}?back=%2Fconsole%2Fcases"
            assert (fields["form_key"], fields["reason"], fields.getlist("chosen")) == ("one", TYPED, ["a", "b"])


def test_a_form_outlives_a_logout_and_a_wrong_password_and_is_sent_only_by_its_operator(world, shop, ada):
    troubles.money_in_suspense(shop)
    path = f"/console/cases/{troubles.open_case(shop, 'money_in_suspense')['id']}"
    fix = {"action": "reclassify", "account": "revenue", "reason": "A second order.", "csrf_token": ada.token()}
    ada.post("/logout")

    wrong = send(ada, ada.client.post(path, data=fix), name="ada", password="wrong")
    back = send(ada, wrong, name="ada", password=PASSWORD)

    assert world.open_cases() == ["money_in_suspense"]
    assert "No form is waiting" in logged_in(world, "bob").client.get(back.request.url).text
    send(ada, back)
    assert (world.open_cases(), shop.balance("suspense")) == ([], 0)


def test_passwords_codes_and_card_numbers_are_not_kept(world, ada):
    for path, form in [
        ("/account/second-factor/remove", {"password": PASSWORD, "code": "918273"}),
        ("/cases/x", {"password": PASSWORD, "reason": "Card 4242 4242 4242 4242."}),
    ]:
        expire(world)
        assert "was not sent" in send(ada, ada.post(path, **form), name="ada", password=PASSWORD).text

    assert not re.search(f"{PASSWORD}|918273|4242 ", str(world.sql("SELECT form FROM unsent_forms")))


def test_an_upload_keeps_its_fields_and_asks_for_the_file_again(world, ada):
    def upload():
        return ada.post("/settlements", dry_run="on", file=(io.BytesIO(b"x" * 100_000), "report.csv"))

    expire(world)
    back = send(ada, upload(), name="ada", password=PASSWORD)
    assert (form_of(back)[1]["dry_run"], "Choose it again" in back.text) == ("on", True)

    ada.post("/logout")
    assert "choose the file again" in upload().text


def test_a_form_that_is_out_of_date_comes_back(ada):
    stale = {"csrf_token": "stale", "form_key": "one", "reason": TYPED}

    back = ada.client.post(
        "/console/cases/x", data=stale, headers={"Sec-Fetch-Site": "same-origin"}, follow_redirects=True
    )

    assert (form_of(back)[1]["reason"], MARKUP in back.text) == (TYPED, False)
    assert "no such case" in send(ada, back).text


def test_a_refund_whose_commit_went_unanswered_is_sent_again_and_made_once(shop, ada, monkeypatch):
    payment_id, once = shop.pay()["id"], acting.once
    refund = {"step": "confirm", "amount": "5.00", "refunds_seen": "0", "reason": TYPED}

    def lose_the_answer(*args, **kwargs):
        once(*args, **kwargs)
        raise exc.OperationalError(None, None, ConnectionResetError("Connection lost"))

    with monkeypatch.context() as patch:
        patch.setattr(acting, "once", lose_the_answer)
        away = ada.post(f"/payments/{payment_id}/refund", **refund)

    assert (away.status_code, MARKUP in away.text) == (503, False)
    assert "Refund a payment Amount 5.00 Reason The dashboard" in words_of(away)
    assert "Asked for a refund of 5.00 USD" in send(ada, away).text
    assert len(shop.refunds(payment_id)) == 1


def test_a_form_outlives_an_outage_during_its_login(world, ada):
    expire(world)
    login = ada.post("/cases/x", form_key="one", reason=TYPED)

    with database_away(world):
        away = send(ada, login, name="ada", password=PASSWORD)

    assert (away.status_code, PASSWORD in away.text) == (503, False)
    fields = form_of(send(ada, away, name="ada", password=PASSWORD))[1]
    assert (fields["form_key"], fields["reason"]) == ("one", TYPED)


def test_an_outage_hands_back_an_uploads_fields_and_nothing_secret_forged_or_too_large(world, ada):
    forged = {"data": {"reason": "Planted"}, "headers": {"Sec-Fetch-Site": "cross-site"}}

    with database_away(world):
        upload = ada.post("/settlements", dry_run="on", file=(io.BytesIO(b"x" * 100_000), "report.csv"))
        others = [
            ada.post("/account/password", password=PASSWORD),
            ada.client.post("/console/cases/x", **forged),
            ada.post("/cases/x", reason="Planted" * 10_000),
        ]

    assert (upload.status_code, form_of(upload)[1]["dry_run"]) == (503, "on")
    assert [reply.status_code for reply in others] == [503, 400, 503]
    assert not re.search(f"{PASSWORD}|Planted", "".join(reply.text for reply in others))


@pytest.mark.parametrize("is_logged_in", [True, False])
def test_a_forged_form_cannot_be_planted(world, ada, is_logged_in):
    if not is_logged_in:
        expire(world)

    for site, token, is_shown in [
        ("cross-site", Visitor(world).token(), False),
        ("same-site", ada.token(), False),
        ("", Visitor(world).token(), True),
    ]:
        form = {"csrf_token": token, "reason": "Planted"}
        reply = ada.client.post("/console/cases/x", data=form, headers={"Sec-Fetch-Site": site})

        assert (reply.status_code, "Planted" in reply.text) == (400, is_shown)
        assert "<form" not in reply.text.partition("<main")[2]
    assert ada.log_in("ada").location == "/console"
    assert ada.post("/login", name="ada", password=PASSWORD, kept="e30.forged").location == "/console"
