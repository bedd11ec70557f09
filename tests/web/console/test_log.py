"""The log of what operators did."""

import csv
import re

from app.merchants import operator_log
from tests.web.console.browsing import MARKUP, furnish, logged_in


def record(world, operator, summary, **more):
    with world.engine.begin() as conn:
        operator_log.record(conn, operator, "test", summary, **more)


def test_the_log_is_newest_first_by_operator_and_exported_past_its_page(world):
    vera = logged_in(world, "vera", "viewer")
    for number in range(51):
        record(world, "gone", f"Did thing {number}.", reason="=1+1")
    record(world, "cli:root", "Did thing 99.")

    page = vera.get("/log", operator="gone").text
    rows = list(csv.DictReader(vera.get("/log", operator="gone", format="csv").text.splitlines()))

    assert re.findall(r"Did thing (\d+)", page) == [str(number) for number in range(50, 0, -1)]
    assert re.findall(r'<option value="([^"]+)', page) == ["cli:root", "gone", "vera"]
    assert (len(rows), rows[0]["Summary"], rows[0]["Reason"]) == (51, "Did thing 50.", "'=1+1")


def test_each_subject_links_to_a_page(world):
    ids, ada = furnish(world), logged_in(world)
    for subject in (*(ids[f"{kind}_id"] for kind in ("payment", "case", "delivery", "provider", "import")), "opr_1"):
        record(world, "ada", MARKUP, subject=subject, reason=MARKUP)

    page = ada.get("/log").text

    found = re.findall(r'<td><a href="([^"#]+)[^>]*>(\w+)', page)
    assert [label for _, label in found] == ["Import", "Provider", "Delivery", "Case", "Payment"]
    assert ({ada.client.get(path).status_code for path, _ in found}, MARKUP in page) == ({200}, False)
