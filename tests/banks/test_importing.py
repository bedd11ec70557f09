"""The command: what it reports, what it keeps, and that nothing counts twice."""

import io

from app.db import paging
from app.reconciliation.banks import coverage, importing
from tests.banks.statements import camt, csv, day, mt940
from tests.world import in_parallel

ROWS = [(day(0), 500, "Erika Mustermann"), (day(0), 500, "Erika Mustermann"), (day(1), -200, "Rent")]
TABLES = ("bank_imports", "bank_statements", "bank_entries", "bank_layouts", "cases")


def test_an_import_reports_each_statement_and_books_nothing(world, take, bank):
    result = take(camt(ROWS, opening=100))

    totals = {"currency": "EUR", "entries": 3, "credits": 1000, "debits": 200, "opening": 100, "closing": 900}
    assert result.json["statements"] == [totals | {"first_day": "2026-03-02", "last_day": "2026-03-03"}]
    assert (result.exit_code, result.json["matched"], result.json["unrelated"], result.json["mismatches"]) == (
        0,
        0,
        3,
        [],
    )
    assert world.count("journals") == 0
    assert "mustermann" not in str([world.sql(f"SELECT * FROM {table}") for table in TABLES]).lower()
    with world.engine.connect() as conn:
        [kept] = coverage.list_imports(conn, paging.Window(limit=10), bank).rows
    assert (kept.id, kept.format, kept.new_entries) == (result.json["id"], "camt.053", 3)


def test_a_dry_run_or_a_bad_file_changes_nothing(world, take):
    assert take(csv(ROWS), "--dry-run", "--date-order", "dmy").json["new_entries"] == 3
    refused = take(mt940(ROWS) + mt940(ROWS).replace("2,00", "3,00"))

    assert refused.exit_code == 2
    assert "Statement 2 does not add up" in refused.stderr
    assert [world.count(table) for table in TABLES] == [0] * len(TABLES)


def test_statements_that_repeat_or_overlap_count_once_in_any_format(world, take):
    later = [ROWS[2], (day(1), -200, "Rent"), (day(2), 500, "Erika Mustermann")]
    files = [
        camt(ROWS),
        camt(ROWS),
        mt940(ROWS) * 2,
        csv(ROWS),
        csv(ROWS).upper(),
        mt940(later, 1000),
        camt(later, opening=1000),
    ]

    assert [take(each).json["new_entries"] for each in files] == [3, 0, 0, 0, 0, 2, 0]
    assert world.count("bank_entries") == 5


def test_equal_entries_in_two_parts_of_a_day_are_both_real(take):
    morning, evening, whole = mt940(ROWS[:1]), mt940(ROWS[:1], 500), csv(ROWS[:2])

    assert [take(each).json["new_entries"] for each in (evening, morning, evening, whole)] == [1, 1, 0, 0]


def test_racing_imports_count_once(world, bank):
    def run(_):
        source = importing.Source("march.xml", io.BytesIO(camt(ROWS).encode()))
        return importing.import_file(world.engine, world.settings, bank, source, actor="test").new_entries

    assert sorted(in_parallel(3, run)) == [0, 0, 3]


def test_a_gap_is_pointed_out_until_it_is_filled(world, take, bank):
    take(camt(ROWS))
    told = take(camt([(day(7), 1, "x")], opening=850), as_json=False)

    assert "A statement is missing between 2026-03-03 and 2026-03-09" in told.stdout
    gap = {"after": "2026-03-03", "before": "2026-03-09", "amount": 50}
    assert world.cli("banks", "coverage", bank, "--json").json["gaps"] == [gap]
    assert take(mt940([(day(3), 50, "y")], 800)).json["gaps"] == []


def test_a_layout_is_kept_for_the_next_file(take):
    content = "Tag;Betrag\n01/02/2026;1.250\n"
    options = ["--column", "date=Tag", "--column", "amount=Betrag", "--date-order", "dmy", "--decimal-mark", "comma"]

    assert [take(content).exit_code, take(content, *options).exit_code] == [2, 0]
    [statement] = take(content.replace("01/", "03/")).json["statements"]
    assert (statement["first_day"], statement["credits"], statement["opening"]) == ("2026-02-03", 125000, None)
