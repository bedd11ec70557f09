"""Reports that are too large, or full of lines that we do not know."""

import os
import threading
from datetime import UTC, datetime

import pytest

from app.reconciliation.reports import table
from app.reconciliation.settlements import differences, fixes
from tests.web.console.browsing import logged_in

HEADER = "id,date,type,reference,currency,gross\n"
CLEARING = "psp_clearing:stripe"


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setattr(differences, "MAX_SINGLE", 2)
    monkeypatch.setattr(fixes, "_BATCH", 2)


def lines(line_type, count, start=0):
    """Each for 1.00 USD."""
    names = (f"{line_type}{number}" for number in range(start, start + count))
    return "".join(f"{name},{datetime.now(UTC):%F},{line_type},r_{name},USD,1.00\n" for name in names)


@pytest.fixture
def settle(world, shop, tmp_path):
    def run(text):
        (path := tmp_path / "report.csv").write_text(HEADER + text)
        return world.cli("settlements", "import", str(path), "--provider", shop.account.id, "--json")

    return run


def open_cases(world):
    return world.cli("cases", "list", "--json").json[::-1]


def sizes(world):
    return sorted(case["evidence"].get("lines", 1) for case in open_cases(world))


def resolve(world, case, action, *options):
    return world.cli("cases", "resolve", case["id"], "--action", action, "--reason", "Checked", *options)


def test_a_pipe_has_the_size_limit_of_a_file(world, shop, tmp_path, monkeypatch):
    report = HEADER + lines("adjustment", 300)
    os.mkfifo(pipe := tmp_path / "pipe")

    def import_within(limit_bytes):
        monkeypatch.setattr(table, "MAX_BYTES", limit_bytes)
        threading.Thread(target=pipe.write_text, args=(report,), daemon=True).start()
        return world.cli("settlements", "import", str(pipe), "--provider", shop.account.id)

    refused = import_within(len(report) - 1)
    assert (refused.exit_code, "over the limit" in refused.stderr, world.count("settlement_lines")) == (2, True, 0)
    assert (import_within(len(report)).exit_code, world.count("settlement_lines")) == (0, 300)


@pytest.mark.parametrize(("line_type", "kind"), [("mystery", "unknown_line"), ("capture", "missing_in_ledger")])
def test_many_lines_share_one_case_which_lists_them_and_moves_them_all(world, shop, settle, line_type, kind):
    results = [settle(lines(line_type, 5)) for _ in range(2)]

    assert [(result.exit_code, len(result.json["mismatches"])) for result in results] == [(1, 5)] * 2
    (case,) = open_cases(world)
    assert (case["kind"], case["evidence"]["reported"], "later" in case["evidence"]) == (kind, {"USD": 500}, False)
    shown = world.cli("cases", "show", case["id"], "--json").json
    assert [line["line"] for line in shown["lines"]] == [f"{line_type}{number}" for number in range(5)]
    assert list(shown["actions"]) == ["reclassify", "split", "dismiss"]

    assert resolve(world, case, "reclassify", "--account", "revenue").exit_code == 0

    assert [shop.balance(code) for code in ("revenue", "suspense", CLEARING)] == [500, 0, 500]
    assert (settle(lines(line_type, 5)).exit_code, world.count("cases"), world.audit().violations) == (0, 1, [])


def test_a_later_report_adds_nothing_to_the_case_that_a_person_is_reading(world, shop, settle):
    settle(lines("mystery", 3))
    (first,) = open_cases(world)
    settle(lines("mystery", 7))
    settle(lines("mystery", 9))
    assert sizes(world) == [1, 1, 3, 4]

    resolve(world, first, "reclassify", "--account", "revenue")

    assert (shop.balance("revenue"), shop.balance("suspense"), sizes(world)) == (300, 600, [1, 1, 4])


def test_a_case_is_split_by_type_and_then_by_line_and_stays_so(world, shop, settle):
    report = lines("rebate", 4) + lines("levy", 3) + lines("oddity", 1)
    settle(report)

    resolve(world, *open_cases(world), "split")
    settle(report)
    assert sizes(world) == [1, 3, 4]

    by_size = {case["evidence"].get("lines", 1): case for case in open_cases(world)}
    assert resolve(world, by_size[1], "split").exit_code == 2
    resolve(world, by_size[4], "reclassify", "--account", "revenue")
    resolve(world, by_size[3], "split")
    settle(report)
    assert (sizes(world), shop.balance("revenue"), shop.balance("suspense")) == ([1] * 4, 400, 400)


def test_a_split_into_too_many_is_refused_and_shared_lines_do_not_use_up_the_limit(world, settle, monkeypatch):
    monkeypatch.setattr(differences, "MAX_CASES", 3)
    assert settle(lines("mystery", 5) + lines("capture", 1)).exit_code == 1

    (shared,) = [case for case in open_cases(world) if case["kind"] == "unknown_line"]

    assert (resolve(world, shared, "split").exit_code, sizes(world)) == (2, [1, 5])


def test_a_dismissed_case_returns_as_one_and_closes_when_its_lines_are_explained(world, shop, settle):
    settle(lines("capture", 4))
    resolve(world, *open_cases(world), "dismiss")
    settle(lines("capture", 4))
    assert sizes(world) == [4]

    shop.change_account(shared=True)

    assert (settle(lines("capture", 4)).exit_code, open_cases(world)) == (0, [])


def test_the_console_links_the_case_and_its_import_and_resolves_it(world, shop, settle):
    import_id, ada = settle(lines("mystery", 3)).json["id"], logged_in(world)
    (case,) = open_cases(world)

    assert f"/settlements/{import_id}" in ada.get(f"/cases/{case['id']}").text
    assert ada.get(f"/settlements/{import_id}").text.count(f"/cases/{case['id']}") == 3
    reply = ada.post(f"/cases/{case['id']}", action="reclassify", account="revenue", reason="Rebates.")

    assert (reply.status_code, shop.balance("revenue"), open_cases(world)) == (303, 300, [])
