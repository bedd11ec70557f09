"""The commands for the console's logins, and the login that `up` prints."""

from types import SimpleNamespace

import pytest
from click.testing import CliRunner, _NamedTextIOWrapper

from app.merchants import operators
from payonce.cli import cli
from payonce.sandbox import up
from tests.module_world import one_world_per_module  # noqa: F401

PASSWORD = "correct horse battery"


def create(world, name, password=PASSWORD):
    return world.cli("operators", "create", name, "--json", PAYONCE_OPERATOR_PASSWORD=password)


def names(world):
    return [row["name"] for row in world.cli("operators", "list", "--json").json]


def test_a_generated_password_is_shown_once_and_stored_as_a_slow_hash(world):
    password = create(world, "Ada", "").json["password"]

    assert operators.log_in(world.engine, "ada", password)
    (stored,) = world.sql("SELECT password_hash FROM operators WHERE name = 'ada'")[0]
    assert stored.startswith("scrypt:")
    listing = world.cli("operators", "list", "--json").stdout
    assert ("ada" in listing, password in listing, stored in listing) == (True, False, False)


def test_a_chosen_password_is_never_printed(world, monkeypatch):
    from_variable = create(world, "grace")
    monkeypatch.setattr(_NamedTextIOWrapper, "isatty", lambda _: True)
    from_prompt = CliRunner().invoke(cli, "operators create joan", f"{PASSWORD}\n" * 2, env=world.environment())

    assert PASSWORD not in from_variable.output + from_prompt.output
    assert operators.log_in(world.engine, "grace", PASSWORD)
    assert operators.log_in(world.engine, "joan", PASSWORD)


def test_a_name_is_given_out_once_until_it_is_removed(world):
    assert (create(world, "mary").exit_code, create(world, "MARY").exit_code) == (0, 2)

    assert [world.cli("operators", "remove", "mary").exit_code for _ in range(2)] == [0, 2]
    assert "mary" not in names(world)


@pytest.mark.parametrize(
    ("name", "password", "cause"),
    [
        ("payonce", PASSWORD, "name"),
        ("cli:root", PASSWORD, "name"),
        ("two words", PASSWORD, "name"),
        ("edith", "short", "password"),
        ("edith", f"{PASSWORD}\n", "password"),
    ],
)
def test_bad_input_gets_one_line(world, name, password, cause):
    result = create(world, name, password)

    (line,) = result.stderr.splitlines()
    assert (result.exit_code, cause in line, name in names(world)) == (2, True, False)


def test_up_keeps_its_login_and_its_sessions_and_replaces_a_lost_password(world, tmp_path):
    stack = SimpleNamespace(data_dir=tmp_path, settings=world.environment())
    password = up._operator_password(stack)
    token = operators.log_in(world.engine, up.OPERATOR, password)

    assert up._operator_password(stack) == password
    with world.engine.connect() as conn:
        assert operators.of_session(conn, token).name == up.OPERATOR

    (tmp_path / "operator_password").unlink()
    assert operators.log_in(world.engine, up.OPERATOR, up._operator_password(stack))
