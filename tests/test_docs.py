"""The pages that restate a table in the code say the same as that table."""

import re
from pathlib import Path

from app.cases import CaseKind
from app.payments.states import AFTER_LATE_FAILURE, PENDING, TRANSITIONS, State
from app.reconciliation.resolving import ACTIONS, actions_of

DOCS = Path(__file__).parent.parent / "docs"


def find(pattern, page):
    return re.findall(pattern, (DOCS / page).read_text(), re.MULTILINE)


def test_the_diagram_has_exactly_the_declared_transitions():
    tables = {"": TRANSITIONS, "late failure": AFTER_LATE_FAILURE}
    declared = [(old, new, label) for label, table in tables.items() for old in table for new in table[old]]

    drawn = find(r"^ +(\S+) --> (\w+)(?:: (.*))?$", "states.md")

    assert sorted(drawn) == sorted([("[*]", State.CREATED, ""), *declared])


def test_every_state_is_explained_with_its_status():
    explained = find(r"^\| `(\w+)` \| `(\w+)` \|", "states.md")

    assert dict(explained) == {state: "pending" if state in PENDING else state for state in State}


def test_the_runbook_has_every_kind_of_case_with_its_actions():
    entries = find(r"^### (\w+)$(?s:.*?)^Actions: (.*)$", "runbook.md")

    listed = {kind: tuple(re.findall(r"`(\w+)`", actions)) for kind, actions in entries}
    assert listed == {kind: actions_of(kind) for kind in CaseKind}


def test_the_runbook_explains_every_action():
    before_the_cases = (DOCS / "runbook.md").read_text().partition("\n## Cases")[0]

    assert sorted(re.findall(r"^\| `(\w+)` \|", before_the_cases, re.MULTILINE)) == sorted(ACTIONS)
