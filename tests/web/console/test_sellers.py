"""Paying sellers from the console."""

import re

import pytest

from app.disbursements import guard
from tests.cases import troubles
from tests.disbursements.sellers import SELLERS_IBAN, add_bank, disburse, earn, make_file, seller_by_bank, shown
from tests.web.console.browsing import LONG, MARKUP, logged_in, words_of
from tests.web.console.exports import rows_of
from tests.web.routes import SELLER
from tests.world import in_parallel

LONG_WALLET = f"seller:{'w' * 150}"


@pytest.fixture
def ada(world):
    return logged_in(world)


@pytest.fixture
def bank_id(shop):
    return add_bank(shop)


def confirm(visitor, path, **form):
    """Open the form and send it."""
    seen = re.search(r'name="seen" value="([^"]*)"', visitor.get(path).text)
    return visitor.post(path, seen=seen[1] if seen else "", reason="Checked.", **form)


def transfer(shop):
    earn(shop, "seller:1", 2500, "USD")
    disbursement_id = disburse(shop, shop.ok("/v1/destinations", {"account": "seller:1", **SELLER})["id"])
    shop.world.work()
    return disbursement_id


def test_an_admin_runs_files_downloads_and_marks(world, screen):
    shop = world.add_shop(LONG)
    add_bank(shop, "Main account at a bank with a long name")
    at_bank = {"bank": "Main account at a bank with a long name"}
    seller_by_bank(shop, LONG_WALLET, 98_765_432_100, name=LONG[:70], **at_bank)
    small = seller_by_bank(shop, "seller:8", 499, name=MARKUP, **at_bank)
    seller_by_bank(shop, "seller:9", 1250, **at_bank)
    earn(shop, "seller:8:pending", 12_345_678)

    assert "Available 4.99 EUR Pending 123,456.78 EUR" in screen.open(f"/destinations/{small}")
    screen.open("/destinations")
    screen.click("Runs", "link")
    assert "from 3 wallets" in screen.click("Preview a run", "link")
    screen.fill("Leave out wallets below", "5")
    assert "987,654,333.50 EUR from 2 wallets" in screen.click("Preview again")
    screen.fill("Reason", "Friday's run.")
    assert "Asked to pay 987,654,333.50 EUR from 2 wallets" in screen.click_twice("Confirm")

    screen.click("Files", "link")
    screen.click("Make a file", "link")
    screen.page.get_by_label("Format").select_option("pain.001.001.03")
    screen.fill("Reason", "Friday's file.")
    assert "Made a file of 2 disbursements" in screen.click_twice("Confirm")
    assert "Nobody has downloaded it" in screen.click("dsf_", "link")
    with screen.page.expect_download() as download:
        screen.page.get_by_role("button", name="Download the file").click()
    [(file_id, stored)] = world.sql("SELECT id, content FROM disbursement_files")
    assert (download.value.path().read_bytes(), b"pain.001.001.03" in stored) == (stored, True)

    screen.click("Mark as paid", "link")
    screen.fill("Reason", "The bank's portal shows it.")
    assert "Downloaded by ada" in screen.click_twice("Confirm")
    assert "rests on a person's word" in screen.click("dsb_", "link")

    assert [shop.balance(code, "EUR") for code in (LONG_WALLET, "seller:8", "seller:9")] == [0, 499, 0]
    assert world.sql("SELECT status, file_id FROM disbursements") == [("paid", file_id)] * 2
    logged = world.sql("SELECT action FROM operator_actions WHERE subject ~ '^(mer|bnk|dsf)_' ORDER BY created_at")
    assert [action for (action,) in logged] == ["run", "make_file", "download", "mark_paid"]
    assert world.audit().violations == []


@pytest.mark.parametrize("screen", [390], indirect=True)
def test_a_transfer_in_doubt_shows_its_calls_and_its_case(world, shop, screen):
    shop.provider.inject("*", "500_before", times=None)
    disbursement_id = transfer(shop)
    troubles.sweep_after(world, 86400)

    page = screen.open(f"/disbursements/{disbursement_id}")
    assert ("may have been made" in page, "Transfer sent Unknown" in page, "Cancel" in page) == (True, True, False)
    screen.click("Open case", "link")
    screen.click(f"disbursement …{disbursement_id[-4:]}", "link")
    assert "the seller is paid twice" in screen.click("Mark as failed", "link")
    screen.fill("Reason", "Not in the dashboard.")

    assert "Closed cases" in screen.click("Confirm")
    assert (shop.balance("seller:1"), world.open_cases()) == (2500, [])


def test_runs_sent_at_once_pay_once(world, shop, ada, bank_id):
    for number in range(3):
        seller_by_bank(shop, f"seller:{number}")
    path = f"/runs/{shop.id}/EUR/pay"
    assert "like 1234.50" in ada.get(path, minimum="a lot").text
    assert (ada.get(path).status_code, world.count("disbursements")) == (200, 0)

    twins = in_parallel(2, lambda _: ada.post(path, form_key="same", reason="Friday.").status_code)
    another = ada.post(path, reason="Mine too.")

    assert (twins, another.status_code, "No wallet is due" in another.text) == ([303, 303], 409, True)
    assert "Mine too.</textarea>" in another.text
    assert (world.count("disbursements"), world.count("operator_actions", "action = 'run'")) == (3, 1)


def test_only_what_is_not_in_a_file_is_cancelled(shop, ada, bank_id):
    destination = seller_by_bank(shop)
    filed = disburse(shop, destination, amount=300)
    make_file(shop, bank_id)
    pending = disburse(shop, destination)

    replies = [
        confirm(ada, f"/disbursements/{path}") for path in (f"{pending}/paid", f"{pending}/cancel", f"{filed}/cancel")
    ]

    assert [reply.status_code for reply in replies] == [409, 303, 409]
    assert "is in transit cannot be cancelled" in replies[2].text
    assert (shop.balance("seller:7", "EUR"), confirm(ada, f"/banks/{bank_id}/file").status_code) == (700, 409)


@pytest.mark.parametrize("section", ["disbursements", "files"])
def test_a_stale_form_does_not_overturn_anothers_word(shop, ada, bank_id, section):
    disbursement_id = disburse(shop, seller_by_bank(shop))
    file_id = make_file(shop, bank_id)["id"]
    path = f"/{section}/{file_id if section == 'files' else disbursement_id}"
    stale = re.search(r'name="seen" value="([^"]*)"', ada.get(f"{path}/failed").text)[1]
    confirm(ada, f"{path}/paid")

    refused = ada.post(f"{path}/failed", seen=stale, reason="Rejected.")

    assert (refused.status_code, shown(shop, disbursement_id)["status"]) == (409, "paid")
    assert re.findall(r">Mark as (\w+)", ada.get(path).text) == ["failed"]
    assert (confirm(ada, f"{path}/failed").status_code, shop.balance("seller:7", "EUR")) == (303, 1000)


def test_a_pause_needs_a_person_and_stops_runs_and_files(world, shop, ada, bank_id):
    disbursement_id = disburse(shop, seller_by_bank(shop), amount=300)

    assert [confirm(ada, f"/runs/{shop.id}/pause").status_code for _ in range(2)] == [303, 409]

    assert "Shop: disbursements are paused." in words_of(ada.get(""))
    for path in ("/disbursements", f"/disbursements/{disbursement_id}", "/runs"):
        assert "ada: Checked." in ada.get(path).text
    assert [confirm(ada, path).status_code for path in (f"/runs/{shop.id}/EUR/pay", f"/banks/{bank_id}/file")] == [
        409
    ] * 2
    assert ada.post(f"/runs/{shop.id}/resume", seen="An older pause.", reason="Fine.").status_code == 409
    assert confirm(ada, f"/runs/{shop.id}/resume").status_code == 303
    assert "paused" not in words_of(ada.get(""))


def test_a_disbursement_that_the_books_lack_is_named_in_full(world, shop, ada):
    lost = "dsb_01h455vb4pex5vsknk084sn02q"
    with world.engine.begin() as conn:
        guard.report_unknown(conn, shop.id, lost, "The bank paid 5.00 EUR", {})

    page = ada.get(f"/cases/{troubles.open_case(shop, 'unknown_disbursement')['id']}").text

    assert (lost in page, f"/disbursements/{lost}" in page) == (True, False)
    assert "could be paid twice" in ada.get(f"/runs/{shop.id}/resume").text


def test_lists_filter_and_export_and_the_search_takes_every_id(world, shop, ada, bank_id):
    destination = seller_by_bank(shop, name="=cmd|x")
    filed = disburse(shop, destination, amount=300, reference="=SUM(A1)")
    file_id = make_file(shop, bank_id)["id"]
    shop.pay(amount=5000)
    sent = transfer(shop)

    def listed(**query):
        return [row[0] for row in rows_of(ada.get("/disbursements", format="csv", **query))[1:]]

    assert (listed(), listed(status="paid"), listed(wallet="seller:7")) == ([sent, filed], [sent], [filed])
    assert listed(merchant=world.add_shop("Other").id) == []
    assert rows_of(ada.get(f"/files/{file_id}", format="csv"))[1][4] == "'=SUM(A1)"
    assert rows_of(ada.get("/destinations", format="csv"))[2][5:] == ["'=cmd|x", "EUR", "7.00", "0.00"]
    assert not any(SELLERS_IBAN in ada.get(path).text for path in ("/destinations", f"/destinations/{destination}"))
    for typed, page in {
        filed: f"/disbursements/{filed}",
        filed.upper().replace("_", "-"): f"/disbursements/{filed}",
        world.sql("SELECT min(id) FROM journals WHERE reference = :id", id=filed)[0][0]: f"/disbursements/{filed}",
        shown(shop, sent)["provider_reference"]: f"/disbursements/{sent}",
        file_id: f"/files/{file_id}",
        destination: f"/destinations/{destination}",
    }.items():
        assert f'href="/console{page}' in ada.get("/payments", q=typed).text, typed
