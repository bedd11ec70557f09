"""Importing reports."""

import pytest

from app.web.console import access
from tests.cases import troubles
from tests.web.console.browsing import logged_in, words_of

PLAIN = "id;date;type;reference;currency;gross\n"


@pytest.fixture
def ada(world):
    return logged_in(world)


def test_a_dry_run_changes_nothing_and_an_upload_books_the_report(ada, world, shop):
    shop.pay()
    report = shop.provider.report()

    assert "Matched 1" in words_of(ada.upload(shop, report, dry_run="on"))
    assert (world.count("settlement_imports"), shop.balance("psp_fees")) == (0, 0)

    assert "report and the ledger agree" in ada.upload(shop, report, "März.csv").text
    assert world.sql("SELECT source, actor FROM settlement_imports") == [("März.csv", "ada")]
    assert shop.balance(shop.account.clearing_account) == shop.provider.balance()["USD"] < 1999
    assert "März.csv" in ada.get("/settlements").text


def test_an_upload_is_read_with_the_forms_options(ada, world, shop):
    report = f"{PLAIN}1;01/02/2026 12:00;capture;pi_x;KWD;1,250\n"
    options = {"timezone": "Asia/Tokyo", "date_order": "dmy", "decimal_mark": "comma"}
    for change, cause in [
        ({"date_order": ""}, "set the date order below"),
        ({"decimal_mark": ""}, "set the decimal mark below"),
        ({"timezone": "../Mars"}, "timezone must be a name"),
        ({"date_order": "ymd"}, "date order is one of"),
        ({"filename": ""}, "Choose a report"),
    ]:
        refused = ada.upload(shop, report, **options | change)
        assert (refused.status_code, cause in refused.text) == (422, True), cause
    assert "No header of a settlement report" in ada.upload(shop, "").text
    assert world.count("settlement_imports") == 0

    assert "Missing in ledger Capture pi_x 1.250 KWD Nothing" in words_of(ada.upload(shop, report, **options))

    assert world.sql("SELECT CAST(occurred_at AS text) FROM settlement_lines") == [("2026-02-01 03:00:00+00",)]
    assert "Open in all: 1." in ada.get("").text
    case = ada.get(f"/cases/{troubles.open_case(shop, 'missing_in_ledger')['id']}")
    assert "Reported 1.250 KWD" in words_of(case)


def test_an_upload_has_its_own_size_limit(ada, world, shop, monkeypatch):
    monkeypatch.setattr(access, "MAX_UPLOAD_BYTES", 2**20)
    lines = "".join(f"{number:060};2026-01-01;fee;;USD;-1.00\n" for number in range(1000))
    assert len(lines) > access.MAX_FORM_BYTES

    assert "Lines 1,000" in words_of(ada.upload(shop, PLAIN + lines, dry_run="on"))
    refused = ada.upload(shop, PLAIN + lines * 20)
    assert (refused.status_code, "limit of 1 MiB" in refused.text) == (413, True)
