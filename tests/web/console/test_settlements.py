"""Importing reports."""

import io
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from app.reconciliation import pruning, reports
from app.reconciliation.settlements import pulling, results, uploads
from app.web.console import access, import_wording, settlements
from tests.cases import troubles
from tests.web.console.browsing import Visitor, logged_in, words_of
from tests.web.console.exports import rows_of
from tests.world import in_parallel

PLAIN = "id;date;type;reference;currency;gross\n"
STRAY = f"{PLAIN}1;2026-01-01;capture;pi_x;USD;12.50\n"


@pytest.fixture
def ada(world):
    return logged_in(world)


def test_a_dry_run_changes_nothing_and_an_upload_books_the_report(ada, world, shop):
    shop.pay()
    report = shop.provider.report()

    assert "Matched 1" in words_of(ada.upload(shop, report, dry_run="on"))
    assert (world.count("settlement_imports"), shop.balance("psp_fees")) == (0, 0)

    assert "report and the ledger agree" in followed(ada, ada.upload(shop, report, "März.csv")).text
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

    assert "a capture of 1.250 KWD" in followed(ada, ada.upload(shop, report, **options)).text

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


def followed(visitor, reply):
    assert reply.status_code == 303
    return visitor.client.get(reply.location)


def dry_run(visitor, shop, report=STRAY, **form):
    return re.search(r'name="upload" value="(\w+)"', visitor.upload(shop, report, dry_run="on", **form).text)[1]


def test_a_dry_run_is_imported_with_its_options_and_only_by_its_operator(ada, world, shop, monkeypatch):
    monkeypatch.setattr(uploads, "_PART_BYTES", 16)
    report = f"{PLAIN}1;01/02/2026 12:00;capture;pi_x;KWD;1,250\n"
    upload = dry_run(ada, shop, report, timezone="Asia/Tokyo", date_order="dmy", decimal_mark="comma")
    assert (world.count("cases"), world.count("operator_actions", "action = 'import'")) == (0, 0)
    assert logged_in(world, "bob").post("/settlements/confirm", upload=upload).status_code == 410

    page = followed(ada, ada.post("/settlements/confirm", upload=upload))

    assert "capture of 1.250 KWD" in page.text
    assert world.sql("SELECT CAST(occurred_at AS text) FROM settlement_lines") == [("2026-02-01 03:00:00+00",)]
    assert world.count("settlement_upload_parts") == 0
    logged = "SELECT operator, summary FROM operator_actions a JOIN settlement_imports i ON i.id = a.subject"
    assert world.sql(logged) == [("ada", "Imported report.csv for Shop · stripe.")]


@pytest.mark.parametrize("after_dry_run", [True, False])
def test_a_double_click_imports_once_and_shows_success_twice(ada, world, shop, after_dry_run):
    upload, tabs = dry_run(ada, shop), [ada, Visitor(world)]
    tabs[1].log_in("ada")

    def click(index):
        if after_dry_run:
            return tabs[index].post("/settlements/confirm", upload=upload)
        return tabs[index].upload(shop, STRAY, form_key="one")

    first, second = in_parallel(2, click)

    assert first.location == second.location == click(0).location
    assert "Imported report.csv" in followed(tabs[1], second).text
    assert (world.count("settlement_imports"), world.count("operator_actions", "action = 'import'")) == (1, 1)


def test_the_same_form_with_another_file_is_imported(ada, world, shop):
    for report in (STRAY, STRAY.replace("1;", "2;")):
        ada.upload(shop, report, form_key="one")

    assert world.count("settlement_lines") == 2


def test_kept_files_are_few_and_expire(ada, world, shop):
    oldest, *_, newest = (dry_run(ada, shop) for _ in range(uploads.KEPT_PER_OPERATOR + 1))
    assert ada.post("/settlements/confirm", upload=oldest).status_code == 410
    pruning.prune(world.engine, world.settings)
    assert world.count("settlement_upload_parts") == uploads.KEPT_PER_OPERATOR
    world.sql("UPDATE settlement_uploads SET created_at = created_at - interval '61 minutes'")

    late = ada.post("/settlements/confirm", upload=newest, timezone="Asia/Tokyo")
    pruning.prune(world.engine, world.settings)

    assert (late.status_code, "Choose it again" in late.text) == (410, True)
    assert 'placeholder="UTC" value="Asia/Tokyo"' in late.text
    assert (world.count("settlement_upload_parts"), world.count("settlement_imports")) == (0, 0)


def test_only_an_admin_is_offered_the_form(ada, world, shop):
    support = logged_in(world, "sam", "support")

    assert ["Upload a report" in each.get("/settlements").text for each in (ada, support)] == [True, False]
    assert support.upload(shop, STRAY).status_code == 403


def test_each_difference_is_told_plainly_with_its_case(ada, world, shop, tmp_path):
    paid, _ = shop.pay(), shop.pay(amount=700)
    today, later = datetime.now(UTC).date(), datetime.now(UTC).date() + timedelta(days=5)
    ada.upload(shop, f"{PLAIN}f;{today};fee;;USD;-1.00\n")
    (file := tmp_path / "=cmd.csv").write_text(
        f"{PLAIN}f;{today};fee;;USD;-2.00\n1;{today};capture;{paid['provider_reference']};USD;20.00\n"
        f"2;{today};refund;=re_x;USD;-5.00\n3;{later};mystery;;USD;3.00\n"
    )
    world.cli("settlements", "import", str(file), "--provider", shop.account.id)
    listed = rows_of(ada.get("/settlements", format="csv"))[1]
    path = f"/settlements/{listed[-1]}"

    page = ada.get(path)

    for told in (
        "For this capture, the reports show 20.00 USD and the ledger has 19.99 USD.",
        "The report has a refund of 5.00 USD that is not in the ledger.",
        "The ledger has a capture of 7.00 USD that no report shows.",
        "A line of 3.00 USD has the unknown type “mystery”",
        "gives -2.00 USD for a line that was imported before as -1.00 USD",
        "still open: 5 of 5",
    ):
        assert told in words_of(page)
    assert set(re.findall(r"/cases/(case_\w+)", page.text)) == {id for (id,) in world.sql("SELECT id FROM cases")}
    refund = next(row for row in rows_of(ada.get(path, format="csv")) if row[1] == "missing_in_ledger")
    assert (listed[1], refund[3], refund[5], refund[-1]) == ("'=cmd.csv", "'=re_x", "-5.00", "open")


def test_a_result_follows_its_case_when_that_closes_and_opens_again(ada, world, shop):
    path = ada.upload(shop, STRAY).location
    first = troubles.open_case(shop, "missing_in_ledger")["id"]

    troubles.resolve(shop, "missing_in_ledger", "dismiss")
    closed = ada.client.get(path)
    pulling.review_differences(world.engine, world.settings)
    again = ada.client.get(path)

    assert (first in closed.text, "See the case Closed" in words_of(closed)) == (True, True)
    assert (first in again.text, "See the case Open" in words_of(again)) == (False, True)


def test_only_so_many_differences_are_kept_and_shown(ada, shop, monkeypatch):
    monkeypatch.setattr(results, "MAX_KEPT", 3)
    monkeypatch.setattr(settlements, "DIFFERENCES_SHOWN", 2)

    reply = ada.upload(shop, PLAIN + "".join(f"{n};2026-01-01;capture;pi_{n};USD;1.00\n" for n in range(4)))

    page = words_of(followed(ada, reply))
    assert ("The first 2 of 4. The CSV has the first 3." in page, page.count("See the case Open")) == (True, 2)
    assert len(rows_of(ada.client.get(f"{reply.location}?format=csv"))) == 1 + 3


def test_a_pull_opens_and_so_does_an_import_of_the_last_release(ada, world, shop):
    shop.pay()
    path = f"/settlements/{pulling.pull(world.engine, world.settings, shop.account.id, actor='payonce').id}"
    assert re.search("Pulled from the provider .* Matched 1", words_of(ada.get(path)))

    world.sql("UPDATE settlement_imports SET totals = NULL, differences = NULL, mismatches = 2")

    old = words_of(ada.get(path))
    assert ("kept only these counts" in old, "Differences 2" in old, "Matched" in old) == (True, True, False)
    assert path in ada.get("/settlements").text
    assert ada.get("/settlements/x").status_code == 404


def test_a_refusal_names_accounts_and_not_their_ids(ada, world, shop):
    other = world.add_shop("Other")
    other.pay()

    refused = words_of(ada.upload(shop, other.provider.report()))

    assert "payments of Other · stripe, so it is not a report of Shop · stripe" in refused
    assert "Choose the provider account" in ada.post("/settlements", file=(io.BytesIO(b"x"), "a.csv")).text


def test_no_message_of_an_import_names_a_flag_in_the_console():
    sources = [file for part in (reports, results) for file in Path(part.__file__).parent.glob("*.py")]
    messages = [found for file in sources for found in re.findall(r'"(.* --[a-z].*)"', file.read_text())]

    assert len(messages) >= 6
    for message in messages:
        assert "--" not in import_wording.refusal(re.sub(r"{[\w.]*order}", "dmy", message), {})


def test_a_dry_run_is_imported_and_its_result_opened_again(screen, world):
    shop = world.add_shop("Überlange " * 8)
    shop.pay()
    name = "settlement_" * 12 + ".csv"
    report = (
        f"{STRAY}2;2026-01-02;refund;re_{'x' * 90};USD;-9999999999.99\n3;2026-01-03;payout;po_1;EUR;-9999999999.99\n"
    )
    screen.open("/settlements")
    screen.page.get_by_label("Report (CSV").set_input_files(
        {"name": name, "mimeType": "text/csv", "buffer": report.encode()}
    )

    assert "This was a dry run" in screen.click("Upload")
    assert "Imported settlement_" in screen.click("Import this report")
    screen.page.reload()
    assert world.count("settlement_imports") == 1
    assert "Differences: 2" in screen.click("Settlements", "link")
    assert "The report has a capture of 12.50 USD that is not in the ledger." in screen.click(name, "link")
    screen.page.get_by_role("link", name="See the case").first.click()
    screen.page.wait_for_url("**/cases/case_*")
