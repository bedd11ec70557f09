import pytest

from tests.disbursements.sellers import add_bank


@pytest.fixture
def bank(shop):
    return add_bank(shop)


@pytest.fixture
def take(world, bank, tmp_path):
    """Import a statement with the command."""

    def run(content, *options, into=bank, as_json=True):
        (path := tmp_path / "statement").write_text(content)
        return world.cli("banks", "import", str(path), "--bank", into, *options, *["--json"] * as_json)

    return run
