"""The service is written against the contract, and names no provider."""

import ast
import re
from pathlib import Path

from app.providers import ADAPTERS

ROOT = Path(__file__).parents[2]


def words_of_code(source):
    """Every name and string but docstrings and help texts."""
    tree = ast.parse(source)
    prose = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    prose |= {n.value for n in ast.walk(tree) if isinstance(n, ast.keyword) and n.arg in ("help", "metavar")}
    for node in ast.walk(tree):
        if node not in prose:
            yield from (value for _, value in ast.iter_fields(node) if isinstance(value, str))


def test_only_adapters_report_readers_and_the_sandbox_name_a_provider():
    allowed = ("app/providers/", "app/reconciliation/reports/", "payonce/sandbox/")
    # A request's field is named after the provider whose form fills it, and an example names a sandbox account.
    allowed += ("app/customers/requests.py", "app/web/examples.py")
    packages = ("app", "workers", "outbox", "payonce", "migrations")
    # `stripe_connect` is the API's name for a type of destination.
    a_name = f"({'|'.join(ADAPTERS)})(?!_connect)"
    naming = {
        path.relative_to(ROOT).as_posix()
        for package in packages
        for path in (ROOT / package).rglob("*.py")
        if re.search(a_name, " ".join(words_of_code(path.read_text())), re.IGNORECASE)
    }

    assert "app/providers/__init__.py" in naming
    assert [path for path in naming if not path.startswith(allowed)] == []
